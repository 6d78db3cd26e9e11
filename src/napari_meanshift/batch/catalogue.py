"""What differs between `filter`, `segment` and `objects`; the rest of a run is the same."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from napari_meanshift.batch.subject import Subject
from napari_meanshift.core.image import GRID_AXES, Stack
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.filtering.filter_api import filter_image
from napari_meanshift.filtering.filter_passes import grid_of, search_of, with_radii
from napari_meanshift.filtering.pixel_sample import Survey
from napari_meanshift.objects.object_api import estimate_object_parameters, segment_objects
from napari_meanshift.regions.level_estimates import graph_memory, with_levels
from napari_meanshift.regions.segment_api import grow_tree
from napari_meanshift.tiling.chunks import search_grid
from napari_meanshift.tiling.workspace import Workspace

MIB = 2**20


class Needs(NamedTuple):
    """In bytes."""

    worker_memory: float
    central_memory: float = 0
    scratch: float = 0


class Operation(ABC):
    name: str
    gives_labels = True

    @abstractmethod
    def estimate(self, sample: Sequence[Subject], given: Any, progress: Progress) -> Any:
        """The parameters `given`, with estimates for those that must be known beforehand."""

    @abstractmethod
    def apply(
        self, subject: Subject, parameters: Any, chunks: Any, scratch: Workspace, progress: Progress
    ) -> tuple[Any, Any]:
        """The result as a lazy array, and its parameters, all resolved."""

    @abstractmethod
    def needs(self, stack: Stack, parameters: Any, chunks: Any) -> Needs:
        """Beside those of writing the result."""

    def completed(self, subject: Subject, parameters: Any) -> Any:
        """The parameters that `apply` would give, for a dry run."""
        return parameters


class Filter(Operation):
    name = "filter"
    gives_labels = False

    def estimate(self, sample: Sequence[Subject], given: Any, progress: Progress) -> Any:
        return with_radii(given, Survey([subject.stack for subject in sample], progress))

    def apply(
        self, subject: Subject, parameters: Any, chunks: Any, scratch: Workspace, progress: Progress
    ) -> tuple[Any, Any]:
        keywords = {**dict(parameters), **subject.keywords}
        chunks = _tiles(subject.stack, parameters, chunks)
        return filter_image(subject.image, chunks=chunks, **keywords), parameters

    def needs(self, stack: Stack, parameters: Any, chunks: Any) -> Needs:
        search = search_of(stack, parameters)
        tile = [
            max(sizes)
            for sizes in grid_of(stack, search, _tiles(stack, parameters, chunks)).chunks[1:]
        ]
        sides = zip(tile, search.halo, stack.shape[1:], strict=True)
        read = prod(min(side + 2 * halo, length) for side, halo, length in sides)
        values = stack.length("C") * (read * 2 * stack.dtype.itemsize + prod(tile) * 20)
        return Needs(values + 2 * prod(stack.source.chunks) * stack.dtype.itemsize + 64 * MIB)


class Segment(Filter):
    name = "segment"
    gives_labels = True
    _SMALL = 2**27
    """Pixels, up to which the graph is too small to be worth a trial."""

    def estimate(self, sample: Sequence[Subject], given: Any, progress: Progress) -> Any:
        return with_levels(given, Survey([subject.stack for subject in sample], progress))

    def apply(
        self, subject: Subject, parameters: Any, chunks: Any, scratch: Workspace, progress: Progress
    ) -> tuple[Any, Any]:
        chunks = _tiles(subject.stack, parameters, chunks)
        tree = grow_tree(parameters, Survey([subject.stack], progress), chunks, scratch)
        return tree.cut(), tree.parameters

    def completed(self, subject: Subject, parameters: Any) -> Any:
        if parameters.merge is not None:  # Only a small image's is left to its own tree.
            return parameters
        return grow_tree(parameters, Survey([subject.stack], silent)).parameters

    def needs(self, stack: Stack, parameters: Any, chunks: Any) -> Needs:
        pixels = prod(stack.shape)
        block = min(350 * MIB if stack.is_volume else 64 * MIB, 150 * pixels)
        is_small = pixels <= self._SMALL
        return Needs(
            max(super().needs(stack, parameters, chunks).worker_memory, block),
            pixels if is_small else graph_memory(parameters, Survey([stack], silent)),
            pixels * (4 * len(stack.channels) + 12 * (parameters.grouping == "modes") + 2),
        )


class Objects(Operation):
    name = "segment_objects"

    def estimate(self, sample: Sequence[Subject], given: Any, progress: Progress) -> Any:
        images = [subject.image for subject in sample]
        keywords = {**dict(given), **sample[0].keywords, "progress": progress}
        return given.replace(**estimate_object_parameters(images, **keywords))

    def apply(
        self, subject: Subject, parameters: Any, chunks: Any, scratch: Workspace, progress: Progress
    ) -> tuple[Any, Any]:
        keywords = {**dict(parameters), **subject.keywords, "progress": progress}
        return segment_objects(
            subject.image, chunks=chunks, scratch=scratch, **keywords
        ), parameters

    def needs(self, stack: Stack, parameters: Any, chunks: Any) -> Needs:
        pixels = prod(stack.shape)
        return Needs(min(400 * MIB, 64 * MIB + 100 * pixels), pixels / 10, 4 * pixels)


def _tiles(stack: Stack, parameters: Any, chunks: Any) -> Any:
    """With no Cancel button to answer, a large image gets longer tasks, which read less halo."""
    if chunks is not None or prod(stack.shape) < 2**26:
        return chunks
    search = search_of(stack, parameters)
    grid = search_grid(stack, None, search.halo, max(len(search.window.offsets) // 8, 1))
    sides = {letter: sizes[0] for letter, sizes in zip(GRID_AXES, grid.chunks, strict=True)}
    return tuple(sides[letter] for letter in stack.label_axes)


OPERATIONS = {"filter": Filter(), "segment": Segment(), "objects": Objects()}
