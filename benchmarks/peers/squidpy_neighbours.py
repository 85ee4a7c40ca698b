"""squidpy's neighbours of the points in a .npy file."""

import json
import statistics
import sys
import timeit

import anndata
import numpy as np
import squidpy

xy = np.load(sys.argv[1])
adata = anndata.AnnData(np.zeros((len(xy), 1)), obsm={"spatial": xy})
times = timeit.repeat(
    lambda: squidpy.gr.spatial_neighbors(adata, coord_type="generic", n_neighs=5),
    number=1,
    repeat=15,
)
print(json.dumps({"seconds": statistics.median(times)}))
