"""Bayesian search for the graph that best predicts cell types, scored on held-out subjects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.analysis.node_classifier import (
    LONGEST_UM,
    MOST_NEIGHBOURS,
    CandidateEdges,
    confusion,
    f1_scores,
    predict_types,
)
from cellecm_core.analysis.settings import SearchSettings
from cellecm_core.errors import InputError
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.learning.splits import held_out, subject_folds
from cellecm_core.study import Study
from cellecm_core.workflow.parallel import map_tasks
from cellecm_core.workflow.progress import publish, stage
from cellecm_core.workflow.steps import step

GRAPH_FIELDS = ("dmax_cc_um", "dmax_ce_um", "n_edge")
SEARCHED = (*GRAPH_FIELDS, "classifier_k")
DEFAULTS = {name: getattr(GraphSettings(), name) for name in GRAPH_FIELDS} | {"classifier_k": 15}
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


@step(version=1)
def tune_graph(study: Study, settings: SearchSettings) -> Tuning:
    """Searches N_edge and both distances for each graph, by kNN prediction of cell types."""
    check_tunable(study)
    roi = study.cells["roi"].cat.codes.to_numpy()
    subject_of_roi, subject_names = pd.factorize(study.samples["subject"])
    subject, types = subject_of_roi[roi], study.cells["cell_type"].cat.codes.to_numpy()
    strata = None
    if study.grouping_columns:
        strata = pd.factorize(study.samples[study.grouping_columns[0]])[0][roi]
    is_test = held_out(subject, TEST_SHARE, settings.seed, strata)
    rng = np.random.default_rng(settings.seed)
    known, test = (
        rng.permutation(np.flatnonzero(mask))[:_FINAL_CELLS] for mask in (~is_test, is_test)
    )
    searched = known[:SEARCH_CELLS]
    folds = subject_folds(
        subject[searched], FOLDS, settings.seed, None if strata is None else strata[searched]
    )
    if not folds.any():
        raise InputError("Nearly all cells come from one subject, so there is nothing to tune on.")
    clusters = clusters_if_any(study, GraphSettings.of(settings))
    graphs = ["cell", "cell-ecm"] if clusters else ["cell"]
    n_types = len(study.cell_types)

    def classify(
        edges: CandidateEdges, rows: np.ndarray, masks: list[np.ndarray], point: Any
    ) -> Any:
        """The confusion table of the cells of each mask, predicted from all the others."""
        counts = edges.counts(point["n_edge"], point["dmax_cc_um"], point.get("dmax_ce_um"))
        own, k = types[rows], point["classifier_k"]
        return sum(
            confusion(own[mask], predict_types(counts[~mask], own[~mask], counts[mask], k), n_types)
            for mask in masks
        )

    edges = CandidateEdges.of(study, clusters, searched)
    masks = [folds == fold for fold in np.unique(folds)]
    trials = _search(
        graphs, lambda point: _macro_f1(classify(edges, searched, masks, point)), settings
    )

    best = {graph: _best_point(trials, graph) for graph in graphs}
    points = {(graph, "default"): _for_graph(DEFAULTS, graph) for graph in graphs}
    points |= {(graph, "tuned"): best[graph] for graph in graphs}
    rows = np.concatenate([known, test])
    edges = CandidateEdges.of(study, clusters, rows)
    tables = map_tasks(
        lambda point: classify(edges, rows, [is_test[rows]], point),
        points.values(),
        "Scoring held-out subjects",
    )
    scores = pd.DataFrame(
        {"graph": graph, "settings": kind, **point, "f1": _macro_f1(table)}
        for ((graph, kind), point), table in zip(points.items(), tables, strict=True)
    ).reindex(columns=["graph", "settings", *SEARCHED, "f1"])
    confusions = dict(zip(graphs, tables[len(graphs) :], strict=True))
    type_scores = pd.DataFrame(
        {"graph": graph, "cell_type": name, "cells": cells, "f1": f1}
        for graph, table in confusions.items()
        for name, cells, f1 in zip(study.cell_types, table.sum(1), f1_scores(table), strict=True)
    )
    tuned_on, tested_on = (tuple(subject_names[np.unique(subject[own])]) for own in (known, test))
    chosen = {name: value for name, value in best[graphs[-1]].items() if name in GRAPH_FIELDS}
    return Tuning(
        settings,
        study.cell_types,
        tuned_on,
        tested_on,
        trials,
        scores,
        type_scores,
        confusions,
        chosen,
    )


def _macro_f1(table: np.ndarray) -> float:
    """Over the types that the scored cells have, so that all settings are judged on the same."""
    return float(f1_scores(table)[table.sum(axis=1) > 0].mean())


def _for_graph(point: dict[str, Any], graph: str) -> dict[str, Any]:
    return {name: point[name] for name in SEARCHED if graph != "cell" or name != "dmax_ce_um"}


def _best_point(trials: pd.DataFrame, graph: str) -> dict[str, Any]:
    own = trials[trials["graph"] == graph]
    return _for_graph(own.nlargest(1, "tuning_f1").to_dict("records")[0], graph)


def _search(
    graphs: list[str], score: Callable[[dict[str, Any]], float], settings: SearchSettings
) -> pd.DataFrame:
    """One search for each graph. Each runs its trials in turn, so threads cannot change it."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distance = optuna.distributions.FloatDistribution(0, LONGEST_UM, step=0.5)
    count = optuna.distributions.IntDistribution(3, MOST_NEIGHBOURS)
    space = dict(zip(SEARCHED, (distance, distance, count, count), strict=True))
    searches = {}
    for graph in graphs:
        sampler = optuna.samplers.TPESampler(seed=settings.seed)
        searches[graph] = optuna.create_study(direction="maximize", sampler=sampler)
        searches[graph].enqueue_trial(_for_graph(DEFAULTS, graph))

    def attempt(graph: str) -> dict[str, Any]:
        trial = searches[graph].ask(_for_graph(space, graph))
        f1 = score(trial.params)
        searches[graph].tell(trial, f1)
        return {"graph": graph, "trial": trial.number + 1, **trial.params, "tuning_f1": f1}

    rows: list[dict[str, Any]] = []
    with stage("Searching", settings.trials) as advance:
        for _ in range(settings.trials):
            rows = rows + map_tasks(attempt, graphs)
            publish("trials", rows)
            advance()
    return pd.DataFrame(rows, columns=["graph", "trial", *SEARCHED, "tuning_f1"])
