"""What each node tells the network: its one-hot label, or columns of the cell table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.study import CELL_COLUMNS, Study, natural_key

_MOST_LEVELS = 60


@dataclass(frozen=True, eq=False)
class CellFeatures:
    """values: (cell, feature); NaN is a blank. Only `measured` features are not one-hot."""

    names: tuple[str, ...]
    values: np.ndarray
    measured: np.ndarray


def feature_columns(study: Study) -> list[str]:
    return ["cell_type", *study.cells.columns.drop(list(CELL_COLUMNS))]


def cell_features(study: Study, wanted: Sequence[str]) -> CellFeatures:
    """Numeric columns as they are, and text columns one-hot, named `column: value`."""
    known = {name.casefold(): name for name in feature_columns(study)}
    if unknown := [name for name in wanted if name.casefold() not in known]:
        raise InputError(
            f"The cell table has no column '{unknown[0]}' for --features. Its columns are "
            f"{listing(known.values(), 30)}."
        )
    names: list[str] = []
    blocks, measured = [], []
    for name in dict.fromkeys(known[name.casefold()] for name in wanted or ["cell_type"]):
        column = study.cells[name]
        numeric = pd.api.types.is_numeric_dtype(column)
        if numeric:
            values = column.to_numpy(np.float32, na_value=np.nan)
            own, block = [name], np.where(np.isfinite(values), values, np.nan)[:, None]
        else:
            own, block = _one_hot(column)
        names += own
        blocks.append(block)
        measured += [numeric] * len(own)
    return CellFeatures(tuple(names), np.hstack(blocks), np.array(measured))


def _one_hot(column: pd.Series) -> tuple[list[str], np.ndarray]:
    labels = pd.Categorical(column)
    labels = labels.reorder_categories(sorted(labels.categories, key=lambda v: natural_key(str(v))))
    if len(labels.categories) > _MOST_LEVELS and column.name != "cell_type":
        raise InputError(
            f"'{column.name}' holds {len(labels.categories):,} different texts, and --features "
            f"takes numbers, or at most {_MOST_LEVELS} categories."
        )
    block = labels.codes[:, None] == np.arange(len(labels.categories))
    return [f"{column.name}: {level}" for level in labels.categories], block


def standardiser(values: np.ndarray, scaled: np.ndarray | bool = True) -> np.ndarray:
    """(2, feature) centres and spreads, of the `scaled` features only."""
    table = pd.DataFrame(values, copy=False)
    centre, spread = table.mean().fillna(0).to_numpy(), table.std(ddof=0).to_numpy()
    return np.array([centre * scaled, np.where(scaled & (spread > 1e-6), spread, 1)], np.float32)


def standardised(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A blank becomes the centre."""
    return np.nan_to_num((values - scale[0]) / scale[1], copy=False)
