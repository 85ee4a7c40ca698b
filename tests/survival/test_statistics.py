import lifelines
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines.utils import concordance_index
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score

from cellecm_core import InputError, Study, predict_outcomes
from cellecm_core.analyses.survival.curve_figures import grouped_chart
from cellecm_core.analyses.survival.fusion import Fusion, fit_fusion, halving_cutoff
from cellecm_core.analyses.survival.groupings import survival_curves
from cellecm_core.graph.edge_types import edge_type_counts, expected_counts
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.stats.cox import fit_cox
from cellecm_core.stats.kaplan_meier import kaplan_meier
from cellecm_core.stats.scores import c_index, label_auroc, paired_difference
from tests.survival.cohorts import sheet_study


def simulated(rng, risk):
    death, last_seen = rng.exponential(np.exp(-risk)), rng.uniform(0, 3, len(risk))
    return np.minimum(death, last_seen), death < last_seen


def test_curves_and_the_log_rank_test_by_hand():
    time, event = np.array([1.0, 2, 2, 4, 3, 5]), np.array([1, 1, 0, 1, 1, 0], bool)
    curves = kaplan_meier(time, event, np.array(list("aaaabb")), ["b", "a"])
    own = curves.steps.query("group == 'a'")
    np.testing.assert_allclose(own["survival"], [1, 3 / 4, 3 / 4 * 2 / 3, 0])
    assert curves.at_risk("a", np.array([0, 1, 2, 2.5, 4, 4.5])).tolist() == [4, 4, 3, 1, 1, 0]
    share = np.array([4 / 6, 3 / 5, 1 / 3, 1 / 2])  # Of those at risk at each death, in group a.
    statistic = (3 - share.sum()) ** 2 / (share * (1 - share)).sum()
    assert curves.p == curves.logrank_p == pytest.approx(chi2.sf(statistic, 1))
    assert curves.groups["hazard_ratio"].tolist()[1] > 1


def test_a_group_without_events_has_no_hazard_ratio_but_still_a_test():
    curves = kaplan_meier(
        np.arange(1.0, 13), np.arange(12) < 6, np.repeat(["a", "b"], 6), ["a", "b"]
    )
    assert np.isnan(curves.groups["hazard_ratio"][1])
    assert curves.p < 0.01


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 3)), max_size=25))
def test_scores_equal_those_of_lifelines_and_scikit_learn(rows):
    time, event, risk = map(np.array, zip((0, True, 1), (6, False, 2), *rows, strict=True))
    assert c_index(time, event, risk) == pytest.approx(concordance_index(time, -risk, event))
    assert label_auroc(1.0 * event, risk) == pytest.approx(roc_auc_score(event, risk))


def test_the_cox_model_equals_that_of_lifelines():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 3)) * [1, 10, 0.1]
    time, event = simulated(rng, x[:, 0] - 0.05 * x[:, 1])
    theirs = lifelines.CoxPHFitter().fit(pd.DataFrame(x).assign(t=time, e=event), "t", "e")
    ours = fit_cox(x, time, event, ridge=0)
    np.testing.assert_allclose(ours.coefficients / ours.scale[1], theirs.params_, rtol=2e-3)


def test_the_paired_standard_error_matches_the_spread_between_cohorts():
    rng, estimates = np.random.default_rng(1), []
    for seed in range(100):
        clinic, tissue = rng.normal(size=(2, 100))
        time, event = simulated(rng, clinic + tissue)
        estimates.append(
            paired_difference(time, event, np.arange(100) % 3, clinic + tissue, clinic, seed)
        )
    difference, error = np.transpose(estimates)
    assert difference.mean() > 0.05
    assert error.mean() == pytest.approx(difference.std(), rel=0.25)


def test_fusion_takes_real_signal_and_seldom_noise():
    rng, noise_kept = np.random.default_rng(2), 0
    for _ in range(100):
        clinic, tissue, noise = rng.normal(size=(3, 120))
        outcome = simulated(rng, clinic + tissue)
        noise_kept += fit_fusion(clinic, noise, *outcome) != Fusion()
    assert noise_kept <= 6
    assert fit_fusion(clinic, tissue, *outcome).tissue == pytest.approx(1, abs=0.3)
    assert fit_fusion(clinic, -tissue, *outcome) == Fusion()


def test_the_cutoff_divides_tied_risks_too():
    assert halving_cutoff(np.array([1, 2, 3, 4.0])) == 2.5
    assert (
        halving_cutoff(np.array([0, 1, 1, 1.0])) == halving_cutoff(np.array([0, 0, 0, 1.0])) == 0.5
    )


def test_contacts_by_hand():
    observed = edge_type_counts(np.array([0, 0, 1, 1]), np.array([[0, 1], [1, 2]]), 2)
    assert observed.tolist() == [[1, 1, 0]]
    assert expected_counts(observed, 2).tolist() == [[9 / 8, 3 / 4, 1 / 8]]


def test_the_first_two_rows_of_the_papers_table_1(real_data):
    sheet = pd.read_csv(real_data / "bomi2_clinical" / "Clinical_data_with_labels.csv")
    no_cells = pd.DataFrame(columns=["roi", "x_um", "y_um"])
    study = Study.assemble("BOMI2", no_cells, sheet.assign(roi=sheet["ID"]))
    result = predict_outcomes(
        study,
        time="Follow-up (days)",
        event="Dead/Alive=Dead",
        threshold=1730,
        stage="Stage (7th ed.)=Ia,Ib",
        models=["label", "stage"],
    )
    pooled = result.metrics.set_index(["model", "metric"])["pooled"].round(3)
    assert pooled["label"].to_dict() == {"auroc": 1, "c_index": 0.783}
    assert pooled["stage"].to_dict() == {"auroc": 0.624, "c_index": 0.588}


def test_curves_by_contact_find_the_planted_effect_and_other_groupings_work():
    study = survival_cohort(7, patients=80, cores_per_patient=1, diameter_um=280)
    contact = survival_curves(study, by="interaction:cd8 t cell > Tumour").curves
    assert contact.p < 0.01
    assert contact.groups["hazard_ratio"][1] < 1
    shares = survival_curves(study, by="share:B cell", split="thirds").patients.set_index("subject")
    own = study.cells.query("roi == 'P001-1'")["cell_type"]
    assert shares.at["P001", "value"] == (own == "B cell").mean()
    assert shares["group"].nunique() == 3
    assert survival_curves(study, by="SEX").curves.groups["group"].tolist() == ["F", "M"]
    with pytest.raises(InputError, match="no niche 'x'") as refusal:
        survival_curves(study, by="niche:x")
    niche = str(refusal.value).split("Choose from ")[1].split(",")[0]
    assert survival_curves(study, by=f"niche:{niche}").patients["value"].between(0, 1).all()


def test_a_figure_keeps_users_text_as_text_and_names_whoever_has_no_group():
    study = sheet_study(months=[1, 2, 3, 4], event=[1, 0, 1, 1], arm=["<b>x", "<b>x", "y", ""])
    chart = grouped_chart(survival_curves(study, by="arm"), Style(study))
    assert "<b>x" not in str(chart.figure.to_dict())
    assert "not drawn: D" in chart.caption
    style = Style(study, coded=True)
    assert style.subject("D") in grouped_chart(survival_curves(study, by="arm"), style).caption
