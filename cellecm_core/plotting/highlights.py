"""Layers that pick out some nodes of a tissue view, or colour them by a number."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cellecm_core.graph.model import RoiGraph
from cellecm_core.plotting.style import GREY
from cellecm_core.plotting.tissue import Marks

# From cool to hot, in mid-tones that show on light and dark backdrops.
GRADE_COLOURS = ("#9fb6cd", "#4f8fd0", "#5b2fb4", "#b8327a", "#f2642d", "#ffc933")
PICKED_RADIUS_UM = 3.8
_TOP_PERCENTILE = 98


def node_marks(graph: RoiGraph, name: str, colour: str, nodes: np.ndarray) -> list[Marks]:
    """`nodes` are all cells or all patches. Without any there is no layer."""
    if not len(nodes):
        return []
    if nodes[0] >= graph.n_cells:
        return [Marks(name, colour, nodes, "patch", graph.patch_um / 2)]
    return [Marks(name, colour, nodes, radius_um=PICKED_RADIUS_UM)]


def faded_tissue(graph: RoiGraph) -> list[Marks]:
    """All nodes in faint grey, to go under those that matter."""
    patches = node_marks(graph, "", GREY, np.arange(graph.n_cells, graph.n_nodes))
    cells = Marks("", GREY, np.arange(graph.n_cells), opacity=0.28)
    return [*(replace(layer, opacity=0.13) for layer in patches), cells]


def grade_edges(values: Sequence[np.ndarray]) -> np.ndarray:
    """Round, evenly spaced cuts that suit the values of all panels."""
    known = np.concatenate([own[np.isfinite(own)] for own in values]).astype(float)
    distinct = np.unique(known)
    if len(distinct) <= len(GRADE_COLOURS):
        return distinct[1:]
    low, high = np.percentile(known, [100 - _TOP_PERCENTILE, _TOP_PERCENTILE])
    low, high = (low, high) if high > low else distinct[[0, -1]]
    cuts = np.linspace(low, high, len(GRADE_COLOURS) + 1)[1:-1]
    return np.unique(cuts.round(1 - int(np.floor(np.log10(cuts[1] - cuts[0])))))


def graded_marks(like: Marks, values: np.ndarray, edges: np.ndarray, unit: str = "") -> list[Marks]:
    """The nodes of `like` in a layer for each grade of their `values`, the highest on top."""
    texts = [f"{edge:,.6g}" for edge in edges]
    names = [f"{low} to {high}" for low, high in pairwise(texts)]
    names = [f"under {texts[0]}", *names, f"{texts[-1]} or more"] if texts else ["all alike"]
    shades = np.linspace(0, len(GRADE_COLOURS) - 1, len(names)).round().astype(int)
    grade = np.where(np.isfinite(values), np.searchsorted(edges, values, "right"), -1)
    layers = [
        replace(
            like,
            name=f"{like.name} {name} {unit}".strip(),
            colour=GRADE_COLOURS[shades[number]],
            nodes=like.nodes[grade == number],
        )
        for number, name in enumerate(names)
    ]
    unknown = replace(like, name="No value", colour=GREY, nodes=like.nodes[grade < 0], opacity=0.4)
    return [unknown] * bool(len(unknown.nodes)) + layers


def cell_grades(name: str, values: np.ndarray, cells: np.ndarray, edges: np.ndarray) -> list[Marks]:
    """Some `cells` of an ROI, by the `values` of all of its cells. 0 and 1 are no and yes."""
    like = Marks(name, "", cells, radius_um=PICKED_RADIUS_UM)
    layers = graded_marks(like, values[cells], edges)
    if edges.tolist() == [1] and not (values[cells] % 1 > 0).any():
        layers[-2:] = replace(layers[-2], name=f"Not {name}"), replace(layers[-1], name=name)
    return layers
