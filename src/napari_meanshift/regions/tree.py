"""The tree of regions, which can be cut at any level without searching again."""

from numbers import Integral

import numpy as np

from napari_meanshift.core.arrays import Array, Doubles, Pixels
from napari_meanshift.core.errors import InputError
from napari_meanshift.core.image import Image
from napari_meanshift.core.progress import Progress, silent
from napari_meanshift.core.result import Result
from napari_meanshift.io.delivering import deliver
from napari_meanshift.io.outputs import StrPath
from napari_meanshift.io.zarr_arrays import check_out
from napari_meanshift.regions.merging import Merges
from napari_meanshift.regions.segment_parameters import SegmentParameters
from napari_meanshift.regions.segment_passes import Leaves
from napari_meanshift.tiling.components import group_pairs


class RegionTree:
    """Nested segmentations of one image, as `segment_tree` returns them.

    The tree starts from small regions, its pieces, and records the level at which each pair of
    regions merges. Cutting it at a level makes all the merges up to that level.

    Attributes
    ----------
    heights : array of float
        The level of each merge, ascending. Each leaves one region fewer.
    parameters : SegmentParameters
        The keywords of `segment` as attributes, with the estimates for this image filled in.
    merge : float
        The level at which `cut` cuts by default.
    finest : float
        The lowest level at which the tree can be cut.
    sizes : array of int
        The pixels in each label of `pieces`; the entry for 0 is 0.

    Examples
    --------
    Of three bands, the two that are most alike merge first:

    >>> import numpy as np, napari_meanshift as ms
    >>> bands = np.tile(np.repeat([100.0, 200.0, 150.0], 20), (60, 1))
    >>> tree = ms.segment_tree(np.random.default_rng(0).normal(bands, 3))
    >>> tree.cut(n_regions=3)[30, ::10].tolist()
    [1, 1, 2, 2, 3, 3]
    >>> tree.cut(n_regions=2)[30, ::10].tolist()
    [1, 1, 2, 2, 2, 2]
    """

    def __init__(
        self, image: Image, parameters: SegmentParameters, leaves: Leaves, merges: Merges
    ) -> None:
        self._image, self._leaves, self._pairs = image, leaves, merges.pairs
        self.parameters = parameters
        self.merge, self.finest = parameters.merge or 0.0, parameters.finest or 0.0
        self.heights = _told_apart(merges.heights, self.finest)
        self.sizes = np.insert(leaves.sizes, 0, 0)

    def __repr__(self) -> str:
        return f"<RegionTree: {self.count():,} regions at merge={self.merge:g}>"

    def cut(
        self,
        merge: float | None = None,
        *,
        n_regions: int | None = None,
        out: StrPath | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """Make the labels at one level of the tree.

        Parameters
        ----------
        merge : float, optional
            The level; larger gives fewer regions. By default it is the tree's own. A level under
            `finest` gives the labels at `finest`.
        n_regions : int, optional
            In place of `merge`: cut at the lowest level that has at most this many regions. More
            remain where the mask or the frames keep them apart.
        out : str or path, optional
            Store the labels in a new zarr array there, with their geometry and parameters.
        progress : callable, optional
            Called as ``progress(stage, done, total)``. An exception raised in it cancels.

        Returns
        -------
        labels : NumPy or dask array of uint32
            As `segment` gives them.

        Raises
        ------
        InputError
            If `merge` or `n_regions` is invalid, if both are given, or if `out` exists.

        Examples
        --------
        >>> import napari_meanshift as ms
        >>> from skimage import data
        >>> labels = ms.segment_tree(data.coins()).cut(n_regions=25)
        >>> print(labels.shape, labels.max())
        (303, 384) 25
        """
        check_out(out)
        result = self.result(self.level(merge, n_regions))
        return deliver(result, "labelling", self._image.is_lazy, progress or silent, out)

    def result(self, merge: float | None = None, lookup: Pixels | None = None) -> Result:
        """Describe the labels at a level without computing them, as the panels and commands need.

        Parameters
        ----------
        merge : float, optional
            The level, as in `cut`.
        lookup : array of int, optional
            A label for each of the `pieces`, to use in place of those at the level.

        Returns
        -------
        result : Result
            The tiles still to be computed, their `geometry` and their `record`. For an array, use
            `cut`.

        Raises
        ------
        InputError
            If `merge` is invalid.

        Examples
        --------
        >>> import napari_meanshift as ms
        >>> from skimage import data
        >>> ms.segment_tree(data.coins()).result(20).record["parameters"]["merge"]
        20.0
        """
        tiles = self._leaves.painted(self.lookup(merge) if lookup is None else lookup)
        parameters = self.parameters.replace(merge=self.level(merge))
        return Result.on(self._image, "segment", parameters, tiles)

    def level(self, merge: float | None = None, n_regions: int | None = None) -> float:
        """Find the level at which `cut` cuts, given the same arguments.

        Parameters
        ----------
        merge : float, optional
            A level. By default it is the tree's own.
        n_regions : int, optional
            In place of `merge`: the most regions that are wanted.

        Returns
        -------
        level : float
            A value for `merge`, never under `finest`.

        Raises
        ------
        InputError
            If `merge` or `n_regions` is invalid, or if both are given.

        Examples
        --------
        >>> import napari_meanshift as ms
        >>> from skimage import data
        >>> tree = ms.segment_tree(data.coins())
        >>> tree.count(tree.level(n_regions=25))
        25
        """
        if n_regions is None:
            if merge == np.inf:
                return self.level(n_regions=1)
            checked = self.parameters.replace(merge=merge).merge
            return self.merge if checked is None else max(checked, self.finest)
        if merge is not None:
            raise InputError("Give merge or n_regions, not both.")
        if not isinstance(n_regions, Integral) or n_regions < 1:
            raise InputError(f"n_regions must be a positive whole number, not {n_regions!r}.")
        needed = min(len(self._leaves.sizes) - n_regions, len(self.heights))
        return float(self.heights[needed - 1]) if needed > 0 else self.finest

    def count(self, merge: float | None = None) -> int:
        """Count the regions at a level, without making the labels.

        Parameters
        ----------
        merge : float, optional
            The level, as in `cut`.

        Returns
        -------
        count : int
            The number of regions, which is also the highest label.

        Raises
        ------
        InputError
            If `merge` is invalid.

        Examples
        --------
        >>> import napari_meanshift as ms
        >>> from skimage import data
        >>> tree = ms.segment_tree(data.coins())
        >>> print(tree.count() == tree.cut().max())
        True
        """
        return len(self._leaves.sizes) - self._merges_up_to(merge)

    def lookup(self, merge: float | None = None) -> Pixels:
        """Make the table that turns `pieces` into the labels at a level.

        Parameters
        ----------
        merge : float, optional
            The level, as in `cut`.

        Returns
        -------
        lookup : array of uint32
            Entry ``i`` is the label that piece ``i`` has at that level. Entry 0 is 0.

        Raises
        ------
        InputError
            If `merge` is invalid.

        Examples
        --------
        >>> import numpy as np, napari_meanshift as ms
        >>> from skimage import data
        >>> tree = ms.segment_tree(data.coins())
        >>> np.array_equal(tree.lookup(20)[tree.pieces()], tree.cut(20))
        True
        """
        pairs = self._pairs[: self._merges_up_to(merge)]
        groups, _ = group_pairs(len(self._leaves.sizes), *pairs.T)
        return np.insert(groups + 1, 0, 0).astype(np.uint32)

    def pieces(self) -> Array:
        """Make the labels of the small regions from which the tree starts.

        Returns
        -------
        pieces : NumPy or dask array of uint32
            Of the labels' shape. Every region of every cut is made of whole pieces.

        Examples
        --------
        >>> import numpy as np, napari_meanshift as ms
        >>> from skimage import data
        >>> tree = ms.segment_tree(data.coins())
        >>> np.array_equal(np.bincount(tree.pieces().ravel()), tree.sizes)
        True
        """
        result = self.result(lookup=np.arange(len(self.sizes), dtype=np.uint32))
        return deliver(result, "labelling", self._image.is_lazy, silent)

    def _merges_up_to(self, merge: float | None) -> int:
        return int(np.searchsorted(self.heights, self.level(merge), side="right"))


def _told_apart(heights: Doubles, finest: float) -> Doubles:
    """Equal heights over `finest`, each one float above the last, so every count has a level."""
    repeats = np.arange(len(heights)) - np.searchsorted(heights, heights)
    return np.where(heights > finest, (heights.view(np.int64) + repeats).view(np.float64), heights)
