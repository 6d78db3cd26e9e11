"""Every unit that OME-TIFF, OME-Zarr and ImageJ allow, against pint's definitions."""

import numpy as np
import pytest
import tifffile
from ome_types.model import UnitsLength, UnitsTime
from pint import get_application_registry

from napari_meanshift import open_image, write_image

PINT = get_application_registry()
MOVIE = np.zeros((2, 8, 9), np.uint8)
IN_PINT = {"line": "inch / 12", "astronomicalunit": "au", "lightyear": "light_year"}
LENGTHS = [unit for unit in UnitsLength if unit.name not in ("PIXEL", "REFERENCEFRAME")]


def size_of(name, unit):
    return PINT(IN_PINT.get(name.lower(), name.lower())).m_as(unit)


def meters(image):
    return [size * size_of(image.units, "meter") for size in image.spacing]


@pytest.mark.parametrize("unit", LENGTHS, ids=lambda unit: unit.name)
def test_lengths_of_ome_are_read_and_written(tmp_path, unit):
    fields = {"PhysicalSizeX": 2, "PhysicalSizeXUnit": unit.value, "PhysicalSizeY": 3}
    tifffile.imwrite(tmp_path / "a.ome.tif", MOVIE[0], metadata=fields)
    image = open_image(tmp_path / "a.ome.tif")
    assert meters(image) == pytest.approx([3e-6, 2 * size_of(unit.name, "meter")], rel=1e-9, abs=0)
    for name in ("b.tif", "b.zarr"):
        write_image(tmp_path / name, image)
        assert open_image(tmp_path / name).geometry == image.geometry


@pytest.mark.parametrize("unit", UnitsTime, ids=lambda unit: unit.name)
def test_times_of_ome_and_ngff(tmp_path, ngff, unit):
    fields = {"axes": "TYX", "TimeIncrement": 2, "TimeIncrementUnit": unit.value}
    tifffile.imwrite(tmp_path / "a.ome.tif", MOVIE, metadata=fields)
    store = ngff("a.zarr", MOVIE, {"t": unit.name.lower(), "y": None, "x": None}, [2, 1, 1])
    steps = [open_image(path).time_step for path in (tmp_path / "a.ome.tif", store)]
    assert steps == pytest.approx([2 * size_of(unit.name, "second")] * 2, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("unit", "name", "tunit", "seconds"),
    [
        (r"\u00C5", "angstrom", "msec", 1e-3),
        (r"\u03BCm", "micrometer", r"\u00B5s", 1e-6),
        ("inches", "inch", "Hours", 3600),
        ("MM", "millimeter", "mins", 60),
        ("km", "kilometer", "days", 86_400),
        ("Micrometres", "micrometer", "seconds", 1),
        ("pixel", None, "frames", None),
    ],
)
def test_units_as_people_type_them_in_imagej(tmp_path, unit, name, tunit, seconds):
    fields = {"axes": "TYX", "unit": unit, "finterval": 1, "tunit": tunit}
    tifffile.imwrite(tmp_path / "a.tif", MOVIE, imagej=True, resolution=(4, 4), metadata=fields)
    image = open_image(tmp_path / "a.tif")
    assert (image.spacing, image.units, image.time_step) == ((0.25, 0.25), name, seconds)


def test_a_size_in_pixels_is_no_length(tmp_path):
    fields = {"axes": "ZYX", "PhysicalSizeZ": 1, "PhysicalSizeZUnit": "pixel"}
    fields |= {"PhysicalSizeY": 0.1, "PhysicalSizeX": 0.1}
    tifffile.imwrite(tmp_path / "a.ome.tif", MOVIE, metadata=fields)
    assert open_image(tmp_path / "a.ome.tif").spacing == (0.1, 0.1, 0.1)


def test_the_time_step_can_come_from_the_planes(tmp_path):
    plane = {"DeltaT": [0, 0.1, 2, 2.1, 4, 4.1], "DeltaTUnit": ["min"] * 6}
    fields = {"axes": "TCYX", "Plane": plane}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((3, 2, 8, 9), "u1"), metadata=fields)
    assert open_image(tmp_path / "a.ome.tif").time_step == 120
