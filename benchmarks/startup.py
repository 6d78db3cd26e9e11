"""The wait for a first result, in new processes, beside importing NumPy."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.common import print_table

_IMAGE = (
    "import numpy as np, napari_meanshift as ms; image = np.random.default_rng(0).random((64, 64));"
)


def seconds(script: str, cache: str) -> str:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
    )
    return f"{time.perf_counter() - start:.2f}"


def main() -> None:
    jobs = {
        "import numpy": "import numpy",
        "import napari_meanshift": "import napari_meanshift",
        "filter_image": _IMAGE + "ms.filter_image(image)",
        "segment": _IMAGE + "ms.segment(image)",
    }
    rows = []
    for name, script in jobs.items():
        with tempfile.TemporaryDirectory() as cache:
            rows.append((name, seconds(script, cache), seconds(script, cache)))
    print_table("Seconds for a whole process", ["job", "first, compiling", "second"], rows)


if __name__ == "__main__":
    main()
