"""An .h5ad file as one table: `obs`, the coordinates in `obsm`, and a column per marker."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits, roles

_POSITIONS = ("spatial x", "spatial y")


def columns(path: Path) -> list[str]:
    with _opened(path) as data:
        return [*data.obs.columns, *(_POSITIONS if _spatial_key(data) else ()), *data.var_names]


def read(path: Path) -> pd.DataFrame:
    with _opened(path) as data:
        parts = [data.obs.reset_index(drop=True)]
        # steinbock keeps each cell's mask label only in its row name.
        if "Image" in data.obs and data.obs_names.str.match(r"Object \d+ in ").all():
            parts[0]["Object"] = data.obs_names.str.split().str[1].astype(int)
        if key := _spatial_key(data):
            parts.append(pd.DataFrame(_x_then_y(data.obsm[key]), columns=_POSITIONS))
        parts.append(markers(path, data, data.X if data.n_vars and "X" in data.file else None))
    return pd.concat(parts, axis=1)


def markers(path: Path, data: Any, matrix: Any) -> pd.DataFrame:
    remedy = "Keep only the markers that you need."
    limits.refuse_beyond(limits.MOST_CHANNELS, data.n_vars, "variables", path, remedy)
    if matrix is None:
        return pd.DataFrame()
    limits.check_memory(path, data.n_obs * data.n_vars * matrix.dtype.itemsize, remedy)
    values = matrix[:]
    dense = values.toarray() if hasattr(values, "toarray") else values
    return pd.DataFrame(dense, columns=data.var_names)


def is_synthetic(path: Path) -> bool:
    """Whether CellECM exported it from a simulated cohort."""
    with _opened(path) as data:
        return bool(data.uns.get("cellecm", {}).get("synthetic"))


def _x_then_y(positions: Any) -> np.ndarray:
    """A plain array is x then y. ark writes a table whose first column is centroid_y."""
    if pair := roles.position_columns(map(str, getattr(positions, "columns", ()))):
        positions = positions[[pair["x"], pair["y"]]]
    return np.asarray(positions)[:, :2]


def _spatial_key(data: Any) -> str | None:
    return next((key for key in ("spatial", "X_spatial") if key in data.obsm), None)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import anndata
    import h5py

    def leads_outside(name: str, link: object) -> str | None:
        item = None if isinstance(link, h5py.ExternalLink) else file[name]
        borrowed = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        return name if item is None or borrowed else None

    with h5py.File(path) as file:
        if file.visititems_links(leads_outside):
            raise InputError(f"{path} keeps data in other files. Save it again as one file.")
        obs = file["obs"]
        index = obs[obs.attrs["_index"]] if "_index" in obs.attrs else obs
        limits.check_cell_count(path, len(index))
    with warnings.catch_warnings(action="ignore"):  # About older versions of the format.
        data = anndata.read_h5ad(path, backed="r")
    with closing(data.file):
        yield data
