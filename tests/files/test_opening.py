import io
import pickle
import re
import shutil
import struct
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_meanshift import InputError, filter_image, open_image
from napari_meanshift.io import chunk_cache
from napari_meanshift.io.opening import list_scenes

STACK = np.random.default_rng(0).integers(0, 60_000, (5, 40, 50)).astype(np.uint16)
COLOUR = np.random.default_rng(1).integers(0, 255, (40, 50, 3)).astype(np.uint8)
STORAGE = {
    "contiguous": (STACK, {}),
    "big-endian": (STACK, {"byteorder": ">"}),
    "big-endian strips": (STACK, {"byteorder": ">", "compression": "lzw", "rowsperstrip": 7}),
    "predictor": (STACK.astype("f4"), {"compression": "zlib", "predictor": True}),
    "tiles": (STACK, {"tile": (16, 32), "bigtiff": True}),
    "volume tiles": (STACK, {"tile": (2, 16, 16), "volumetric": True, "compression": "zstd"}),
    "bits": (STACK > 30_000, {}),
    "imagej": (STACK, {"imagej": True}),
    "imagej with one page": (STACK, {"imagej": True, "truncate": True}),
    "ome": (STACK, {"ome": True, "compression": "zlib", "metadata": {"axes": "ZYX"}}),
    "bare": (STACK, {"metadata": None}),
    "bare strips": (STACK, {"metadata": None, "compression": "zlib"}),
    "jpeg tiles": (COLOUR, {"tile": (16, 16), "compression": "jpeg"}),
    "planar": (COLOUR.T, {"photometric": "rgb", "planarconfig": "separate", "tile": (16, 16)}),
}


@pytest.fixture(scope="module", params=STORAGE)
def stored(request, tmp_path_factory):
    image, options = STORAGE[request.param]
    path = tmp_path_factory.mktemp("tiff") / "a.TIF"
    tifffile.imwrite(path, image, **options)
    return path, tifffile.imread(path), pickle.loads(pickle.dumps(open_image(path).pixels))


@given(st.data())
def test_any_part_of_any_tiff_equals_tifffile(stored, data):
    _, expected, reader = stored
    index = tuple(data.draw(st.slices(n) | st.integers(-n, n - 1)) for n in expected.shape)
    np.testing.assert_array_equal(reader[index], expected[index], strict=True)


@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.6, 0.9])
def test_a_truncated_tiff_is_refused_at_once(stored, kept, tmp_path):
    content = stored[0].read_bytes()
    (tmp_path / "cut.tif").write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(InputError, match=r"cut\.tif is (truncated|damaged)"):
        open_image(tmp_path / "cut.tif")


def test_a_tiff_without_the_end_of_its_metadata_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK, metadata={"axes": "CYX"})
    (tmp_path / "a.ome.tif").write_bytes((tmp_path / "a.ome.tif").read_bytes()[:-40])
    with pytest.raises(InputError, match="truncated"):
        open_image(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("unit", ["um", "micron", "microns", r"\u00B5m"])
def test_imagej_calibration(tmp_path, unit):
    fields = {"axes": "TZCYX", "unit": unit, "spacing": 2000, "zunit": "nm", "finterval": 3}
    hyperstack = np.zeros((2, 3, 2, 8, 9), np.uint8)
    tifffile.imwrite(
        tmp_path / "a.tif", hyperstack, imagej=True, resolution=(4, 2), metadata=fields
    )
    image = open_image(tmp_path / "a.tif")
    assert (image.axes, image.spacing, image.units) == ("TZCYX", (2, 0.5, 0.25), "micrometer")
    assert image.time_step == 3


@pytest.mark.parametrize(
    ("resolution", "unit", "spacing"),
    [(72, "INCH", None), (300, "INCH", None), (20_000, "CENTIMETER", (0.5, 0.5))],
)
def test_only_a_microscopes_resolution_is_a_pixel_size(tmp_path, resolution, unit, spacing):
    tifffile.imwrite(tmp_path / "a.tif", COLOUR, resolution=[resolution] * 2, resolutionunit=unit)
    assert open_image(tmp_path / "a.tif").spacing == spacing


def test_a_stack_saved_page_by_page_is_one_stack(tmp_path):
    for plane in STACK:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    image = open_image(tmp_path / "a.tif")
    assert image.axes == "ZYX"
    np.testing.assert_array_equal(image.data, STACK)


@pytest.mark.parametrize("ome", [True, False])
def test_several_scenes_are_never_opened_unasked(tmp_path, ome):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=ome) as writer:
        for name, size, image in [("left", 0.5, STACK[0]), ("right", 2.0, STACK[1, :30])]:
            fields = {"Name" if ome else "name": name, "PhysicalSizeX": size, "PhysicalSizeY": size}
            writer.write(image, metadata=fields)
    with pytest.raises(InputError, match=r"2 scenes.*0 \(left\), 1 \(right\)"):
        open_image(tmp_path / "a.tif")
    with pytest.raises(InputError, match="no scene 2"):
        open_image(tmp_path / "a.tif", scene=2)
    for scene in (1, "1", "right"):
        image = open_image(tmp_path / "a.tif", scene=scene)
        assert (image.scene, image.spacing) == ("right", (2, 2))
        np.testing.assert_array_equal(image.data, STACK[1, :30])


@pytest.mark.parametrize("holder", ["set.companion.ome", "a0.ome.tif"])
def test_a_set_whose_description_is_in_one_file(tmp_path, holder):
    root = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    document = f'{root} UUID="urn:uuid:{holder}">'
    for well in "ab":
        document += f'<Image Name="{well}"><Pixels DimensionOrder="XYZCT" SizeX="50" SizeY="40" '
        document += 'SizeZ="1" SizeC="1" SizeT="2" PhysicalSizeX="0.5" PhysicalSizeY="0.5">'
        for t in range(2):
            file = f'<UUID FileName="{well}{t}.ome.tif">urn:uuid:{well}{t}.ome.tif</UUID>'
            document += f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">{file}</TiffData>'
        document += "</Pixels></Image>"
    document += "</OME>"
    (tmp_path / holder).write_text(document)
    for name, plane in zip(["a0", "a1", "b0", "b1"], STACK, strict=False):
        link = f'{root}><BinaryOnly MetadataFile="{holder}"/></OME>'
        own = document if holder.startswith(name) else link
        tifffile.imwrite(tmp_path / f"{name}.ome.tif", plane, description=own, metadata=None)
    for name, planes in [("a1", STACK[:2]), ("b0", STACK[2:4])]:
        image = open_image(tmp_path / f"{name}.ome.tif")
        assert (image.axes, image.spacing) == ("TYX", (0.5, 0.5))
        np.testing.assert_array_equal(image.data, planes)


def test_a_slide_has_levels_and_its_label_is_no_scene(tmp_path):
    slide = np.tile(COLOUR, (8, 8, 1))
    header = "Aperio Image Library v12\n"
    tiled = {"tile": (64, 64), "metadata": None, "compression": "zlib"}
    with tifffile.TiffWriter(tmp_path / "a.svs") as writer:
        writer.write(slide, description=f"{header}400x320|AppMag = 20|MPP = 0.4990", **tiled)
        writer.write(slide[::8, ::8], description=f"{header}400x320 -> 50x40", metadata=None)
        writer.write(slide[::4, ::4], description=f"{header}400x320 -> 100x80", **tiled)
        writer.write(COLOUR, description=f"{header}label 50x40", subfiletype=1, metadata=None)
    assert open_image(tmp_path / "a.svs").spacing == (0.499, 0.499)
    quarter = open_image(tmp_path / "a.svs", level=1)
    assert (quarter.axes, quarter.spacing, quarter.n_levels) == ("YXS", (1.996, 1.996), 2)
    np.testing.assert_array_equal(quarter.data, slide[::4, ::4])
    with pytest.raises(InputError, match="no level 2"):
        open_image(tmp_path / "a.svs", level=2)


def test_an_ndpi_slide_is_read_by_its_restart_markers(tmp_path):
    slide, buffer = np.tile(COLOUR[:32, :32], (2, 4, 1)), io.BytesIO()
    Image.fromarray(slide).save(buffer, "JPEG", subsampling=0, restart_marker_blocks=4)
    jpeg = buffer.getvalue()
    scan = jpeg.index(b"\xff\xda") + 14
    starts = [scan, *(match.end() for match in re.finditer(rb"\xff[\xd0-\xd7]", jpeg))]
    extra = struct.pack(f"<2I3H{len(starts)}I", 40_000, 1, 8, 8, 8, *starts)
    at = 12 + len(jpeg)
    short, long, rational, text, real = 3, 4, 5, 2, 11
    tags = [
        *[(256, long, 1, 128), (257, long, 1, 64), (258, short, 3, at + 8), (259, short, 1, 7)],
        *[(262, short, 1, 6), (271, text, 2, 72), (273, long, 1, 12), (277, short, 1, 3)],
        *[(278, long, 1, 64), (279, long, 1, len(jpeg)), (282, rational, 1, at)],
        *[(283, rational, 1, at), (296, short, 1, 3), (65420, long, 1, 1)],
        *[(65421, real, 1, 0x41A00000), (65426, long, len(starts), at + 14)],
    ]
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *t) for t in tags)
    header = b"II*\0" + struct.pack("<Q", at + len(extra))
    (tmp_path / "a.ndpi").write_bytes(header + jpeg + extra + directory + bytes(8 + 4 * len(tags)))
    image = open_image(tmp_path / "a.ndpi")
    assert (image.axes, image.spacing, image.pixels.chunks) == ("YXS", (0.25, 0.25), (8, 32, 3))
    expected = np.asarray(Image.open(buffer))[5:50, 20:100]
    np.testing.assert_allclose(image.pixels[5:50, 20:100], expected, atol=2)


def test_chunks_are_decoded_once_while_the_cache_has_room(monkeypatch):
    class Counting:
        shape, dtype, chunks, reads = STACK.shape, STACK.dtype, (1, 16, 50), 0

        def __getitem__(self, box):
            self.reads += 1
            return STACK[box]

    monkeypatch.setattr(chunk_cache, "_SMALLEST_BLOCK", 1)
    monkeypatch.setattr(chunk_cache, "CAPACITY", 4 * 16 * 50 * 2)
    cache, array = chunk_cache.ChunkCache(), Counting()
    for z, columns, reads in [(0, 0, 3), (0, 20, 3), (1, 0, 6), (0, 0, 9)]:
        box = np.s_[z : z + 1, 10:39, columns : columns + 30]
        np.testing.assert_array_equal(cache.read("a", array, box), STACK[box])
        assert array.reads == reads


def test_a_result_stored_with_out_opens_with_its_record(tmp_path):
    filtered = filter_image(COLOUR, 2, 10, spacing=(2, 1), out=tmp_path / "a.zarr")
    image = open_image(tmp_path / "a.zarr")
    assert (image.axes, image.spacing, image.record["operation"]) == ("YXS", (2, 1), "filter")
    np.testing.assert_array_equal(image.data, filtered)


def test_a_crop_keeps_its_scale_and_position(tmp_path):
    fields = {"axes": "ZYX", "PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK, metadata=fields)
    part = open_image(tmp_path / "a.ome.tif").crop(np.s_[1:, 10:30, :]).crop(np.s_[1:, 4:, -6:])
    assert (part.spacing, part.origin) == ((2, 0.5, 0.5), (4, 7, 22))
    np.testing.assert_array_equal(part.data, STACK[2:, 14:30, -6:])


def test_pictures(tmp_path):
    deep = STACK[:3].transpose(1, 2, 0).copy()
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    np.testing.assert_array_equal(open_image(tmp_path / "deep.png").data, deep)
    for name in ("a.JPG", "a.png"):
        Image.fromarray(COLOUR).save(tmp_path / name)
        image = open_image(tmp_path / name)
        assert image.axes == "YXS"
        np.testing.assert_array_equal(image.data, Image.open(tmp_path / name))
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1200])
        with pytest.raises(InputError, match="damaged"):
            open_image(tmp_path / name)


def test_an_animated_png_is_not_read_as_its_first_frame(tmp_path):
    first, second = Image.fromarray(COLOUR), Image.fromarray(~COLOUR)
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="animated"):
        open_image(tmp_path / "a.png")


@pytest.mark.parametrize(("labels", "names"), [("ababab", ("a", "b")), ("abcdef", None)])
def test_imagej_labels_that_repeat_name_the_channels(tmp_path, labels, names):
    fields = {"axes": "ZCYX", "Labels": list(labels)}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((3, 2, 8, 9), "u1"), imagej=True, metadata=fields)
    assert open_image(tmp_path / "a.tif").channel_names == names


def test_a_plain_zarr_array_and_its_corrupt_chunk(tmp_path):
    path = tmp_path / "a.zarr"
    zarr.create_array(path, data=STACK, chunks=(1, 40, 50), dimension_names=list("tyx"))
    image = open_image(path)
    assert (image.axes, image.spacing, image.pixels.chunks) == ("TYX", None, (1, 40, 50))
    (path / "c/3/0/0").write_bytes(b"not a chunk")
    np.testing.assert_array_equal(image.data[:3], STACK[:3])
    with pytest.raises(InputError, match=r"a\.zarr is corrupt.*3:4"):
        image.data.compute()
    shutil.rmtree(path)
    with pytest.raises(InputError, match="no longer"):
        image.data[0].compute()


def test_a_file_that_changes_is_not_read_with_its_old_layout(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK)
    image = open_image(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", STACK.astype(float))
    with pytest.raises(InputError, match="has changed"):
        image.data.compute()


def test_a_missing_reader_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bioio", None)
    (tmp_path / "a.czi").touch()
    with pytest.raises(InputError, match="pip install bioio bioio-czi"):
        open_image(tmp_path / "a.czi")


@pytest.mark.parametrize(
    ("name", "axes", "shape", "spacing", "first_channel"),
    [
        ("BBBC022_IXMtest_A02_s9.tif", "CYX", (3, 395, 695), None, "IXMtest_A02_s9_c1.tif"),
        ("cells3d2ch_legacy.tiff", "CZYX", (2, 60, 66, 85), (1, 1, 1), "membrane"),
        ("chessboard_GRAY_U16B.tif", "YX", (200, 200), None, None),
        ("neuron-4Ch_labels.tiff", "CYX", (4, 2508, 2500), (0.12408, 0.12408), "DAPI"),
        ("examples_image-02.zarr", "YX", (200, 200), (1, 1), None),
        ("ngio_v04_czyx.zarr", "CZYX", (2, 10, 64, 64), (1, 0.5, 0.5), "channel_0"),
        ("ngio_v05_tczyx.zarr", "TCZYX", (4, 2, 10, 64, 64), (1, 0.5, 0.5), "channel_0"),
        ("ND2_dims_rgb.nd2", "YXS", (64, 64, 3), (0.34286, 0.34286), None),
    ],
)
def test_real_files(data, name, axes, shape, spacing, first_channel):
    if name.endswith(".nd2"):
        pytest.importorskip("bioio_nd2")
    image = open_image(data / "image_files" / name)
    assert (image.axes, image.data.shape) == (axes, shape)
    assert image.spacing == (spacing and pytest.approx(spacing, rel=1e-4))
    assert (image.channel_names or [None])[0] == first_channel
    is_tiff = ".tif" in name
    whole = tifffile.imread(image.path) if is_tiff else image.data.compute()
    part = tuple(slice(length // 3, length // 2 + 1) for length in shape)
    np.testing.assert_array_equal(image.pixels[part], whole[part])


def test_a_real_plate_asks_for_a_well(data):
    plate = data / "image_files/examples_plate-01.zarr"
    assert list_scenes(plate) == ["A/1/0", "A/2/0", "B/1/0", "B/2/0"]
    with pytest.raises(InputError, match="a well and its field"):
        open_image(plate)
    assert {open_image(plate, scene=name).scene for name in ("B/1/0", "B/1", "b1", 2)} == {"B/1/0"}


def test_a_store_from_out_keeps_the_unit_of_its_source(tmp_path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.eye(20, dtype="u1"), metadata=sizes)
    filter_image(open_image(tmp_path / "a.ome.tif"), 2, 5, out=tmp_path / "out.zarr")
    result = open_image(tmp_path / "out.zarr")
    assert (result.spacing, result.units) == ((0.5, 0.5), "micrometer")
