"""The Cell-ECM graph, as arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study.outline import Outline

if TYPE_CHECKING:
    import networkx

EdgeKind = Literal["cell-cell", "ecm-ecm", "cell-ecm"]
EDGE_KINDS: tuple[EdgeKind, ...] = ("cell-cell", "ecm-ecm", "cell-ecm")


@dataclass(frozen=True, eq=False)
class RoiGraph:
    """One ROI. Its cells come first, in the study's order, and then its ECM nodes.

    label: (node,) index into `labels`, which lists the cohort's cell types, then its ECM clusters.
    edges: (edge, 2) node pairs of each kind. Each edge is listed once, lower node first.
    patch_um: the side of a patch, or 0 without an image.
    kept: what regions leave of the ROI, if not all.
    """

    roi: str
    labels: tuple[str, ...]
    n_cells: int
    xy_um: np.ndarray
    label: np.ndarray
    edges: dict[EdgeKind, np.ndarray]
    bounds_um: tuple[float, float, float, float]
    patch_um: float
    kept: Outline | None = None

    @property
    def n_nodes(self) -> int:
        return len(self.label)

    def pairs(self, kinds: Sequence[EdgeKind] = EDGE_KINDS) -> np.ndarray:
        return np.concatenate([self.edges[kind] for kind in kinds])

    def kind_codes(self) -> np.ndarray:
        """For each of `pairs()`, its index into `EDGE_KINDS`."""
        return np.repeat(range(len(EDGE_KINDS)), [len(self.edges[kind]) for kind in EDGE_KINDS])

    def lengths_um(self, kinds: Sequence[EdgeKind] = EDGE_KINDS) -> np.ndarray:
        source, target = self.pairs(kinds).T
        x, y = self.xy_um.T
        return np.sqrt(np.square(x[source] - x[target]) + np.square(y[source] - y[target]))

    def degrees(self, kinds: Sequence[EdgeKind] = EDGE_KINDS) -> np.ndarray:
        counts = (np.bincount(self.edges[kind].ravel(), minlength=self.n_nodes) for kind in kinds)
        return sum(counts, np.zeros(self.n_nodes, int))

    def adjacency(self, kinds: Sequence[EdgeKind] = EDGE_KINDS) -> sparse.csr_array:
        """Symmetric (node, node) matrix of ones: every edge runs both ways."""
        pairs = self.pairs(kinds)
        ends = pairs.T.ravel(), pairs[:, ::-1].T.ravel()
        ones = np.ones(2 * len(pairs), np.float32)
        return sparse.csr_array((ones, ends), shape=(self.n_nodes, self.n_nodes))

    def node_table(self, nodes: slice = slice(None)) -> pd.DataFrame:
        node = np.arange(*nodes.indices(self.n_nodes))
        return pd.DataFrame(
            {
                "roi": pd.Categorical.from_codes(np.zeros_like(node), [self.roi]),
                "node": node,
                "kind": pd.Categorical.from_codes(1 * (node >= self.n_cells), ["cell", "ecm"]),
                "label": pd.Categorical.from_codes(self.label[nodes], self.labels),
                "x_um": self.xy_um[nodes, 0],
                "y_um": self.xy_um[nodes, 1],
            }
        )

    def edge_table(self) -> pd.DataFrame:
        pairs = self.pairs()
        kind = self.kind_codes()
        return pd.DataFrame(
            {
                "roi": pd.Categorical.from_codes(np.zeros_like(kind), [self.roi]),
                "source": pairs[:, 0],
                "target": pairs[:, 1],
                "kind": pd.Categorical.from_codes(kind, EDGE_KINDS),
                "distance_um": self.lengths_um(),
            }
        )

    def to_networkx(self) -> "networkx.Graph":
        import networkx

        graph = networkx.Graph(roi=self.roi)
        nodes = self.node_table().drop(columns=["roi", "node"]).to_dict("records")
        graph.add_nodes_from(enumerate(nodes))
        edges = self.edge_table().drop(columns="roi").to_dict("records")
        graph.add_edges_from((edge.pop("source"), edge.pop("target"), edge) for edge in edges)
        return graph


@dataclass(frozen=True, eq=False)
class CohortGraph:
    """One graph per ROI; no edge ever joins two ROIs."""

    cell_types: tuple[str, ...]
    ecm_labels: tuple[str, ...]
    rois: Mapping[str, RoiGraph]
    settings: GraphSettings

    @property
    def labels(self) -> tuple[str, ...]:
        return self.cell_types + self.ecm_labels

    def node_table(self) -> pd.DataFrame:
        return self._stacked(RoiGraph.node_table)

    def edge_table(self) -> pd.DataFrame:
        return self._stacked(RoiGraph.edge_table)

    def _stacked(self, table_of: Callable[[RoiGraph], pd.DataFrame]) -> pd.DataFrame:
        roi = pd.CategoricalDtype(list(self.rois))
        tables = [table_of(graph).astype({"roi": roi}) for graph in self.rois.values()]
        return pd.concat(tables, ignore_index=True)
