"""Micro-Manager's stacks, written here as its documentation lays them out."""

import json
import struct
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_meanshift import InputError, open_image, run_batch
from napari_meanshift.io.opening import list_scenes

SIDE = 16
SETTINGS = {
    "ChNames": ["DAPI", "GFP"],
    "z-step_um": -2,
    "Interval_ms": 1500,
    "StagePositions": [{"Label": "left"}, {"Label": "right"}],
}
SHORT, LONG, TEXT = 3, 4, 2


def planes(positions=2, frames=3, slices=4, channels=2):
    """(channel, slice, frame, position), in the order of their acquisition."""
    counts = map(range, (frames, positions, slices, channels))
    return [(c, z, t, p) for t, p, z, c in product(*counts)]


def value(c, z, t, p):
    return 1000 * p + 100 * t + 10 * z + c


def save(path, held, planned=None, pixel=0.25, **settings):
    counts = (np.max(planned or held, axis=0) + 1).tolist()
    summary = dict(zip(["Channels", "Slices", "Frames", "Positions"], counts, strict=True))
    summary = json.dumps({"MicroManagerVersion": "2.0.3", **summary, **SETTINGS, **settings})
    note = json.dumps({"PixelSizeUm": pixel}).encode().ljust(31) + b"\0"
    head = summary.encode().ljust(1000)
    first = 48 + len(head) + 20 * len(held)
    size = 162 + 2 * SIDE**2 + len(note)
    starts = [first + size * number for number in range(len(held))]
    content = struct.pack("<2sHI", b"II", 42, first)
    content += struct.pack("<6I", 54773648, 40 + len(head), 483765892, 0, 99384722, 0)
    content += (
        struct.pack("<2I", 2355492, len(head)) + head + struct.pack("<2I", 3453623, len(held))
    )
    content += np.column_stack([held, starts]).astype("<u4").tobytes()
    for plane, start in zip(held, starts, strict=True):
        numbers = {256: SIDE, 257: SIDE, 258: 16, 259: 1, 262: 1, 273: start + 162, 274: 1}
        numbers |= {277: 1, 278: SIDE, 279: 2 * SIDE**2, 284: 1, 296: 3}
        content += struct.pack("<H", 13)
        for code, number in numbers.items():
            content += struct.pack("<HHII", code, LONG if code == 273 else SHORT, 1, number)
        content += struct.pack("<HHII", 51123, TEXT, len(note), start + size - len(note))
        content += struct.pack("<I", start + size if start < starts[-1] else 0)
        content += np.full(SIDE**2, value(*plane), "<u2").tobytes() + note
    path.write_bytes(content)
    return path


def assert_holds(image, position, frames=3, slices=4, channels=2):
    t, z, c = np.ogrid[:frames, :slices, :channels]
    assert_array_equal(image.data[..., -1, -1], value(c, z, t, position).squeeze())


@pytest.mark.parametrize(
    ("frames", "slices", "channels", "axes"),
    [(3, 4, 2, "TZCYX"), (3, 1, 1, "TYX"), (1, 3, 1, "ZYX"), (1, 1, 2, "CYX"), (1, 1, 1, "YX")],
)
@pytest.mark.parametrize("time_first", [True, False])
def test_each_position_is_a_scene(tmp_path, frames, slices, channels, axes, time_first):
    held = planes(2, frames, slices, channels)
    path = save(tmp_path / "a_MMStack.ome.tif", held, TimeFirst=time_first)
    assert list_scenes(path) == ["left", "right"]
    for position in range(2):
        image = open_image(path, scene=position)
        assert (image.axes, image.geometry.doubt) == (axes, None)
        assert_holds(image, position, frames, slices, channels)


def test_the_settings_give_the_calibration(tmp_path):
    image = open_image(save(tmp_path / "a_MMStack.ome.tif", planes(1)))
    assert (image.spacing, image.units) == ((2, 0.25, 0.25), "micrometer")
    assert (image.time_step, image.channel_names) == (1.5, ("DAPI", "GFP"))
    uncalibrated = open_image(save(tmp_path / "b_MMStack.ome.tif", planes(1), pixel=0))
    assert (uncalibrated.spacing, uncalibrated.units) == (None, None)


def save_set(folder):
    """A file for each position, and a further one where the second grew too large."""
    every = planes()
    left, right = ([plane for plane in every if plane[3] == p] for p in range(2))
    parts = {"left": left, "right": right[:13], "right_1": right[13:]}
    return [save(folder / f"a_MMStack_{name}.ome.tif", held, every) for name, held in parts.items()]


def test_a_file_of_a_set_opens_as_its_whole_position(tmp_path):
    for path, position in zip(save_set(tmp_path), [0, 1, 1], strict=True):
        assert list_scenes(path) == [["left", "right"][position]]
        assert_holds(open_image(path), position)


def test_a_batch_takes_each_position_of_a_set_once(tmp_path, cli):
    (tmp_path / "in").mkdir()
    save_set(tmp_path / "in")
    cli("filter in -o out --spatial-radius 1 --range-radius 1 --crop t=0:1")
    names = sorted(path.name for path in (tmp_path / "out").glob("*.tif"))
    assert names == ["a_MMStack_left.ome.tif", "a_MMStack_right.ome.tif"]


def test_a_batch_finds_a_position_that_begins_in_a_later_file(tmp_path, cli):
    (tmp_path / "in").mkdir()
    every = sorted(planes(), key=lambda plane: plane[3])
    for name, held in {"": every[:5], "_1": every[5:]}.items():
        save(tmp_path / f"in/a_MMStack{name}.ome.tif", held, every)
    summary = run_batch("filter", "in", "out", spatial_radius=1, range_radius=1, dry_run=True)
    assert summary["status"].tolist() == ["planned"] * 2


def test_a_file_taken_from_its_set_keeps_its_name(tmp_path):
    right = [plane for plane in planes() if plane[3] == 1]
    path = save(tmp_path / "a_MMStack_right.ome.tif", right, planes())
    assert list_scenes(path) == ["right"]
    assert_holds(open_image(path), 1)


def test_a_movie_that_was_stopped_ends_with_its_last_whole_frame(tmp_path):
    path = save(tmp_path / "a_MMStack.ome.tif", planes()[:-3], planes(frames=100))
    assert_holds(open_image(path, scene="left"), 0)
    assert_holds(open_image(path, scene="right"), 1, frames=2)


def test_missing_planes_are_never_read_as_black(tmp_path):
    held = [plane for plane in planes() if plane != (1, 2, 1, 1)]
    path = save(tmp_path / "a_MMStack.ome.tif", held)
    assert_holds(open_image(path, scene="left"), 0)
    with pytest.raises(InputError, match="lacks 1 of"):
        open_image(path, scene="right")


def test_a_stack_that_was_cut_short_is_refused(tmp_path):
    path = save(tmp_path / "a_MMStack.ome.tif", planes(1))
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="truncated"):
        open_image(path)
