"""Repeats, scores by subject, calibration, density, and ROIs that a model has seen."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score, roc_auc_score

from cellecm_core import Study, classify
from cellecm_core.analyses.classify.classifier_model import classifier_model, predict_classes
from cellecm_core.analyses.classify.figures import classify_figures
from cellecm_core.analyses.classify.subjects import subject_means, subject_target
from cellecm_core.analyses.classify.target import Target
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.scattered import scattered_cells
from cellecm_core.stats.calibration import fit_sharpness, sharpened
from tests.learning.cohorts import paired_cells

QUICK = {"epochs": 1, "folds": 2}


@pytest.fixture(scope="module")
def noisy():
    study = paired_cells(subjects=12, rois=2)
    return study, classify(study, noise=0.7, **QUICK)


def test_the_split_is_repeated_and_the_scores_are_those_of_the_predictions(noisy):
    study, result = noisy
    once = classify(study, noise=0.7, repeats=1, **QUICK)
    assert result.settings.n_repeats == 3 and (result.metrics["repeat_sd"] > 0).any()
    assert once.metrics["repeat_sd"].isna().all()
    pd.testing.assert_frame_equal(result.edge_types, once.edge_types)
    for unit, count in (("ROIs", 24), ("subjects", 12)):
        predictions, metrics = result.scored(unit)
        rows = predictions.query("model == 'gnn'")
        f1 = f1_score(rows["true"], rows["predicted"], average="macro")
        auroc = roc_auc_score(rows["true"] == "group 1", rows["p_group 1"])
        assert len(rows) == count
        assert metrics.query("model == 'gnn'")["pooled"].tolist() == pytest.approx([f1, auroc])
    assert "By subject" in result.verdict
    shown = classify_figures(result, Style(study, coded=True))
    assert "GNN and baselines, by subject" in [one.title for one in shown]


def test_a_subject_counts_once_in_each_of_its_classes():
    subject, truth = np.array(list("babb")), np.array([0, 1, 1, 0])
    target = Target("c", ("x", "y"), tuple("1234"), subject, truth, np.array([0, 1, 0, 0]))
    subjects = subject_target(target)
    assert list(zip(subjects.subject, subjects.truth, strict=True)) == [
        ("a", 1),
        ("b", 0),
        ("b", 1),
    ]
    values = np.array([0.1, 0.2, 0.3, 0.7])[None, :, None]
    assert subject_means(target, values).ravel() == pytest.approx([0.2, 0.4, 0.3])


@pytest.mark.parametrize("distortion", [0.3, 4])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_calibrated_probabilities_hold_in_new_subjects(distortion, n_classes):
    def answers(rng, size):
        truth = np.arange(size) % n_classes
        evidence = 1.2 * np.eye(n_classes)[truth] + rng.normal(size=(size, n_classes))
        return softmax(distortion * 1.2 * evidence, axis=1), truth

    def overconfidence(probabilities):
        return probabilities.max(axis=1).mean() - (probabilities.argmax(axis=1) == truth).mean()

    rng = np.random.default_rng(0)
    raw, truth = answers(rng, 3000)
    fitted = [fit_sharpness(*answers(rng, 60), np.arange(60)) for _ in range(30)]
    assert abs(overconfidence(raw)) > 0.12
    assert abs(np.mean([overconfidence(sharpened(raw, one)) for one in fitted])) < 0.04


def test_few_subjects_without_an_error_give_no_certainty_and_noise_gives_none_at_all():
    truth, sure = np.arange(6) % 2, np.array([[0.99, 0.01], [0.01, 0.99]] * 3)
    assert sharpened(sure, fit_sharpness(sure, truth, np.arange(6))).max() == pytest.approx(
        0.8, 1e-3
    )
    wrong = sure[[0, 0, 1, 1, 1, 0]]
    assert sharpened(wrong, fit_sharpness(wrong, truth, np.arange(6))).max() < 0.52


@pytest.mark.parametrize("difference", ["density", "holes"])
def test_density_alone_is_not_credited_to_the_graph(difference):
    result = classify(scattered_cells(0, difference), repeats=1, **QUICK)
    assert result.score("composition") >= 0.85
    assert "added information" not in result.verdict


def test_a_model_knows_its_training_rois_under_other_names_units_and_order():
    old, fresh = (scattered_cells(seed, "density", subjects=6) for seed in (1, 2))
    model = classifier_model(classify(old, repeats=1, **QUICK))
    assert "flatter" not in " ".join(predict_classes(fresh, model).attrs["notes"])
    again = old.cells.query("roi == 'mouse3'")[::-1].assign(roi="renamed")
    again[["x_um", "y_um"]] = 0.5 * again[["x_um", "y_um"]] + 8
    mixed = Study.assemble("", pd.concat([fresh.cells, again]).drop(columns="cell_id"))
    assert "trained on 1 of these 7 ROIs" in (
        note := predict_classes(mixed, model).attrs["notes"][0]
    )
    assert note.endswith("renamed.")


def test_rois_on_one_lattice_are_not_taken_for_each_other(noisy):
    notes = predict_classes(paired_cells(seed=1), classifier_model(noisy[1])).attrs["notes"]
    assert "flatter" not in " ".join(notes)
