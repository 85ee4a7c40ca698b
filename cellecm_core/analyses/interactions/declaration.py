"""Interactions as an analysis, and the permutation tests under it."""

import pandas as pd

from cellecm_core.analyses.declaration import Analysis, always_quick
from cellecm_core.analyses.interactions.contacts import of_labels
from cellecm_core.analyses.interactions.families import PAIR_FAMILIES, pair_features
from cellecm_core.analyses.interactions.figures import (
    measure_interactions_figures,
    measure_interactions_methods,
)
from cellecm_core.analyses.interactions.measure import (
    Interactions,
    measure_interactions,
    permutation_tests,
)
from cellecm_core.analyses.interactions.settings import PermutationSettings
from cellecm_core.graph.roi_graphs import node_count
from cellecm_core.study import Study

# Nodes x permutations that take about two seconds. A cell costs more than an ECM node.
_QUICK_DRAWS = 1.5e9
_CELL_COST = 3


def _is_quick(study: Study, settings: PermutationSettings) -> bool:
    nodes = node_count(study, settings.graphs) + _CELL_COST * len(study.cells)
    passes = (1 if settings.method == "classic" else 2) * (1 + len(study.type_groups))
    return nodes * settings.permutations * passes <= _QUICK_DRAWS


def _summary(result: Interactions) -> str:
    sigval = result.table["sigval"]
    return (
        f"{sigval.count():,} tests in {result.table['roi'].nunique()} ROIs: {(sigval > 0).sum():,} "
        f"attractions and {(sigval < 0).sum():,} avoidances.\n{result.comparison.summary()}"
    )


def _tables(result: Interactions) -> dict[str, pd.DataFrame]:
    tests, members = result.comparison.tests, result.members
    rows = [(name, label) for name, labels in members.items() for label in labels]
    mixing = {
        "mixing": tests[(tests["family"] == "mixing") & tests["counted"]],
        "compartments": pd.DataFrame(rows, columns=["compartment", "label"]),
    }
    contacts = tests[of_labels(tests)]
    tables = {"interactions": result.table, "comparison": contacts}
    return tables | (mixing if result.settings.chance == "compartments" else {})


PERMUTATIONS = Analysis(
    id="permutations",
    title="Permutation tests",
    page="interactions",
    step=permutation_tests,
    is_quick=_is_quick,
    tables=lambda tests: {"permutations": tests},
)

INTERACTIONS = Analysis(
    id="interactions",
    title="Interactions",
    page="interactions",
    step=measure_interactions,
    is_quick=always_quick,
    needs=lambda settings: [PERMUTATIONS],
    tables=_tables,
    summary=_summary,
    features=pair_features,
    families=PAIR_FAMILIES,
    figures=measure_interactions_figures,
    methods=measure_interactions_methods,
    in_report="is quick",
)
