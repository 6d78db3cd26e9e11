"""The axes of a TIFF series, and whether the file leaves them in doubt."""

from collections.abc import Sequence
from dataclasses import replace

from tifffile import PHOTOMETRIC, TiffPageSeries

from napari_meanshift.core.geometry import Geometry
from napari_meanshift.io.annotation import Attributes
from napari_meanshift.io.tiff_colours import is_colour

Sizes = Sequence[tuple[str, int]]
"""tifffile's letter for each axis, and its length."""

_UNNAMED = "QI"


def named_axes(
    sizes: Sizes, series: TiffPageSeries, fields: Attributes
) -> tuple[Geometry, tuple[int, ...]]:
    """With the shape. `fields` are those of the series's own dialect.

    Samples are S only if they are colour, and a spectrum is channels. One axis with no name is Z.
    More stay Q, as do those that we have no letter for, such as angles or the tiles of a mosaic.
    """
    sizes = [(letter, n) for letter, n in sizes if n > 1 or letter in "TCZYX"]
    letters, shape = "".join(letter for letter, _ in sizes), tuple(n for _, n in sizes)
    for letter in "E" if is_colour(series.keyframe) else "SE":
        letters = letters if "C" in letters else letters.replace(letter, "C")
    axes = "".join(letter if letter in "TCZYXS" else "Q" for letter in letters)
    if axes.count("Q") == 1 and "Z" not in axes and letters[axes.index("Q")] in _UNNAMED:
        geometry = Geometry.guessed(axes.replace("Q", "Z"), shape, is_file=True)
    elif axes == "CYX" and (guess := Geometry.guessed("ZYX", shape, is_file=False)).doubt:
        geometry = guess  # tifffile, unless told, calls the rows of such an array channels.
    else:
        geometry = Geometry(axes)
    if series.kind == "imagej" and _may_be_a_movie(geometry.axes, fields):
        doubt = (
            "The file calls its planes slices, but has a frame interval and no z step: "
            f"put {geometry.axes.replace('Z', 'T')} or {geometry.axes}"
        )
        geometry = replace(geometry, is_z_guessed=True, doubt=doubt)
    elif "axes" not in fields and _may_not_be_colour(series, axes):
        axes, channels = geometry.axes, geometry.axes.replace("S", "C")
        doubt = (
            f"The file's {shape[axes.index('S')]} planes are marked as colours, as tifffile marks "
            f"any 3 or 4: put {channels} for channels, {axes} for RGB, or other letters"
        )
        geometry = replace(geometry, axes=channels, doubt=doubt)
    return geometry, shape


def _may_be_a_movie(axes: str, fields: Attributes) -> bool:
    """ImageJ calls the planes of any stack slices until it is told otherwise."""
    has_interval = bool(fields.get("finterval") or fields.get("fps"))
    return has_interval and "Z" in axes and "T" not in axes and "spacing" not in fields


def _may_not_be_colour(series: TiffPageSeries, axes: str) -> bool:
    """Pictures have three samples or are of 8 bits, and both if their colours lie in planes."""
    page = series.keyframe
    signs = page.samplesperpixel == 3, page.bitspersample == 8
    is_picture = any(signs) if page.planarconfig == 1 else all(signs)
    is_by_tifffile = series.kind in ("shaped", "ome") and page.software.startswith("tifffile")
    is_rgb = "S" in axes and page.photometric == PHOTOMETRIC.RGB
    return is_rgb and is_by_tifffile and not is_picture
