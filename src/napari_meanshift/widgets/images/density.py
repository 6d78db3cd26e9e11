"""The inspector's plot: a path over the density of the feature space."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Ellipse
from scipy.ndimage import gaussian_filter

from napari_meanshift.core.arrays import Reals
from napari_meanshift.filtering.inspecting import Inspection

PATH_COLOUR = "#ff7f2a"
_DENSITY_COLOUR = "#3aa6dd"
_BINS = 120
_BANDWIDTH = 0.45
"""In range radii: a Gaussian about as wide as the kernel."""


def draw_density(axes: Axes, inspection: Inspection, layer_names: Sequence[str], ink: str) -> None:
    """One channel as a curve, the first two of several as a map, and colour as two maps."""
    channels = inspection.values.shape[1]
    if inspection.is_colour:
        figure = axes.figure
        axes.remove()
        left, right = figure.subplots(1, 2, sharey=True)
        _draw_map(left, inspection, (1, 0), ("u*", "L*"), ink)
        _draw_map(right, inspection, (2, 0), ("v*", ""), ink)
        return
    names = layer_names if len(layer_names) == channels else ("channel 0", "channel 1")
    if channels == 1:
        _draw_curve(axes, inspection, names[0], ink)
    else:
        _draw_map(axes, inspection, (0, 1), names, ink)


def _draw_curve(axes: Axes, inspection: Inspection, name: str, ink: str) -> None:
    (values,), density = _density(inspection, (0,))
    path, radius = inspection.values[:, 0], inspection.range_radii[0]
    axes.fill_between(values, density, color=_DENSITY_COLOUR, alpha=0.55, linewidth=0)
    axes.axvspan(path[0] - radius, path[0] + radius, color=ink, alpha=0.1, linewidth=0)
    _draw_path(axes, path, np.interp(path, values, density), ink)
    axes.set(xlabel=name, ylabel="density", yticks=[], ylim=(0, 1.15 * density.max()))
    axes.margins(x=0)


def _draw_map(
    axes: Axes, inspection: Inspection, channels: tuple[int, int], names: Sequence[str], ink: str
) -> None:
    (across, up), density = _density(inspection, channels)
    shades = LinearSegmentedColormap.from_list("", [axes.get_facecolor(), _DENSITY_COLOUR])
    axes.contourf(
        across, up, density.T, levels=np.linspace(0.02, 1, 9) * density.max(), cmap=shades
    )
    path, radii = inspection.values[:, channels], inspection.range_radii[list(channels)]
    axes.add_patch(Ellipse(path[0], *2 * radii, fill=False, color=ink, linestyle=":"))
    _draw_path(axes, path[:, 0], path[:, 1], ink)
    axes.set(xlabel=names[0], ylabel=names[1])


def _draw_path(axes: Axes, across: Reals, up: Reals, ink: str) -> None:
    axes.plot(across, up, ".-", color=PATH_COLOUR, linewidth=1.2, markersize=5)
    axes.plot(across[0], up[0], "o", color=ink, markersize=5)
    axes.plot(across[-1], up[-1], "*", color=PATH_COLOUR, markersize=12)
    axes.locator_params(nbins=4)


def _density(inspection: Inspection, channels: Sequence[int]) -> tuple[list[Reals], Reals]:
    """The bins' centres along each channel, and a smoothed histogram over them."""
    samples, radii = inspection.samples[:, channels], inspection.range_radii[list(channels)]
    low, high = samples.min(axis=0) - 1.2 * radii, samples.max(axis=0) + 1.2 * radii
    counts, edges = np.histogramdd(samples, _BINS, list(zip(low, high, strict=True)))
    density = gaussian_filter(counts, _BANDWIDTH * radii * _BINS / (high - low), mode="constant")
    return [(cuts[:-1] + cuts[1:]) / 2 for cuts in edges], density
