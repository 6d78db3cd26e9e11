"""The error that the fronts show as one sentence, without a traceback."""

import errno
import re


class InputError(ValueError):
    """Something that the user gave cannot be used; the message names the cause.

    Examples
    --------
    >>> import napari_meanshift as ms
    >>> try:
    ...     ms.open_image("missing.tif")
    ... except ms.InputError as error:
    ...     print(error)
    missing.tif does not exist.
    """


EXPECTED_ERRORS = (InputError, OSError, MemoryError)
"""Failures that are no fault of the program, and so get a sentence and no traceback."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: BaseException) -> str:
    """One sentence that names the cause, in the terms of the command line."""
    if isinstance(error, MemoryError):
        return "The memory ran out: use fewer --workers or smaller --chunks."
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return f"The disk is full, or a quota is reached ({error.strerror}): make room."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    text = re.sub(r" in (axes|channels)\.$", r" in --\1.", " ".join(str(error).split()))
    text = re.sub(r"\bstain='(\w+)'", r"--stain \1", text).replace("give nuclei", "give --nuclei")
    text = text.replace("overwrite=True", "--overwrite")
    return text if isinstance(error, EXPECTED_ERRORS) else f"{type(error).__name__}: {text}"
