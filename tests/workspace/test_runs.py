"""Runs are listed, say what has changed since, and outlast changes of the code."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import tifffile

from cellecm_core.analyses import registry
from cellecm_core.analyses.cell_types.markers import marker_values
from cellecm_core.analyses.classify.crossvalidation import classify
from cellecm_core.analyses.classify.declaration import CLASSIFY
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.analyses.niches.declaration import NICHES
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.cli import main
from cellecm_core.engine import cache, records
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.workspace.edits import edit_samples, rename_types
from cellecm_core.workspace.history import undo
from cellecm_core.workspace.runs import keep_run, runs_of
from cellecm_core.workspace.stored_settings import SETTINGS
from cellecm_core.workspace.studies import load_study, open_saved
from tests.io.cohorts import CHANNELS, ROIS, image, mask, write
from tests.support.pages import in_menu, labelled, open_page, text_of

QUICK = {"folds": 2, "epochs": 1, "target": "condition"}


@pytest.fixture
def trained(save, small_lung_folder):
    saved, settings = save(small_lung_folder), ClassifySettings(**QUICK)
    saved.update(SETTINGS, {f"classify.{name}": value for name, value in QUICK.items()})
    keep_run(saved, CLASSIFY, open_saved(saved), settings, classify(open_saved(saved), settings))
    return saved


def listed(saved, capsys):
    assert main(["runs", str(saved.folder)]) == 0
    return [line.split("\t") for line in capsys.readouterr().out.splitlines()]


def test_the_command_says_what_has_changed(trained, capsys, monkeypatch):
    ((name, _, settings, state),) = listed(trained, capsys)
    assert (name, settings, state) == ("classify", "target=condition; folds=2; epochs=1", "current")
    edit_samples(trained, {"A1-1": {"comment": "folded"}})
    assert listed(trained, capsys)[0][3] == "current"
    edit_samples(trained, {"A1-1": {"condition": "control"}})
    assert listed(trained, capsys)[0][3] == "outdated. Changed since: column condition."
    undo(trained)
    monkeypatch.setattr(ecm_clusters, "version", 99)
    assert listed(trained, capsys)[0][3] == "outdated. It was made by an older method."
    assert "made by an older method" in text_of(page := open_page("classify", trained))
    assert "macro F1 is" in text_of(page)


def test_a_page_offers_restores_opens_and_deletes_an_earlier_run(trained):
    def press(prefix):
        next(one for one in page.button if (one.key or "").startswith(prefix)).click()
        in_menu(page, "runs-menu")
        assert not page.exception and not page.error
        return text_of(page)

    trained.update(SETTINGS, {"graph.n_edge": 7})
    page = open_page("classify", trained)
    assert "N_edge 5 (now 7)" in text_of(page) and "macro F1 is" not in text_of(page)
    assert "macro F1 is" in press("restore-latest")
    rename_types(trained, {"AT1": "AT2"})
    assert "Changed since: cells" in text_of(page.run())
    assert "macro F1 is" in press("open-latest")
    labelled(page.button, "Close the run").click().run()
    undo(trained)
    in_menu(page, "runs-menu")
    press("ask-menu")
    assert "macro F1 is" not in press("delete-menu") and not runs_of(trained)


def test_a_command_on_a_saved_study_leaves_one_run(save, small_lung_folder, tmp_path):
    saved = save(small_lung_folder)
    for _ in range(2):
        assert main(["tune", str(saved.folder), "--trials", "1", "--out", str(tmp_path / "o")]) == 0
    (run,) = runs_of(saved)
    assert {"run.json", "trials.parquet", "arrays.safetensors"} <= {
        f.name for f in run.folder.iterdir()
    }
    assert json.loads((run.folder / "run.json").read_text())["settings"]["trials"] == 1


def test_a_quick_result_can_be_kept(save, small_lung_folder):
    page = open_page("niches", saved := save(small_lung_folder))
    labelled(in_menu(page, "runs-menu").button, "Keep this result as a run").click().run()
    cache.forget_memory()
    kept, fresh = runs_of(saved)[0].result(), find_niches(open_saved(saved))
    for name, table in NICHES.tables(fresh).items():
        pd.testing.assert_frame_equal(NICHES.tables(kept)[name], table)


def test_a_record_comes_back_in_a_renamed_class_with_a_new_field(tmp_path):
    @dataclass
    class Then:
        table: pd.DataFrame
        by_k: dict[int, np.ndarray]
        dropped: str

    @dataclass
    class Now:
        table: pd.DataFrame
        by_k: dict[int, np.ndarray]
        added: int = 3

    table = pd.DataFrame({"a": pd.Categorical(["NA"], ["z", "NA"]), "b": np.nan})
    records.write_record(tmp_path, Then(table, {2: np.eye(2, dtype=bool)}, "x"))
    now = records.typed(records.read_record(tmp_path), Now)
    pd.testing.assert_frame_equal(now.table, table)
    assert (now.by_k[2].tolist(), now.added) == ([[True, False], [False, True]], 3)


def test_keys_follow_the_versions_of_the_steps_under_them(small_lung_folder, monkeypatch):
    study = load_study(small_lung_folder)
    on_clusters = [
        one for one in registry.analyses() if one.page != "survival" and one.id != "types"
    ]
    steps = [one.step for one in on_clusters if not one.function]
    before = [step.key(study) for step in steps]
    monkeypatch.setattr(ecm_clusters, "version", 99)
    assert not {step.key(study) for step in steps} & set(before)


def test_keys_cover_the_channels_and_masks_that_are_read_and_no_others(cohort):
    def keys():
        study = load_study(cohort)
        return build_graphs.key(study), marker_values.key(study)

    shutil.rmtree(cohort / "images")
    for roi in ROIS:
        for channel, plane in zip(CHANNELS, image(), strict=True):
            write(cohort / "images" / roi / f"{channel}.tiff", plane)
    seen = [keys()]
    tifffile.imwrite(cohort / "images" / "001" / "CD3.tiff", image()[1] + 1)
    seen.append(keys())
    tifffile.imwrite(cohort / "masks" / "001.tiff", np.roll(mask(), 1, axis=0))
    graphs, markers = zip(*seen, keys(), strict=True)
    assert (len(set(graphs)), len(set(markers))) == (1, 3)
