"""The parameters of each image of a run: what the user set, and estimates of the rest."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from napari_meanshift.batch.jobs import Job
from napari_meanshift.batch.request import Request
from napari_meanshift.batch.settings import Settings
from napari_meanshift.core.errors import EXPECTED_ERRORS
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import AnyOperation, Context
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.units import convert
from napari_meanshift.filtering.empty_fields import is_only_noise
from napari_meanshift.tiling.gathering import to_numpy
from napari_meanshift.tiling.white import without_foreign_white

SAMPLED_FILES = 8
_LARGEST_TRIAL = 2**24
"""In pixels."""
_ALIKE_SIZES = 1.1
"""Pixel sizes are compared in steps of this ratio, as calibrations of one lens differ a little."""


def kind_of(image: Image) -> Hashable:
    """Images of one kind can share their parameters, some of which count pixels."""
    micrometres = convert(1, image.units, "micrometer") if image.units else 1
    sizes = [image.geometry.pixel_size(letter) for letter in "XYZ" if image.length(letter) > 1]
    scale = tuple(round(math.log(size * micrometres, _ALIKE_SIZES)) for size in sizes)
    return image.is_volume, image.is_colour, len(image.channels), image.dtype, scale


class PooledEstimates:
    """One estimate for each kind of image, unless each file gets its own."""

    def __init__(
        self,
        operation: AnyOperation,
        settings: Settings[Parameters],
        per_file: bool,
        images: Sequence[Image],
        context: Context,
    ) -> None:
        self._operation, self._settings = operation, settings
        self._per_file, self._context = per_file, context
        self._alike: dict[Hashable, list[Image]] = defaultdict(list)
        self._shared: dict[Hashable, Parameters] = {}
        for image in images:
            self._alike[kind_of(image)].append(image)

    def keep(self, image: Image, parameters: Parameters) -> None:
        """Use these for all images of its kind, unless others were kept first."""
        self._shared.setdefault(kind_of(image), parameters)

    def of(self, image: Image) -> Parameters:
        kind = kind_of(image)
        if self._per_file or len(self._alike[kind]) == 1:
            return self._estimate([image])
        if kind not in self._shared:
            self._shared[kind] = self._pooled(self._alike[kind], image)
        return self._settings.on(image, self._shared[kind])

    def _pooled(self, alike: Sequence[Image], asking: Image) -> Parameters:
        """If the files that are sampled are all empty, others that are not take their place."""
        count = min(len(alike), SAMPLED_FILES)
        sample = [alike[(2 * i + 1) * len(alike) // (2 * count)] for i in range(count)]
        estimates = self._of_readable(sample, asking)
        others = [image for image in alike if image not in sample]
        is_open = estimates != self._settings.on(sample[0])
        if others and is_open and not any(self._shows_something(x, estimates) for x in sample):
            filled = (image for image in others if self._shows_something(image, estimates))
            if better := list(islice(filled, SAMPLED_FILES)):
                return self._of_readable(better, asking)
        return estimates

    def _shows_something(self, image: Image, estimates: Parameters) -> bool:
        """Dust or a hot pixel is more than noise, but a trial on it gives no labels."""
        operation = self._operation
        with suppress(*EXPECTED_ERRORS):
            if is_only_noise(image):
                return False
            if not operation.gives_labels or image.n_pixels > _LARGEST_TRIAL:
                return True
            parameters = self._settings.on(image, estimates)
            result = operation.apply(image, parameters, self._context)
            return bool(np.ptp(to_numpy(result, "trying the estimates", self._context.progress)))
        return False

    def _of_readable(self, sample: Sequence[Image], asking: Image) -> Parameters:
        with suppress(*EXPECTED_ERRORS):
            return self._estimate(sample)
        readable = []  # A bad file is reported in its own turn.
        for image in sample:
            with suppress(*EXPECTED_ERRORS):
                self._estimate([image])
                readable.append(image)
        return self._estimate(readable or [asking])

    def _estimate(self, sample: Sequence[Image]) -> Parameters:
        given = self._settings.on(sample[0])
        if "white" not in self._settings.chosen:
            given = without_foreign_white(given, sample)
        return self._operation.estimate(sample, given, self._context)


class SharedEstimates(PooledEstimates):
    """Those of a run's operation.

    A finished result's estimate is kept, so that files added to a batch compare with it. That of
    an empty field is not, since it had nothing to go by.
    """

    def __init__(
        self, request: Request, opened: Sequence[tuple[Job, Image]], context: Context
    ) -> None:
        per_file, images = request.batching.per_file, [image for _, image in opened]
        super().__init__(request.operation, request.settings, per_file, images, context)
        new = {kind_of(image) for job, image in opened if job.receipt is None}
        self._growing = set() if per_file else new
        for job, image in opened:
            is_wanted = kind_of(image) in self._growing - self._shared.keys()
            if is_wanted and job.parameters and not _was_empty(job, image):
                self.keep(image, job.parameters)

    def outdate(self, job: Job, image: Image) -> bool:
        """Whether an empty field's result has other estimates than the added files now get."""
        if job.status != "skipped" or kind_of(image) not in self._growing:
            return False
        pairs = ((value, getattr(job.parameters, name)) for name, value in self.of(image))
        return any(now not in (None, then) for now, then in pairs) and _was_empty(job, image)


def _was_empty(job: Job, image: Image) -> bool:
    """Of a finished job."""
    with suppress(*EXPECTED_ERRORS):
        return bool(job.receipt and job.receipt.is_blank) or is_only_noise(image)
    return False
