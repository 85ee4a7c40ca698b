import json
import shutil
import zipfile

import networkx
import numpy as np
import pandas as pd
import pytest

from cellecm_core import InputError, build_graphs, find_niches, load_study
from cellecm_core.cli import main
from cellecm_core.export.graphs import export_graphs
from cellecm_core.export.settings import ExportSettings
from cellecm_core.graph import parts
from cellecm_core.io.file_names import distinct_stems
from cellecm_core.workspace.packing import pack_study, unpack_study
from cellecm_core.workspace.store import Workspace
from tests.support.studies import study_of


def export(folder, out, name):
    assert main(["export", str(folder), "--out", str(out), "--format", name]) == 0


def test_squidpy_and_scanpy_use_the_h5ad_as_it_is(awkward_folder, tmp_path):
    import scanpy
    import squidpy

    export(awkward_folder, tmp_path, "h5ad")
    adata = scanpy.read_h5ad(tmp_path / "cellecm.h5ad")
    study = load_study(awkward_folder)
    cohort = build_graphs(study)
    nodes, edges = cohort.node_table(), cohort.edge_table()
    assert np.array_equal(adata.obsm["spatial"], nodes[["x_um", "y_um"]])
    assert adata.obsp["spatial_distances"].sum() == pytest.approx(
        2 * edges["distance_um"].sum(), 1e-4
    )
    assert (
        adata.obs["niche"].value_counts().to_dict()
        == find_niches(study).cells["niche"].value_counts().to_dict()
    )
    by_kind = squidpy.gr.interaction_matrix(adata, "kind", copy=True)
    counts = edges["kind"].value_counts()
    assert by_kind.tolist() == [
        [2 * counts["cell-cell"], counts["cell-ecm"]],
        [counts["cell-ecm"], 2 * counts["ecm-ecm"]],
    ]
    axes = scanpy.pl.embedding(
        adata[adata.obs["condition"] == "control"].copy(), "spatial", color="label", show=False
    )
    assert "a/b" in [text.get_text() for text in axes.get_legend().get_texts()]


def test_networkx_reads_the_graphml_as_it_would_have_written_it(
    awkward_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(parts, "ROWS_AT_ONCE", 999)
    export(awkward_folder, tmp_path, "graphml")
    roi, file = pd.read_csv(tmp_path / "rois.csv").iloc[-1][["roi", "file"]]
    network = networkx.read_graphml(tmp_path / file, node_type=int)
    study = load_study(awkward_folder)
    expected, cells = build_graphs(study).rois[roi].to_networkx(), find_niches(study).cells
    niches = cells[cells["roi"] == roi].set_index("node")["niche"].to_dict()
    networkx.set_node_attributes(expected, niches, "niche")
    assert niches and network.graph["roi"] == roi and not network.is_directed()
    assert list(network.nodes.items()) == list(expected.nodes.items())
    assert network.adj == expected.adj


def test_graphml_keeps_any_name_as_text_and_takes_an_roi_without_edges(tmp_path):
    study = study_of(cells=[("<r&", 0, 0, "]]>µ\r\x01")])
    path, _ = export_graphs(study, ExportSettings(format="graphml", niches=False), tmp_path)
    network = networkx.read_graphml(path)
    assert (network.graph["roi"], network.nodes["0"]["label"]) == ("<r&", "]]>µ\r\ufffd")


def test_pyg_loads_the_data_without_unpickling_code(small_lung_folder, tmp_path):
    import torch
    from torch_geometric.data import Batch, Data
    from torch_geometric.nn import GCNConv

    export(small_lung_folder, tmp_path, "pyg")
    graphs = [Data(**torch.load(path, weights_only=True)) for path in sorted(tmp_path.glob("*.pt"))]
    expected = build_graphs(load_study(small_lung_folder)).rois[graphs[0].roi]
    assert graphs[0].validate()
    assert graphs[0].is_undirected()
    assert graphs[0].num_edges == 2 * len(expected.pairs())
    assert graphs[0].x.argmax(dim=1).tolist() == expected.label.tolist()
    batch = Batch.from_data_list(graphs)
    assert GCNConv(batch.num_features, 2)(batch.x, batch.edge_index).shape == (batch.num_nodes, 2)


def test_roi_names_become_safe_and_distinct_file_names():
    stems = distinct_stems(["a/b", "A:B", "../..", "con", "=1+1"])
    assert list(stems.values()) == ["a-b", "A-B-2", "unnamed", "con_", "1+1"]


def test_a_pack_holds_no_path_of_this_machine_and_opens_without_the_originals(
    save, small_lung_folder, tmp_path
):
    source = shutil.copytree(small_lung_folder, tmp_path / "private-place" / "cohort")
    saved = save(source, ecm=("Elastin", "Laminin"))
    before = [load_study(saved.folder).digest(part) for part in ("images", "cells", "samples")]
    assert main(["pack", str(saved.folder), "--out", str(tmp_path / "s.cellecm")]) == 0
    with zipfile.ZipFile(tmp_path / "s.cellecm") as archive:
        assert not any(b"private-place" in archive.read(name) for name in archive.namelist())
    shutil.rmtree(source)
    opened = unpack_study(tmp_path / "s.cellecm", Workspace(tmp_path / "colleague"))
    assert [
        load_study(opened.folder).digest(part) for part in ("images", "cells", "samples")
    ] == before


@pytest.mark.parametrize("fault", ["truncated", "newer", "outside source"])
def test_a_bad_pack_is_refused_and_leaves_nothing(save, small_lung_folder, tmp_path, fault):
    path = tmp_path / "s.cellecm"
    pack_study(save(small_lung_folder), [], path)
    if fault == "truncated":
        path.write_bytes(path.read_bytes()[:100_000])
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("pack.json", json.dumps({"format": 99 if fault == "newer" else 1}))
            entries = {"name": "x", "source": str(small_lung_folder), "options": {}}
            archive.writestr("study/study.json", json.dumps({"format": 1, "entries": entries}))
    with pytest.raises(InputError, match=r"s\.cellecm"):
        unpack_study(path, Workspace(tmp_path / "colleague"))
    assert not [file for file in (tmp_path / "colleague").rglob("*") if file.is_file()]
