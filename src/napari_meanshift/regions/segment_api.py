"""Mean-shift segmentation."""

from napari_meanshift.core.arrays import Array
from napari_meanshift.core.axes import Channels
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.geometry import Spacing
from napari_meanshift.core.image import ImageLike
from napari_meanshift.core.operation import AnyOperation, Chunks
from napari_meanshift.core.parameters import Values
from napari_meanshift.core.progress import Progress
from napari_meanshift.filtering.filter_operation import FILTER
from napari_meanshift.filtering.filter_parameters import RangeRadius
from napari_meanshift.io.delivering import checked_call, run_estimates, run_operation
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.regions.growing import grow_tree
from napari_meanshift.regions.segment_operation import SEGMENT
from napari_meanshift.regions.tree import RegionTree

_TASKS: dict[str, AnyOperation] = {"segment": SEGMENT, "filter": FILTER}


def segment(
    image: ImageLike,
    spatial_radius: float | None = None,
    range_radius: RangeRadius | None = None,
    *,
    merge: float | None = None,
    min_size: int | None = None,
    grouping: str = "tree",
    finest: float | None = None,
    kernel: str = "uniform",
    window: str = "ball",
    max_iter: int = 20,
    tolerance: float = 0.05,
    fast: bool = False,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    mask: ImageLike | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    scratch: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """Partition an image into connected regions of alike modes.

    Whatever is left unset is estimated; `estimate_parameters` shows the values.

    Parameters
    ----------
    image, spatial_radius, range_radius, axes, spacing, channels, mask, chunks, out, progress
        As in `filter_image`. The default radii are wider, to flatten texture as well as noise.
    merge : float, optional
        The level at which the tree of regions is cut. Larger gives fewer regions. For the classical
        groupings it is how close two modes must be, in range radii (0.5 by default).
    min_size : int, optional
        A region of fewer pixels joins a neighbour, if it has one. By default 16 in 2D, 64 in 3D.
    grouping : {"tree", "flood", "modes"}
        "tree" merges the cheapest pair of regions again and again. The classical "flood" joins
        neighbours whose modes are close in value, as OpenCV's sample does, and "modes" also needs
        them within a spatial radius, as Comaniciu and Meer do. Both leak along smooth ramps.
    finest : float, optional
        The tree's lowest level. Regions are merged up to it block by block, which keeps the graph
        small. A smaller `merge` lowers it.
    scratch : path, optional
        The folder in which to make the temporary store. On a cluster, every worker must see it.
    kernel, window, max_iter, tolerance, fast
        As in `filter_image`.

    Returns
    -------
    NumPy array for a NumPy image, else a dask array that is cheap to read
        uint32 labels of the image's shape without C or S. They run from 1 in raster order, and each
        is connected through faces within one frame. Excluded and non-finite pixels get 0.
    """
    return run_operation(SEGMENT, locals())


def segment_tree(
    image: ImageLike,
    spatial_radius: float | None = None,
    range_radius: RangeRadius | None = None,
    **keywords: object,
) -> RegionTree:
    """Segment an image at every level at once.

    The arguments are `segment`'s, but `out` belongs to the tree's `cut`, and `merge` only sets the
    level at which it cuts by default. ``segment_tree(image).cut(m)`` equals
    ``segment(image, merge=m)`` for any `m` down to the tree's `finest`.
    """
    (checked,), parameters, context = checked_call(SEGMENT, locals(), [image])
    if parameters.grouping != "tree":
        raise InputError(f"The grouping {parameters.grouping!r} makes no tree: use segment.")
    return grow_tree(checked, parameters, context)


def estimate_parameters(
    image: ImageLike,
    spatial_radius: float | None = None,
    range_radius: RangeRadius | None = None,
    *,
    task: str = "segment",
    **keywords: object,
) -> Values:
    """The values that `segment` or `filter_image` would use for whatever is left unset.

    They come from a sample of about 8 million pixels, at positions that follow from the shape.

    Parameters
    ----------
    image : image, or list of images
        A list gives one set of values for all its images, so that their results compare.
    task : {"segment", "filter"}
        The function to estimate for, whose other arguments this one takes too.

    Returns
    -------
    dict
        Ready for JSON: both radii, and for segmenting `min_size`, `merge` and `finest`.
        ``segment(image, **it)`` equals ``segment(image)``.
    """
    arguments = dict(locals())
    if arguments.pop("task") not in _TASKS:
        raise InputError(f"task must be 'segment' or 'filter', not {task!r}.")
    parameters = run_estimates(_TASKS[task], arguments)
    estimated = {k for k, v in parameters.settings().items() if v.estimated_from is not None}
    return parameters.model_dump(mode="json", include=estimated, exclude_none=True)
