"""squidpy's permutation test on the output of `cellecm graph`: `squidpy_enrichment.py FOLDER`."""

import json
import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import squidpy
from scipy import sparse

folder = Path(sys.argv[1])
edges = pd.read_csv(folder / "edges.csv").groupby("roi")
rois = []
for roi, nodes in pd.read_csv(folder / "nodes.csv").groupby("roi"):
    ends = edges.get_group(roi)[["source", "target"]].to_numpy().T
    one_way = sparse.csr_matrix((np.ones(ends.shape[1]), tuple(ends)), shape=(len(nodes),) * 2)
    labels = pd.DataFrame({"label": pd.Categorical(nodes["label"])}, nodes["node"].astype(str))
    rois.append(anndata.AnnData(obs=labels, obsp={"spatial_connectivities": one_way + one_way.T}))


def enrich(adata):
    squidpy.gr.nhood_enrichment(adata, "label", n_perms=1000, seed=0, show_progress_bar=False)


enrich(rois[0])  # Compiles.
started = time.perf_counter()
for adata in rois:
    enrich(adata)
print(json.dumps({"seconds": time.perf_counter() - started}))
