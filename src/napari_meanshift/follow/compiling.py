"""The options with which the follower's kernels are compiled."""

from functools import partial

from napari_meanshift.core.kernels import kernel

entry = partial(
    kernel,
    # These flags let sums run in vector lanes, and leave NaN and infinity alone.
    fastmath={"reassoc", "contract", "nsz", "arcp"},
    error_model="numpy",
    # The kernels allocate nothing, so there are no references to count.
    _nrt=False,
)
"""For a kernel that Python calls."""
helper = partial(entry, is_entry=False)
"""For one that only kernels call."""
pasted = partial(entry, inline="always")
"""For one that returns a record, or is large and has one caller."""
