"""Filling in the parameters with which cells are grown from their nuclei."""

from collections.abc import Iterable, Sequence

import numpy as np
from skimage.measure import label

from napari_meanshift.cells.cell_inputs import stain_of
from napari_meanshift.cells.cell_parameters import CellParameters
from napari_meanshift.cells.growth.growth_passes import growth_scale, stain_reading
from napari_meanshift.cells.growth.growth_signal import Signal
from napari_meanshift.cells.nucleus_seeds import read_nuclei
from napari_meanshift.core.arrays import Doubles, Pixels, Reals
from napari_meanshift.core.balls import ball_diameter
from napari_meanshift.core.boxes import Box, Grid
from napari_meanshift.core.calls import Call
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Context
from napari_meanshift.objects.candidates import weighted_median
from napari_meanshift.objects.field_sample import FieldSample, field_size
from napari_meanshift.objects.filters import smooth
from napari_meanshift.objects.reading import Brightness
from napari_meanshift.objects.resampling import reduce
from napari_meanshift.objects.scale import Scale
from napari_meanshift.tiling.running import run

_USUAL_NUCLEUS = 16.0
"""For images that have none."""
_DISTANCES = {"cytoplasm": 10.0, "phase": 4.0, "none": 0.5}
"""In nucleus diameters."""
_FARTHEST_IN_3D = 3.0
"""A block's margin grows with the distance, and in a volume soon outweighs the block."""
_EDGE_LEVELS = {"cytoplasm": 0.1, "phase": 0.22}
_NOISE_WIDTH, _PATCH = 0.12, 0.5
"""In nucleus diameters."""
_OVER_NOISE, _OVER_GRAIN = 2.5, 0.55
"""The threshold over the noise of the smoothed signal, and over that of single pixels. Smoothing
for large nuclei would otherwise bring out haze that nobody takes for a cell."""
_OVER_NOISE_IN_TEXTURE = 6.0
"""Texture is smoother, so less of its noise is seen within `_NOISE_WIDTH`."""


def with_growth_estimates(
    parameters: CellParameters, images: Sequence[Image], context: Context
) -> CellParameters:
    """`parameters` with all that their stain needs. Nothing is read for those that are set."""
    stain = parameters.stain
    nucleus = parameters.nucleus_diameter or _nucleus_diameter(images, context)
    reach = min(_DISTANCES[stain], _FARTHEST_IN_3D if images[0].is_volume else np.inf)
    parameters = parameters.filled(nucleus_diameter=nucleus, distance=_as_length(reach * nucleus))
    if stain == "none":
        return parameters
    if parameters.threshold is None:
        parameters = parameters.replace(threshold=_threshold(images, parameters, nucleus, context))
    return parameters.filled(edge_level=_EDGE_LEVELS[stain])


def _as_length(pixels: float) -> float:
    return round(float(np.clip(pixels, 1, 10_000)), 1)


def _nucleus_diameter(images: Sequence[Image], context: Context) -> float:
    def measured(fields: Iterable[tuple[Image, Box]]) -> Doubles:
        calls = (Call(_diameters, read_nuclei(image, box), image.steps) for image, box in fields)
        return np.concatenate(run("measuring the nuclei", calls, context.progress))

    found = measured(
        FieldSample(images, lambda _: Brightness(None, False), context.progress).fields
    )
    if not len(found):
        grids = ((image, Grid.even(image.grid_shape, (1, *field_size(image)))) for image in images)
        found = measured((image, box) for image, grid in grids for box in grid.boxes())
    # Weighted, so that specks among the labels count for little.
    return _as_length(weighted_median(found, found)) if len(found) else _USUAL_NUCLEUS


def _diameters(nuclei: Pixels, steps: Sequence[float]) -> Doubles:
    """Of each nucleus where it is widest, since nuclei in a stack are often flat."""
    parts, count = label(nuclei, return_num=True)
    across = int(np.argmin(parts.shape)) if 1 in parts.shape else 0
    areas = np.zeros(count)
    for plane in np.moveaxis(parts, across, 0):
        areas = np.maximum(areas, np.bincount(plane.ravel(), minlength=count + 1)[1:])
    return ball_diameter(areas * np.delete(steps, across).prod(), 2)


def _threshold(
    images: Sequence[Image], parameters: CellParameters, nucleus: float, context: Context
) -> float:
    stains, is_phase = list(map(stain_of, images)), parameters.stain == "phase"
    sample = FieldSample(stains, lambda _: stain_reading(parameters), context.progress)
    found = sample.map(
        "estimating the threshold",
        lambda image, field: Call(_noise_level, field, growth_scale(image, nucleus), is_phase),
    )
    levels = [level for level in found if level is not None]
    return float(np.quantile(levels, 0.5, method="lower")) if levels else 0.0


def _noise_level(field: Reals, scale: Scale, is_phase: bool) -> float | None:
    """A contrast that noise alone seldom reaches; None if nothing of the field is known."""
    signal = Signal.of(reduce(field, scale.factors), scale, is_phase)
    if not signal.known.any():
        return None
    rough = signal.values - smooth(signal.values, scale.pixels(_NOISE_WIDTH))
    patch = np.maximum(scale.pixels(_PATCH).round(), 1).astype(int)
    noise = _quiet(np.where(signal.known, rough, np.nan), patch.tolist())
    if is_phase:
        return _OVER_NOISE_IN_TEXTURE * noise
    grain = _quiet(np.diff(field) / 2**0.5, (patch * scale.factors).tolist())
    return max(_OVER_NOISE * noise, _OVER_GRAIN * grain)


def _quiet(deviations: Reals, patch: Sequence[int]) -> float:
    """Their root mean square in the quietest patches, which hold no cell."""
    squares = reduce(deviations.astype(float) ** 2, patch)
    squares = squares[~np.isnan(squares)]
    return float(np.sqrt(np.quantile(squares, 0.05))) if squares.size else 0.0
