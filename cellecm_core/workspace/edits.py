"""What a user can change in a saved study. Each is one action on the state as it is stored now."""

import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
from pydantic_core import to_jsonable_python

from cellecm_core.analyses.cell_types.gates import Gate, gated_types
from cellecm_core.analyses.cell_types.proposals import Signature
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.uploads import store_uploads
from cellecm_core.study import Study
from cellecm_core.study.columns import ColumnChoice
from cellecm_core.study.names import find_name, relabelled
from cellecm_core.study.suggestions import suggest_immune_types
from cellecm_core.workspace import labels
from cellecm_core.workspace.history import HISTORY, Documents, action
from cellecm_core.workspace.labels import CELL_TYPES
from cellecm_core.workspace.overlay import DESIGN, SAMPLE_EDITS, SHEETS, added_sheets
from cellecm_core.workspace.store import RECORD, SavedStudy
from cellecm_core.workspace.stored_settings import NAMES
from cellecm_core.workspace.studies import (
    open_saved,
    open_uncut,
    read_saved,
    read_with_edits,
    saved_options,
)

SIGNATURES = "signatures"


def set_types(
    saved: SavedStudy, what: str, types_of: Callable[[Study], pd.Series], *, anew: bool = False
) -> None:
    """`anew` is for a whole new set of types, to which the old immune marks do not belong."""
    with action(saved, what) as documents:
        _store_types(saved, documents, what, types_of)
        if anew:
            documents[CELL_TYPES].pop("immune", None)


def gate_cells(saved: SavedStudy, gate: Gate, among: Sequence[str], name: str) -> int:
    """Gives the cells that pass the type `name`, and counts those that did not have it.

    A new type is immune, and in a group, if all the types that it is taken from are.
    """
    what = f"gated {name} as {gate}" + f" among {listing(among)}" * bool(among)
    with action(saved, what) as documents:
        study, marks = open_saved(saved), documents[CELL_TYPES]
        passing = gate.passing(study, among) & (study.cells["cell_type"] != name).to_numpy()
        if not passing.any():
            return 0
        _store_types(saved, documents, what, lambda now: gated_types(now, passing, name))
        parents = set(study.cells.loc[passing, "cell_type"].unique())
        immune = marks.get("immune", suggest_immune_types(study.cell_types))
        if name not in study.cell_types:
            if parents <= set(immune):
                marks["immune"] = [*immune, name]
            for members in documents[DESIGN].get("group", {}).values():
                members += [name] * (parents <= set(members))
    return int(passing.sum())


def set_state(saved: SavedStudy, name: str, gate: Gate | None) -> None:
    """A state, such as Ki67+, is kept beside the cell's type. None removes it."""
    with action(saved, f"marked {name} as {gate}" if gate else f"removed {name}") as documents:
        states, study = documents[CELL_TYPES].setdefault("states", {}), open_saved(saved)
        if gate is None:
            states.pop(name, None)
        elif name in (*study.cells, *study.channels) and name not in states:
            raise InputError(f"The cells already have a column {name}. Choose another name.")
        else:
            states[name] = gate._asdict()


def set_signatures(saved: SavedStudy, rows: Sequence[Signature] | None) -> None:
    """None goes back to the table that is proposed from the markers' names."""
    with action(saved, f"{'reset' if rows is None else 'edited'} the signatures") as documents:
        documents[SIGNATURES]["rows"] = None if rows is None else to_jsonable_python(rows)


def rename_types(saved: SavedStudy, names: Mapping[str, str]) -> None:
    """Types with one name merge. Immune marks and groups follow."""
    what = f"renamed {listing(f'{old} to {new}' for old, new in names.items())}"

    def renamed(types: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(names.get(one, one) for one in types))

    with action(saved, what) as documents:
        study = open_uncut(saved)
        if gone := [old for old in names if old not in study.cell_types]:
            raise InputError(f"There is no longer a type {listing(gone)}, so nothing was renamed.")
        marks, design = documents[CELL_TYPES], documents[DESIGN]
        types = relabelled(study.cells["cell_type"], lambda old: names.get(old, old))
        _store_types(saved, documents, what, lambda _: types, study)
        if "immune" in marks:
            marks["immune"] = renamed(marks["immune"])
        if "group" in design:
            design["group"] = {name: renamed(own) for name, own in design["group"].items()}


def mark_immune(saved: SavedStudy, marks: Mapping[str, bool]) -> None:
    """Other types keep their marks, which at first are guessed from their names."""
    with action(saved, f"changed the immune mark of {listing(marks)}") as documents:
        guessed = suggest_immune_types(open_saved(saved).cell_types)
        now = dict.fromkeys(documents[CELL_TYPES].get("immune", guessed), True) | dict(marks)
        documents[CELL_TYPES]["immune"] = [name for name, is_immune in now.items() if is_immune]


def name_label(saved: SavedStudy, result_key: str, label: str, name: str) -> None:
    """Of an ECM cluster, a niche or a cluster of cells. "" takes the name off."""
    with action(saved, f"named {label} '{name}'" if name else f"unnamed {label}") as documents:
        documents[NAMES].setdefault(result_key, {})[label] = name


def edit_samples(saved: SavedStudy, changes: Mapping[str, Mapping[str, str]]) -> None:
    """`changes` holds, by ROI, new values by column. A new column is blank for other ROIs."""
    columns = list(dict.fromkeys(name for values in changes.values() for name in values))
    with action(saved, f"edited {listing(columns, 3)} of {listing(changes, 3)}") as documents:
        _add_columns(saved, documents, columns)
        for roi, values in changes.items():
            typed = {name: _typed(name, value) for name, value in values.items()}
            documents[SAMPLE_EDITS].setdefault(roi, {}).update(typed)


def add_column(saved: SavedStudy, name: str) -> None:
    with action(saved, f"added the column {name}") as documents:
        if not name or not _add_columns(saved, documents, [name]):
            raise InputError("A new column needs a name that no other column has.")


def add_sheet(saved: SavedStudy, name: str, content: IO[bytes]) -> None:
    """Keeps a sheet with the study, if it fits. Its values replace earlier ones."""
    with action(saved, f"added the sheet {name}") as documents:
        folder = saved.folder / SHEETS / uuid.uuid4().hex[:12]
        try:
            store_uploads([(name, content)], folder)
            sheet = next(folder.iterdir())
            sheets = {p: own for p, own in added_sheets(saved).items() if p.name != sheet.name}
            sheets[sheet] = True
            problems = read_with_edits(saved, saved_options(saved), sheets).findings.problems
            # A question, such as which tab is meant, is asked on the page once the sheet is there.
            if problems := [one for one in problems if not getattr(one, "fixes", None)]:
                raise InputError(str(problems[0]).replace(str(sheet), name))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        _list_sheets(saved, documents, sheets)


def discard_sample_edits(saved: SavedStudy) -> None:
    with action(saved, "discarded the typed values and added sheets") as documents:
        documents[SAMPLE_EDITS].clear()
        documents[DESIGN].pop("added", None)
        _list_sheets(saved, documents, [])


def describe_column(saved: SavedStudy, name: str, what: str, **choice: Any) -> None:
    """`choice` holds fields of `ColumnChoice`."""
    with action(saved, f"set the {what} of {name}") as documents:
        columns = documents[DESIGN].setdefault("columns", {})
        columns[name] = ColumnChoice(**columns.get(name, {}) | choice).changed()


def set_reference(saved: SavedStudy, name: str, level: str) -> None:
    with saved.locked():
        order = open_saved(saved).design.whole_column(name).starting_with([level]).order
        describe_column(saved, name, "reference", order=order)


def set_role(saved: SavedStudy, role: str, column: str) -> None:
    """`role` is subject, batch or pairing; "" stands for no column."""
    with action(saved, f"set the {role} to {column or 'none'}") as documents:
        design = documents[DESIGN]
        if role == "subject" and column not in design.get("added", ()):
            # The readers join sheets by subject, so they must know a column of the files.
            _correct(documents, {"columns": {"subject": column or "none"}})
            column = ""
        design[role] = column or None


def set_group(saved: SavedStudy, name: str, members: Iterable[str]) -> None:
    """No members removes the group."""
    members = list(members)
    with action(saved, f"{'set' if members else 'removed'} the group {name}") as documents:
        groups = documents[DESIGN].setdefault("group", {})
        if members:
            open_saved(saved).choosing(group={name: members})  # Refuses a name that is taken.
            groups[name] = members
        else:
            groups.pop(name, None)


def correct_reading(saved: SavedStudy, what: str, changes: Mapping[str, Any] | None) -> None:
    """Changes import options as `ImportOptions.corrected` does; None resets them all."""
    with saved.locked():
        _tie_labels_to_rows(saved)
        with action(saved, what) as documents:
            if changes is None:
                documents[RECORD]["options"] = {}
            else:
                _correct(documents, changes)


def _correct(documents: Documents, changes: Mapping[str, Any]) -> None:
    record = documents[RECORD]
    if changes.get("ecm") is not None:
        # The markers' order numbers the clusters, so one that comes back takes its old place.
        now = _markers_in_use(documents.saved)
        order = list(dict.fromkeys([*record.get("ecm_order", now), *now, *changes["ecm"]]))
        record["ecm_order"], changes = (
            order,
            {**changes, "ecm": sorted(changes["ecm"], key=order.index)},
        )
    record["options"] = ImportOptions(**record["options"]).corrected(changes).changed()


def _markers_in_use(saved: SavedStudy) -> tuple[str, ...]:
    study = read_saved(saved).preview
    return study.ecm_markers if study else saved_options(saved).ecm or ()


def _tie_labels_to_rows(saved: SavedStudy) -> None:
    """Labels from before the files last changed are stored again, by the rows of today's."""
    reading = read_saved(saved)
    if not reading.findings.problems and not labels.are_tied_to_rows(saved, reading):
        study, (*earlier, last) = open_uncut(saved), saved.read(CELL_TYPES)["changes"]
        name = labels.write_labels(saved, reading, study, study.cells["cell_type"])
        saved.update(CELL_TYPES, {"changes": [*earlier, last | {"file": name}]})


def _store_types(
    saved: SavedStudy,
    documents: Documents,
    what: str,
    types_of: Callable[[Study], pd.Series],
    study: Study | None = None,
) -> None:
    study, stored = study or open_saved(saved), documents[CELL_TYPES]
    in_use = f"{stored}{saved.read(HISTORY)}"
    for file in saved.folder.glob("labels/*.parquet"):
        if file.name not in in_use:
            file.unlink()
    name = labels.write_labels(saved, read_saved(saved), study, types_of(study))
    stored["changes"] = [*stored.get("changes", []), {"file": name, "what": what}]


def _add_columns(saved: SavedStudy, documents: Documents, names: Iterable[str]) -> list[str]:
    known = ["roi", *open_saved(saved).samples]
    if new := [name for name in names if not find_name(name, known)]:
        documents[DESIGN]["added"] = [*documents[DESIGN].get("added", []), *new]
    return new


def _list_sheets(saved: SavedStudy, documents: Documents, sheets: Iterable[Path]) -> None:
    documents[SHEETS]["files"] = [
        path.relative_to(saved.folder / SHEETS).as_posix() for path in sheets
    ]


def _typed(column: str, value: str) -> str:
    value = value.strip()
    is_number = column != "subject" and re.fullmatch(r"-?\d+,(\d\d?|\d{4,})", value)
    return value.replace(",", ".") if is_number else value
