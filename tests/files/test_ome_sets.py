"""Sets of OME-TIFF files that each hold the whole set's document."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_meanshift as ms
from napari_meanshift.batch import job_listing

LINE = "objects in -o out --diameter 12 --channels 0 --table out/t.csv"


@pytest.fixture
def wells(cli, discs):
    """Three scenes with a file for each of two channels. Scene n has n + 1 discs, and n + 1 µm."""
    images = "".join(
        f'<Image ID="Image:{n}" Name="w{n}"><Pixels DimensionOrder="XYCZT" Type="uint16" '
        f'SizeX="96" SizeY="64" SizeZ="1" SizeC="2" SizeT="1" PhysicalSizeX="{n + 1}" '
        f'PhysicalSizeY="{n + 1}">'
        + "".join(
            f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="s{n}_c{c}.ome.tif">urn:uuid:{n}{c}</UUID></TiffData>'
            for c in range(2)
        )
        + "</Pixels></Image>"
        for n in range(3)
    )
    for n, c in np.ndindex(3, 2):
        document = (
            '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{n}{c}">{images}</OME>'
        )
        path = f"in/s{n}_c{c}.ome.tif"
        tifffile.imwrite(path, discs(path, n + 1), description=document, metadata=None)


def counts():
    return pd.read_csv("out/t_counts.csv")["count"].tolist()


def test_a_set_is_listed_from_one_of_its_files(cli, wells, monkeypatch):
    listed, list_scenes = [], job_listing.list_scenes
    monkeypatch.setattr(job_listing, "list_scenes", lambda x: listed.append(x) or list_scenes(x))
    assert "3 done" in cli(LINE)
    assert listed == [Path("in/s0_c0.ome.tif")]
    assert counts() == [1, 2, 3]


def test_a_scene_keeps_its_own_pixel_size_without_the_others(wells):
    for path in Path("in").glob("s0*"):
        path.unlink()
    sizes = [ms.open_image("in/s2_c0.ome.tif", scene=name).spacing for name in ("w1", "w2")]
    assert sizes == [(2, 2), (3, 3)]


@pytest.mark.parametrize("late", ["s0_c0*", "s0*"])
def test_a_correction_stays_in_use_when_the_rest_of_a_set_arrives(cli, wells, late):
    moved = {path: path.rename(path.name) for path in Path("in").glob(late)}
    cli(LINE, status=int(len(moved) == 1))
    labels = tifffile.imread("out/s2_c0.ome.tif")
    tifffile.imwrite("out/s2_c0.ome.tif", labels * (labels == 1))
    for path, elsewhere in moved.items():
        elsewhere.rename(path)
    assert "1 corrected" in cli(LINE)
    assert counts() == [1, 2, 1]


def test_a_missing_file_is_named_and_fails_its_scene_once(cli, wells):
    Path("in/s1_c1.ome.tif").unlink()
    said = cli(LINE, status=1)
    assert "lacks s1_c1.ome.tif" in said
    assert "2 done, 1 failed" in said


def test_what_cannot_be_opened_says_what_can(wells):
    Path("in/set.companion.ome").write_text("<OME/>")
    with pytest.raises(ms.InputError, match="open one of its TIFFs"):
        ms.open_image("in/set.companion.ome")
    with pytest.raises(ms.InputError, match="needs a named part"):
        ms.open_image("in/s0*.tif")
