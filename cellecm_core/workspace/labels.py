"""Cell types that the user made, stored so that each stays with its cell.

While the cell table's files are the same, a cell is its row in them, whichever columns and unit
are chosen. Otherwise it is its ROI, id and place.
"""

import uuid
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.atomic import replacing
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError, counted
from cellecm_core.engine.folders import content_digest
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.io.cells import UNASSIGNED
from cellecm_core.io.labels import rows_of
from cellecm_core.io.reader import Reading
from cellecm_core.study import UNTYPED, Study
from cellecm_core.study.names import relabelled
from cellecm_core.study.subsets import left_out_cells
from cellecm_core.workspace.store import SavedStudy

CELL_TYPES = "cell_types"
_SAME_PLACE = 0.01


def write_labels(saved: SavedStudy, reading: Reading, study: Study, types: pd.Series) -> str:
    """Stores `types` of the cells of the edited `study`, and returns the file's name."""
    unedited = reading.preview
    assert unedited
    table = study.cells[["roi", "cell_id", "x_um", "y_um"]].assign(cell_type=types)
    if study.source_rows is None:
        rows = rows_of(table, unedited.cells).to_numpy()
    else:
        table["source_row"] = study.source_rows
        rows = pd.Index(unedited.source_rows).get_indexer(study.source_rows)
    table["file_type"] = unedited.cells["cell_type"].array.take(rows, allow_fill=True)
    table["pixel_size_um"] = table["roi"].map(unedited.samples["pixel_size_um"]).astype(float)
    source = _source_digest(reading)
    if (earlier := _latest(saved)) is not None:
        if "source_row" in table and earlier.attrs.get("source") == source:
            aside = earlier[~earlier["source_row"].isin(table["source_row"])]
        else:
            aside = earlier[~earlier["roi"].isin(unedited.rois)].assign(source_row=-1)
        # Cells that are left out for now keep their labels.
        if len(aside):
            alike = aside["cell_id"].dtype.kind == table["cell_id"].dtype.kind
            table = pd.concat([table, aside], ignore_index=True)
            table["cell_id"] = table["cell_id"] if alike else table["cell_id"].astype("string")
    table.attrs["source"] = source
    name = f"{uuid.uuid4().hex}.parquet"
    with replacing(_path(saved, name)) as scratch:
        table.to_parquet(scratch, index=False)
    return name


def are_tied_to_rows(saved: SavedStudy, reading: Reading) -> bool:
    """Whether the labels, if any, would outlive another choice of columns."""
    labels = _latest(saved)
    return labels is None or labels.attrs.get("source") == _source_digest(reading)


def with_labels(saved: SavedStudy, reading: Reading, study: Study) -> Study:
    """A label gives way where the files have since given its cell another type."""
    if (labels := _latest(saved)) is None:
        return study
    cells, rows = study.cells, _rows_in(labels, reading, study)
    then = labels.iloc[rows].reset_index(drop=True)
    file_type = pd.Categorical(then["file_type"], study.cell_types)
    holds = (rows >= 0) & (file_type == cells["cell_type"].array)
    history = (change["what"] for change in saved.read(CELL_TYPES)["changes"])
    notes = [note for note in study.notes if not note.startswith("The files give no cell types")]
    notes.append(f"Cell types were edited in CellECM: {'; '.join(history)}.")
    if not holds.all() and (lost := int((~holds & ~left_out_cells(study)).sum())):
        notes.append(
            f"{counted(lost, 'cell')} changed in the files since then, or lay in a region that was "
            "left out, so the edits do not apply to them. Make the cell types again."
        )
    others = cells["cell_type"]
    others = relabelled(others, lambda _: UNASSIGNED) if study.cell_types == (UNTYPED,) else others
    both = pd.api.types.union_categoricals([pd.Categorical(then["cell_type"]), others.array])
    types = both.take(np.arange(len(cells)) + len(cells) * ~holds)
    rest = {field.name: getattr(study, field.name) for field in fields(study)}
    rest.update(
        cells=cells.assign(cell_type=types), samples=study.samples.reset_index(), notes=tuple(notes)
    )
    return Study.assemble(**rest)


def _rows_in(labels: pd.DataFrame, reading: Reading, study: Study) -> np.ndarray:
    """Each cell's row in `labels`, or -1."""
    cells, rows = study.cells, np.full(len(study.cells), -1)
    if study.source_rows is not None and labels.attrs.get("source") == _source_digest(reading):
        known = np.flatnonzero(labels["source_row"] >= 0)
        found = pd.Index(labels["source_row"].to_numpy()[known]).get_indexer(study.source_rows)
        rows = np.where(found >= 0, known[found], -1)
        if (rows >= 0).all():
            return rows
    distinct = np.flatnonzero(~labels.duplicated(["roi", "cell_id"]))
    found = rows_of(cells, labels.iloc[distinct]).to_numpy()
    then = labels.iloc[distinct[found]]
    xy, xy_then = (table[["x_um", "y_um"]].to_numpy() for table in (cells, then))
    sizes = study.samples["pixel_size_um"].to_numpy()[cells["roi"].cat.codes]
    # A corrected pixel size moves every cell, but they are the same cells.
    rescaled = xy_then * (sizes / then["pixel_size_um"].to_numpy())[:, None]
    near = [(np.abs(xy - old) <= _SAME_PLACE).all(axis=1) for old in (xy_then, rescaled)]
    return np.where((rows < 0) & (found >= 0) & (near[0] | near[1]), distinct[found], rows)


def _source_digest(reading: Reading) -> str:
    return digest_of(map_tasks(content_digest, reading.findings.cell_tables))


def _path(saved: SavedStudy, name: str) -> Path:
    return saved.folder / "labels" / Path(name).name


def _latest(saved: SavedStudy) -> pd.DataFrame | None:
    if not (changes := saved.read(CELL_TYPES).get("changes")):
        return None
    try:
        return pd.read_parquet(path := _path(saved, changes[-1]["file"]))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is missing or damaged. Restore it from a backup, or delete {CELL_TYPES}.json "
            "in the study's folder to go back to the cell types of the files."
        ) from error
