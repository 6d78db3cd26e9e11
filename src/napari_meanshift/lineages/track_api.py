"""Tracking: every object of a movie, with its divisions."""

from dataclasses import replace

from napari_meanshift.core.axes import Channels
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import ImageLike
from napari_meanshift.core.movies import checked_movie
from napari_meanshift.core.operation import Chunks
from napari_meanshift.core.progress import Progress
from napari_meanshift.io.delivering import checked_call, deliver
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.tracks_lineage import Lineages
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.lineages.track_operation import TRACKING
from napari_meanshift.objects.object_parameters import SPLIT


def track_objects(
    movie: ImageLike | None,
    diameter: float | None = None,
    *,
    labels: ImageLike | None = None,
    divisions: bool = True,
    max_gap: int = 2,
    dark: bool = False,
    threshold: float | None = None,
    noise_floor: float | None = None,
    split: float = SPLIT,
    min_size: int | None = None,
    spots: bool | None = None,
    white: float | None = None,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    mask: ImageLike | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    scratch: StrPath | None = None,
    progress: Progress | None = None,
) -> Lineages:
    """Track every object of a movie."""
    arguments = {name: value for name, value in locals().items() if name != "movie"}
    if movie is None:
        movie, arguments["labels"] = replace(checked_movie(labels, axes), is_labels=True), None
    (image,), parameters, context = checked_call(
        TRACKING, arguments, [checked_movie(movie, axes, channels=channels)]
    )
    check_out(out)
    result = TRACKING.apply(image, parameters, context)
    assert result.tracks is not None
    tracked = deliver(result, TRACKING.stage, image.is_lazy, context.progress, out)
    return Lineages(tracked, result.tracks)
