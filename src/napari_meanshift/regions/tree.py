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

    Attributes
    ----------
    heights : array of float
        The level of each merge, ascending. Each leaves one region fewer.
    parameters : SegmentParameters
        As resolved for this image.
    merge, finest : float
        The level that `cut` uses by default, and the lowest at which it can cut.
    sizes : array of int
        The pixels in each label of `pieces`; the entry for 0 is 0.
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
        """The labels at the level `merge`, or at the lowest level with at most `n_regions`.

        A level under `finest` gives the labels at `finest`. More than `n_regions` remain where the
        mask or the frames keep them apart. `out` and `progress` are as in `segment`.
        """
        check_out(out)
        result = self.result(self.level(merge, n_regions))
        return deliver(result, "labelling", self._image.is_lazy, progress or silent, out)

    def result(self, merge: float | None = None, lookup: Pixels | None = None) -> Result:
        """The labels at a level, or those that `lookup` gives the pieces, still to be painted."""
        tiles = self._leaves.painted(self.lookup(merge) if lookup is None else lookup)
        parameters = self.parameters.replace(merge=self.level(merge))
        return Result.on(self._image, "segment", parameters, tiles)

    def level(self, merge: float | None = None, n_regions: int | None = None) -> float:
        """The level at which `cut` cuts, given the same arguments."""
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
        """The number of regions at a level."""
        return len(self._leaves.sizes) - self._merges_up_to(merge)

    def lookup(self, merge: float | None = None) -> Pixels:
        """The table that turns `pieces` into the labels at a level."""
        pairs = self._pairs[: self._merges_up_to(merge)]
        groups, _ = group_pairs(len(self._leaves.sizes), *pairs.T)
        return np.insert(groups + 1, 0, 0).astype(np.uint32)

    def pieces(self) -> Array:
        """The labels before any merge."""
        result = self.result(lookup=np.arange(len(self.sizes), dtype=np.uint32))
        return deliver(result, "labelling", self._image.is_lazy, silent)

    def _merges_up_to(self, merge: float | None) -> int:
        return int(np.searchsorted(self.heights, self.level(merge), side="right"))


def _told_apart(heights: Doubles, finest: float) -> Doubles:
    """Equal heights over `finest`, each one float above the last, so every count has a level."""
    repeats = np.arange(len(heights)) - np.searchsorted(heights, heights)
    return np.where(heights > finest, (heights.view(np.int64) + repeats).view(np.float64), heights)
