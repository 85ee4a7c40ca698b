"""Bayesian search for the graph that best predicts cell types, scored on held-out subjects."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from cellecm_core.analyses.tuning.node_classifier import CandidateEdges, predict_types
from cellecm_core.analyses.tuning.search import (
    DEFAULTS,
    GRAPH_FIELDS,
    SEARCHED,
    Point,
    best_point,
    for_graph,
    search,
)
from cellecm_core.analyses.tuning.settings import SearchSettings
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.stats.agreement import contingency
from cellecm_core.stats.class_scores import f1_scores
from cellecm_core.stats.splits import held_out, subject_folds
from cellecm_core.study import Study, reads

TEST_SHARE = 0.25
FOLDS = 3
SEARCH_CELLS = 10_000
_FINAL_CELLS = 25_000


@dataclass(frozen=True, eq=False)
class Tuning:
    """`graph` is "cell" or "cell-ecm" throughout. Only `trials` speaks of the tuning subjects.

    trials: graph, trial, the `SEARCHED` settings and tuning_f1, which is optimistic at its best.
    scores: graph, settings ("default" or "tuned"), the `SEARCHED` settings, and macro `f1`.
    type_scores: graph, cell_type, cells and f1 of the tuned graphs.
    subject_scores: graph, subject and macro f1 of the tuned graphs.
    confusions: (true, predicted) cells for each tuned graph.
    best: the graph settings of the best trial, on the Cell-ECM graph where there is one.
    """

    settings: SearchSettings
    cell_types: tuple[str, ...]
    tuning_subjects: tuple[str, ...]
    test_subjects: tuple[str, ...]
    trials: pd.DataFrame
    scores: pd.DataFrame
    type_scores: pd.DataFrame
    subject_scores: pd.DataFrame
    confusions: dict[str, np.ndarray]
    best: dict[str, float]


def check_tunable(study: Study) -> None:
    rois = [roi for roi in study.rois if len(study.cell_xy_um(roi))]
    if (count := study.samples.loc[rois, "subject"].nunique()) < 3:
        raise InputError(
            f"Tuning needs cells from at least 3 subjects, two to search on and one to score on, "
            f"and this study has {count}."
        )
    if len(study.cell_types) < 2:
        raise InputError("Tuning predicts cell types, so it needs at least two of them.")


@dataclass(frozen=True, eq=False)
class _Sample:
    """Cells to classify. Those of each fold from 0 up are predicted from all the others."""

    edges: CandidateEdges
    types: np.ndarray
    folds: np.ndarray

    def predict(self, point: Point) -> np.ndarray:
        counts = self.edges.counts(point["n_edge"], point["dmax_cc_um"], point.get("dmax_ce_um"))
        predicted = np.full(len(counts), -1)
        for fold in range(self.folds.max() + 1):
            own = self.folds == fold
            predicted[own] = predict_types(
                counts[~own], self.types[~own], counts[own], point["classifier_k"]
            )
        return predicted[self.folds >= 0]

    def score(self, point: Point) -> float:
        return _macro_f1(self.types[self.folds >= 0], self.predict(point))


def _strata_reads(study: Study, settings: SearchSettings) -> reads.Digests:
    return reads.sheet_columns(study, filter(None, [study.design.grouped_by]))


@step(version=2, reads=(reads.subjects, _strata_reads), needs=(build_graphs,))
def tune_graph(study: Study, settings: SearchSettings) -> Tuning:
    """Searches N_edge and both distances for each graph, by kNN prediction of cell types."""
    check_tunable(study)
    cohort = RoiGraphs.of(study, GraphSettings.of(settings))
    graphs = ["cell", "cell-ecm"] if study.has_ecm else ["cell"]
    roi, types = (study.cells[column].cat.codes.to_numpy() for column in ("roi", "cell_type"))
    subject_of_roi, subject_names = pd.factorize(study.design.subject)
    subject = subject_of_roi[roi]
    by = study.design.grouped_by
    strata = pd.factorize(study.design.column(by).texts)[0][roi] if by else np.zeros_like(subject)
    is_test = held_out(subject, TEST_SHARE, settings.clusters.seed, strata)
    rng = np.random.default_rng(settings.clusters.seed)
    known, test = (
        rng.permutation(np.flatnonzero(mask))[:_FINAL_CELLS] for mask in (~is_test, is_test)
    )

    rows = known[:SEARCH_CELLS]
    folds = subject_folds(subject[rows], FOLDS, settings.clusters.seed, strata[rows])
    if not folds.any():
        raise InputError("Nearly all cells come from one subject, so there is nothing to tune on.")
    trials = search(
        graphs, _Sample(CandidateEdges.of(cohort, rows), types[rows], folds).score, settings
    )

    points = {(graph, "default"): for_graph(DEFAULTS, graph) for graph in graphs}
    points |= {(graph, "tuned"): best_point(trials, graph) for graph in graphs}
    rows = np.concatenate([known, test])
    final = _Sample(CandidateEdges.of(cohort, rows), types[rows], np.where(is_test[rows], 0, -1))
    found = map_tasks(final.predict, points.values(), "Scoring held-out subjects", remote=True)
    scores = pd.DataFrame(
        {"graph": graph, "settings": kind, **point, "f1": _macro_f1(types[test], predicted)}
        for ((graph, kind), point), predicted in zip(points.items(), found, strict=True)
    )
    tuned = dict(zip(graphs, found[len(graphs) :], strict=True))
    confusions = {
        g: contingency(types[test], tuned[g], (len(study.cell_types),) * 2) for g in graphs
    }
    tested = {subject_names[code]: subject[test] == code for code in np.unique(subject[test])}
    return Tuning(
        settings=settings,
        cell_types=study.cell_types,
        tuning_subjects=tuple(subject_names[np.unique(subject[known])]),
        test_subjects=tuple(tested),
        trials=trials,
        scores=scores.reindex(columns=["graph", "settings", *SEARCHED, "f1"]),
        type_scores=pd.DataFrame(
            {"graph": graph, "cell_type": name, "cells": cells, "f1": f1}
            for graph, table in confusions.items()
            for name, cells, f1 in zip(
                study.cell_types, table.sum(1), f1_scores(table), strict=True
            )
        ),
        subject_scores=pd.DataFrame(
            {"graph": graph, "subject": name, "f1": _macro_f1(types[test][own], tuned[graph][own])}
            for graph, (name, own) in product(graphs, tested.items())
        ),
        confusions=confusions,
        best={n: value for n, value in points[graphs[-1], "tuned"].items() if n in GRAPH_FIELDS},
    )


def _macro_f1(true: np.ndarray, predicted: np.ndarray) -> float:
    """Over the types that the scored cells have, so that all settings are judged on the same."""
    table = contingency(true, predicted, (int(max(true.max(), predicted.max())) + 1,) * 2)
    return float(f1_scores(table)[table.sum(axis=1) > 0].mean())
