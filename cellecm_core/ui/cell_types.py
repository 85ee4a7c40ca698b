"""Making and editing cell types: cluster, gate, import, then rename, merge and mark."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from cellecm_core.analysis import cell_typing
from cellecm_core.analysis.cell_typing import TypingSettings
from cellecm_core.digests import array_digest, digest_of
from cellecm_core.errors import listing
from cellecm_core.figures import cell_typing as figures
from cellecm_core.figures.style import Style
from cellecm_core.io.findings import Findings, counted
from cellecm_core.io.labels import imported_types
from cellecm_core.io.names import relabelled
from cellecm_core.io.suggestions import suggest_immune_types
from cellecm_core.io.uploads import store_uploads
from cellecm_core.study import UNTYPED, Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.gallery import tissue_preview
from cellecm_core.ui.graph_controls import roi_picker
from cellecm_core.ui.import_review import bullets
from cellecm_core.ui.text import plain
from cellecm_core.workflow import edits
from cellecm_core.workflow.stored_settings import NAMES
from cellecm_core.workflow.studies import read_saved

_EDIT, _CLUSTER, _GATE, _IMPORT = "Rename and merge", "Cluster", "Gate", "Import"
_NAMES_ACROSS = 4


def cell_types_tab(study: Study) -> None:
    if not len(study.cells):
        st.info("There are no cells yet. Add masks or a cell table to the folder.")
        return
    saved, key = session.saved_study(), session.key("typing-tool")
    has_values = bool(cell_typing.measurements(study) or (study.masks and study.images))
    st.session_state.setdefault(
        key, _CLUSTER if has_values and study.cell_types == (UNTYPED,) else _EDIT
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        tools = [_EDIT, _CLUSTER, _GATE, _IMPORT]
        tool = st.segmented_control(
            "Tool", tools, key=key, required=True, label_visibility="collapsed"
        )
        (roi,) = roi_picker(study, second=False)
        if history := edits.type_history(saved):
            undo = {"help": plain(history[-1]), "on_click": edits.undo_types, "args": [saved]}
            st.button("Undo", icon=":material/undo:", **undo)  # type: ignore[arg-type]
    if tool == _EDIT:
        _rename(study, roi)
    elif tool == _IMPORT:
        _import(study)
    elif has_values:
        (_cluster if tool == _CLUSTER else _gate)(cell_typing.with_marker_values(study), roi)
    else:
        st.info("This needs marker values: columns in the cell table, or masks and images.")


def _store(study: Study, types: pd.Series, what: str) -> None:
    saved = session.saved_study()
    session.study()  # A callback runs before the page has checked the right to read.
    edits.store_types(saved, read_saved(saved).study, study.cells.assign(cell_type=types), what)


def _store_and_review(study: Study, types: pd.Series, what: str) -> None:
    """For a whole new set of types, to which the old immune marks do not belong."""
    _store(study, types, what)
    session.saved_study().update(edits.CELL_TYPES, {"immune": None})
    st.session_state[session.key("typing-tool")] = _EDIT


def _rename(study: Study, roi: str) -> None:
    saved, types = session.saved_study(), study.cell_types
    is_marked = "immune" in saved.read(edits.CELL_TYPES)
    immune = study.immune_types if is_marked else suggest_immune_types(types)
    counts = np.bincount(study.cells["cell_type"].cat.codes)
    table = pd.DataFrame(
        {
            "Type": types,
            "Cells": counts,
            "Name": types,
            "Immune": [name in immune for name in types],
        }
    )
    left, right = st.columns(2, gap="large")
    with left, st.form("types", border=False):
        st.caption(
            "Edit a name to rename a type; give two types one name to merge them. Niches are "
            f"found around the immune types{'' if is_marked else ', guessed here from the names'}."
        )
        changed = st.data_editor(
            table,
            key=session.key(f"types-{digest_of(types, immune)}"),
            hide_index=True,
            disabled=["Type", "Cells"],
            height="content" if len(types) <= 16 else 560,
            column_config={"Cells": st.column_config.NumberColumn(format="localized")},
        )
        names = {
            old: (new or "").strip() or old for old, new in changed[["Type", "Name"]].to_numpy()
        }

        # Not a callback, which would see the table as it was before the last edit.
        if st.form_submit_button("Save types", type="primary"):
            if renamed := [f"{old} to {new}" for old, new in names.items() if old != new]:
                new_types = relabelled(study.cells["cell_type"], names.__getitem__)
                _store(study, new_types, f"renamed {listing(renamed)}")
            edits.mark_immune(saved, map(names.__getitem__, changed["Type"][changed["Immune"]]))
            st.toast("The cell types are saved.")
            st.rerun()
    with right:
        tissue_preview(Style(study), roi, "types")


def _cluster(study: Study, roi: str) -> None:
    saved = session.saved_study()
    wide, narrow = st.columns([3, 1], gap="large")
    with wide:
        offered, usual = cell_typing.measurements(study), cell_typing.lineage_markers(study)
        markers = controls.choices(TypingSettings, "markers", offered, usual)
    with narrow:
        count = controls.setting(TypingSettings, "clusters")
    with st.spinner("Clustering cells"):
        clusters = cell_typing.cluster_cells(study, markers=markers, clusters=count)
    style = Style(study)
    left, right = st.columns(2, gap="large")
    with left:
        show(lambda style: figures.cell_cluster_heatmap(clusters), "cell-clusters", style=style)
    with right:
        show(
            lambda s: figures.cell_cluster_view(clusters, roi, s),
            "clustered",
            style=style,
            height=400,
        )

    # Names belong to one clustering: under other settings Cluster 2 is other cells.
    result = f"cells-{array_digest(clusters.cluster)}"
    stored = saved.read(NAMES).get(result, {})
    keys = {label: session.key(f"{result}-{label}") for label in clusters.labels}

    def use() -> None:
        names = {label: st.session_state[key] for label, key in keys.items()}
        saved.update(NAMES, {result: names})
        what = f"{len(keys)} k-means clusters on {listing(clusters.markers, 50)}"
        _store_and_review(study, clusters.types(names), what)

    with st.form("cluster-names", border=False, enter_to_submit=False):
        slots = [one for _ in clusters.labels[::_NAMES_ACROSS] for one in st.columns(_NAMES_ACROSS)]
        for (label, key), hint, slot in zip(keys.items(), clusters.hints(), slots, strict=False):
            name = stored.get(label, "")
            slot.text_input(f"Name for {label}", name, 60, key, placeholder=hint)
        st.form_submit_button("Use as cell types", type="primary", on_click=use)


def _gate(study: Study, roi: str) -> None:
    usual = cell_typing.lineage_markers(study)
    offered = list(dict.fromkeys([*usual, *cell_typing.measurements(study)]))
    first, second, third = st.columns([1, 2, 1], vertical_alignment="bottom")
    marker = first.selectbox(
        "Marker", offered, **controls.remembered("gate_marker", offered[0], offered.__contains__)
    )
    chosen = second.multiselect("Among", study.cell_types, placeholder="All cells")
    among = chosen or study.cell_types
    above = (
        third.segmented_control("Keep", ["Above", "Below"], default="Above", required=True)
        == "Above"
    )
    values = study.cells[marker].to_numpy(float)
    values = values[np.isfinite(values)]
    if not len(values) or values.min() == values.max():
        st.info(plain(f"{marker} is the same in every cell."))
        return
    low, high = float(values.min()), float(np.percentile(values, 99.8))
    high = high if high > low else float(values.max())
    threshold = st.slider(
        "Threshold",
        low,
        high,
        min(cell_typing.suggest_threshold(values), high),
        (high - low) / 400,
        "%.4g",
        key=session.key(f"threshold-{marker}"),
    )
    passing, style = (
        cell_typing.passes_gate(study, marker, threshold, among, above=above),
        Style(study),
    )
    left, right = st.columns(2, gap="large")
    with left:
        show(
            lambda s: figures.gate_histogram(s, marker, among, threshold, (low, high), above=above),
            "gate-histogram",
            style=style,
        )
    with right:
        show(lambda s: figures.gate_view(s, roi, marker, passing), "gated", style=style, height=400)
    key, usual_name = session.key(f"gate-name-{marker}"), f"{marker}{'+' if above else '-'}"

    def use() -> None:
        name = st.session_state[key].strip() or usual_name
        what = f"{name} is {marker} {'≥' if above else '<'} {threshold:.4g}"
        what += f" among {listing(chosen)}" * bool(chosen)
        _store(study, cell_typing.gated_types(study, passing, name), what)

    with st.form("gate", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "Name for these cells", key=key, placeholder=usual_name, max_chars=60, width=320
        )
        label = f"Label {counted(int(passing.sum()), 'cell')}"
        st.form_submit_button(label, type="primary", on_click=use, disabled=not passing.any())


def _import(study: Study) -> None:
    st.caption(
        "A table with the columns roi, cell_id and cell_type. Cells are matched by ROI and id."
    )
    upload = st.file_uploader("Cell types", ["csv", "tsv", "txt", "gz", "xlsx", "parquet", "h5ad"])
    if upload is None:
        return
    findings = Findings()
    if "cell_id" not in read_saved(session.saved_study()).findings.roles and not study.masks:
        st.warning(
            "The cell table has no ids, so labels cannot be matched. Add them to that table."
        )
        return
    with tempfile.TemporaryDirectory() as folder:
        store_uploads([(upload.name, upload)], Path(folder))
        types = imported_types(next(Path(folder).iterdir()), study.cells, findings)
    st.dataframe(types.value_counts().rename_axis("Type").rename("Cells"), width=420)
    st.markdown(bullets(findings.notes))
    what = f"imported from {upload.name}"
    st.button(
        "Use as cell types", type="primary", on_click=_store_and_review, args=[study, types, what]
    )
