"""Mantpy on a cohort in the plain layout: `mantpy_graphs.py FOLDER`."""

import json
import sys
import time
from pathlib import Path

import mantpy
import matplotlib.pyplot as plt
import pandas as pd
import psutil
import tifffile

plt.switch_backend("agg")
folder = Path(sys.argv[1])
results = {}

started = time.perf_counter()
cells, panel = pd.read_csv(folder / "cells.csv"), pd.read_csv(folder / "panel.csv")
images, rois = {}, {}
for roi, rows in cells.groupby("roi"):
    images[roi] = tifffile.imread(folder / "images" / f"{roi}.tiff")
    rois[roi] = mantpy.io.read_imc(
        images[roi],
        panel,
        rows,
        cell_type_col="cell_type",
        x_col="x_um",
        y_col="y_um",
        sample_id=roi,
    )
mantpy.pp.extract_ecm_patches_cohort(rois, images, inplace=True, patch_size=5, features=["mean"])
mantpy.pp.remove_background_patches(rois, mantpy.pp.cluster_ecm_patches(rois, n_clusters=4))
for adata in rois.values():
    mantpy.gr.build_cell_graph(adata, k=5, Dmax_CC=17)
    mantpy.gr.build_ecm_graph(adata, k=5, Dmax=7.5)
    mantpy.gr.build_cell_ecm_graph(adata, edge_method="knn", k=5, Dmax_CE=7)
results["graphs"] = time.perf_counter() - started
results["graphs_gb"] = psutil.Process().memory_info().rss / 1e9

started = time.perf_counter()
mantpy.pl.cell_ecm_graph(next(iter(rois.values())), show=False)
plt.gcf().canvas.draw()
results["drawing"] = time.perf_counter() - started

mantpy.pp.extract_ecm_patches_cohort(rois, images, inplace=True, patch_size=5, features=["mean"])
started = time.perf_counter()
mantpy.pp.select_ecm_cluster_count(rois)
results["auto_k"] = time.perf_counter() - started

print(json.dumps(results))
