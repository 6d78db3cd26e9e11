"""The error that the fronts show as one sentence, without a traceback."""


class InputError(ValueError):
    """Something that the user gave cannot be used; the message names the cause."""
