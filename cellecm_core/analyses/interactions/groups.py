"""Testing named groups of cell types beside the types themselves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from cellecm_core.graph.model import RoiGraph


def with_groups(
    measure: Callable[[RoiGraph], np.ndarray],
    graph: RoiGraph,
    n_types: int,
    groups: Mapping[str, Sequence[str]],
) -> np.ndarray:
    """(measure, from, to) over the cell types, then the groups, then the ECM clusters.

    For a group, the ROI is measured again with its members under one label. A pair that shares
    cells, such as a group and one of its members, stays NaN.
    """
    plain = measure(graph)
    if not groups:
        return plain
    size = len(graph.labels) + len(groups)
    place = np.r_[:n_types, n_types + len(groups) : size]
    measures = np.full((len(plain), size, size), np.nan)
    measures[:, place[:, None], place] = plain
    members = [np.flatnonzero(np.isin(graph.labels, own)) for own in groups.values()]
    for merged in _merges([set(own) for own in members]):
        label, stands_for = np.arange(len(graph.labels)), place.copy()
        for number in merged:
            label[members[number]] = members[number][0]
            stands_for[members[number][0]] = n_types + number
        found = measure(replace(graph, label=label[graph.label].astype(graph.label.dtype)))
        grouped = stands_for != place
        wanted = np.outer(grouped, grouped) & ~np.eye(len(label), dtype=bool)
        if len(merged) == 1:
            wanted = grouped[:, None] | grouped
        source, target = np.nonzero(wanted)
        measures[:, stands_for[source], stands_for[target]] = found[:, source, target]
    return measures


def _merges(members: list[set[int]]) -> list[list[int]]:
    """Each group alone; then as few sets of disjoint groups as hold every disjoint pair."""
    together: list[list[int]] = []
    for a, b in combinations(range(len(members)), 2):
        if members[a] & members[b] or any({a, b} <= set(own) for own in together):
            continue
        merged = [a, b]
        for other, own in enumerate(members):
            merged += [other] * (not any(own & members[one] for one in merged))
        together.append(merged)
    return [[number] for number in range(len(members))] + together
