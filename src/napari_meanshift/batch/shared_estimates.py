"""The parameters of each image of a run: what the user set, and estimates of the rest."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from napari_meanshift.batch.request import Request
from napari_meanshift.batch.subject import Subject
from napari_meanshift.cli.console import EXPECTED_ERRORS
from napari_meanshift.core.parameters import Parameters
from napari_meanshift.core.progress import Progress

SAMPLED_FILES = 8


class Estimates:
    """One estimate for each kind of image among `subjects`, unless each file gets its own."""

    def __init__(self, request: Request, subjects: Sequence[Subject], progress: Progress) -> None:
        self._request, self._subjects, self._progress = request, subjects, progress
        self._shared: dict[Any, dict[str, Any]] = {}

    def adopt(self, subject: Subject, parameters: Parameters) -> None:
        """Keep to a finished result's estimate, so that files added to a batch compare with it."""
        self._shared.setdefault(subject.kind, dict(parameters))

    def of(self, subject: Subject) -> Parameters:
        request = self._request
        alike = [other for other in self._subjects if other.kind == subject.kind]
        if request.files.per_file or (len(alike) == 1 and subject.kind not in self._shared):
            values = self._estimate([subject])
        else:
            if subject.kind not in self._shared:
                self._shared[subject.kind] = self._pooled(alike, subject)
            values = self._shared[subject.kind]
        # A length with a unit is another number of pixels in each image.
        lengths = {
            k: v for k, v in request.given(subject).items() if v != request.settings.given[k]
        }
        return request.settings.model.checked(**{**values, **lengths})

    def _pooled(self, alike: Sequence[Subject], asking: Subject) -> dict[str, Any]:
        count = min(len(alike), SAMPLED_FILES)
        sample = [alike[(2 * i + 1) * len(alike) // (2 * count)] for i in range(count)]
        with suppress(*EXPECTED_ERRORS):
            return self._estimate(sample)
        readable = []  # A bad file is reported in its own turn.
        for subject in sample:
            with suppress(*EXPECTED_ERRORS):
                self._estimate([subject])
                readable.append(subject)
        return self._estimate(readable or [asking])

    def _estimate(self, sample: Sequence[Subject]) -> dict[str, Any]:
        request = self._request
        given = request.settings.model.checked(**request.given(sample[0]))
        return dict(request.operation.estimate(sample, given, self._progress))
