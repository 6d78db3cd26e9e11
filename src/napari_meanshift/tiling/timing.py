"""How long an operation will take, from a trial on a small part in the middle of the image."""

import time
from dataclasses import replace
from math import prod

from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context, Operation, P
from napari_meanshift.core.progress import Progress
from napari_meanshift.tiling.gathering import to_numpy

_TRIAL_PIXELS, _FEWEST_PIXELS = 2**18, 2**10


def seconds_per_pixel(
    operation: Operation[P], image: Image, parameters: P, progress: Progress
) -> float:
    """Of processor time, to be shared among the workers."""
    pixels = min(image.n_pixels // 16, _TRIAL_PIXELS)
    for size in (pixels // 16, pixels):  # The first trial loads the kernels.
        part, start = _middle(image, max(size, _FEWEST_PIXELS)), time.process_time()
        to_numpy(operation.apply(part, parameters, Context(progress)), "trying", progress)
    return (time.process_time() - start) / part.n_pixels


def duration(seconds: float) -> str:
    """A rough time, in the unit that suits it."""
    for unit, size in [("days", 86400), ("h", 3600), ("min", 60)]:
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _middle(image: Image, pixels: int) -> Image:
    """About that many pixels of one frame, in memory and unmasked."""
    sides = {letter: image.length(letter) for letter in image.geometry.spatial_axes} | {"T": 1}
    while prod(sides.values()) > pixels:
        longest = max(sides, key=sides.__getitem__)
        sides[longest] = sides[longest] * 3 // 4
    starts = {letter: (image.length(letter) - n) // 2 for letter, n in sides.items()}
    part = image.part({a: slice(start, start + sides[a]) for a, start in starts.items()})
    return replace(part, beside={k: v for k, v in part.beside.items() if k != "mask"}).loaded()
