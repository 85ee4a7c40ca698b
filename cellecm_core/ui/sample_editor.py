"""The sample sheet as an editable table, and adding a clinical sheet to it."""

import streamlit as st

from cellecm_core.digests import table_digest
from cellecm_core.errors import InputError
from cellecm_core.io.roles import find_column
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.text import plain
from cellecm_core.workflow import edits
from cellecm_core.workflow.studies import add_sheet

_FAILURE, _ADDED = "sheet-failure", "sheets-so-far"


def samples_tab(study: Study) -> None:
    saved = session.saved_study()
    st.caption(
        "ROIs of one patient or animal must share a subject. Paste from a spreadsheet or type; "
        "your files are not changed."
    )

    def add_column() -> None:
        name = st.session_state["new-column"].strip()
        if name and not find_column(name, ["roi", *study.samples]):
            edits.edit_samples(saved, {study.rois[0]: {name: ""}})

    with st.container(horizontal=True):
        with st.popover("Add a column"), st.form("add-column", border=False, clear_on_submit=True):
            st.text_input("Column name", key="new-column", placeholder="condition", max_chars=60)
            st.form_submit_button("Add", on_click=add_column)
        with st.popover("Add a sample or clinical sheet"):
            key = f"sheet-{st.session_state.get(_ADDED, 0)}"
            st.file_uploader(
                "A row for each ROI, or for each subject",
                ["csv", "tsv", "txt", "xlsx"],
                key=key,
                on_change=_add_sheet,
                args=[key],
            )
        if saved.read(edits.SAMPLE_EDITS) or edits.added_sheets(saved):
            with st.popover("Discard edits"):
                st.write("This removes the values typed here and the sheets added here.")
                st.button("Discard", on_click=edits.discard_sample_edits, args=[saved])
    if failure := st.session_state.pop(_FAILURE, None):
        st.error(plain(failure), icon=":material/error:")

    table = study.samples.dropna(axis=1, how="all")
    with st.form("samples", border=False):
        changed = st.data_editor(
            table,
            key=session.key(f"samples-{table_digest(table.reset_index())}"),
            disabled=["_index", "pixel_size_um"],
            height="content" if len(table) <= 15 else 530,
        )
        if st.form_submit_button("Save changes", type="primary"):
            new = changed.drop(columns="pixel_size_um", errors="ignore").fillna("").astype(str)
            differs = new != table[new.columns]
            rois = table.index[differs.any(axis=1)]
            edits.edit_samples(saved, {roi: dict(new.loc[roi, differs.loc[roi]]) for roi in rois})
            st.toast("The samples are saved.")
            st.rerun()


def _add_sheet(key: str) -> None:
    st.session_state[_ADDED] = st.session_state.get(_ADDED, 0) + 1
    if upload := st.session_state[key]:
        try:
            session.study()  # A callback runs before the page has checked the right to read.
            add_sheet(session.saved_study(), upload.name, upload)
        except InputError as error:
            st.session_state[_FAILURE] = str(error)
