"""The types of arrays, each with one meaning throughout the package."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_meanshift.core.errors import InputError

if TYPE_CHECKING:
    import dask.array as da

Pixels: TypeAlias = NDArray[Any]
"""An image's values or labels, in whichever real dtype the user has them."""
Singles: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Reals: TypeAlias = NDArray[np.floating[Any]]
"""Of either precision."""
Indices: TypeAlias = NDArray[np.int64]
Ids: TypeAlias = NDArray[np.int32]
"""The numbers of regions or pieces."""
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = "Pixels | da.Array"
"""What the public functions return: NumPy for NumPy input, and otherwise dask."""
DType: TypeAlias = np.dtype[Any]

ArrayT = TypeVar("ArrayT", bound=Array)


class Sliceable(Protocol):
    """Anything that gives its values for a tuple of slices: NumPy, dask, zarr, or a file."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> DType: ...

    def __getitem__(self, box: Any, /) -> Any: ...


class Writable(Sliceable, Protocol):
    def __setitem__(self, box: Any, values: Pixels, /) -> None: ...


def arrange(array: ArrayT, have: str, want: str) -> ArrayT:
    """Reorder named axes. Those that only one side names have length 1."""
    kept = [letter for letter in have if letter in want]
    fewer = array[(*(slice(None) if letter in want else 0 for letter in have), ...)]
    ordered = fewer.transpose([kept.index(letter) for letter in want if letter in kept])
    return ordered[tuple(slice(None) if letter in kept else None for letter in want)]  # type: ignore[return-value]


def checked_array(array: Any, name: str) -> Sliceable:
    """What a user gave as an array, unread; `name` is what an error calls it."""
    if isinstance(array, str | os.PathLike):
        raise InputError(f"The {name} must be an array, not a path: open it with open_image.")
    if isinstance(array, np.ma.MaskedArray):
        raise InputError(f"The {name} is a masked array: pass its data, and `mask` separately.")
    if isinstance(array, np.ndarray | np.generic) or not hasattr(array, "dtype"):
        array = np.asarray(array)
    if np.dtype(array.dtype).kind not in "biuf":
        raise InputError(f"The {name} must hold real numbers, not {array.dtype}.")
    if np.isnan(array.shape).any():
        raise InputError(f"The {name}'s shape is unknown: call its compute_chunk_sizes() first.")
    if 0 in array.shape:
        raise InputError(f"The {name} is empty: its shape is {tuple(array.shape)}.")
    return array
