"""Resolving the parameters that group modes into regions, from the sample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_meanshift.core.arrays import Doubles, Singles, arrange
from napari_meanshift.core.axes import GRID_AXES
from napari_meanshift.core.boxes import whole
from napari_meanshift.core.calls import Call, evaluate
from napari_meanshift.core.image import Image, Patch
from napari_meanshift.filtering.filter_passes import search_of, with_radii
from napari_meanshift.filtering.flaws import Flaws
from napari_meanshift.filtering.pixel_sample import ImageSample, PixelSample
from napari_meanshift.filtering.search import Search
from napari_meanshift.filtering.space import per_channel
from napari_meanshift.regions.blocks import Grouping, segment_block
from napari_meanshift.regions.graph import Graph
from napari_meanshift.regions.hierarchy import Hierarchy, build_hierarchy, default_level
from napari_meanshift.regions.merging import BYTES_PER_BORDER, BYTES_PER_REGION
from napari_meanshift.regions.segment_parameters import SegmentParameters
from napari_meanshift.regions.segment_passes import Origin, modes_of
from napari_meanshift.tiling.halos import read_with_halo
from napari_meanshift.tiling.running import run
from napari_meanshift.tiling.sampling import SAMPLE_PIXELS

_CLASSICAL_THRESHOLD = 0.5
_FINEST_IN_DEVIATIONS = 0.25
_LOWEST_FINEST = 0.1
_NOISE_LEVEL = 0.35
"""Pure noise has merged by this many σ, times the width in pixels over which it is shared."""
_HARMLESS = 0.02
"""Flaws with this share of the variance are not worth a second tree."""


class SampledBox(NamedTuple):
    """What segmenting one box of the sample showed."""

    hierarchy: Hierarchy
    graph_bytes: int
    pixels: int


def with_levels(parameters: SegmentParameters, sample: PixelSample) -> SegmentParameters:
    """`parameters` with all set, but for the `merge` of an image that is its own sample.

    That is read off the image's own tree, so that the image is segmented only once.
    """
    image = sample.images[0]
    parameters = with_radii(parameters, sample, is_segmenting=True)
    parameters = parameters.filled(min_size=64 if image.is_volume else 16)
    merge, finest = parameters.merge, parameters.finest
    if parameters.grouping != "tree":
        return parameters.replace(
            merge=_CLASSICAL_THRESHOLD if merge is None else merge, finest=None
        )
    if finest is None:
        finest = _estimate_finest(search_of(image, parameters), sample)
    parameters = parameters.replace(finest=finest if merge is None else min(finest, merge))
    if merge is None and (len(sample.images) > 1 or image.n_pixels > SAMPLE_PIXELS):
        trials = (try_sample(parameters, sample, part) for part in sample.parts)
        hierarchies = [[trial.hierarchy for trial in boxes] for boxes in trials]
        return parameters.replace(merge=default_level(hierarchies, finest))
    return parameters


def with_flaws_masked(sample: ImageSample) -> Image:
    """An image that is its own sample, with a mask if its flaws would sway its tree's level."""
    image, (frames, *space) = sample.image, whole(sample.image.grid_shape)
    masks, has_weight = [], False
    for t in range(frames.stop):
        patch = evaluate(image.read((slice(t, t + 1), *space)))
        masks.append(sound := sample.flaws.sound(patch))
        for planes in patch.values if sound.any() else ():
            with np.errstate(all="ignore"):
                sums = [planes[x].var(dtype=float) * x.sum() for x in (patch.usable(), sound)]
            has_weight |= not sums[0] <= (1 + _HARMLESS) * sums[1]
    if not has_weight:
        return image
    return Image.of(image, mask=arrange(np.array(masks), GRID_AXES, image.label_axes))


def grouping_of(image: Image, parameters: SegmentParameters) -> Grouping:
    level = parameters.finest if parameters.grouping == "tree" else parameters.merge
    radius, min_size = parameters.spatial_radius, parameters.min_size
    assert level is not None and radius is not None and min_size is not None  # noqa: PT018
    steps = tuple(size / radius for size in image.steps)
    return Grouping(parameters.grouping, level, min_size, image.is_volume, steps)


def origin_of(search: Search, sample: PixelSample) -> Origin:
    """A typical value, from which modes are counted. Stabilised values have their own."""
    return None if search.space.noise or sample.statistics is None else sample.statistics.origin


def try_sample(
    parameters: SegmentParameters, sample: PixelSample, part: ImageSample
) -> list[SampledBox]:
    """Segment each box of one image's sample on its own, without its flaws."""
    image, calls = part.image, []
    search, grouping = search_of(image, parameters), grouping_of(image, parameters)
    for box in part.boxes:
        patch, origin = read_with_halo(image, box, search.halo), origin_of(search, sample)
        patch = Call(_masked, patch, part.flaws)
        modes = Call(modes_of, patch, search, box, origin, grouping.method == "modes")
        calls.append(Call(_try_box, modes, grouping))
    return run("estimating", calls, sample.progress)


def _masked(patch: Patch, flaws: Flaws) -> Patch:
    return patch._replace(mask=flaws.sound(patch))


def graph_memory(parameters: SegmentParameters, sample: PixelSample) -> float:
    """The bytes that the first image's graph of regions is expected to need at its largest."""
    trials = try_sample(parameters, sample, sample.parts[0])
    per_pixel = sum(t.graph_bytes for t in trials) / max(sum(t.pixels for t in trials), 1)
    return per_pixel * sample.images[0].n_pixels


def _try_box(modes: Singles, grouping: Grouping) -> SampledBox:
    pieces, notes = segment_block(modes, whole(modes.shape[:3]), grouping)
    graph = Graph(*(notes[name] for name in Graph._fields))
    size = len(graph.ends) * BYTES_PER_BORDER + len(graph.totals) * BYTES_PER_REGION
    size += 2 * graph.totals[:, 3:].nbytes
    return SampledBox(
        build_hierarchy(graph, notes.get("energy", 0), grouping.level), size, pieces.size
    )


def _estimate_finest(search: Search, sample: PixelSample) -> float:
    statistics, origin = sample.statistics, origin_of(search, sample)
    if statistics is None:
        return _LOWEST_FINEST

    def in_radii(differences: Doubles) -> float:
        ends = statistics.origin + per_channel(differences) * (0, 1)
        radii = replace(search.space, white=None).in_radii(ends, origin).astype(float)
        return float(np.linalg.norm(np.diff(radii)))

    values = search.space.in_radii(statistics.centres, origin)
    deviation = np.sqrt(values.var(axis=-1, dtype=float).sum())
    finest = _FINEST_IN_DEVIATIONS * deviation
    noise = _NOISE_LEVEL * in_radii(statistics.grains * (2 * np.array(statistics.lags) - 1))
    return float(f"{max(finest, noise, _LOWEST_FINEST):.3g}")
