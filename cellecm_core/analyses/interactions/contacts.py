"""Contacts between labels given the tissue's composition, and mixing between its compartments.

Where tumour takes more room, all stromal types touch each other more than ROI-wide chance says.
So a pair's contacts are expected from the edges between their compartments.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, compress, product

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.analyses.interactions.compartments import by_chance, find_compartments
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.parts import ROWS_AT_ONCE
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.stats.agreement import contingency
from cellecm_core.study import Study, reads

PAIR = ("from_label", "to_label")
MOST_LABELS = 200
_NAMED_MEMBERS = 3

Sets = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Compartments:
    """(label,) numbers.

    sets: of cell types among themselves, and of ECM clusters among themselves.
    hosts: the same, but for cell-ECM pairs: ECM clusters that lie mostly under one compartment of
        cells belong together.
    """

    sets: np.ndarray
    hosts: np.ndarray


@dataclass(frozen=True, eq=False)
class Contacts:
    """features: a `contact` for each ordered pair of labels, or their `mixing` where each is a
        whole compartment; then that of larger compartments. Both have from_label and to_label.
    members: the labels behind each name of a compartment or group.
    by_roi_chance: (contact, ROI) edges expected without regard to compartments.
    """

    features: Features
    members: dict[str, tuple[str, ...]]
    compartments: Compartments
    by_roi_chance: np.ndarray


@step(version=1, reads=(reads.type_groups,), needs=(build_graphs,))
def count_contacts(study: Study, settings: GraphSettings) -> Contacts:
    """It takes no permutations: their mean is known."""
    check_label_count(study)
    return contacts_in(RoiGraphs.of(study, settings))


def check_label_count(study: Study) -> None:
    if len(study.cell_types) > MOST_LABELS:
        raise InputError(
            f"There are {len(study.cell_types):,} cell types, and the limit is {MOST_LABELS}. "
            "Check that the cell type column is the right one."
        )


def contacts_in(cohort: RoiGraphs, compartments: Compartments | None = None) -> Contacts:
    study, labels, n_types = cohort.study, np.array(cohort.labels), len(cohort.study.cell_types)
    counted = cohort.map(_counts, "Counting contacts")
    edges, nodes = (np.array(own, float) for own in zip(*counted, strict=True))
    compartments = compartments or _compartments(edges, nodes, n_types)
    is_ecm = np.arange(len(labels)) >= n_types
    expected = np.where(
        is_ecm[:, None] == is_ecm,
        by_chance(edges, nodes, compartments.sets),
        by_chance(edges, nodes, compartments.hosts),
    )
    alone = [{name: (name,) for name in labels[kind].tolist()} for kind in (~is_ecm, is_ecm)]
    singles = {**alone[0], **study.type_groups, **alone[1]}
    pairs = list(product(singles, repeat=2))
    contact = _features("contact", pairs, singles, cohort, edges, expected)
    overall = by_chance(edges, nodes, is_ecm * 1)
    plain = _features("contact", pairs, singles, cohort, edges, overall)

    def named(sets: np.ndarray, kind: np.ndarray) -> dict[str, tuple[str, ...]]:
        order = np.argsort(-nodes.sum(axis=0), kind="stable")
        own = [labels[order][(kind & (sets == one))[order]] for one in np.unique(sets[kind])]
        return {_name(one.tolist()): tuple(one.tolist()) for one in own}

    cells = named(compartments.sets, ~is_ecm)
    same = {frozenset(own) for own in study.type_groups.values()}
    cells = {name: own for name, own in cells.items() if frozenset(own) not in same}
    cells |= study.type_groups
    matrix, hosted = named(compartments.sets, is_ecm), named(compartments.hosts, is_ecm)
    members = cells | matrix | hosted
    sides = [*combinations(cells, 2), *product(cells, hosted), *combinations(matrix, 2)]
    # Two labels that are each a whole compartment keep their row, which then holds their mixing.
    unordered = set(map(frozenset, sides))
    is_mixing = np.array([frozenset(pair) in unordered for pair in pairs], bool)
    is_mixing &= ~contact.weight.any(axis=1) & plain.weight.any(axis=1)
    contact = Features(
        contact.keys.assign(family=np.where(is_mixing, "mixing", "contact")),
        study.rois,
        np.where(is_mixing[:, None], plain.value, contact.value),
        np.where(is_mixing[:, None], plain.weight, contact.weight),
    )
    placed = set(compress(pairs, is_mixing))
    sides = [pair for pair in sides if pair not in placed]
    mixing = _features("mixing", sides, members, cohort, edges, overall)
    features = Features.joined([contact, mixing.only(mixing.weight.any(axis=1))])
    return Contacts(features, members, compartments, plain.weight)


def of_labels(keys: pd.DataFrame) -> pd.Series:
    """Marks the one row of each ordered pair of labels, among keys or their tests."""
    return keys["feature"] == keys["from_label"] + ">" + keys["to_label"]


def pair_row(features: Features, pair: tuple[str, str]) -> int:
    """That of two labels, or else of two compartments."""
    keys = features.keys
    return int(np.flatnonzero((keys["from_label"] == pair[0]) & (keys["to_label"] == pair[1]))[0])


def pair_keys(family: str, pairs: Sequence[tuple[str, str]], *, symmetric: bool) -> pd.DataFrame:
    """Where both directions count the same edges, the later is `same_as` the earlier."""
    sign, place = ">" if family == "contact" else " – ", {pair: n for n, pair in enumerate(pairs)}
    mirrors = [
        f"{b}{sign}{a}" if symmetric and place.get((b, a), n) < n else ""
        for n, (a, b) in enumerate(pairs)
    ]
    ends = {end: [pair[side] for pair in pairs] for side, end in enumerate(PAIR)}
    keys = feature_keys(family, [f"{a}{sign}{b}" for a, b in pairs], **ends, same_as=mirrors)
    return keys.astype(str)


def _counts(graph: RoiGraph) -> tuple[np.ndarray, np.ndarray]:
    size = len(graph.labels)
    one_way = np.zeros((size, size), int)
    for pairs in graph.edges.values():
        for start in range(0, len(pairs), ROWS_AT_ONCE):
            first, second = graph.label.take(pairs[start : start + ROWS_AT_ONCE]).T
            one_way += contingency(first, second, (size, size))
    return one_way + one_way.T, np.bincount(graph.label, minlength=size)


def _compartments(edges: np.ndarray, nodes: np.ndarray, n_types: int) -> Compartments:
    cells, matrix = (
        find_compartments(edges[:, own, own], nodes[:, own])
        for own in (slice(n_types), slice(n_types, None))
    )
    first = cells.max(initial=-1) + 1
    touching = edges[:, n_types:, :n_types].sum(axis=0) @ np.eye(first)[cells]
    hosts = touching.argmax(axis=1) if first else matrix
    return Compartments(np.r_[cells, first + matrix], np.r_[cells, first + hosts])


def _name(members: list[str]) -> str:
    if len(members) <= _NAMED_MEMBERS:
        return " + ".join(members)
    return f"{' + '.join(members[: _NAMED_MEMBERS - 1])} + {len(members) - _NAMED_MEMBERS + 1} more"


def _features(
    family: str,
    pairs: list[tuple[str, str]],
    sets: Sets,
    cohort: RoiGraphs,
    edges: np.ndarray,
    expected: np.ndarray,
) -> Features:
    """Nothing is measured where two sets share cells, or where chance is the count itself."""
    members = np.array([np.isin(cohort.labels, own) for own in sets.values()], float)
    members = members.reshape(len(sets), len(cohort.labels))
    a, b = (pd.Index(list(sets)).get_indexer([pair[side] for pair in pairs]) for side in (0, 1))
    seen, chance = ((members @ own @ members.T)[:, a, b].T for own in (edges, expected))
    is_fixed = np.isclose(seen, chance).all(axis=1)
    shares_cells = ((members @ members.T)[a, b] > 0) & (a != b)
    once = np.where(a == b, 0.5, 1)[:, None] * ~(is_fixed | shares_cells)[:, None]
    keys = pair_keys(family, pairs, symmetric=True)
    return Features.of_counts(keys, cohort.study.rois, seen * once, chance * once)
