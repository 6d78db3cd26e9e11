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
    white: float | None = None,
    axes: str | None = None,
    spacing: Spacing | None = None,
    channels: Channels | None = None,
    mask: ImageLike | None = None,
    chunks: Chunks | None = None,
    out: StrPath | None = None,
    scratch: StrPath | None = None,
    progress: Progress | None = None,
) -> Array:
    """Divide a whole image into connected regions of alike pixels.

    The image is filtered by mean shift [1]_, and neighbouring pixels with alike modes are merged.
    Whatever is left unset is estimated; `estimate_parameters` shows the values.

    Parameters
    ----------
    image : NumPy, dask or zarr array, or Image
        Of any integer or float dtype. It is never modified.
    spatial_radius : float, optional
        How far the window reaches, in pixels of the finest axis. By default 7 in 2D, and 3 in 3D.
    range_radius : float, sequence of float, or dict, optional
        How far apart two values may be and still be averaged, as in `filter_image`. The estimate
        is made to flatten texture as well as noise.
    merge : float, optional
        The level at which the tree of regions is cut. Larger gives fewer regions. For the classical
        groupings it is how close two modes must be, in range radii (0.5 by default).
    min_size : int, optional
        A region of fewer pixels joins a neighbour, if it has one. By default 16 in 2D, 64 in 3D.
    grouping : {"tree", "flood", "modes"}, optional
        "tree" merges the most alike pair of regions again and again. The classical "flood" joins
        neighbours whose modes are close in value, as OpenCV's sample does, and "modes" also needs
        them within a spatial radius, as in [1]_. Both leak along smooth ramps of brightness.
    finest : float, optional
        The tree's lowest level. Regions are merged up to it block by block, which saves memory. A
        smaller `merge` lowers it.
    kernel : {"uniform", "gaussian"}, optional
        How the pixels in the window are weighed, as in `filter_image`.
    window : {"ball", "box"}, optional
        The shape of the spatial window.
    max_iter : int, optional
        The most steps that a pixel takes towards its mode.
    tolerance : float, optional
        A pixel stops once its step, in units of the radii, is shorter than this.
    fast : bool, optional
        Search from only some of the pixels, as in `filter_image`.
    white : float, optional
        The value of full brightness in an RGB image, as in `filter_image`.
    axes : str, optional
        A letter for each axis, as in `filter_image`. No region spans two frames along T.
    spacing : sequence of float or str, optional
        The pixel size along each spatial axis. Text can carry a unit, as in ``"2,0.5,0.5um"``.
    channels : int, str, or a sequence of them, optional
        The channels to compare, by index or by name; all of them by default.
    mask : array of bool, optional
        True where to work; it broadcasts to the labels' shape.
    chunks : int or tuple, optional
        The size of the tiles in which the search is done. It never changes the result.
    out : str or path, optional
        Store the labels in a new zarr array there, with their geometry and parameters.
    scratch : str or path, optional
        The folder in which to make the temporary store. On a cluster, every worker must see it.
    progress : callable, optional
        Called as ``progress(stage, done, total)``. An exception raised in it cancels.

    Returns
    -------
    labels : NumPy or dask array of uint32
        Of the image's shape without C or S. Labels run from 1 in the order of their first pixels,
        and each is connected through faces within one frame. Masked and non-finite pixels get 0.
        It is NumPy for a NumPy image. For any other it is dask, with the work already done.

    Raises
    ------
    InputError
        If a parameter is invalid, if `axes`, `spacing`, `channels` or `mask` does not fit the
        image, or if `out` exists.

    See Also
    --------
    segment_tree : Gives every level of `merge` from one search.
    segment_objects : Labels nuclei or spots, and leaves the background at 0.

    Notes
    -----
    The background is divided into regions too, like any other part of the image.

    References
    ----------
    .. [1] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis",
           IEEE Transactions on Pattern Analysis and Machine Intelligence 24(5), 603-619, 2002.

    Examples
    --------
    Three noisy bands become three regions:

    >>> import numpy as np, napari_meanshift as ms
    >>> bands = np.tile(np.repeat([100.0, 200.0, 150.0], 20), (60, 1))
    >>> labels = ms.segment(np.random.default_rng(0).normal(bands, 3))
    >>> labels[30, ::10].tolist()
    [1, 1, 2, 2, 3, 3]

    Labels have no colour axis:

    >>> from skimage import data
    >>> ms.segment(data.immunohistochemistry()[:128, :128]).shape
    (128, 128)
    """
    return run_operation(SEGMENT, locals())


def segment_tree(
    image: ImageLike,
    spatial_radius: float | None = None,
    range_radius: RangeRadius | None = None,
    **keywords: object,
) -> RegionTree:
    """Segment an image at every level at once, so that the level can be chosen afterwards.

    Parameters
    ----------
    image : NumPy, dask or zarr array, or Image
        Of any integer or float dtype. It is never modified.
    spatial_radius : float, optional
        How far the window reaches, in pixels of the finest axis, as in `segment`.
    range_radius : float, sequence of float, or dict, optional
        How far apart two values may be and still be averaged, as in `segment`.
    **keywords
        Any other keyword of `segment`, except `out`, which belongs to `RegionTree.cut`. Here
        `merge` sets the level at which the tree is cut by default.

    Returns
    -------
    tree : RegionTree
        Its `~RegionTree.cut` gives the labels at any level, without searching again.

    Raises
    ------
    InputError
        If a keyword is unknown or invalid, or does not fit the image, or if `grouping` is not
        "tree".

    Notes
    -----
    ``segment_tree(image).cut(m)`` equals ``segment(image, merge=m)`` for any ``m`` down to the
    tree's `~RegionTree.finest`.

    Examples
    --------
    >>> import napari_meanshift as ms
    >>> from skimage import data
    >>> tree = ms.segment_tree(data.coins())
    >>> print(tree.cut(n_regions=10).max())
    10
    >>> tree.count(2 * tree.merge) < tree.count()
    True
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
    """Estimate the values that `segment` or `filter_image` would use for whatever is left unset.

    Parameters
    ----------
    image : NumPy, dask or zarr array, Image, or a list of them
        A list gives one set of values for all its images, so that their results compare.
    spatial_radius : float, optional
        If given, it is kept, and the other values are estimated to suit it.
    range_radius : float, sequence of float, or dict, optional
        If given, it is kept too.
    task : {"segment", "filter"}, optional
        The function to estimate for.
    **keywords
        Any other keyword of that function, such as `axes` or `mask`, except `out`.

    Returns
    -------
    parameters : dict
        Ready for JSON: both radii, for RGB `white`, and for segmenting `min_size`, `merge` and
        `finest`. Where the noise grows with brightness, `range_radius` is a dict that says how.

    Raises
    ------
    InputError
        If `task` or a keyword is unknown or invalid, or does not fit an image.

    See Also
    --------
    estimate_object_parameters : The same for `segment_objects`.

    Notes
    -----
    The values come from a sample of about 8 million pixels, at positions that follow from the
    image's shape. Other keywords, such as `axes`, are not part of the result: pass them again.

    Examples
    --------
    >>> import numpy as np, napari_meanshift as ms
    >>> from skimage import data
    >>> image = data.coins()
    >>> parameters = ms.estimate_parameters(image)
    >>> sorted(parameters)
    ['finest', 'merge', 'min_size', 'range_radius', 'spatial_radius']
    >>> np.array_equal(ms.segment(image, **parameters), ms.segment(image))
    True
    """
    arguments = dict(locals())
    if arguments.pop("task") not in _TASKS:
        raise InputError(f"task must be 'segment' or 'filter', not {task!r}.")
    parameters = run_estimates(_TASKS[task], arguments)
    estimated = {k for k, v in parameters.settings().items() if v.estimated_from is not None}
    return parameters.model_dump(mode="json", include=estimated, exclude_none=True)
