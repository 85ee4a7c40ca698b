"""Macro F1 and AUROC with intervals over subjects, and what they say about the graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.target import Target
from cellecm_core.stats.class_scores import macro_auroc, macro_f1

_DRAWS = 2000
_NOTABLE_F1 = 0.03


METRICS = {"f1": macro_f1, "auroc": macro_auroc}


@dataclass(frozen=True, eq=False)
class Scores:
    """table: as `Classification.metrics`.
    accuracy: by model, each subject's part in the class-balanced accuracy.
    """

    table: pd.DataFrame
    accuracy: dict[str, np.ndarray]
    seed: int

    def beats_chance(self, model: str) -> bool:
        return bool(self.table.set_index(["model", "metric"]).at[(model, "auroc"), "low"] > 0.5)

    def beats(self, model: str, other: str) -> bool:
        """By a one-sided test that swaps the two models' answers subject by subject."""
        gains = self.accuracy[model] - self.accuracy[other]
        signs = np.random.default_rng(self.seed).choice([-1, 1], (_DRAWS, len(gains)))
        p = (1 + np.sum(signs @ gains >= gains.sum() - 1e-12)) / (_DRAWS + 1)
        return self.beats_chance(model) and bool(p < 0.05)

    def verdict(self) -> str:
        f1 = self.table[self.table["metric"] == "f1"].set_index("model")["pooled"]
        if not any(map(self.beats_chance, f1.index)):
            finding = "No model told the classes apart clearly better than chance"
        elif not (self.beats("gnn", "composition") or self.beats("contacts", "composition")):
            ahead = max(f1["gnn"], f1["contacts"]) > f1["composition"] + _NOTABLE_F1
            finding = (
                "The graph scored higher than composition and density, by a margin that may be luck"
                if ahead
                else "The graph added nothing to composition and density"
            )
        elif self.beats("gnn", "contacts"):
            finding = "The graph added information, and the GNN found more than contact counts hold"
        elif self.beats("contacts", "gnn"):
            finding = "The graph added information, but counting contacts did better than the GNN"
        else:
            finding = "The graph added information, with no clear gap between the GNN and contacts"
        return (
            f"{finding}: macro F1 is {f1['gnn']:.2f} for the GNN, {f1['contacts']:.2f} for "
            f"contacts and {f1['composition']:.2f} for composition and density."
        )


def score_models(
    probabilities: Mapping[str, np.ndarray], target: Target, splits: np.ndarray, seed: int
) -> Scores:
    """From each model's held-out (repeat, ROI, class) probabilities, and (repeat, ROI) folds."""
    weights, prior_truth, prior_probabilities = _bootstrap(target, seed)
    subject = np.unique(target.subject, return_inverse=True)[1]
    rows, accuracy = [], {}
    for model, by_repeat in probabilities.items():
        values = by_repeat.mean(axis=0)
        right = values.argmax(axis=1) == target.truth
        accuracy[model] = np.bincount(subject, right / np.bincount(target.truth)[target.truth])
        for name, metric in METRICS.items():
            score = partial(_score, metric, target.truth)
            pooled, repeats = score(values), pd.Series(map(score, by_repeat))
            by_fold = [
                score(own, split == fold)
                for own, split in zip(by_repeat, splits, strict=True)
                for fold in range(target.n_folds)
            ]
            draws = metric(
                np.concatenate([target.truth, prior_truth]),
                np.vstack([values, prior_probabilities]),
                weights,
            )
            low, high = np.quantile(draws, [0.025, 0.975])
            folds = pd.Series(by_fold)
            interval = min(low, pooled), max(high, pooled)
            rows.append((model, name, folds.mean(), folds.std(), pooled, *interval, repeats.std()))
    columns = ["model", "metric", "mean", "sd", "pooled", "low", "high", "repeat_sd"]
    return Scores(pd.DataFrame(rows, columns=columns), accuracy, seed)


def _score(
    metric: Callable[..., np.ndarray],
    truth: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray | slice = np.s_[:],
) -> float:
    return metric(truth[rows], values[rows], np.ones((1, len(truth[rows]))))[0]


def _bootstrap(target: Target, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bayesian bootstrap weights by subject, for the ROIs and then for some imaginary ones.

    The classes share half an imaginary subject that is classified right and half that is not, as
    in Jeffreys' interval. Otherwise six subjects without an error would give 1 to 1.
    """
    rng, n_classes = np.random.default_rng(seed), len(target.classes)
    names, subject = np.unique(target.subject, return_inverse=True)
    real = rng.standard_exponential((_DRAWS, len(names)))[:, subject]
    truth, predicted = np.divmod(np.arange(n_classes**2), n_classes)
    subjects = np.where(truth == predicted, 0.5, 0.5 / (n_classes - 1)) / n_classes
    imaginary = rng.standard_gamma(subjects, (_DRAWS, len(truth))) * len(subject) / len(names)
    return np.hstack([real, imaginary]), truth, 3 * np.eye(n_classes)[predicted] - 1
