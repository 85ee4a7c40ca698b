"""What the user changed in a saved study: cell types, immune marks and sample values.

Edits lie on top of the input files, which are never modified.
"""

import re
import shutil
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError
from cellecm_core.io.cells import UNASSIGNED
from cellecm_core.io.findings import counted
from cellecm_core.io.labels import rows_of
from cellecm_core.io.names import relabelled
from cellecm_core.study import UNTYPED, Study
from cellecm_core.workflow.atomic import replacing
from cellecm_core.workflow.workspace import SavedStudy

CELL_TYPES, SAMPLE_EDITS = "cell_types", "sample_edits"
_SAME_PLACE = 0.01


def type_history(saved: SavedStudy) -> list[str]:
    """What was done to the cell types, oldest first."""
    return [change["what"] for change in saved.read(CELL_TYPES).get("changes", [])]


def store_types(saved: SavedStudy, unedited: Study, cells: pd.DataFrame, what: str) -> None:
    """Keeps `cells`' types, each with what identifies its cell: id, place and type in the files."""
    table = cells[["roi", "cell_id", "x_um", "y_um", "cell_type"]].reset_index(drop=True)
    rows = rows_of(table, unedited.cells).to_numpy()
    table["file_type"] = unedited.cells["cell_type"].array.take(rows, allow_fill=True)
    table["pixel_size_um"] = table["roi"].map(unedited.samples["pixel_size_um"]).astype(float)
    stored = saved.read(CELL_TYPES)
    if changes := stored.get("changes", []):
        earlier = _read_labels(saved, changes[-1]["file"])
        # ROIs that are left out for now keep their labels.
        if len(aside := earlier[~earlier["roi"].isin(unedited.rois)]):
            table = pd.concat([table, aside.astype({"cell_id": table["cell_id"].dtype})])
    name = f"{uuid.uuid4().hex}.parquet"
    with replacing(_labels_path(saved, name)) as scratch:
        table.to_parquet(scratch, index=False)
    change = {"file": name, "what": what, "immune_before": stored.get("immune")}
    saved.update(CELL_TYPES, {"changes": [*changes, change]})


def undo_types(saved: SavedStudy) -> None:
    if changes := saved.read(CELL_TYPES).get("changes", []):
        saved.update(CELL_TYPES, {"changes": changes[:-1], "immune": changes[-1]["immune_before"]})
        _labels_path(saved, changes[-1]["file"]).unlink(missing_ok=True)


def mark_immune(saved: SavedStudy, types: Iterable[str]) -> None:
    saved.update(CELL_TYPES, {"immune": list(dict.fromkeys(types))})


def edit_samples(saved: SavedStudy, changes: Mapping[str, Mapping[str, str]]) -> None:
    """`changes` holds, by ROI, new values by column. A new column is blank for other ROIs."""
    earlier = saved.read(SAMPLE_EDITS)
    merged = {
        roi: earlier.get(roi, {}) | {name: _typed(name, value) for name, value in values.items()}
        for roi, values in changes.items()
    }
    saved.update(SAMPLE_EDITS, merged)


def added_sheets(saved: SavedStudy) -> list[Path]:
    """Sample and clinical sheets that were uploaded to the study."""
    return sorted(sheets_folder(saved).glob("[!.]*"))


def sheets_folder(saved: SavedStudy) -> Path:
    return saved.folder / "sheets"


def discard_sample_edits(saved: SavedStudy) -> None:
    saved.delete(SAMPLE_EDITS)
    shutil.rmtree(sheets_folder(saved), ignore_errors=True)


def edited(saved: SavedStudy, study: Study) -> Study:
    stored = saved.read(CELL_TYPES)
    if changes := stored.get("changes"):
        study = _with_types(study, _read_labels(saved, changes[-1]["file"]), type_history(saved))
    if values := saved.read(SAMPLE_EDITS):
        study = _with_sample_values(study, values)
    immune = tuple(name for name in study.cell_types if name in stored.get("immune", ()))
    return replace(study, name=saved.name, immune_types=immune)


def _typed(column: str, value: str) -> str:
    value = value.strip()
    is_number = column != "subject" and re.fullmatch(r"-?\d+,(\d\d?|\d{4,})", value)
    return value.replace(",", ".") if is_number else value


def _labels_path(saved: SavedStudy, name: str) -> Path:
    return saved.folder / "labels" / Path(name).name


def _read_labels(saved: SavedStudy, name: str) -> pd.DataFrame:
    try:
        return pd.read_parquet(path := _labels_path(saved, name))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is missing or damaged. Restore it from a backup, or delete {CELL_TYPES}.json "
            "in the study's folder to go back to the cell types of the files."
        ) from error


def _with_types(study: Study, labels: pd.DataFrame, history: list[str]) -> Study:
    """A label holds only for a cell with the same ROI, id, place and type in the files as then."""
    cells = study.cells
    rows = rows_of(cells, labels).to_numpy()
    then = labels.iloc[rows].reset_index(drop=True)
    xy, xy_then = (table[["x_um", "y_um"]].to_numpy() for table in (cells, then))
    sizes = study.samples["pixel_size_um"].to_numpy()[cells["roi"].cat.codes]
    # A corrected pixel size moves every cell, but they are the same cells.
    rescaled = xy_then * (sizes / then["pixel_size_um"].to_numpy())[:, None]
    in_place = [(np.abs(xy - old) <= _SAME_PLACE).all(axis=1) for old in (xy_then, rescaled)]
    file_type = pd.Categorical(then["file_type"], study.cell_types)
    holds = (rows >= 0) & (in_place[0] | in_place[1]) & (file_type == cells["cell_type"].array)
    notes = [note for note in study.notes if not note.startswith("The files give no cell types")]
    notes.append(f"Cell types were edited in CellECM: {'; '.join(history)}.")
    if lost := int((~holds).sum()):
        notes.append(
            f"{counted(lost, 'cell')} changed in the files since then, so the edits do not apply "
            "to them. Make the cell types again."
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


def _with_sample_values(study: Study, values: dict[str, dict[str, str]]) -> Study:
    samples = study.samples.copy()
    # The column that the subjects came from stays in step with them.
    twins = [name for name in samples if samples[name].equals(samples["subject"])]
    count = 0
    for roi, row in values.items():
        for name, value in row.items() if roi in samples.index else ():
            if name not in samples:
                samples.insert(samples.shape[1] - 1, name, "")
            count += samples.at[roi, name] != value
            samples.loc[roi, twins if name in twins else [name]] = value
    samples["subject"] = samples["subject"].where(samples["subject"] != "", samples.index)
    notes = list(study.notes)
    if not samples["subject"].equals(study.samples["subject"]):
        notes = [note for note in notes if not note.startswith("No column names the patient")]
    notes += [f"Edited in CellECM: {counted(count, 'sample value')}."] * bool(count)
    return replace(study, samples=samples, notes=tuple(notes))
