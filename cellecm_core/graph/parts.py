"""A graph's node and edge tables in parts, so that memory does not grow with a file's size."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import pandas as pd

from cellecm_core.engine.parallel import map_tasks, worker_count
from cellecm_core.graph.model import RoiGraph

ROWS_AT_ONCE = 200_000

Part = Callable[[], pd.DataFrame]


def node_parts(graph: RoiGraph) -> Iterator[Part]:
    for start in range(0, graph.n_nodes or 1, ROWS_AT_ONCE):
        yield partial(graph.node_table, slice(start, start + ROWS_AT_ONCE))


def edge_parts(graph: RoiGraph) -> Iterator[Part]:
    if sum(map(len, graph.edges.values())) <= ROWS_AT_ONCE:
        yield graph.edge_table
        return
    no_edges = {kind: pairs[:0] for kind, pairs in graph.edges.items()}
    for kind, pairs in graph.edges.items():
        for start in range(0, len(pairs), ROWS_AT_ONCE):
            some = {**no_edges, kind: pairs[start : start + ROWS_AT_ONCE]}
            yield replace(graph, edges=some).edge_table


def texts_of(parts: Iterable[Part], text: Callable[[pd.DataFrame, int], bytes]) -> Iterator[bytes]:
    """`text` takes a table and its number. A few are made at a time, on all cores."""
    numbered = enumerate(parts)
    while batch := list(islice(numbered, 4 * worker_count())):
        yield from map_tasks(lambda part: text(part[1](), part[0]), batch)
