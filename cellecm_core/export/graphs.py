"""Graphs in other libraries' formats: AnnData, GraphML and PyTorch Geometric."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from cellecm_core.analyses.niches.features import cell_niches
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.engine.atomic import replacing
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.progress import stage
from cellecm_core.engine.settings import Settings
from cellecm_core.export.graphml import graphml_text
from cellecm_core.export.settings import ExportSettings
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.model import CohortGraph, RoiGraph
from cellecm_core.graph.parts import ROWS_AT_ONCE
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.tiles import map_rois
from cellecm_core.io.file_names import distinct_stems
from cellecm_core.io.results import write_csv, write_parts
from cellecm_core.plotting.style import Style
from cellecm_core.study import CELL_COLUMNS, Study

if TYPE_CHECKING:
    import anndata


def export_graphs(study: Study, settings: ExportSettings, out: Path) -> list[Path]:
    """Writes one h5ad file, or a file per ROI with `rois.csv` to say which is which."""
    if settings.format == "h5ad":
        with stage("Writing"), replacing(out / "cellecm.h5ad") as scratch:
            to_anndata(study, settings).write_h5ad(scratch, compression="lzf")
        return [out / "cellecm.h5ad"]
    cohort, is_graphml = RoiGraphs.of(study, settings.graphs), settings.format == "graphml"
    suffix = "graphml" if is_graphml else "pt"
    files = {roi: out / f"{stem}.{suffix}" for roi, stem in distinct_stems(study.rois).items()}
    niches = _cell_niches(study, settings.but(niches=settings.niches and is_graphml))

    def write(roi: str) -> None:
        if is_graphml:
            write_parts(files[roi], graphml_text(cohort.graph(roi), niches[study.cell_rows(roi)]))
        else:
            with replacing(files[roi]) as scratch:
                _write_pyg(cohort.graph(roi), scratch)

    map_rois(study, write, "Writing")
    index = study.samples.assign(file=[path.name for path in files.values()]).reset_index()
    write_csv(out / "rois.csv", index)
    return [*files.values(), out / "rois.csv"]


def to_anndata(study: Study, settings: Settings | None = None, **changes: Any) -> "anndata.AnnData":
    """A row per node. X is the one-hot label, and the graph is where squidpy looks for it."""
    import anndata

    study, own = study.bind(ExportSettings, settings, changes)
    niches, cohort = _cell_niches(study, own), build_graphs(study, own)
    nodes = cohort.node_table()
    codes, is_cell = nodes["label"].cat.codes.to_numpy(), (nodes["kind"] == "cell").to_numpy()
    xy_um = nodes[["x_um", "y_um"]].to_numpy()
    matrices = _neighbour_matrices(cohort, xy_um)
    obs = _observations(study, nodes, niches)
    one_hot = np.ones(len(obs), np.float32), codes, np.arange(len(obs) + 1)
    adata = anndata.AnnData(
        sparse.csr_matrix(one_hot, shape=(len(obs), len(cohort.labels))),
        obs=obs,
        var=pd.DataFrame(index=list(cohort.labels)),
        obsm={"spatial": xy_um},
        obsp=matrices,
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


def _cell_niches(study: Study, settings: ExportSettings) -> pd.Categorical:
    if not settings.niches:
        return pd.Categorical.from_codes(np.full(len(study.cells), -1), [])
    try:
        return cell_niches(study, fit_niches(study, settings))
    except InputError as error:
        raise InputError(f"{error} To export without niches, give --no-niches.") from error


def _observations(study: Study, nodes: pd.DataFrame, niches: pd.Categorical) -> pd.DataFrame:
    is_cell = (nodes["kind"] == "cell").to_numpy()

    def for_nodes(of_cells: pd.Categorical, ecm_code: int) -> pd.Categorical:
        codes = np.full(len(nodes), ecm_code, of_cells.codes.dtype)
        codes[is_cell] = of_cells.codes
        return pd.Categorical.from_codes(codes, of_cells.categories)

    obs = nodes.copy(deep=False)
    obs["label"] = obs["label"].cat.remove_unused_categories()
    # The blank id of ECM nodes sorts first.
    ids = pd.Categorical(np.append(study.cells["cell_id"].astype(str), ""))
    obs["cell_id"] = for_nodes(ids[:-1], 0).remove_unused_categories()
    if len(niches.categories):
        obs["niche"] = for_nodes(niches, -1)
    samples = _h5_columns(study.samples.drop(columns="pixel_size_um").astype("category"))
    samples = samples.rename(columns=lambda name: f"sample_{name}" if name in obs else name)
    for name, values in samples.items():
        obs[name] = values.array.take(nodes["roi"].cat.codes)
    obs.index = obs.index.astype(str)
    return obs


def _h5_columns(table: pd.DataFrame) -> pd.DataFrame:
    """HDF5 reads a slash in a column's name as a folder."""
    return table.rename(columns=lambda name: str(name).replace("/", "∕"))  # noqa: RUF001


def _neighbour_matrices(cohort: CohortGraph, xy_um: np.ndarray) -> dict[str, sparse.csr_matrix]:
    blocks = [cohort.rois[roi].adjacency() for roi in cohort.rois]
    ones = sparse.csr_matrix(sparse.block_diag(blocks, "csr") if len(blocks) > 1 else blocks[0])
    lengths = np.empty(ones.nnz, np.float32)
    for first in range(0, len(xy_um), ROWS_AT_ONCE):
        starts = ones.indptr[first : first + ROWS_AT_ONCE + 1]
        own = slice(starts[0], starts[-1])
        sources = np.repeat(xy_um[first : first + ROWS_AT_ONCE], np.diff(starts), axis=0)
        lengths[own] = np.hypot(*(sources - xy_um[ones.indices[own]]).T)
    distances = sparse.csr_matrix((lengths, ones.indices.copy(), ones.indptr.copy()), ones.shape)
    return {"spatial_connectivities": ones, "spatial_distances": distances}


def _write_pyg(graph: RoiGraph, path: Path) -> None:
    """Plain tensors and text, so that `torch.load` reads it in its safe default mode."""
    import torch

    lengths_um, ends = graph.lengths_um().astype(np.float32), graph.pairs().T
    arrays = {
        "x": np.eye(len(graph.labels), dtype=np.float32)[graph.label],
        "pos": graph.xy_um.astype(np.float32),
        "is_cell": np.arange(graph.n_nodes) < graph.n_cells,
        "edge_index": np.array(np.hstack([ends, ends[::-1]]), np.int64, order="C"),
        "edge_attr": np.tile(lengths_um, 2)[:, None],
        "edge_type": np.tile(graph.kind_codes(), 2),
    }
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    torch.save({**tensors, "roi": graph.roi, "labels": list(graph.labels)}, path)
