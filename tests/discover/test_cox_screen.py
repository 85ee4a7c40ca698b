import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter

from cellecm_core.stats.cox_screen import cox_screen


def patients(seed, n=60, n_covariates=2, tied=True):
    rng = np.random.default_rng(seed)
    covariates, features = rng.normal(size=(n, n_covariates)), rng.lognormal(size=(4, n))
    time = rng.exponential(8 * np.exp(-0.6 * np.log(features[0]) - covariates[:, :1].sum(axis=1)))
    features[1:][rng.random((3, n)) < 0.25] = np.nan
    return features, np.ceil(time) if tied else time, rng.random(n) < 0.7, covariates


@pytest.mark.parametrize(("n_covariates", "tied"), [(0, False), (0, True), (2, True)])
def test_equals_lifelines_with_ties_gaps_and_covariates(n_covariates, tied):
    features, time, event, covariates = patients(1, 60, n_covariates, tied)
    effects, errors = cox_screen(features, time, event, covariates)
    for values, effect, error in zip(features, effects, errors, strict=True):
        table = pd.DataFrame(covariates).add_prefix("c").assign(x=values, time=time, event=event)
        options = {"precision": 1e-12, "r_precision": 1e-15}
        fitted = CoxPHFitter().fit(table.dropna(), "time", "event", fit_options=options)
        assert effect == pytest.approx(fitted.params_["x"], abs=1e-6)
        assert error == pytest.approx(fitted.standard_errors_["x"], abs=1e-6)


@given(st.integers(0, 10_000))
def test_the_order_of_patients_and_the_unit_do_not_matter(seed):
    features, time, event, covariates = patients(seed)
    order = np.random.default_rng(seed).permutation(len(time))
    other = cox_screen(1e6 * features[:, order] + 3, time[order], event[order], covariates[order])
    usual = cox_screen(features, time, event, covariates)
    assert np.allclose(usual, np.multiply(other, 1e6), atol=1e-6)


def test_a_feature_without_an_estimate_gets_none():
    time, event = np.arange(1.0, 21), np.arange(20) < 15
    covariate = np.random.default_rng(0).normal(size=20)
    hopeless = [np.full(20, 0.1), np.full(20, np.nan), -time, 1.0 * ~event, 2 * covariate]
    assert np.isnan(cox_screen(np.array(hopeless), time, event, covariate[:, None])).all()
