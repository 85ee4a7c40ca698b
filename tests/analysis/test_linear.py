import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellecm_core.stats.fdr import benjamini_hochberg, q_by_family
from cellecm_core.stats.linear import fit_linear, variance_prior
from cellecm_core.stats.precision import precision_weights

LIMMA_TERMS = {
    "two_groups": ["group"],
    "covariates": ["batch", "age", "group"],
    "paired": ["group"],
    "continuous": ["batch", "age"],
    "missing": ["batch", "group"],
    "weights": ["batch", "group"],
}


@pytest.mark.parametrize("case", LIMMA_TERMS)
def test_limma_is_matched(real_data, case):
    def read(name):
        return pd.read_csv(real_data / "limma" / f"{name}.csv")

    samples, expected = read("samples"), read("expected").query("case == @case")
    fit = fit_linear(
        read("gappy" if case == "missing" else "y").to_numpy(),
        samples[LIMMA_TERMS[case]].to_numpy(float),
        read("weights").to_numpy() if case == "weights" else None,
        samples["pair"].to_numpy() if case == "paired" else None,
    )
    found, prior = fit.moderated(), variance_prior(fit.variance, fit.df)
    ours = np.column_stack([found.effect, found.effect / found.se, found.p])
    np.testing.assert_allclose(ours, expected[["effect", "t", "p"]], rtol=1e-6)
    np.testing.assert_allclose(prior, expected[["s2_prior", "df_prior"]].iloc[0], rtol=1e-6)


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_gaps_weights_blocks_and_redundant_terms_equal_plain_least_squares(seed):
    rng, blocks = np.random.default_rng(seed), np.arange(14) % 4
    terms = np.column_stack([blocks == 1, rng.normal(size=14), rng.permutation(14) < 4]) * 1.0
    values, weights = rng.normal(size=(6, 14)), rng.uniform(0.2, 3, (6, 14))
    values[rng.random(values.shape) < 0.3] = np.nan
    fit = fit_linear(values, terms, weights, blocks)
    for row, known in enumerate(np.isfinite(values)):
        root = np.sqrt(weights[row, known])
        x = np.column_stack([np.eye(4)[blocks], terms])[known] * root[:, None]
        solution, _, rank, _ = np.linalg.lstsq(x, values[row, known] * root, rcond=1e-9)
        assert fit.df[row] == known.sum() - rank
        if rank == np.linalg.matrix_rank(x[:, :-1], tol=1e-9):
            assert np.isnan(fit.effect[row])
        else:
            assert fit.effect[row] == pytest.approx(solution[-1])
            bearing = np.linalg.pinv(x, 1e-9)[-1] ** 2
            assert fit.unscaled[row] == pytest.approx(bearing.sum())
            if fit.df[row]:
                squares = (values[row, known] * root - x @ solution) ** 2
                sandwich = bearing @ squares * known.sum() / fit.df[row]
                assert fit.robust_variance[row] * fit.unscaled[row] == pytest.approx(sandwich)


@pytest.mark.parametrize(("spread", "low", "high"), [(2, 0.9, 1), (0.01, 0.1, 0.4)])
def test_small_counts_weigh_less_only_where_subjects_are_alike(spread, low, high):
    rng, sizes = np.random.default_rng(0), np.tile([10.0, 1000.0], (100, 6))
    values = np.log2(0.5 + rng.poisson(sizes * rng.lognormal(0, spread, sizes.shape))) - np.log2(
        sizes
    )
    terms = (np.arange(12.0) // 6)[:, None]
    small, large = precision_weights(values, sizes, terms, None, is_log=True)[0, :2]
    assert low <= small / large <= high


def test_a_large_family_neither_drowns_nor_carries_a_small_one():
    family = np.repeat(["share", "marker"], [5, 5000])
    p = np.r_[0.001, 0.2, 0.5, 0.7, 0.9, np.linspace(0.01, 1, 5000)]
    assert benjamini_hochberg(p)[0] > 0.5
    assert q_by_family(p, family)[0] == pytest.approx(0.001 * 5 * 2)
    p[5:1000] = 1e-9
    assert q_by_family(p, family)[1] == pytest.approx(0.2 * 5 / 2)
