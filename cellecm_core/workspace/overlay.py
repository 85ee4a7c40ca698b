"""A saved study's edits, laid over its files as they were read. The files are never changed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cellecm_core.analyses.cell_types.gates import Gate, with_states
from cellecm_core.engine.errors import counted, listing
from cellecm_core.io import roles
from cellecm_core.io.reader import Reading
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.columns import ColumnChoice
from cellecm_core.study.names import find_name, usual_spellings
from cellecm_core.study.subsets import with_regions, without_left_out
from cellecm_core.workspace.labels import CELL_TYPES, with_labels
from cellecm_core.workspace.store import RECORD, SavedStudy
from cellecm_core.workspace.stored_regions import REGIONS, edited_regions

SAMPLE_EDITS, SHEETS, DESIGN = "sample_edits", "sheets", "design"
EDIT_DOCUMENTS = (CELL_TYPES, SAMPLE_EDITS, DESIGN, REGIONS)


def added_sheets(saved: SavedStudy) -> dict[Path, bool]:
    """Sheets that were uploaded, oldest first, and whether each replaces earlier values.

    Those of format 1 lie loose in the folder, and replace nothing.
    """
    folder = saved.folder / SHEETS
    loose = sorted(path.name for path in folder.glob("[!.]*") if path.is_file())
    names = saved.read(SHEETS).get("files", loose)
    return {folder.joinpath(*Path(name).parts[-2:]): "/" in name for name in names}


def edited(saved: SavedStudy, uncut: Study) -> Study:
    """As it is analysed. States come last, as their thresholds apply to corrected values."""
    return with_states(without_left_out(uncut), stored_states(saved))


def edited_uncut(saved: SavedStudy, reading: Reading) -> Study:
    """Still with the regions that are left out."""
    study = with_regions(reading.study, edited_regions(saved, reading.findings.regions))
    study, design = with_labels(saved, reading, study), saved.read(DESIGN)
    study = _with_sample_values(study, design.get("added", []), saved.read(SAMPLE_EDITS))
    study = _with_subjects(study, _subject_column(saved, reading, study))
    marked = saved.read(CELL_TYPES).get("immune", ())
    immune = tuple(name for name in study.cell_types if name in marked)
    return _with_design(replace(study, name=saved.name, immune_types=immune), design)


def stored_states(saved: SavedStudy) -> dict[str, Gate]:
    return {name: Gate(**own) for name, own in saved.read(CELL_TYPES).get("states", {}).items()}


def subject_column(saved: SavedStudy, reading: Reading, study: Study) -> str:
    """The column that names the subjects; "" where each ROI is its own."""
    return _subject_column(saved, reading, study) or reading.findings.roles.get("subject", "")


def _subject_column(saved: SavedStudy, reading: Reading, study: Study) -> str:
    """One that was added here, and that the readers therefore cannot have chosen."""
    design, options = saved.read(DESIGN), saved.read(RECORD)["options"]
    if design.get("subject") in study.samples:
        return design["subject"]
    if "subject" in reading.findings.roles or "subject" in roles.given_roles(
        options.get("columns", {})
    ):
        return ""
    return roles.propose("subject", design.get("added", [])) or ""


def _with_sample_values(study: Study, added: list[str], values: dict[str, dict[str, str]]) -> Study:
    if not (added or values):
        return study
    samples = study.samples.copy()
    # The column that the subjects came from stays in step with them.
    twins = [name for name in samples if samples[name].equals(samples["subject"])]

    def column(name: str) -> str:
        if (found := find_name(name, samples)) is None:
            samples.insert(samples.shape[1] - 1, name, "")
        return found or name

    for name in added:
        column(name)
    count = 0
    for roi, row in values.items():
        for typed, value in row.items() if roi in samples.index else ():
            name = column(typed)
            count += samples.at[roi, name] != value
            samples.loc[roi, twins if name in twins else [name]] = value
    notes = [f"Edited in CellECM: {counted(count, 'sample value')}."] * bool(count)
    changed = replace(study, samples=samples, notes=(*study.notes, *notes))
    return _with_subjects(
        changed, "subject" * (not samples["subject"].equals(study.samples["subject"]))
    )


def _with_subjects(study: Study, column: str) -> Study:
    if not (column := column and (find_name(column, study.samples) or "")):
        return study

    def named(sheet: pd.DataFrame) -> pd.DataFrame:
        if column not in sheet:
            return sheet
        spelled = sheet[column].replace(usual_spellings(sheet[column]))
        return sheet.assign(subject=spelled.where(spelled != "", sheet.index))

    samples, notes = named(study.samples), study.notes
    if (samples["subject"] != samples.index).any():
        notes = tuple(note for note in notes if not note.startswith("No column names the patient"))
    reading = study.reading | {"Subject": f"'{column}', as edited in CellECM"}
    unused = named(study.unused_samples)
    return replace(study, samples=samples, unused_samples=unused, notes=notes, reading=reading)


def _with_design(study: Study, design: dict[str, Any]) -> Study:
    """A choice whose column or type is gone is set aside, with a note."""
    roles_given = {role: design[role] for role in ("batch", "pairing") if role in design}
    groups = design.get("group", {})
    gone = [name for name in roles_given.values() if name not in study.samples]
    gone += [one for own in groups.values() for one in own if one not in study.cell_types]
    gone += [name for name in groups if find_name(name, study.cell_types)]
    members = {
        name: [one for one in own if one in study.cell_types] for name, own in groups.items()
    }
    choices = DesignSettings(
        **{role: name for role, name in roles_given.items() if name in study.samples},
        group={name: own for name, own in members.items() if own and name not in gone},
    )
    columns = {name: ColumnChoice.recorded(own) for name, own in design.get("columns", {}).items()}
    notes = [f"The design and the groups of types can no longer use {listing(gone)}."] * bool(gone)
    return replace(study, choices=choices, column_choices=columns, notes=(*study.notes, *notes))
