"""Slides, with the sizes scaled down so that a small core is sampled like one."""

import numpy as np
import pandas as pd

from cellecm_core import predict_outcomes
from cellecm_core.analyses.survival import predict, windows
from cellecm_core.analyses.survival.figures import (
    predict_outcomes_figures,
    predict_outcomes_methods,
)
from cellecm_core.analyses.survival.predict import predict_survival
from cellecm_core.graph import tiles
from cellecm_core.plotting.style import Style
from tests.survival.cohorts import shorten_training, small_cohort
from tests.survival.test_windows import DEFAULT, assert_both_levels, study_of


def test_a_sample_is_whole_tiles_with_their_own_windows(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_UM", 200)
    study = study_of(np.random.default_rng(0).uniform(0, 799, (4000, 2)))
    sample = windows.build_windows(study, DEFAULT, ["r0"], most_nodes=1000)
    assert sample.sampled_shares == (len(sample.cell) / 4000,) and 800 < len(sample.cell) < 1200
    assert sorted(sample.graphs.members) == list(range(len(sample.cell)))
    assert (study.cell_xy_um("r0")[sample.cell] == sample.xy_um).all()
    for window in range(len(sample.graphs)):
        assert np.ptp(sample.xy_um[sample.graphs.nodes(window)], axis=0).max() <= 200
    assert_both_levels(sample)


def test_a_run_on_samples_says_so_and_its_model_scores_every_cell(workspace, monkeypatch):
    shorten_training(monkeypatch)
    monkeypatch.setattr(tiles, "TILE_UM", 60)
    monkeypatch.setattr(windows, "SLIDE_NODES", 70)
    monkeypatch.setattr(windows, "COHORT_NODES", 70)
    study = small_cohort(patients=20)
    result = predict_outcomes(study, models=["higine", "gin"], folds=2)
    assert len(result.sampled_shares) == 20
    assert result.higine.windows["cells"].sum() < 0.75 * len(study.cells)
    assert "Of 20 slides" in predict_outcomes_methods(result)
    assert "Risk map" in [one.title for one in predict_outcomes_figures(result, Style(study))]

    together = predict_survival(study, result.higine.model)
    monkeypatch.setattr(predict, "COHORT_NODES", 2000)
    monkeypatch.setattr(windows, "SLIDE_NODES", 10**6)
    pd.testing.assert_frame_equal(predict_survival(study, result.higine.model), together, atol=1e-4)
