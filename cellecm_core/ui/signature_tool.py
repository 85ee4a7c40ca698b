"""Typing by signatures: the table, beside the tissue and a heatmap that follow each edit."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from cellecm_core.analyses.cell_types import figures
from cellecm_core.analyses.cell_types.markers import cell_markers
from cellecm_core.analyses.cell_types.proposals import Signature, propose_signatures
from cellecm_core.analyses.cell_types.signatures import (
    COLUMNS,
    CellTypes,
    SignatureSettings,
    checked,
    read_signatures,
    types_from,
)
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io.results import csv_bytes
from cellecm_core.io.uploads import store_uploads
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.new_types import store_and_review
from cellecm_core.ui.text import plain
from cellecm_core.ui.uploader import uploader
from cellecm_core.workspace import edits
from cellecm_core.workspace.store import SavedStudy

_CHIP_COLOURS = {"positive": "#21b84b55", "negative": "#e4572e44"}


def signature_tool(study: Study, roi: str) -> None:
    with st.spinner("Measuring the markers"):
        markers = cell_markers(study).markers
    stored = session.saved_study().read(edits.SIGNATURES).get("rows")
    rows = propose_signatures(markers) if stored is None else [_row(*one) for one in stored]
    left, right = st.columns([6, 5], gap="medium")
    with left:
        st.markdown("**Signatures**")
        _editor(rows or [Signature("", ())], markers)
        st.caption(
            "Proposed from the markers' names: check it against what you know. "
            * (stored is None)
            + "A cell fits a row if it has the positive markers and lacks the negative ones. "
            "Rows with one name are alternatives."
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        actions, files = st.container(width="content"), st.popover("Table", icon=":material/table:")
        least = controls.setting(SignatureSettings, "min_confidence", width=260)
    with files:
        _table_menu(markers, is_edited=stored is not None)
    complete = [row for row in rows if row.cell_type and row.positive]
    if not complete:
        right.info("Add a row with a name and a positive marker, or choose Cluster above.")
        return
    try:
        with st.spinner("Typing the cells"):
            types = types_from(study, complete, least)
    except InputError as error:
        right.warning(plain(error))
        return
    with right:
        show(partial(figures.signature_view, types, roi), "typed", style=Style(study), height=400)
    _use_button(actions, study, types, least)
    for label, name, table in (
        ("Download the table", "signatures", types.signatures),
        ("Download each cell's type and confidence", "cell_types", types.cells),
    ):
        files.download_button(label, partial(csv_bytes, table), f"{name}.csv", on_click="ignore")
    unfinished = " Rows without a name or a positive marker are not used."
    st.markdown(plain(types.summary() + unfinished * (len(complete) < len(rows))))
    show(lambda style: figures.signature_heatmap(types), "signature-heatmap", style=Style(study))


def _row(cell_type: str | None, positive: Any, negative: Any) -> Signature:
    return Signature((cell_type or "").strip(), tuple(positive or ()), tuple(negative or ()))


def _editor(rows: list[Signature], markers: tuple[str, ...]) -> None:
    # A new table is a new widget, so an edit is never applied twice or to rows that have moved.
    key = session.key(f"signatures-{digest_of(rows, st.session_state.get('signature-edits'))}")

    def change(saved: SavedStudy) -> None:
        edit, table = st.session_state[key], [row._asdict() for row in rows]
        for position, cells in edit["edited_rows"].items():
            table[int(position)] |= cells
        kept = [row for position, row in enumerate(table) if position not in edit["deleted_rows"]]
        st.session_state["signature-edits"] = st.session_state.get("signature-edits", 0) + 1
        edits.set_signatures(saved, [_row(*map(r.get, COLUMNS)) for r in kept + edit["added_rows"]])

    sides = {
        side: st.column_config.MultiselectColumn(
            side.title(), options=markers, color=colour, width=165
        )
        for side, colour in _CHIP_COLOURS.items()
    }
    st.data_editor(
        pd.DataFrame(
            [(name, list(has), list(lacks)) for name, has, lacks in rows],
            columns=list(COLUMNS),
        ),
        key=key,
        on_change=session.editing(change),
        num_rows="dynamic",
        hide_index=True,
        height=460,
        row_height=30,
        column_config={
            "cell_type": st.column_config.TextColumn("Type", max_chars=60, width=120),
            **sides,
        },
    )


def _table_menu(markers: tuple[str, ...], *, is_edited: bool) -> None:
    key = session.key("signature-file")

    def load(saved: SavedStudy) -> None:
        if upload := st.session_state[key]:
            with tempfile.TemporaryDirectory() as folder:
                store_uploads([(upload.name, upload)], Path(folder))
                rows = read_signatures(next(Path(folder).iterdir()))
            edits.set_signatures(saved, checked(rows, markers))

    uploader(
        "signatures",
        "Load a table of cell_type, positive and negative, with ; between markers",
        *("csv", "tsv", "txt", "xlsx"),
        key=key,
        on_change=session.editing(load),
    )
    st.button(
        "Propose the table again",
        disabled=not is_edited,
        on_click=session.editing(lambda saved: edits.set_signatures(saved, None)),
    )


def _use_button(place: Any, study: Study, types: CellTypes, least: float) -> None:
    described = (
        f"{name} ({' '.join(f'{one}+' for one in has.split('; '))}"
        f"{''.join(f' {one}-' for one in lacks.split('; ') if one)})"
        for name, has, lacks in types.signatures.itertuples(index=False)
    )
    what = f"typed by signatures at confidence {least:g}: {listing(described, 60)}"
    use = partial(store_and_review, study=study, types=types.cells["cell_type"], what=what)
    place.button("Use as cell types", type="primary", on_click=session.editing(use))
