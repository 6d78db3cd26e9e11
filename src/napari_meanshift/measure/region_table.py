"""The table of measurements, with columns named as in scikit-image's `regionprops_table`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from napari_meanshift.core.arrays import Doubles
from napari_meanshift.core.balls import ball_diameter
from napari_meanshift.core.units import UNITS, convert
from napari_meanshift.measure.moments import RegionSums, scatter_matrices, touches_border

MEAN = "intensity_mean"
_LENGTHS = (
    *("equivalent_diameter_area", "axis_major_length", "axis_minor_length"),
    *("centroid", "perimeter"),
)


def region_table(
    regions: RegionSums,
    shape: Sequence[int],
    pixel_size: Mapping[str, float],
    suffixes: Sequence[str],
    corner: Sequence[int],
) -> pd.DataFrame:
    """The table for regions of a (Z, Y, X) `shape`.

    `pixel_size` holds the labels' spatial axes in their order; `suffixes` end the names of each
    channel's columns. An axis of length 1 is no dimension: a single slice has areas.
    `corner` is the (T, Z, Y, X) index that the first pixel has in the table.
    """
    axes = ["ZYX".index(letter) for letter in pixel_size]
    sizes = np.array([pixel_size.get(letter, 1.0) for letter in "ZYX"])
    long = [axis for axis in axes if shape[axis] > 1] or axes
    count = regions["count"]
    area = count * sizes[long].prod()
    centroid = (regions["position"] / count[:, None] + corner[1:]) * sizes
    corners = np.hstack([(regions[side] + corner[1:])[:, axes] for side in ("start", "stop")])
    table = pd.DataFrame(
        {
            "label": regions["label"],
            "frame": regions["frame"] + corner[0],
            "area": area,
            "num_pixels": count,
            "equivalent_diameter_area": ball_diameter(area, len(long)),
            **_ellipse_columns(regions, sizes, long),
            **_shape_columns(regions, area, sizes[long]),
            **{f"centroid-{i}": centroid[:, axis] for i, axis in enumerate(axes)},
            **{f"bbox-{i}": side for i, side in enumerate(corners.T)},
            "touches_border": touches_border(regions, shape, long),
            **_intensity_columns(regions, suffixes),
        }
    )
    table.attrs = {"first_frame": corner[0], "n_dimensions": len(long)}
    return table


def in_one_unit(tables: Sequence[pd.DataFrame]) -> tuple[list[pd.DataFrame], list[str]]:
    """The tables and their units. Where units of length differ, all become micrometres."""
    units = [table.attrs.get("unit", "unknown") for table in tables]
    if len(UNITS.keys() & units) <= 1:
        return list(tables), units
    pairs = zip(tables, units, strict=True)
    converted = [_in_micrometres(table, unit) if unit in UNITS else table for table, unit in pairs]
    return converted, ["micrometer" if unit in UNITS else unit for unit in units]


def channel_means(regions: RegionSums) -> Doubles:
    """NaN where a region has no finite value."""
    return regions["sum"] / np.where(regions["finite"], regions["finite"], np.nan)


def length_power(column: str, n_dimensions: int) -> int:
    """1 for a length, 2 for an area, 3 for a volume, and 0 for what has no unit of length."""
    stem = column.partition("-")[0]  # It may start with a part of the region, as in nucleus_area.
    if stem.endswith(_LENGTHS):
        return 1
    return n_dimensions if stem.endswith("area") else 2 * stem.endswith("surface")


def _in_micrometres(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    powers = {name: length_power(str(name), table.attrs["n_dimensions"]) for name in table}
    factor = convert(1, unit, "micrometer")
    scaled = {name: table[name] * factor ** powers[name] for name in table if powers[name]}
    return table.assign(**scaled)


def _ellipse_columns(regions: RegionSums, sizes: Doubles, long: list[int]) -> dict[str, Doubles]:
    covariance = scatter_matrices(regions)
    covariance *= np.outer(sizes, sizes) / regions["count"][:, None, None]
    variances = np.linalg.eigvalsh(covariance[:, long][:, :, long]).clip(0)
    lengths = 2 * np.sqrt((len(long) + 2) * variances)
    # A line is still one pixel thick, which keeps its elongation finite.
    thick = variances.clip(sizes[long].min() ** 2 / 12)
    return {
        "axis_major_length": lengths[:, -1],
        "axis_minor_length": lengths[:, 0],
        "elongation": np.sqrt(thick[:, -1] / thick[:, 0]),
    }


def _shape_columns(regions: RegionSums, area: Doubles, sizes: Doubles) -> dict[str, Doubles]:
    columns, n = {}, len(sizes)
    if "boundary" in regions:
        boundary = regions["boundary"] * (sizes.min() ** (n - 1) if n > 1 else np.nan)
        of_ball = 2 * n * area / ball_diameter(area, n)
        # The outline of a few pixels comes out shorter than a circle's, and ImageJ stops at 1 too.
        ratio = of_ball / np.maximum(boundary, of_ball)
        columns = {"perimeter": boundary, "circularity": ratio**2}
        if n == 3:
            columns = {"surface": boundary, "sphericity": ratio}
    return columns | ({"solidity": regions["count"] / regions["hull"]} if "hull" in regions else {})


def _intensity_columns(regions: RegionSums, suffixes: Sequence[str]) -> dict[str, Doubles]:
    finite = np.where(regions["finite"], regions["finite"], np.nan)
    statistics = {
        MEAN: channel_means(regions),
        "intensity_sum": regions["sum"],
        "intensity_std": np.sqrt(regions["squares"] / finite),
        "intensity_min": regions["min"],
        "intensity_max": regions["max"],
    }
    if (level := regions.get("background")) is not None:
        above = statistics[MEAN][:, : len(suffixes)] - level
        statistics |= {"local_background": level, "intensity_above_background": above}
    further = ("fine_texture", "coarse_texture", "neighbours_mean")
    statistics |= {name: regions[name] for name in further if name in regions}
    return {
        name + suffix: values[:, channel]
        for name, values in statistics.items()
        for channel, suffix in enumerate(suffixes)
    }
