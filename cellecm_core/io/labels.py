"""Cell types from a table of their own."""

from pathlib import Path

import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io import roles
from cellecm_core.io.cells import tidy_ids, tidy_types
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.tables import read_table, table_columns
from cellecm_core.study.names import matched, relabelled


def rows_of(cells: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """For each cell, the position of the row of `other` with its ROI and id, or -1."""
    same_kind = cells["cell_id"].dtype.kind == other["cell_id"].dtype.kind
    wanted, known = (
        pd.MultiIndex.from_arrays(
            [t["roi"], t["cell_id"] if same_kind else t["cell_id"].astype(str)]
        )
        for t in (cells, other)
    )
    return pd.Series(known.get_indexer(wanted), cells.index)


def id_shift(listed: pd.DataFrame, known: pd.DataFrame) -> int:
    """1 or -1 where some ids of `listed` are not `known`, and adding that would mend them all."""
    if listed["cell_id"].dtype.kind != "i" or known["cell_id"].dtype.kind != "i":
        return 0
    listed = listed.loc[listed["roi"].isin(known["roi"].unique()), ["roi", "cell_id"]]
    if (rows_of(listed, known) >= 0).all():
        return 0
    moved = {shift: listed.assign(cell_id=listed["cell_id"] + shift) for shift in (1, -1)}
    return next((shift for shift, own in moved.items() if (rows_of(own, known) >= 0).all()), 0)


def shifted_ids_problem(name: str, shift: int) -> InputProblem:
    return InputProblem(
        f"The cell ids in {name} are all one {'under' if shift > 0 else 'over'} the labels of the "
        "masks, so each cell would get its neighbour's row.",
        f"Correct the ids, or give --id-offset={shift}.",
        {f"{'Add' if shift > 0 else 'Subtract'} 1": {"id_offset": shift}},
    )


def lists_cells(path: Path) -> bool:
    return bool(roles.propose("cell_id", columns := table_columns(path))) and any(
        roles.propose("cell_type", [column]) or "cluster" in column.casefold() for column in columns
    )


def imported_types(
    path: Path, cells: pd.DataFrame, findings: Findings, offset: int = 0
) -> pd.Series:
    """Each cell's type in a table of ROI, cell id and type. Never joined by row position."""
    columns = [column for column in table_columns(path) if column != roles.ROW_NAMES]
    roi, identity = roles.propose("roi", columns), roles.propose("cell_id", columns)
    rest = [column for column in columns if column not in (roi, identity)]
    label = roles.propose("cell_type", rest) or (rest[0] if len(rest) == 1 else None)
    rois = list(cells["roi"].unique())
    if not identity or not label or (not roi and len(rois) > 1):
        raise InputError(
            f"{path.name} needs the columns roi, cell_id and cell_type; it has {listing(columns)}."
        )
    table = read_table(path, lambda column: column != identity)
    names = matched(table[roi].cat.categories, rois) if roi else {}
    listed = pd.DataFrame(
        {
            "roi": relabelled(table[roi], lambda name: names.get(name, name)) if roi else rois[0],
            "cell_id": tidy_ids(table[identity], path.name, offset),
            "cell_type": table[label],
        }
    ).drop_duplicates()
    if len(twice := listed[listed.duplicated(["roi", "cell_id"])]):
        raise InputError(
            f"{path.name} gives cell {twice['cell_id'].iloc[0]} of {twice['roi'].iloc[0]} two "
            "types. Keep one row for each cell."
        )
    if not findings.guessing and (shift := id_shift(listed, cells)):
        raise shifted_ids_problem(path.name, shift)
    rows = rows_of(cells, listed)
    if (rows < 0).all():
        raise InputError(f"No ROI and cell id in {path.name} is in the study. Check both columns.")
    if spare := len(listed) - int((rows >= 0).sum()):
        findings.note(f"{counted(spare, 'row')} of {path.name} match no cell.")
    types = listed["cell_type"].array.take(rows.to_numpy(), allow_fill=True)
    return tidy_types(pd.Series(types, cells.index), path.name, findings)


def named_clusters(path: Path, types: pd.Series) -> pd.Series | None:
    """Cluster numbers replaced by names, where the file is a two-column list of them all."""
    if len(table_columns(path)) != 2:
        return None
    table = read_table(path, has_header=False).dropna()
    names = dict(table.to_numpy()) if table.shape[1] == 2 else {}
    return relabelled(types, names.__getitem__) if set(types.cat.categories) <= set(names) else None
