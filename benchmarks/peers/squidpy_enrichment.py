"""squidpy's permutation test on the output of `cellecm graph`: `squidpy_enrichment.py FOLDER [N]`.

With N, only that many permutations are timed, and their time is scaled to 1000.
"""

import json
import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import squidpy
from scipy import sparse

folder, timed = Path(sys.argv[1]), int([*sys.argv, 1000][2])
edges = pd.read_csv(
    folder / "edges.csv", usecols=["roi", "source", "target"], dtype={"roi": "category"}
)
edges = edges.groupby("roi", observed=True)
rois = []
for roi, nodes in pd.read_csv(folder / "nodes.csv", dtype={"roi": str}).groupby("roi"):
    ends = edges.get_group(roi)[["source", "target"]].to_numpy().T
    one_way = sparse.csr_matrix((np.ones(ends.shape[1]), tuple(ends)), shape=(len(nodes),) * 2)
    labels = pd.DataFrame({"label": pd.Categorical(nodes["label"])}, nodes["node"].astype(str))
    rois.append(anndata.AnnData(obs=labels, obsp={"spatial_connectivities": one_way + one_way.T}))


def enrich(some, permutations):
    started = time.perf_counter()
    for adata in some:
        squidpy.gr.nhood_enrichment(
            adata, "label", n_perms=permutations, seed=0, show_progress_bar=False
        )
    return time.perf_counter() - started


enrich(rois[:1], 2)  # Compiles.
seconds = enrich(rois, timed)
if timed != 1000:  # What a call costs besides its permutations is not scaled.
    seconds += (enrich(rois, 2 * timed) - seconds) * (1000 - timed) / timed
print(json.dumps({"seconds": seconds}))
