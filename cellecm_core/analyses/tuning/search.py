"""Optuna's Bayesian search over N_edge, both distances and the classifier's K."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from cellecm_core.analyses.tuning.node_classifier import LONGEST_UM, MOST_NEIGHBOURS
from cellecm_core.analyses.tuning.settings import SearchSettings
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.progress import publish, stage
from cellecm_core.graph.settings import GraphSettings

GRAPH_FIELDS = ("dmax_cc_um", "dmax_ce_um", "n_edge")
SEARCHED = (*GRAPH_FIELDS, "classifier_k")
DEFAULTS = {name: getattr(GraphSettings(), name) for name in GRAPH_FIELDS} | {"classifier_k": 15}
# Fixed, and not the number of workers, so that the result is the same on any machine.
_TRIALS_AT_ONCE = 4

Point = dict[str, Any]


def for_graph(point: Mapping[str, Any], graph: str) -> Point:
    """The `SEARCHED` entries that a graph has."""
    return {name: point[name] for name in SEARCHED if graph != "cell" or name != "dmax_ce_um"}


def best_point(trials: pd.DataFrame, graph: str) -> Point:
    own = trials[trials["graph"] == graph]
    return for_graph(own.nlargest(1, "tuning_f1").to_dict("records")[0], graph)


def search(
    graphs: Sequence[str], score: Callable[[Point], float], settings: SearchSettings
) -> pd.DataFrame:
    """The trials of a separate search for each graph. The first trial is the defaults."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distance = optuna.distributions.FloatDistribution(0, LONGEST_UM, step=0.5)
    count = optuna.distributions.IntDistribution(3, MOST_NEIGHBOURS)
    space = dict(zip(SEARCHED, (distance, distance, count, count), strict=True))
    searches = {}
    for graph in graphs:
        sampler = optuna.samplers.TPESampler(seed=settings.clusters.seed, constant_liar=True)
        searches[graph] = optuna.create_study(direction="maximize", sampler=sampler)
        searches[graph].enqueue_trial(for_graph(DEFAULTS, graph))

    rows: list[dict[str, Any]] = []
    with stage("Searching", settings.trials) as advance:
        for done in range(0, settings.trials, _TRIALS_AT_ONCE):
            size = min(_TRIALS_AT_ONCE, settings.trials - done)
            batch = [(g, searches[g].ask(for_graph(space, g))) for g in list(graphs) * size]
            scores = map_tasks(score, [trial.params for _, trial in batch], remote=True)
            for (graph, trial), f1 in zip(batch, scores, strict=True):
                searches[graph].tell(trial, f1)
                number = trial.number + 1
                rows.append({"graph": graph, "trial": number, **trial.params, "tuning_f1": f1})
            publish("trials", list(rows))
            advance(size)
    return pd.DataFrame(rows, columns=["graph", "trial", *SEARCHED, "tuning_f1"])
