import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile

from cellecm_core import GraphSettings, build_graphs, ecm_clusters, load_study
from cellecm_core.engine import archive, cache
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.progress import Listener, listening, stage
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.io.results import csv_bytes


class Stages(Listener):
    def __init__(self):
        self.names, self.counts = [], []

    def advanced(self, stage, done, total):
        self.counts.append((stage, done, total))

    def finished(self, stage, seconds):
        self.names.append(stage)


def stages_of(work):
    with listening(listener := Stages()):
        work()
    return listener.names


def test_each_slider_redoes_only_what_depends_on_it(workspace, small_lung_folder):
    study = load_study(small_lung_folder)
    everything = ["Averaging patches", "Clustering patches", "Joining neighbours"]
    assert stages_of(lambda: build_graphs(study)) == everything
    assert stages_of(lambda: build_graphs(study)) == []
    cache.forget_memory()
    assert stages_of(lambda: build_graphs(study, dmax_cc_um=9)) == everything[2:]
    assert stages_of(lambda: build_graphs(study, k_ecm=5)) == everything[1:]
    assert stages_of(lambda: build_graphs(study, patch_size_um=6)) == everything


def test_one_changed_pixel_under_an_open_study_is_noticed(workspace, small_lung_folder, tmp_path):
    folder = shutil.copytree(small_lung_folder, tmp_path / "copy")
    study = load_study(folder)
    before = ecm_patches(study).means["A1-1"]
    pixels = tifffile.imread(folder / "images" / "A1-1.tiff")
    pixels[3, 100, 200] += 50
    tifffile.imwrite(folder / "images" / "A1-1.tiff", pixels, photometric="minisblack")
    assert np.argwhere(ecm_patches(study).means["A1-1"] != before).tolist() == [[3, 20, 40]]


@pytest.mark.parametrize("damage", ["truncate", "flip a bit", "empty"])
def test_a_damaged_entry_is_recomputed(workspace, small_lung_folder, damage):
    study = load_study(small_lung_folder)
    good = ecm_patches(study)
    path = cache.entry_path(ecm_patches.key(study))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes({"truncate": content[:-500], "flip a bit": content, "empty": b""}[damage])
    cache.forget_memory()
    assert stages_of(lambda: ecm_patches(study)) == ["Averaging patches"]
    assert np.array_equal(archive.load(path).means["C1-1"], good.means["C1-1"])


def test_the_cache_drops_its_oldest_entries_at_the_cap(workspace, monkeypatch):
    monkeypatch.setenv("CELLECM_CACHE_GB", "0.0035")
    for number in range(6):
        cache.store(cache.entry_path(str(number)), np.zeros(1_000_000, np.uint8))
    assert sorted(path.stem for path in cache.entry_path("").parent.iterdir()) == ["3", "4", "5"]


def test_results_do_not_depend_on_the_number_of_workers(small_lung_folder, monkeypatch):
    study, fits = load_study(small_lung_folder), []
    for workers in ("1", "5"):
        monkeypatch.setenv("CELLECM_WORKERS", workers)
        fits.append(ecm_clusters.function(study, GraphSettings(k_ecm=7)))
    assert np.array_equal(fits[0].model.centres, fits[1].model.centres)


def test_nested_work_shows_one_bar():
    with listening(listener := Stages()), stage("Outer", 2) as advance:
        assert map_tasks(lambda n: n * n, range(4), "Inner") == [0, 1, 4, 9]
        advance(2)
    assert listener.counts == [("Outer", 0, 2), ("Outer", 2, 2)]


def test_an_archive_returns_what_it_was_given(tmp_path):
    table = pd.DataFrame({"a": pd.Categorical(["NA", "x"]), "b": [np.nan, 1.5]}, index=["001", "2"])
    value = {("k", 1): [None, True, "µ", np.float32(0.5)], 2: GraphSettings(k_ecm="auto")}
    archive.save(tmp_path / "a.zip", (value, table, np.eye(2, dtype=bool)))
    loaded = archive.load(tmp_path / "a.zip")
    assert loaded[0] == value
    pd.testing.assert_frame_equal(loaded[1], table)
    assert loaded[2].tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize("name", ["os:system", "cellecm_core.cli:main"])
def test_an_archive_can_only_name_our_data_types(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        value = {"dataclass": name, "fields": {}}
        file.writestr("manifest.json", json.dumps({"format": 1, "value": value}))
    with pytest.raises(archive.UnreadableArchiveError):
        archive.load(tmp_path / "a.zip")


def test_labels_stay_text_in_spreadsheets():
    table = pd.DataFrame({"=h": ["=1+1", "@a", "-CD4", "-1", "CD4+", None], "n": -1.5})
    lines = csv_bytes(table).decode().replace('"', "").splitlines()
    assert [line.split(",")[0] for line in lines] == [
        "'=h",
        "'=1+1",
        "'@a",
        "'-CD4",
        "-1",
        "CD4+",
        "",
    ]
