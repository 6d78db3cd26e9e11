import gc
import os
from pathlib import Path

# The one threading layer that aborts on nested parallelism, where the others hide it.
os.environ.setdefault("NUMBA_THREADING_LAYER", "workqueue")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Importing and compiling make millions of lasting objects, which the collector visits in vain.
gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Escape file names that are not UTF-8 in captured logs, which xdist cannot send."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Hide from the collector what outlived the last module: libraries and compiled kernels.

    napari collects whenever a layer is removed, which would otherwise take half a second.
    """
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of real data; tests that need it skip without it."""
    if not os.environ.get("MEANSHIFT_DATA"):
        pytest.skip("MEANSHIFT_DATA is not set")
    return Path(os.environ["MEANSHIFT_DATA"])
