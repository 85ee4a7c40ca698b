"""How the sample sheet is read, as every analysis sees it, and the means to correct that."""

from functools import partial
from typing import Any, get_args

import pandas as pd
import streamlit as st

from cellecm_core.engine.errors import counted, listing
from cellecm_core.study import Study
from cellecm_core.study.columns import MOST_LEVELS, Column, ColumnChoice, Kind
from cellecm_core.study.names import natural_key
from cellecm_core.study.statement import pairing
from cellecm_core.ui import controls, session
from cellecm_core.ui.text import plain
from cellecm_core.workspace import edits
from cellecm_core.workspace.overlay import subject_column
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.studies import read_saved

_MOST_OFFERED = 200


def design_tab(study: Study) -> None:
    design, saved = study.design, session.saved_study()
    subject = subject_column(saved, read_saved(saved), study)
    roles = {
        "subject": (
            "Subject",
            subject,
            "Each ROI is its own",
            "The patient or animal: the unit of every test.",
        ),
        "pairing": (
            "Pairing",
            study.choices.pairing,
            "By subject",
            "Matched sets of subjects, such as litters.",
        ),
        "batch": ("Batch", study.choices.batch, "None", "The ROIs that were stained together."),
    }
    for slot, (role, (title, chosen, blank, help_text)) in zip(
        st.columns(3), roles.items(), strict=True
    ):
        names = list(dict.fromkeys(["", *design.names, chosen]))
        shown = {name: name or blank for name in names}
        picker = partial(
            slot.selectbox, title, names, format_func=shown.__getitem__, help=help_text
        )
        controls.bound(picker, f"role-{role}", chosen, partial(_set_role, role))
    st.caption(plain(_pairs(study)))
    if not design.names:
        st.info("The sheet has no other columns yet. Add some under Samples.")
        return
    table, editor = st.columns([2, 1], gap="large")
    table.dataframe(
        _columns_table(study), hide_index=True, height="content" if len(design.names) < 15 else 530
    )
    with editor:
        first = design.by or design.names[0]
        name = st.selectbox(
            "Correct a column",
            design.names,
            **controls.remembered("design_column", first, design.names.__contains__),
        )
        _column_editor(study, name)


def _set_role(role: str, saved: SavedStudy, column: str) -> None:
    edits.set_role(saved, role, column)


def _pairs(study: Study) -> str:
    design = (compared := study.choosing(by=session.choices().by)).design
    subjects = (
        f"{counted(len(design.rois), 'ROI')} of {counted(design.subject.nunique(), 'subject')}."
    )
    if not design.by or design.is_trend:
        return subjects
    if paired := pairing(compared):
        return f"{subjects} {paired}."
    unit = "matched set" if study.choices.pairing else "subject"
    return f"{subjects} No {unit} has more than one {design.by}, so comparisons are unpaired."


def _columns_table(study: Study) -> pd.DataFrame:
    def row(column: Column) -> dict[str, str]:
        levels, blank = column.levels, int((column.texts == "").sum())
        is_range = column.kind == "number" and len(levels) > MOST_LEVELS
        unread = sorted(set(column.texts[column.unread]))
        spelled = [*column.missing, *unread]
        return {
            "Column": column.name,
            "Kind": column.kind,
            "Values, the reference first": f"{column.numbers.min():g} to {column.numbers.max():g}"
            if is_range
            else listing(levels, 8),
            "Missing": counted(blank, "ROI") * bool(blank)
            + f" ({listing(spelled)})" * bool(spelled),
        }

    return pd.DataFrame(row(study.design.column(name)) for name in study.design.names)


def _column_editor(study: Study, name: str) -> None:
    column = study.design.whole_column(name)

    def edit(widget: Any, what: str, value: Any) -> None:
        def change(saved: SavedStudy, new: Any) -> None:
            edits.describe_column(saved, name, what, **{what: new})

        controls.bound(widget, f"design-{what}-{name}", value, change)

    edit(partial(st.segmented_control, "Kind", get_args(Kind), required=True), "kind", column.kind)
    typed = sorted({*column.missing, *column.order[:_MOST_OFFERED]}, key=natural_key)
    missing = partial(
        st.multiselect,
        "Values that mean missing",
        typed,
        placeholder="Only blanks",
        accept_new_options=True,
    )
    edit(missing, "missing", list(column.missing))
    if len(column.order) <= MOST_LEVELS:
        chosen = study.column_choices.get(name, ColumnChoice()).order
        order = partial(
            st.multiselect,
            "Order of the values",
            column.order,
            placeholder="Pick them in order",
            help="The first is the reference. Those that you do not pick follow.",
        )
        edit(order, "order", list(dict.fromkeys(filter(None, map(column.level, chosen)))))
