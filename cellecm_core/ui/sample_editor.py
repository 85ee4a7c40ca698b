"""The sample sheet as an editable table, and adding a clinical sheet to it."""

from functools import partial

import streamlit as st

from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.tables import edited_table
from cellecm_core.ui.uploader import uploader
from cellecm_core.workspace import edits
from cellecm_core.workspace.overlay import DESIGN, SAMPLE_EDITS, added_sheets
from cellecm_core.workspace.store import SavedStudy

_ADDED = "sheets-so-far"


def samples_tab(study: Study) -> None:
    saved = session.saved_study()
    st.caption(
        "ROIs of one patient or animal must share a subject. Paste from a spreadsheet or type. "
        "Each "
        "edit is kept at once, and your files are not changed."
    )
    with st.container(horizontal=True):
        with st.popover("Add a column"), st.form("add-column", border=False, clear_on_submit=True):
            st.text_input("Column name", key="new-column", placeholder="condition", max_chars=60)
            add = session.editing(
                lambda own: edits.add_column(own, st.session_state["new-column"].strip())
            )
            st.form_submit_button("Add", on_click=add)
        with st.popover("Add a sample or clinical sheet"):
            key = f"sheet-{st.session_state.get(_ADDED, 0)}"
            uploader(
                "a sheet",
                "A row for each ROI, or for each subject",
                *("csv", "tsv", "txt", "xlsx", "xlsm", "xls"),
                key=key,
                on_change=session.editing(partial(_add_sheet, key=key)),
            )
            st.caption(
                "Where it has a column that is already here, its values replace the old ones."
            )
        if saved.read(SAMPLE_EDITS) or added_sheets(saved) or saved.read(DESIGN).get("added"):
            with st.popover("Discard edits"):
                st.write("This removes the values typed here and the sheets added here.")
                st.button("Discard", on_click=session.editing(edits.discard_sample_edits))
    table = study.samples.dropna(axis=1, how="all")
    edited_table(
        "samples",
        table,
        edits.edit_samples,
        disabled=["_index", "pixel_size_um"],
        height="content" if len(table) <= 15 else 530,
    )


def _add_sheet(saved: SavedStudy, key: str) -> None:
    st.session_state[_ADDED] = st.session_state.get(_ADDED, 0) + 1
    if upload := st.session_state[key]:
        edits.add_sheet(saved, upload.name, upload)
