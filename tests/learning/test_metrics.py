import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from cellecm_core.analyses.classify.metrics import score_models
from cellecm_core.analyses.classify.score_figures import roc_points
from cellecm_core.analyses.classify.target import Target
from cellecm_core.stats.class_scores import macro_auroc, macro_f1


@given(st.integers(0, 10_000), st.integers(2, 4))
def test_metrics_equal_scikit_learns_macro_averages(seed, n_classes):
    rng = np.random.default_rng(seed)
    truth = np.append(np.arange(n_classes), rng.integers(n_classes, size=12))
    scores = rng.integers(1, 4, (len(truth), n_classes)).astype(float)
    weights = rng.uniform(0.1, 2, len(truth))
    f1 = f1_score(truth, scores.argmax(1), average="macro", sample_weight=weights)
    auroc = roc_auc_score(np.eye(n_classes)[truth], scores, sample_weight=weights)
    assert macro_f1(truth, scores, weights[None]) == pytest.approx([f1])
    assert macro_auroc(truth, scores, weights[None]) == pytest.approx([auroc])
    x, y = roc_points(truth == 0, scores[:, 0]).to_numpy().T
    assert np.trapezoid(y, x) == pytest.approx(roc_auc_score(truth == 0, scores[:, 0]))


def scored(subjects, rois_each=1, **wrong_subjects):
    subject = np.repeat(np.arange(subjects), rois_each)
    truth = subject % 2
    target = Target("c", ("a", "b"), tuple(map(str, subject)), subject, truth, subject // 2 % 2)
    answers = {model: truth ^ (subject < wrong) for model, wrong in wrong_subjects.items()}
    by_repeat = {model: np.eye(2)[one][None] for model, one in answers.items()}
    return score_models(by_repeat, target, target.fold[None], 0)


def test_intervals_narrow_with_subjects_and_not_with_rois():
    def low(subjects, rois_each):
        return scored(subjects, rois_each, gnn=0).table.at[0, "low"]

    assert low(8, 1) < 0.8 < 0.9 < low(80, 1) < 1
    assert low(8, 10) == pytest.approx(low(8, 1))


@pytest.mark.parametrize(
    ("wrong", "finding"),
    [
        ((20, 20, 20), "No model told"),
        ((0, 0, 0), "added nothing"),
        ((3, 3, 0), "may be luck"),
        ((16, 2, 0), "no clear gap"),
        ((16, 12, 0), "GNN found more"),
        ((16, 0, 12), "counting contacts did better"),
    ],
)
def test_the_verdict_claims_only_what_the_subjects_support(wrong, finding):
    models = dict(zip(("composition", "contacts", "gnn"), wrong, strict=True))
    assert finding in scored(40, **models).verdict()
