"""Any geometry, with a small image of discs to go with it, for the tests of every front."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import napari_meanshift as ms
from napari_meanshift.core.geometry import Geometry

PARAMETERS = {
    "filter": {"spatial_radius": 2, "range_radius": 60},
    "segment": {"spatial_radius": 2, "range_radius": 60, "merge": 2},
    "objects": {"diameter": 9},
}
FUNCTIONS = {"filter": "filter_image", "segment": "segment", "objects": "segment_objects"}
_LENGTHS = {"T": 2, "C": 2, "Z": 5, "Y": 26, "X": 30}
_TURNS = [None, [[-1, 0], [0, 1]], [[0, -1], [1, 0]], [[0.8, -0.6], [0.6, 0.8]]]


@st.composite
def images(draw):
    """In memory, with the axes in the order that files have them."""
    axes = draw(st.sampled_from(["YX", "ZYX", "CYX", "TYX", "CZYX", "TCZYX"]))
    count = 2 + ("Z" in axes)
    units = draw(st.sampled_from([None, "micrometer", "nanometer", "millimeter"]))
    sizes = st.tuples(*[st.sampled_from([0.26, 0.325, 0.5])] * count)
    direction = np.eye(count)
    direction[-2:, -2:] = (turn := draw(st.sampled_from(_TURNS))) or np.eye(2)
    geometry = Geometry(
        axes,
        spacing=draw(sizes if units else st.none() | sizes),
        units=units,
        origin=draw(st.none() | st.tuples(*[st.sampled_from([-12.5, 3.0, 410.25])] * count)),
        direction=turn and tuple(map(tuple, direction.tolist())),
        first_frame=draw(st.sampled_from([0, 7])) if "T" in axes else 0,
        time_step=draw(st.sampled_from([None, 0.25, 90.0])) if "T" in axes else None,
        channel_names=("DAPI", "GFP") if "C" in axes else None,
    )
    y, x = np.mgrid[:26, :30]
    discs = 600 * (np.hypot(y - 8, x - 9) < 4.5) + 900 * (np.hypot(y - 17, x - 21) < 4.5)
    noise = np.random.default_rng(0).normal(300, 15, [_LENGTHS[letter] for letter in axes])
    return ms.Image.whole((noise + discs).astype(np.uint16), geometry)


def assert_same_geometry(found, wanted):
    def numbers(geometry):
        letters = geometry.spatial_axes
        turn = geometry.direction or np.eye(len(letters))
        return [*geometry.sizes, *map(geometry.position, letters), *np.ravel(turn)]

    blank = dict.fromkeys(["spacing", "origin", "direction"])
    assert replace(found, **blank) == replace(wanted, **blank)
    np.testing.assert_allclose(numbers(found), numbers(wanted), rtol=1e-9, atol=1e-9)
