"""Classification in a report: its figures and its methods."""

from dataclasses import replace

import numpy as np

from cellecm_core.analyses.classify import explanation_figures as explanations
from cellecm_core.analyses.classify import score_figures as class_scores
from cellecm_core.analyses.classify.results import Classification
from cellecm_core.analyses.classify.target import Target
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView

_PARTS = {
    "joint": "graph",
    "cell": "cell graph",
    "ecm": "ECM graph",
    "cell-ecm": "cell-ECM edges",
}


def first_rois(target: Target) -> list[str]:
    """The first ROI of each of the first two classes."""
    return [target.rois[np.argmax(target.truth == one)] for one in range(2)]


def classify_figures(result: Classification, style: Style) -> list[Chart | TissueView]:
    scores, rois = class_scores.score_chart(result), first_rois(result.target)
    return [
        replace(scores, caption=f"{result.verdict} {scores.caption}"),
        *([class_scores.score_chart(result, "subjects")] if result.pools_rois else []),
        class_scores.confusion_chart(result),
        class_scores.roc_chart(result, style),
        class_scores.prediction_chart(result, style),
        *([class_scores.calibration_chart(result)] if result.is_calibrated else []),
        *([explanations.explanation_view(result, style, rois)] if style.same_tissue else []),
        *(explanations.condition_types_chart(result, one, style) for one in result.target.classes),
        explanations.checks_table(result),
        explanations.agreement_chart(result),
    ]


def classify_methods(result: Classification) -> str:
    settings, target, network = result.settings, result.target, result.folds[0].architecture
    if settings.preset == "paper":
        training = (
            "Graph convolutions with ReLU were followed by global pooling and two linear layers, "
            "and trained with Adam on the negative log-likelihood, with early stopping on "
            f"validation loss within {settings.epoch_limit} epochs. Depth, width, pooling, dropout "
            f"and learning rate were chosen by Bayesian search (Optuna, {settings.trials} trials) "
            "on inner folds by subject."
        )
    else:
        training = (
            f"The outputs of {network.layers} graph convolutions of width {network.width} were "
            "summed by node label and passed, with edge-type counts and label shares, to a "
            "class-balanced ridge classifier. The convolutions were trained with Adam for "
            f"{settings.epoch_limit} epochs on that classifier's leave-one-subject-out error "
            "within the training subjects."
        )
    noise = f" The labels of {settings.noise:.0%} of the nodes were shuffled first."
    repeats = (
        f" The split was made {settings.n_repeats} times, held-out probabilities were averaged, "
        "and the first split was explained."
    ) * (settings.n_repeats > 1)
    calibration = (
        " Subjects were scored by the mean over their ROIs. Reported probabilities were calibrated "
        "by one temperature, fitted to the held-out predictions with classes weighted equally."
    ) * result.is_calibrated
    return (
        f"{target.column} ({', '.join(target.classes)}) was predicted from the "
        f"{_PARTS[settings.graph]} of each of {len(target.rois)} ROIs of "
        f"{len(set(target.subject))} subjects, by a graph convolutional network "
        f"(PyTorch) on one-hot node labels, in {target.n_folds}-fold cross-validation by subject "
        f"(seed {settings.graphs.seed}).{repeats}{noise if settings.noise else ''} {training} "
        f"Logistic regressions on label shares{' and densities' * result.is_calibrated} "
        "(composition), and on those with edge-type counts per cell (contacts), "
        "used the same folds. Macro F1 and AUROC were computed over all held-out ROIs, with 95% "
        f"intervals from a Bayesian bootstrap of subjects.{calibration} Held-out predictions were "
        "attributed to edges by Integrated Gradients over edge weights from 0 to 1, and "
        "edge types were ranked by their attribution per edge in excess of that in other classes. "
        f"{result.sampling_note}"
    ).strip()
