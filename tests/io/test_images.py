import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cellecm_core.engine import archive
from cellecm_core.io import masks
from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import refusal, write

PIXELS = np.random.default_rng(0).integers(0, 60_000, (3, 70, 45), np.uint16)
WINDOWS = np.sort(np.random.default_rng(0).integers(0, 75, (40, 2))).reshape(-1, 4)
FORMS = {
    "plain": lambda path: write(path, PIXELS),
    "big-endian": lambda path: write(path, PIXELS, byteorder=">"),
    "strips": lambda path: write(path, PIXELS, compression="lzw", predictor=True, rowsperstrip=8),
    "tiles": lambda path: write(path, PIXELS, compression="zlib", tile=(16, 32), ome=True),
    "singleton axes": lambda path: write(path, PIXELS[None, None, ..., None], imagej=True),
    "samples last": lambda path: write(path, PIXELS.transpose(1, 2, 0), photometric="rgb"),
    "tiled samples": lambda path: write(
        path, PIXELS.transpose(1, 2, 0), photometric="rgb", tile=(16, 16)
    ),
    "separate samples": lambda path: write(
        path, PIXELS, photometric="rgb", planarconfig="separate", compression="zlib"
    ),
    "channels last": lambda path: write(path, PIXELS.transpose(1, 2, 0), compression="zlib"),
    "appended": lambda path: [write(path, plane, append=True) for plane in PIXELS],
}


@pytest.mark.parametrize("form", FORMS)
def test_any_tiff_form_reads_whole_and_in_bands(tmp_path, form):
    FORMS[form](tmp_path / "images" / "a.tiff")
    image = load_study(tmp_path, pixel_size_um=1).images["a"]
    assert (image.read(image.channels) == PIXELS).all()
    for start, stop in ((0, 1), (15, 17), (16, 48), (60, 99)):
        band = image.read_rows(["Channel 3", "Channel 1"], start, stop)
        assert np.array_equal(band, PIXELS[[2, 0], start:stop])
    assert image.level_shapes == ((70, 45),)
    for top, bottom, left, right in WINDOWS:
        window = image.read_window(["Channel 2"], slice(top, bottom), slice(left, right))
        assert np.array_equal(window, PIXELS[1:2, top:bottom, left:right])


def test_a_band_decodes_only_its_own_tiles(tmp_path):
    path = FORMS["tiles"](tmp_path / "images" / "a.tiff")
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages.first.dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 16)
    image = load_study(tmp_path, pixel_size_um=1).images["a"]
    assert image.band_rows == 16
    assert np.array_equal(image.read_rows(["Channel 1"], 16, 70), PIXELS[:1, 16:])
    beside = image.read_window(["Channel 1"], slice(0, 9), slice(32, None))
    assert np.array_equal(beside, PIXELS[:1, :9, 32:])


def test_a_window_shows_the_file_as_it_is_now(tmp_path):
    path = FORMS["tiles"](tmp_path / "images" / "a.tiff")
    image = load_study(tmp_path, pixel_size_um=1).images["a"]
    corner = ["Channel 1"], slice(0, 5), slice(0, 5)
    assert np.array_equal(image.read_window(*corner), PIXELS[:1, :5, :5])
    write(path, PIXELS // 2, compression="zlib", tile=(16, 16))
    assert np.array_equal(image.read_window(*corner), PIXELS[:1, :5, :5] // 2)


def write_ome_pyramid(path, levels):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        form = {"photometric": "minisblack", "tile": (16, 16), "compression": "zlib"}
        tiff.write(levels[0], subifds=len(levels) - 1, metadata={"axes": "CYX"}, **form)
        for level in levels[1:]:
            tiff.write(level, subfiletype=1, **form)


def write_qptiff(path, levels):
    """The scanner's order: the channels, a thumbnail, and then the channels of each level."""
    note = "<PerkinElmer-QPI-ImageDescription><Name>C{}</Name></PerkinElmer-QPI-ImageDescription>"
    form = {"software": "PerkinElmer-QPI", "metadata": None, "compression": "lzw"}
    with tifffile.TiffWriter(path) as tiff:
        for depth, level in enumerate(levels):
            for number, plane in enumerate(level):
                tiff.write(plane, description=note.format(number), tile=(16, 16), **form)
            if depth == 0:
                tiff.write(np.zeros((7, 5, 3), np.uint8), description=note.format(""), **form)


@pytest.mark.parametrize("write_pyramid", [write_ome_pyramid, write_qptiff])
def test_a_pyramid_is_read_by_window_at_each_level(tmp_path, write_pyramid):
    levels = [PIXELS[:, :68, :44], PIXELS[:, :68:2, :44:2] // 2, PIXELS[:, :68:4, :44:4] // 3]
    write_pyramid(tmp_path / "slide.tif", levels)
    image = load_study(tmp_path, pixel_size_um=1).images["slide"]
    assert image.level_shapes == ((68, 44), (34, 22), (17, 11))
    for depth, level in enumerate(levels):
        window = image.read_window(image.channels[::-1], slice(5, 30), slice(9, 20), depth)
        assert np.array_equal(window, level[::-1, 5:30, 9:20])


def test_ome_names_size_and_pyramid(tmp_path):
    facts = {"axes": "CYX", "PhysicalSizeX": 0.65, "Channel": {"Name": ["A", "B", "C"]}}
    with tifffile.TiffWriter(tmp_path / "slide.ome.tif") as tiff:
        tiff.write(PIXELS, photometric="minisblack", subifds=1, metadata=facts)
        tiff.write(PIXELS[:, ::2, ::2], photometric="minisblack", subfiletype=1)
    study = load_study(tmp_path)
    assert (study.channels, study.pixel_size_um("slide")) == (("A", "B", "C"), 0.65)
    archive.save(tmp_path / "study.zip", study)
    assert (archive.load(tmp_path / "study.zip").images["slide"].read(["B"]) == PIXELS[1]).all()


def test_a_print_resolution_is_no_pixel_size(tmp_path):
    write(tmp_path / "a.tiff", PIXELS, resolution=(72, 72), resolutionunit="inch")
    assert "--pixel-size" in refusal(tmp_path)
    write(tmp_path / "a.tiff", PIXELS, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    assert load_study(tmp_path).pixel_size_um("a") == 0.25


def test_an_ome_file_cannot_borrow_pixels_from_outside(tmp_path):
    write(tmp_path / "outside.ome.tif", PIXELS[0], metadata={"UUID": "urn:uuid:1"})
    xml = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        'UUID="urn:uuid:2"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" '
        'Type="uint16" SizeX="45" SizeY="70" SizeC="1" SizeZ="1" SizeT="1"><TiffData>'
        '<UUID FileName="../../outside.ome.tif">urn:uuid:1</UUID></TiffData></Pixels></Image></OME>'
    )
    write(tmp_path / "study" / "images" / "a.tif", PIXELS[1], description=xml, metadata=None)
    image = load_study(tmp_path / "study", pixel_size_um=1).images["a"]
    assert (image.read(image.channels) == PIXELS[1]).all()


def test_an_oversized_image_is_refused_from_its_header(tmp_path):
    path = write(tmp_path / "images" / "a.tiff", PIXELS[0], metadata=None)
    data = bytearray(path.read_bytes())
    with tifffile.TiffFile(path) as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            struct.pack_into("<I", data, tiff.pages.first.tags[tag].valueoffset, 1_000_000)
    path.write_bytes(data)
    assert "the limit is 2,500,000,000" in refusal(tmp_path, pixel_size_um=1)


@given(labels=arrays(np.uint8, (7, 9), elements=st.integers(0, 4)).filter(np.any))
def test_measurements_equal_brute_force_across_bands(tmp_path_factory, labels):
    folder = tmp_path_factory.mktemp("masks")
    write(folder / "masks" / "a.tiff", labels)
    write(folder / "images" / "a.tiff", PIXELS[:, :7, :9])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(masks, "_BAND_PIXELS", 20)
        cells = load_study(folder, pixel_size_um=1).cells.set_index("cell_id")
    assert set(cells.index) == set(labels.ravel()) - {0}
    for identity, cell in cells.iterrows():
        rows, columns = np.nonzero(labels == identity)
        expected = [columns.mean(), rows.mean(), len(rows), PIXELS[1, rows, columns].mean()]
        assert list(cell[["x_um", "y_um", "area", "Channel 2"]]) == pytest.approx(expected)
