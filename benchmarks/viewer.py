"""How quickly the panels answer, in a real viewer: `xvfb-run -a python -m benchmarks.viewer`.

Name some of preview, merge, slicing, stall and cancel to run only those. Compilation is part of
the stall only in a process with an empty NUMBA_CACHE_DIR.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import dask.array as da
import napari
import numpy as np
from qtpy.QtCore import QEventLoop, Qt, QTimer
from skimage import data

import napari_meanshift as ms
from benchmarks.common import data_folder, print_table
from napari_meanshift.samples.images import nuclei_2d
from napari_meanshift.widgets.images.filter_panel import FilterWidget
from napari_meanshift.widgets.images.objects_panel import ObjectsWidget
from napari_meanshift.widgets.images.segment_panel import SegmentWidget

Row = tuple[str, str]
VIEW = 512


def wait(until: Callable[[], bool]) -> float:
    """Run the event loop until then, and give the longest time that it did not turn."""
    loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if until():
            loop.quit()

    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start(2)
    loop.exec()
    return float(np.diff(ticks).max())


def rest(panel: Any, seconds: float = 0.2) -> float:
    end = time.perf_counter() + seconds
    return wait(lambda: time.perf_counter() > end and panel.is_idle)


def opened(kind: type, image: Any, **options: Any) -> Any:
    """A panel in a new viewer, as napari can crash on Mesa once all its layers were replaced."""
    napari.Viewer.close_all()
    viewer = napari.Viewer()
    viewer.window.resize(1250, 620)
    viewer.add_image(image, **options)
    panel = kind(viewer)
    viewer.window.add_dock_widget(panel)
    rest(panel)
    return panel


def time_to_show(panel: Any, name: str, values: list[float], shown: Any) -> float:
    """The median time from setting a control until its result is on the canvas."""
    times, canvas = [], panel.viewer.window._qt_viewer.canvas.native
    for value in values:
        arrived: list[bool] = []
        note_arrival = shown.connect(lambda arrived=arrived: arrived.append(True))
        start = time.perf_counter()
        panel.form.set({name: value})
        wait(lambda arrived=arrived: bool(arrived))
        canvas.repaint()
        times.append(time.perf_counter() - start)
        shown.disconnect(note_arrival)
        rest(panel, 0.05)
    return statistics.median(times)


def previewing(kind: type, image: Any, values: dict, **options: Any) -> Any:
    """A panel whose preview covers at least VIEW² pixels."""
    panel = opened(kind, image, **options)
    panel.viewer.scene.camera.zoom = min(panel.viewer.window._qt_viewer.canvas.size) / VIEW
    panel.form.set(values)
    rest(panel)
    panel.preview.switch.value = True
    rest(panel)
    return panel


def cells3d() -> np.ndarray:
    return ms.open_image(data_folder() / "cells3d" / "nuclei.tif").data.compute()


def preview() -> Iterator[Row]:
    steps = [1.1, 0.9, 1.2, 0.8, 1.05]
    for name, kind, image, radius in [
        ("Filter, grey", FilterWidget, data.camera(), 16),
        ("Filter, RGB", FilterWidget, data.immunohistochemistry(), 8),
        ("Segment, grey", SegmentWidget, data.camera(), 16),
        ("Segment, RGB", SegmentWidget, data.immunohistochemistry(), 8),
    ]:
        panel = previewing(kind, image, {"spatial_radius": 8, "range_radius": radius})
        seconds = time_to_show(
            panel, "range_radius", [radius * s for s in steps], panel.picture_shown
        )
        yield f"Control to preview, 512² at radius 8: {name}", f"{seconds:.2f} s"
    panel = previewing(ObjectsWidget, nuclei_2d().image, {"diameter": 28})
    seconds = time_to_show(panel, "diameter", [28 * s for s in steps], panel.picture_shown)
    yield "Control to preview, 512²: Objects", f"{seconds:.2f} s"

    block, times = np.resize(cells3d(), (256, 256, 256)), []
    huge = da.map_blocks(lambda: block, chunks=((256,) * 40,) * 3, meta=block[:0, :0, :0])
    for stack in (np.tile(block[:60], (1, 4, 4)), huge):
        radii = {"spatial_radius": 4, "range_radius": 2000}
        panel = previewing(FilterWidget, stack, radii, contrast_limits=(0, 30_000))
        values = [2000 * s for s in steps]
        times.append(time_to_show(panel, "range_radius", values, panel.picture_shown))
    yield "The same view in 10¹² lazy voxels, against a small stack", f"{times[1] / times[0]:.2f}×"


def merge() -> Iterator[Row]:
    panel = opened(SegmentWidget, cells3d())
    panel.start()
    rest(panel)
    level = panel.last_run.parameters.merge
    values = [level * step for step in (1.2, 1.5, 2, 3, 5, 2.5, 1.1)]
    seconds = time_to_show(panel, "merge", values, panel.recutting.shown)
    yield "Merge slider to labels, `cells3d`", f"{seconds:.3f} s"


def slicing() -> Iterator[Row]:
    volume = np.tile(cells3d()[24:36], (1, 4, 4))
    panel = opened(SegmentWidget, da.from_array(volume, (12, 256, 256)))
    panel.form.set({"spatial_radius": 2, "merge": 5})
    panel.start()
    rest(panel)
    times = []
    for z in range(len(volume)):
        start = time.perf_counter()
        panel.viewer.dims.set_current_step(0, z)
        panel.viewer.window._qt_viewer.canvas.native.repaint()
        times.append(time.perf_counter() - start)
    yield "Next 1024² slice of a lazy stack and its labels", f"{statistics.median(times):.3f} s"


def stall() -> Iterator[Row]:
    for kind in (FilterWidget, SegmentWidget, ObjectsWidget):
        panel = opened(kind, cells3d())
        panel.start()
        yield f"Longest stall in a first run: {kind.operation.command}", f"{rest(panel):.2f} s"


def cancel() -> Iterator[Row]:
    volume = np.tile(cells3d(), (1, 2, 2))
    for kind in (FilterWidget, SegmentWidget, ObjectsWidget):
        panel = opened(kind, volume[:, :64, :64])
        panel.start()
        rest(panel)
        panel, times = opened(kind, volume), []
        for delay in (0.3, 1.0, 2.0):
            panel.start()
            end = time.perf_counter() + delay
            wait(lambda end=end: time.perf_counter() > end)
            panel.status.cancel()
            rest(panel, 0)
            times.append(time.perf_counter() - end)
        yield f"Cancel to idle, longest of three: {kind.operation.command}", f"{max(times):.2f} s"


def main(names: tuple[str, ...] = ()) -> None:
    parts = [
        part
        for part in (stall, preview, merge, slicing, cancel)
        if part.__name__ in names or not names
    ]
    print_table("The viewer", ["what", "measured"], (row for part in parts for row in part()))
    napari.Viewer.close_all()


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
