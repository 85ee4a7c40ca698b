from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cellecm_core import InputError, Study, classify, dask_cluster, load_study
from cellecm_core.analyses.classify.figures import classify_figures, classify_methods
from cellecm_core.analyses.classify.inputs import graph_part, with_noise
from cellecm_core.analyses.classify.noise_curve import NOISE_LEVELS, noise_curve
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.analyses.classify.target import read_target
from cellecm_core.analyses.classify.validation_figures import noise_chart
from cellecm_core.cli import main
from cellecm_core.engine import cache
from cellecm_core.engine.progress import Listener, listening
from cellecm_core.graph.edge_types import edge_type_totals
from cellecm_core.plotting.portable import saved_table
from cellecm_core.plotting.style import Style
from tests.learning.cohorts import paired_cells, with_column


def test_contacts_are_found_where_composition_is_blind(pairs_result):
    assert pairs_result.score("gnn") == pairs_result.score("contacts") == 1
    assert pairs_result.score("composition") < 0.75
    assert pairs_result.informative and "added information" in pairs_result.verdict


def test_all_models_share_folds_by_subject_even_when_a_subject_has_both_classes():
    study = paired_cells(rois=2)
    study = with_column(study, condition=["x", "y", "x", "x", "y", "y"] * 4)
    predictions = classify(study, epochs=1, repeats=1).predictions
    assert set(predictions["model"]) == {"composition", "contacts", "gnn"}
    assert (predictions.groupby("subject")["fold"].nunique() == 1).all()
    assert (predictions.groupby("fold")["true"].nunique() == 2).all()


def test_three_classes_each_get_their_own_explanation():
    result = classify(paired_cells(subjects=9, partners=("B", "C", "F")), epochs=5, repeats=1)
    assert result.score() == 1 and result.target.n_folds == 3
    first = result.edge_types.query("rank == 1")
    assert list(first["label_a"] + first["label_b"]) == ["AB", "AC", "AF"]


def test_meaningless_labels_score_chance_though_a_subjects_rois_are_alike():
    studies = [paired_cells(seed, 12, 2, ("B", "C", "F", "G"), planted=False) for seed in range(4)]
    halves = np.repeat(np.arange(12) % 2, 2).astype(str)
    results = [classify(with_column(one, condition=halves), epochs=5, repeats=1) for one in studies]
    assert np.mean([result.score("gnn", "auroc") for result in results]) < 0.6
    assert not any(result.informative for result in results)


def test_a_folds_network_does_not_depend_on_its_test_rois(pairs_result):
    study, target = paired_cells(subjects=24), pairs_result.target
    cells = study.cells.copy()
    tested = cells["roi"].isin(np.array(target.rois)[target.fold == 0])
    cells.loc[tested, "cell_type"] = "E"
    changed = classify(Study.assemble("", cells, study.samples.reset_index()), repeats=1).folds[0]
    for name, array in pairs_result.folds[0].arrays.items():
        np.testing.assert_array_equal(changed.arrays[name], array)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_results_do_not_depend_on_the_number_of_workers(preset, tmp_path, monkeypatch):
    study, found = paired_cells(subjects=8), []
    for workers in "12":
        monkeypatch.setenv("CELLECM_HOME", str(tmp_path / workers))
        monkeypatch.setenv("CELLECM_WORKERS", workers)
        found.append(classify(study, preset=preset, epochs=2, trials=2, folds=2))
    pd.testing.assert_frame_equal(found[0].predictions, found[1].predictions, check_exact=True)
    pd.testing.assert_frame_equal(found[0].edge_types, found[1].edge_types, check_exact=True)


def test_a_cluster_gives_identical_results(scheduler, workspace, tmp_path, monkeypatch):
    study = paired_cells(seed=5, subjects=8)
    with dask_cluster(scheduler):
        remote = classify(study, epochs=3, folds=2)
    monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "other"))
    local = classify(study, epochs=3, folds=2)
    assert remote is not local
    pd.testing.assert_frame_equal(remote.predictions, local.predictions, check_exact=True)
    pd.testing.assert_frame_equal(remote.edge_types, local.edge_types, check_exact=True)


def test_a_gpu_is_used_only_when_asked_for(workspace, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match="needs an NVIDIA GPU"):
        classify(paired_cells(), device="cuda")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert classify(paired_cells(), epochs=1, folds=2, repeats=1).score() == 1


def test_the_paper_preset_learns():
    result = classify(paired_cells(), preset="Paper", trials=1, epochs=40, folds=2)
    assert result.folds[0].architecture.readout == "mean"
    assert result.score("gnn", "auroc") > 0.9
    assert "Bayesian search" in classify_methods(result)


def test_an_interrupted_run_resumes_after_its_finished_folds(workspace, monkeypatch):
    monkeypatch.setenv("CELLECM_WORKERS", "1")

    class Watcher(Listener):
        def __init__(self, stop_at=0):
            self.stop_at, self.started = stop_at, []

        def published(self, name, curve):
            if curve["fold"] == self.stop_at:
                raise KeyboardInterrupt
            self.started += [curve["fold"]] * (len(curve["training"]) == 1)

    with listening(Watcher(stop_at=3)), pytest.raises(KeyboardInterrupt):
        classify(paired_cells(), epochs=2, repeats=1)
    cache.forget_memory()
    with listening(second := Watcher()):
        classify(paired_cells(), epochs=2, repeats=1)
    assert second.started == [3, 4, 5]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (list("aaaaaaaaaabb"), "Only one subject has 'condition' = b"),
        (list("aaaabbbb") + [""] * 4, "Only 4 subjects"),
        (list("aaaaaaaaaaaa"), "1 different value"),
        ([""] * 12, "0 different values"),
    ],
)
def test_a_cohort_too_small_to_score_gets_an_explanation(values, reason):
    study = with_column(paired_cells(subjects=6, rois=2), condition=values)
    with pytest.raises(InputError, match=reason):
        classify(study, target="condition")


def test_spellings_of_a_class_are_one_class_and_blanks_are_left_out():
    values = ["Yes", "yes ", "Yes", "YES", "no", "No", "no", " "]
    study = with_column(paired_cells(subjects=8), Sick=values)
    target = read_target(study, ClassifySettings(target="sick"))
    assert (target.column, target.classes) == ("Sick", ("no", "Yes"))
    assert list(target.truth) == [1, 1, 1, 1, 0, 0, 0]
    assert "no value: 1" in target.summary(8)


def test_a_graph_that_is_not_there_is_named():
    with pytest.raises(InputError, match="needs images"):
        classify(paired_cells(), graph="ecm")
    with pytest.raises(InputError, match="no edges"):
        classify(paired_cells(), dmax_cc_um=1)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_rois_with_one_cell_or_none_are_classified(lung, preset):
    cells = lung.cells[~lung.cells["roi"].isin(lung.rois[:2]) | (lung.cells.index == 0)]
    study = replace(lung, cells=cells.reset_index(drop=True))
    result = classify(study, graph="cell", preset=preset, epochs=1, trials=1, folds=2)
    assert np.isfinite(result.predictions.filter(like="p_")).all(axis=None)
    assert len(classify_figures(result, Style(study))) == 10


def test_parts_keep_only_their_edges_and_noise_keeps_the_composition(lung_graph):
    counts = [edge_type_totals(graph_part(lung_graph, p)) for p in ("cell", "ecm", "cell-ecm")]
    assert (sum(counts) == edge_type_totals(lung_graph)).all()
    assert ((np.array(counts) > 0).sum(axis=0) <= 1).all()
    noisy, cells = with_noise(lung_graph, 0.5, [0]), lung_graph.n_cells
    assert sorted(noisy.label[:cells]) == sorted(lung_graph.label[:cells])
    assert 0.35 < np.mean(noisy.label[:cells] != lung_graph.label[:cells]) <= 0.5


def test_the_noise_curve_falls_from_certainty_to_chance():
    table = noise_curve(paired_cells(subjects=10), epochs=1, folds=2, repeats=1).table
    f1 = table[table["model"] == "gnn"].set_index("noise")["f1"]
    assert list(f1.index) == list(NOISE_LEVELS)
    assert f1[0] == 1 and f1[1] < 0.8
    assert len(noise_chart(table, 0.4).figure.data) == 4


def test_report_figures_can_hide_every_name(pairs_result):
    style = Style(paired_cells(subjects=24), coded=True)
    for shown in classify_figures(pairs_result, style):
        figure = getattr(shown, "figure", None)
        text = shown.title + shown.caption + saved_table(shown, style).to_csv()
        assert "mouse" not in text + (figure.to_json() if figure else "")


def test_the_command_writes_the_agreed_tables(small_lung_folder, tmp_path, capsys):
    words = ["classify", str(small_lung_folder), "--out", str(tmp_path), "--epochs", "5"]
    words += ["--repeats", "1"]
    assert main([*words, "--target", "condition"]) == 0
    assert "for composition" in capsys.readouterr().out
    for stem, columns in {
        "metrics": "model metric mean sd",
        "predictions": "model roi subject fold true predicted",
        "subject_metrics": "model metric mean sd",
        "subject_predictions": "model subject fold true predicted",
        "edge_types": "condition label_a label_b attribution rank",
    }.items():
        assert " ".join(pd.read_csv(tmp_path / f"{stem}.csv").columns).startswith(columns)
    assert main([*words, "--target", "weight"]) == 2
    assert "no column 'weight'" in capsys.readouterr().err


def test_disease_is_recognised_in_real_breast_tissue(real_data):
    result = classify(load_study(real_data / "breast_mibi"), target="diseased", repeats=1)
    assert result.informative and result.score() >= 0.8
