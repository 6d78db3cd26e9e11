"""The tracks of a part of a movie, in the indices of the whole, as files hold them."""

import dask.array as da
import pandas as pd

from napari_meanshift.core.axes import GRID_AXES
from napari_meanshift.core.geometry import Geometry
from napari_meanshift.core.image import Image
from napari_meanshift.core.record import Record, with_source
from napari_meanshift.io.tracks_table import position_columns


def uncropped_table(table: pd.DataFrame, movie: Image) -> pd.DataFrame:
    """`movie` is the part that was tracked."""
    names = ["t", *position_columns(table)]
    return table.assign(**{name: table[name] + movie.corner[name.upper()] for name in names})


def uncropped_record(record: Record, movie: Image) -> Record:
    return with_source(record, shape=_whole_shape(movie), in_file_indices=True)


def uncropped_labels(labels: Image, movie: Image) -> Image:
    """With background around a crop, so that they lie where the table says."""
    labels = labels.arranged(GRID_AXES)
    starts = [movie.corner.get(letter, 0) for letter in GRID_AXES]
    sides = zip(starts, labels.shape, _whole_shape(movie), strict=True)
    margins = [(start, whole - start - length) for start, length, whole in sides]
    if not any(map(any, margins)):
        return labels
    return Image.whole(da.pad(labels.data, margins), Geometry(GRID_AXES))


def _whole_shape(movie: Image) -> list[int]:
    lengths = dict(zip(movie.axes, movie.pixels.shape, strict=True))
    return [int(lengths.get(letter, 1)) for letter in GRID_AXES]
