"""Mantpy's niches on the output of `cellecm graph`: `mantpy_niches.py FOLDER`.

Mantpy clusters every cell, one ROI at a time. Only that call is timed.
"""

import inspect
import json
import sys
import time
from pathlib import Path

import anndata
import mantpy
import networkx
import pandas as pd

cluster = mantpy.tl.neighbourhood_clustering
graph_key = inspect.signature(cluster).parameters["graph_key"].default
folder = Path(sys.argv[1])
edges = pd.read_csv(folder / "edges.csv").groupby("roi")
times = []
for roi, nodes in pd.read_csv(folder / "nodes.csv").groupby("roi"):
    graph = networkx.Graph()
    graph.add_nodes_from(
        (node, {"node_type": kind, "cell_type" if kind == "cell" else "ecm_cluster": label})
        for node, kind, label in nodes[["node", "kind", "label"]].itertuples(index=False)
    )
    graph.add_edges_from(edges.get_group(roi)[["source", "target"]].to_numpy().tolist())
    cells = pd.DataFrame(index=nodes.loc[nodes["kind"] == "cell", "node"].astype(str))
    adata = anndata.AnnData(obs=cells, uns={graph_key: graph})
    if not times:
        cluster(adata, n_clusters=4)  # Imports.
    started = time.perf_counter()
    cluster(adata, n_clusters=4)
    times.append(time.perf_counter() - started)
    assert adata.obs.iloc[:, -1].nunique() == 4
print(json.dumps({"seconds": sum(times)}))
