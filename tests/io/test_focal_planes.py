import numpy as np
import pytest

from cellecm_core.io.options import ImportOptions
from cellecm_core.study.statement import reading_text
from cellecm_core.workspace.studies import link_study, load_study, open_saved
from tests.io.cohorts import CHANNELS, answered, assert_places, mask, refusal, write
from tests.io.zarr_stores import write_ome_zarr
from tests.support.pages import labelled, open_page

# (focal plane, channel, row, column)
STACK = np.random.default_rng(0).integers(0, 60_000, (4, 3, 30, 50), np.uint16)
FORMS = {
    "OME, planes first": lambda path: write(path, STACK, ome=True, metadata={"axes": "ZCYX"}),
    "OME, channels first": lambda path: write(
        path,
        STACK.swapaxes(0, 1),
        ome=True,
        metadata={"axes": "CZYX"},
        tile=(16, 16),
        compression="zlib",
    ),
    "ImageJ": lambda path: write(path, STACK, imagej=True, metadata={"axes": "ZCYX"}),
    "colour": lambda path: write(
        path, STACK.transpose(0, 2, 3, 1), photometric="rgb", metadata={"axes": "ZYXS"}
    ),
    "Zarr": lambda path: write_ome_zarr(
        path.with_suffix(".zarr"), STACK.swapaxes(0, 1), "czyx", labels={}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_plane_or_a_projection_is_what_numpy_gives(tmp_path, form):
    FORMS[form](tmp_path / "images" / "a.tif")
    assert "4 focal planes" in refusal(tmp_path, pixel_size_um=1)
    expected = {1: STACK[0], 4: STACK[3], "middle": STACK[1]}
    expected |= {"max": STACK.max(axis=0), "mean": STACK.mean(axis=0)}
    digests = set()
    for choice, pixels in expected.items():
        own = load_study(tmp_path, pixel_size_um=1, focal_plane=choice).images["a"]
        assert np.array_equal(own.read(own.channels), pixels)
        window = own.read_window(own.channels[1:], slice(9, 20), slice(15, 40))
        assert np.array_equal(window, pixels[1:, 9:20, 15:40])
        digests.add(own.digest(own.channels))
    assert len(digests) == len(expected)
    assert "it has 1 to 4" in refusal(tmp_path, pixel_size_um=1, focal_plane=5)


def test_a_time_series_asks_for_its_point(tmp_path):
    series = np.stack([STACK, STACK // 2])
    write(tmp_path / "a.tif", series, imagej=True, metadata={"axes": "TZCYX"})
    options = {"pixel_size_um": 1, "focal_plane": "3"}
    for study, pixels in (
        (answered(tmp_path, "The first time point", **options), series[0, 2]),
        (load_study(tmp_path, time_point=2, **options), series[1, 2]),
    ):
        assert np.array_equal(study.images["a"].read(study.channels), pixels)
    assert "Focal planes: plane 3 of 4. Time point: 2 of 2." in reading_text(study)


def test_a_lone_z_axis_is_channels_unless_the_file_names_its_one_channel(tmp_path):
    write(tmp_path / "a.ome.tif", STACK[:, 0], metadata={"axes": "ZYX"})
    assert len(load_study(tmp_path, pixel_size_um=1).channels) == 4
    write(tmp_path / "a.ome.tif", STACK[:, 0], metadata={"axes": "ZYX", "Channel": {"Name": "SHG"}})
    study = answered(tmp_path, "Maximum projection", pixel_size_um=1)
    assert np.array_equal(study.images["a"].read(["SHG"])[0], STACK[:, 0].max(axis=0))


def test_axes_without_names_are_not_guessed(tmp_path):
    write(tmp_path / "a.tif", STACK)
    assert "does not say which are channels" in refusal(tmp_path, pixel_size_um=1, focal_plane=1)


def test_a_projected_mask_keeps_the_cells_of_every_plane(tmp_path):
    labels = np.stack([mask() * (mask() == identity) for identity in (7, 2, 40, 9)])
    labels[3][mask() == 2] = 99  # Behind a cell of the middle plane.
    write(tmp_path / "masks" / "001.ome.tif", labels, metadata={"axes": "ZYX"})
    assert_places(load_study(tmp_path, pixel_size_um=0.5, focal_plane="max"))
    one_plane = load_study(tmp_path, pixel_size_um=0.5, focal_plane=3)
    assert one_plane.cells["cell_id"].tolist() == [40]


def test_the_page_asks_and_keeps_the_answer(tmp_path, workspace):
    store = write_ome_zarr(tmp_path / "a.zarr", STACK.swapaxes(0, 1), "czyx")
    page = open_page("data", saved := link_study(workspace, store, "Stack", ImportOptions()))
    labelled(page.button, "Maximum projection").click().run()
    assert not page.exception
    assert not page.warning
    assert open_saved(saved).reading["Focal planes"] == "maximum projection of 4"
    assert np.array_equal(open_saved(saved).images["a"].read(CHANNELS), STACK.max(axis=0))
