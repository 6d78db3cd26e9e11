"""The parameters of each image of a run: what the user set, and estimates of the rest."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress

from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.request import Request
from napari_meanshift.core.errors import EXPECTED_ERRORS
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.units import convert
from napari_meanshift.tiling.white import without_foreign_white

SAMPLED_FILES = 8
_ALIKE_SIZES = 1.1
"""Pixel sizes are compared in steps of this ratio, as calibrations of one lens differ a little."""


def kind_of(image: Image) -> Hashable:
    """Images of one kind can share their parameters, some of which count pixels."""
    micrometres = convert(1, image.units, "micrometer") if image.units else 1
    sizes = [image.geometry.pixel_size(letter) for letter in "XYZ" if image.length(letter) > 1]
    scale = tuple(round(math.log(size * micrometres, _ALIKE_SIZES)) for size in sizes)
    return image.is_volume, image.is_colour, len(image.channels), image.dtype, scale


class SharedEstimates:
    """One estimate for each kind of image, unless each file gets its own.

    A finished result's estimate is kept, so that files added to a batch compare with it. A blank
    result sets none, since its image had nothing to estimate from.
    """

    def __init__(
        self, request: Request, opened: Sequence[tuple[Job, Image]], context: Context
    ) -> None:
        self._request, self._context = request, context
        self._alike: dict[Hashable, list[Image]] = defaultdict(list)
        self._shared: dict[Hashable, Parameters] = {}
        self._growing = {kind_of(image) for job, image in opened if job.receipt is None}
        for job, image in opened:
            self._alike[kind_of(image)].append(image)
            if job.parameters and job.receipt and not job.receipt.is_blank:
                self._shared.setdefault(kind_of(image), job.parameters)

    def outdate(self, job: Job, image: Image) -> bool:
        """Whether a blank result was made with other estimates than added files now get."""
        receipt, earlier = job.receipt, job.parameters
        if not (receipt and earlier and receipt.is_blank) or receipt.is_corrected:
            return False
        if self._request.batching.per_file or kind_of(image) not in self._growing:
            return False
        return any(value not in (None, getattr(earlier, name)) for name, value in self.of(image))

    def of(self, image: Image) -> Parameters:
        kind = kind_of(image)
        if self._request.batching.per_file or len(self._alike[kind]) == 1:
            return self._estimate([image])
        if kind not in self._shared:
            self._shared[kind] = self._pooled(self._alike[kind], image)
        return self._request.settings.on(image, self._shared[kind])

    def _pooled(self, alike: Sequence[Image], asking: Image) -> Parameters:
        count = min(len(alike), SAMPLED_FILES)
        sample = [alike[(2 * i + 1) * len(alike) // (2 * count)] for i in range(count)]
        with suppress(*EXPECTED_ERRORS):
            return self._estimate(sample)
        readable = []  # A bad file is reported in its own turn.
        for image in sample:
            with suppress(*EXPECTED_ERRORS):
                self._estimate([image])
                readable.append(image)
        return self._estimate(readable or [asking])

    def _estimate(self, sample: Sequence[Image]) -> Parameters:
        request = self._request
        given = request.settings.on(sample[0])
        if "white" not in request.settings.chosen:
            given = without_foreign_white(given, sample)
        return request.operation.estimate(sample, given, self._context)
