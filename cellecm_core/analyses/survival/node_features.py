"""What each node tells the network: its one-hot label, or columns of the cell table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError
from cellecm_core.study import CELL_COLUMNS, Study
from cellecm_core.study.names import known_name, natural_key

_MOST_LEVELS = 60


@dataclass(frozen=True, eq=False)
class CellFeatures:
    """values: (cell, feature); NaN is a blank. Only `measured` features are not one-hot."""

    names: tuple[str, ...]
    values: np.ndarray
    measured: np.ndarray


def feature_columns(study: Study) -> list[str]:
    return ["cell_type", *study.cells.columns.drop(list(CELL_COLUMNS))]


def chosen_columns(study: Study, wanted: Sequence[str]) -> list[str]:
    known = feature_columns(study)
    found = (known_name(name, known, "cell column") for name in wanted or ["cell_type"])
    return list(dict.fromkeys(found))


def cell_features(study: Study, wanted: Sequence[str]) -> CellFeatures:
    """Numeric columns as they are, and text columns one-hot, named `column: value`."""
    names: list[str] = []
    blocks, measured = [], []
    for name in chosen_columns(study, wanted):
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
