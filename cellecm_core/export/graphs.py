"""Graphs in other libraries' formats: AnnData, GraphML and PyTorch Geometric."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.engine.atomic import replacing
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.progress import stage
from cellecm_core.engine.settings import Settings
from cellecm_core.export.settings import ExportSettings
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.limits import check_roi_size
from cellecm_core.graph.model import CohortGraph, RoiGraph
from cellecm_core.io.file_names import distinct_stems
from cellecm_core.io.results import write_csv
from cellecm_core.plotting.style import Style
from cellecm_core.study import CELL_COLUMNS, Study

if TYPE_CHECKING:
    import anndata

# NetworkX needs about a kilobyte for each edge.
_MOST_NODES = {"h5ad": 3_000_000, "pyg": 3_000_000, "graphml": 300_000}


def check_exportable(study: Study, settings: ExportSettings) -> None:
    check_roi_size(
        study, settings.graphs, _MOST_NODES[settings.format], f"Export as {settings.format}"
    )


def export_graphs(study: Study, settings: ExportSettings, out: Path) -> list[Path]:
    """Writes one h5ad file, or a file per ROI with `rois.csv` to say which is which."""
    check_exportable(study, settings)
    if settings.format == "h5ad":
        with stage("Writing"), replacing(out / "cellecm.h5ad") as scratch:
            to_anndata(study, settings).write_h5ad(scratch, compression="lzf")
        return [out / "cellecm.h5ad"]
    cohort = build_graphs(study, settings)
    suffix = "graphml" if settings.format == "graphml" else "pt"
    files = {roi: out / f"{stem}.{suffix}" for roi, stem in distinct_stems(study.rois).items()}
    niches = _niche_cells(study, settings) if settings.format == "graphml" else None

    def write(graph: RoiGraph) -> None:
        with replacing(files[graph.roi]) as scratch:
            if settings.format == "graphml":
                _write_graphml(graph, niches, scratch)
            else:
                _write_pyg(graph, scratch)

    map_tasks(write, cohort.rois.values(), "Writing")
    index = study.samples.assign(file=[path.name for path in files.values()]).reset_index()
    write_csv(out / "rois.csv", index)
    return [*files.values(), out / "rois.csv"]


def to_anndata(study: Study, settings: Settings | None = None, **changes: Any) -> "anndata.AnnData":
    """A row per node. X is the one-hot label, and the graph is where squidpy looks for it."""
    import anndata

    study, own = study.bind(ExportSettings, settings, changes)
    cohort = build_graphs(study, own)
    nodes = cohort.node_table()
    codes, is_cell = nodes["label"].cat.codes.to_numpy(), (nodes["kind"] == "cell").to_numpy()
    obs = _observations(study, nodes, _niche_cells(study, own))
    one_hot = np.ones(len(obs), np.float32), codes, np.arange(len(obs) + 1)
    adata = anndata.AnnData(
        sparse.csr_matrix(one_hot, shape=(len(obs), len(cohort.labels))),
        obs=obs,
        var=pd.DataFrame(index=list(cohort.labels)),
        obsm={"spatial": nodes[["x_um", "y_um"]].to_numpy()},
        obsp=_neighbour_matrices(cohort),
    )
    measured = study.cells.drop(columns=list(CELL_COLUMNS)).select_dtypes("number")
    if len(measured.columns):
        measured = _h5_columns(measured.astype(np.float32)).set_axis(obs.index[is_cell])
        adata.obsm["measurements"] = measured.reindex(obs.index)
    adata.uns["label_colors"] = [
        Style(study).colour(label) for label in obs["label"].cat.categories
    ]
    adata.uns["spatial_neighbors"] = {
        "connectivities_key": "spatial_connectivities",
        "distances_key": "spatial_distances",
        "params": {"n_neighbors": own.graphs.n_edge, "coord_type": "generic"},
    }
    adata.uns["cellecm"] = {"settings": json.dumps(own.as_json()), "synthetic": study.synthetic}
    return adata


def _niche_cells(study: Study, settings: ExportSettings) -> pd.DataFrame | None:
    try:
        return fit_niches(study, settings).cells if settings.niches else None
    except InputError as error:
        raise InputError(f"{error} To export without niches, give --no-niches.") from error


def _observations(study: Study, nodes: pd.DataFrame, niches: pd.DataFrame | None) -> pd.DataFrame:
    obs = nodes.copy()
    obs["label"] = obs["label"].cat.remove_unused_categories()
    cell_id = np.full(len(obs), "", object)
    cell_id[obs["kind"] == "cell"] = study.cells["cell_id"].astype(str)
    obs["cell_id"] = pd.Categorical(cell_id)
    if niches is not None:
        obs = obs.merge(niches[["roi", "node", "niche"]], "left", ["roi", "node"])
    samples = _h5_columns(study.samples.drop(columns="pixel_size_um").astype("category"))
    samples = samples.rename(columns=lambda name: f"sample_{name}" if name in obs else name)
    obs = obs.join(samples, on="roi").astype({"roi": nodes["roi"].dtype})
    return obs.set_axis(obs.index.astype(str))


def _h5_columns(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 reads a slash in a column's name as a folder."""
    return table.rename(columns=lambda name: str(name).replace("/", "∕"))  # noqa: RUF001


def _neighbour_matrices(cohort: CohortGraph) -> dict[str, sparse.csr_matrix]:
    adjacency = sparse.block_diag([graph.adjacency() for graph in cohort.rois.values()], "csr")
    connectivities = sparse.csr_matrix(adjacency)
    xy = np.concatenate([graph.xy_um for graph in cohort.rois.values()])
    rows = np.repeat(np.arange(len(xy)), np.diff(connectivities.indptr))
    distances = connectivities.copy()
    distances.data = np.hypot(*(xy[rows] - xy[connectivities.indices]).T).astype(np.float32)
    return {"spatial_connectivities": connectivities, "spatial_distances": distances}


def _write_graphml(graph: RoiGraph, niches: pd.DataFrame | None, path: Path) -> None:
    import networkx

    network = graph.to_networkx()
    if niches is not None:
        own = niches[niches["roi"] == graph.roi]
        networkx.set_node_attributes(
            network, dict(zip(own["node"], own["niche"], strict=True)), "niche"
        )
    networkx.write_graphml(network, path, prettyprint=False)


def _write_pyg(graph: RoiGraph, path: Path) -> None:
    """Plain tensors and text, so that `torch.load` reads it in its safe default mode."""
    import torch

    pairs = graph.pairs().astype(np.int64)
    arrays = {
        "x": np.eye(len(graph.labels), dtype=np.float32)[graph.label],
        "pos": graph.xy_um.astype(np.float32),
        "is_cell": np.arange(graph.n_nodes) < graph.n_cells,
        "edge_index": np.ascontiguousarray(np.concatenate([pairs, pairs[:, ::-1]]).T),
        "edge_attr": np.tile(graph.lengths_um().astype(np.float32), 2)[:, None],
        "edge_type": np.tile(graph.kind_codes(), 2),
    }
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    torch.save({**tensors, "roi": graph.roi, "labels": list(graph.labels)}, path)
