"""scimap's `spatial_distance` of the cells in a CSV file; the distances go into a .npy file.

scimap pins a NumPy that the other peers cannot use. This function needs only pandas and
scikit-learn, so the package is installed without its requirements and the one module is loaded.
"""

import json
import runpy
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

folder = Path(sys.argv[2]).with_name("scimap")
if not folder.exists():
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
    subprocess.run([*install, "scimap==2.3.6"], check=True)
spatial_distance = runpy.run_path(folder / "scimap/tools/spatial_distance.py")["spatial_distance"]

cells = pd.read_csv(sys.argv[1], dtype={"roi": str, "cell_type": str}).rename(index=str)
adata = anndata.AnnData(np.zeros((len(cells), 1)), obs=cells)
names = {"x_coordinate": "x_um", "y_coordinate": "y_um", "phenotype": "cell_type", "imageid": "roi"}
times = timeit.repeat(lambda: spatial_distance(adata, verbose=False, **names), number=1, repeat=3)
found = adata.uns["spatial_distance"].loc[cells.index]
np.save(sys.argv[2], found[sorted(found)].to_numpy(float))
print(json.dumps({"seconds": statistics.median(times)}))
