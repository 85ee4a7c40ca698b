import io
import json
import shutil

import numpy as np
import pytest
import zarr

from cellecm_core.engine import archive
from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.lab import Lab
from cellecm_core.workspace.packing import pack_study, unpack_study
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import (
    input_files,
    link_study,
    load_study,
    open_saved,
    upload_study,
)
from tests.io.cohorts import (
    CHANNELS,
    PIXEL_UM,
    ROIS,
    answered,
    assert_places,
    image,
    mask,
    notes,
    refusal,
    write,
)
from tests.io.zarr_stores import describe, write_ome_zarr


@pytest.fixture
def store(tmp_path):
    return write_ome_zarr(tmp_path / "data" / "001.ome.zarr")


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_a_store_gives_channels_pixel_size_levels_and_cells(tmp_path, version):
    pixels = np.random.default_rng(0).integers(0, 999, (3, 30, 50), np.uint16)
    study = load_study(write_ome_zarr(tmp_path / "001.ome.zarr", pixels, version=version))
    assert (study.name, study.channels, study.pixel_size_um("001")) == ("001", CHANNELS, PIXEL_UM)
    assert_places(study)
    archive.save(tmp_path / "study.zip", study)
    own = archive.load(tmp_path / "study.zip").images["001"]
    assert own.level_shapes == ((30, 50), (15, 25))
    assert np.array_equal(own.read(["DNA", "Collagen"]), pixels[[2, 0]])
    for top, bottom, left, right in np.sort(pixels[0, :20, :2] % 55).reshape(-1, 4):
        for level, whole in enumerate((pixels, pixels[:, ::2, ::2])):
            window = own.read_window(["CD3"], slice(top, bottom), slice(left, right), level)
            assert np.array_equal(window, whole[1:2, top:bottom, left:right])


def test_stores_stand_in_for_the_tiffs_of_a_cohort(cohort):
    expected = load_study(cohort)
    for roi in ROIS:
        write_ome_zarr(cohort / "images" / f"{roi}.zarr", labels={})
    assert "Unused, beside a TIFF" in notes(load_study(cohort))
    for roi in ROIS:
        (cohort / "images" / f"{roi}.tiff").unlink()
    zarr.open_group(cohort / "something else.zarr", mode="w")
    study = load_study(cohort)
    assert study.cells.equals(expected.cells)
    assert np.array_equal(study.images["002"].read(CHANNELS), image())


def test_the_fields_of_a_plate_and_the_series_of_a_converted_file_are_rois(tmp_path):
    plate = zarr.open_group(tmp_path / "plate.zarr", mode="w")
    describe(plate, plate={"wells": [{"path": "B/3"}]})
    describe(plate.create_group("B/3"), well={"images": [{"path": "0"}, {"path": "1"}]})
    describe(zarr.open_group(tmp_path / "scan.zarr", mode="w"), **{"bioformats2raw.layout": 3})
    for group in ("plate.zarr/B/3/0", "plate.zarr/B/3/1", "scan.zarr/0", "scan.zarr/1"):
        write_ome_zarr(tmp_path / group)
    edit_json(
        tmp_path / "scan.zarr/1/zarr.json",
        lambda own: own["attributes"]["ome"]["multiscales"][0].update(name="macro image"),
    )
    assert load_study(tmp_path).rois == ("plate_B3_0", "plate_B3_1", "scan")


def test_of_two_sets_of_labels_the_user_picks_one(tmp_path):
    store = write_ome_zarr(tmp_path / "001.zarr", labels={"a": mask() * 0, "b": mask()})
    assert_places(answered(store, "Use labels/b"))


def test_coarser_labels_are_laid_over_the_image(tmp_path):
    labels = {"cells": (coarse := mask()[::2, ::2])}
    store = write_ome_zarr(tmp_path / "a.zarr", labels=labels, size_um=2 * PIXEL_UM)
    own, expected = load_study(store).masks["a"], coarse.repeat(2, axis=0).repeat(2, axis=1)
    assert np.array_equal(own.read(own.channels)[0], expected)
    window = own.read_window(own.channels, slice(3, 26), slice(5, 21))
    assert np.array_equal(window[0], expected[3:26, 5:21])


def test_a_changed_chunk_is_noticed(store, workspace):
    saved = link_study(workspace, store.parent, "Cohort", ImportOptions(ecm=["Collagen"]))
    corner = ["Collagen"], slice(0, 2), slice(0, 2)
    before = open_saved(saved)
    digest = before.digest("images")
    assert before.images["001"].read_window(*corner).max() == 1
    zarr.open_array(store / "0", mode="a")[0, 0, 0] = 77
    after = open_saved(saved)
    assert after is not before
    assert after.digest("images") != digest
    assert after.images["001"].read_window(*corner).max() == 77


def test_a_store_counts_as_one_file_and_travels_whole(store, tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILES", 5)
    saved = link_study(workspace, store, "Cohort", ImportOptions(ecm=["Collagen"]))
    assert input_files(store.parent) == [store]
    pack_study(saved, [], tmp_path / "a.cellecm")
    arrived = unpack_study(tmp_path / "a.cellecm", Workspace(tmp_path / "colleague"))
    assert open_saved(arrived).digests() == open_saved(saved).digests()


@pytest.mark.parametrize("form", ["folder", "zip of it", "zip of its contents"])
def test_an_uploaded_store_opens(tmp_path, workspace, form):
    store = write_ome_zarr(tmp_path / "data" / "001.zarr", version="0.4")
    if form == "folder":
        files = {f.relative_to(store.parent).as_posix(): f for f in store.rglob("*") if f.is_file()}
    else:
        top = store.parent if form == "zip of it" else store
        shutil.make_archive(tmp_path / "001.zarr", "zip", top)
        files = {"001.zarr.zip": tmp_path / "001.zarr.zip"}
    saved = upload_study(workspace, [(n, io.BytesIO(f.read_bytes())) for n, f in files.items()])
    assert_places(open_saved(saved))


@pytest.mark.parametrize("path", ["../other.zarr/0", "{other}/0", "file:{other}/0", "..\\0"])
def test_no_path_in_the_metadata_leads_outside(store, path):
    path = path.format(other=write_ome_zarr(store.parent / "other.zarr"))
    edit_json(
        store / "zarr.json",
        lambda own: own["attributes"]["ome"]["multiscales"][0]["datasets"][0].update(path=path),
    )
    assert "lies outside the store" in refusal(store)


def test_no_link_leads_out_of_a_store_or_the_labs_folder(store, tmp_path, workspace):
    other = write_ome_zarr(tmp_path / "other.zarr")
    saved = link_study(workspace, store, "Cohort", ImportOptions())
    own = open_saved(saved).images["001"]
    shutil.rmtree(store / "0")
    (store / "0").symlink_to(other / "0")
    assert "is a link" in refusal(store)
    for use in (lambda: pack_study(saved, [], tmp_path / "a.cellecm"), lambda: own.read(["DNA"])):
        with pytest.raises(InputError, match="is a link"):
            use()
    (store.parent / "linked.zarr").symlink_to(other)
    with pytest.raises(InputError, match="only files inside"):
        Lab(store.parent, oidc=False).check_readable(input_files(store.parent))


def test_pickled_chunks_are_never_decoded(tmp_path):
    store = write_ome_zarr(tmp_path / "a.zarr", version="0.4")
    edit_json(store / "0" / ".zarray", lambda own: own.update(compressor={"id": "pickle"}))
    assert "pickled data" in refusal(store)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda store: (store / "zarr.json").unlink(), "with its hidden files"),
        (lambda store: write(store / "zarr.json", "{"), "damaged"),
        (lambda store: shutil.rmtree(store / "0" / "c"), "holds no pixels"),
        (lambda store: write(store / "0/c/0/0/0", b"cut"), "damaged"),
        (
            lambda store: edit_json(
                store / "0" / "zarr.json", lambda own: own.update(shape=[3, 10**6, 10**6])
            ),
            "the limit is 2,500,000,000",
        ),
    ],
)
def test_damage_is_named(store, damage, message):
    damage(store)
    assert message in (said := refusal(store))
    assert store.name in said


def test_real_stores_have_their_published_sums(real_data):
    folder = real_data / "formats" / "ome_zarr"
    sharded = load_study(folder / "6001240_labels_v0.5.zarr", focal_plane="mean", mask_set="none")
    (own,) = sharded.images.values()
    assert (own.channels, own.shape) == (("LaminB1", "Dapi"), (68, 67))
    assert own.read(own.channels).sum(dtype=float) * 236 == pytest.approx(168_763_037, rel=1e-7)
    assert sharded.pixel_size_um(sharded.rois[0]) == pytest.approx(1.4415926)
    labels = zarr.open_array(folder / "6001240_labels_v0.5.zarr/labels/0/2", mode="r")[0, 117]
    cells = load_study(folder / "6001240_labels_v0.5.zarr", focal_plane="middle").cells
    assert set(cells["cell_id"]) == set(labels.ravel()) - {0}
    planes = [
        load_study(folder / "tubhiswt4D_sub.zarr", focal_plane=z, time_point=t, mask_set="none")
        .images["tubhiswt4D_sub"]
        .read(["Channel 1"])
        for z in (1, 2)
        for t in (1, 2, 3)
    ]
    assert np.sum(planes) == 132_104_140
