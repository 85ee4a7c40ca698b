"""Who sits next to whom more or less than by chance, and what differs between conditions."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.comparison import Comparison, compare_conditions, with_samples
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.features.units import units_of
from cellecm_core.analyses.interactions.contacts import (
    PAIR,
    Contacts,
    check_label_count,
    count_contacts,
    pair_keys,
    pair_row,
)
from cellecm_core.analyses.interactions.groups import with_groups
from cellecm_core.analyses.interactions.permutation import roi_measures
from cellecm_core.analyses.interactions.settings import InteractionSettings, PermutationSettings
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.stats.enrichment import enrichment
from cellecm_core.stats.fdr import ALPHA, benjamini_hochberg
from cellecm_core.study import Study, reads

Pair = tuple[str, str]
# Where chance gives fewer contacts than this, a ratio says more of abundance than of preference.
FEWEST_CONTACTS = 3
UNMEASURED = "There is nothing to compare: these share cells, never meet, or fill a compartment"
# What is compared between conditions has double precision.
_COLUMNS = {
    **dict.fromkeys(["observed", "expected"], "float64"),
    **dict.fromkeys(["z", "p_gt", "p_lt", "sigval", "q", "log2_ratio"], "float32"),
    **{"ratio": "float64", "effect": "float32", "reason": "int16"},
}


@dataclass(frozen=True, eq=False)
class Interactions:
    """table: a row for each ROI and ordered pair of labels, with roi, from_label, to_label, kind,
        observed, expected, z, p_gt, p_lt, sigval, q, log2_ratio, ratio, effect, reason, subject
        and condition. An untestable pair has NaN and a `reason`. `ratio` is observed / expected,
        and NaN also where the labels are too rare for it; `effect` is its `enrichment`.
    cell_types: with any named groups after them.
    features: what was compared: `contact` for each ordered pair, and any `mixing`.
    members: the labels behind each name of a compartment or group.
    """

    settings: InteractionSettings
    cell_types: tuple[str, ...]
    ecm_labels: tuple[str, ...]
    table: pd.DataFrame
    comparison: Comparison
    features: Features
    members: dict[str, tuple[str, ...]]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.cell_types + self.ecm_labels

    def row_of(self, pair: Pair) -> int:
        return pair_row(self.features, pair)


@step(version=3, reads=(reads.type_groups,), needs=(build_graphs,))
def permutation_tests(study: Study, settings: PermutationSettings) -> pd.DataFrame:
    check_label_count(study)
    return permutation_table(RoiGraphs.of(study, settings.graphs), settings)


@step(
    version=3, reads=(reads.comparison,), needs=(permutation_tests, count_contacts), on_disk=False
)
def measure_interactions(study: Study, settings: InteractionSettings) -> Interactions:
    """The permutation test of every pair of labels in every ROI, compared between conditions."""
    units_of(study)  # A design that cannot be compared fails before the long part.
    features = contact_features(study, settings)
    # Before the table, so that the two never need their most memory at once.
    comparison = compare_contacts(study, features)
    members = count_contacts(study, settings).members if settings.chance == "compartments" else {}
    tests = permutation_tests(study, settings)
    labels = tuple(tests["from_label"].cat.categories)
    n_cells = len(study.cell_types) + len(study.type_groups)
    members = {**study.type_groups, **members}
    table = with_samples(tests, study, "category")
    cells, matrix = labels[:n_cells], labels[n_cells:]
    return Interactions(settings, cells, matrix, table, comparison, features, members)


def contact_features(study: Study, settings: InteractionSettings) -> Features:
    contacts = count_contacts(study, settings)
    if settings.chance == "compartments":
        return contacts.features
    return permuted_features(permutation_tests(study, settings), contacts, settings)


def compare_contacts(study: Study, features: Features) -> Comparison:
    """`compare_conditions`, with the reason for pairs that no ROI measures."""
    comparison = compare_conditions(study, features)
    unmeasured = np.tile(~features.weight.any(axis=1), len(comparison.contrasts))
    reason = comparison.tests["reason"].mask(unmeasured, UNMEASURED)
    return replace(comparison, tests=comparison.tests.assign(reason=reason))


def permuted_features(
    tests: pd.DataFrame, contacts: Contacts, settings: InteractionSettings
) -> Features:
    """Each ordered pair's observed / expected, as the per-ROI test has them."""
    rois = tuple(tests["roi"].cat.categories)
    ratio, observed, expected = (
        tests[name].to_numpy().reshape(len(rois), -1).T
        for name in ("ratio", "observed", "expected")
    )
    pairs = list(tests[list(PAIR)].iloc[: len(ratio)].itertuples(index=False, name=None))
    keys = pair_keys("contact", pairs, symmetric=settings.method == "classic")
    if settings.chance == "roi-mean":
        return Features(keys.assign(scale="log ratio"), rois, ratio, 1.0 * np.isfinite(ratio))
    # Edges by chance say how much an ROI counts, whichever way its contacts are counted.
    weight = np.where(expected > 1e-9, contacts.by_roi_chance, 0)
    return Features(keys, rois, observed / np.where(weight > 0, expected, np.nan), weight)


def permutation_table(cohort: RoiGraphs, settings: PermutationSettings) -> pd.DataFrame:
    """Filled ROI by ROI, as many labels in many ROIs make millions of rows."""
    study, groups = cohort.study, cohort.study.type_groups
    labels = (*study.cell_types, *groups, *cohort.labels[len(study.cell_types) :])
    rois, size, n_types = study.rois, len(labels), len(study.cell_types) + len(groups)

    def test(graph: RoiGraph) -> np.ndarray:
        counts = np.bincount(graph.label, minlength=len(graph.labels))
        sources = np.broadcast_to(counts[:, None], (len(counts),) * 2)
        return np.stack([*roi_measures(graph, settings), sources, _contacts_by_chance(graph)])

    columns = {name: np.empty((len(rois), size**2), kind) for name, kind in _COLUMNS.items()}
    places = iter(range(len(rois)))

    def fill(measures: np.ndarray) -> None:
        place = next(places)
        for name, values in _roi_columns(measures, settings).items():
            columns[name][place] = values.ravel()

    grouped = partial(with_groups, test, n_types=len(study.cell_types), groups=groups)
    cohort.map(grouped, "Permuting labels", then=fill)
    source, target = np.indices((size, size), np.int16).reshape(2, -1)
    ecm_ends = (source >= n_types).astype(np.int8) + (target >= n_types)
    kinds = ["cell-cell", "cell-ecm", "ecm-ecm"]
    reasons = [*(f"No {label} in this ROI" for label in labels), "", "These two share cells"]
    table = {
        "roi": pd.Categorical(rois, rois).repeat(size**2),
        "from_label": pd.Categorical.from_codes(np.tile(source, len(rois)), labels),
        "to_label": pd.Categorical.from_codes(np.tile(target, len(rois)), labels),
        "kind": pd.Categorical.from_codes(np.tile(ecm_ends, len(rois)), kinds),
        **{name: values.ravel() for name, values in columns.items()},
        "reason": pd.Categorical.from_codes(columns["reason"].ravel(), reasons),
    }
    return pd.DataFrame(table, copy=False)


def _roi_columns(measures: np.ndarray, settings: PermutationSettings) -> dict[str, np.ndarray]:
    """(from, to) for each of `_COLUMNS`. A `reason` is the absent label, or a code after those."""
    observed, expected, sd, p_gt, p_lt, n_sources, by_chance = measures
    counts, size = n_sources.diagonal(), len(observed)
    source, target = np.indices((size, size))
    p = np.minimum(p_gt, p_lt)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(sd > 1e-9, (observed - expected) / sd, np.nan)
        ratio = np.where(expected > 1e-9, observed / expected, np.nan)
        log2_ratio = np.where(ratio > 0, np.log2(ratio), np.nan)
    by_chance = counts[source] * expected if settings.method == "patch" else by_chance
    ratio[by_chance < FEWEST_CONTACTS] = np.nan
    absent = np.where(counts[source] == 0, source, np.where(counts[target] == 0, target, size))
    absent[(absent == size) & np.isnan(observed)] = size + 1
    return {
        "observed": observed,
        "expected": expected,
        "z": z,
        "p_gt": p_gt,
        "p_lt": p_lt,
        "sigval": np.sign(p_lt - p_gt) * (p < ALPHA) + 0.0,  # Adding 0 clears the sign of -0.
        "q": benjamini_hochberg(np.minimum(2 * p, 1).ravel()),
        "log2_ratio": log2_ratio,
        "ratio": ratio,
        "effect": enrichment(ratio),
        "reason": absent,
    }


def _contacts_by_chance(graph: RoiGraph) -> np.ndarray:
    """(label, label) edges if labels were dealt at random, from their shares alone."""
    cells, matrix = (
        np.bincount(labels, minlength=len(graph.labels)) / max(len(labels), 1)
        for labels in np.split(graph.label, [graph.n_cells])
    )
    ends = {"cell-cell": (cells, cells), "ecm-ecm": (matrix, matrix), "cell-ecm": (cells, matrix)}
    one_way = np.sum([len(pairs) * np.outer(*ends[kind]) for kind, pairs in graph.edges.items()], 0)
    return one_way + one_way.T - np.diag(np.diag(one_way))
