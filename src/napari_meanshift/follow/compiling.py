"""How this package's kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_OPTIONS: dict[str, Any] = {
    # These flags let sums run in vector lanes, and leave NaN and infinity alone.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # The kernels allocate nothing, so there are no references to count.
    "_nrt": False,
}

entry: Decorator = njit(nogil=True, cache=True, **_OPTIONS)
"""For a kernel that Python calls."""
kernel: Decorator = njit(no_cpython_wrapper=True, **_OPTIONS)
"""For one that only kernels call. Leaving out the wrapper halves the time to compile."""
inlined: Decorator = njit(inline="always", **_OPTIONS)
"""For one that returns a record, or is large and has one caller."""
