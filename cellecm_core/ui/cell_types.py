"""Making and editing cell types: signatures, cluster, gate, import, then rename, merge and mark."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from cellecm_core.analyses.cell_types import clustering as cell_typing
from cellecm_core.analyses.cell_types import figures
from cellecm_core.analyses.cell_types.clustering import TypingSettings
from cellecm_core.analyses.cell_types.markers import all_measures, lineage_markers
from cellecm_core.engine.digests import array_digest
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io.findings import Findings
from cellecm_core.io.labels import imported_types
from cellecm_core.io.uploads import store_uploads
from cellecm_core.plotting.style import Style
from cellecm_core.study import UNTYPED, Study
from cellecm_core.study.suggestions import suggest_immune_types
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.gallery import tissue_preview
from cellecm_core.ui.gate_tool import gate_tool
from cellecm_core.ui.graph_controls import roi_picker
from cellecm_core.ui.import_review import bullets
from cellecm_core.ui.names import name_inputs
from cellecm_core.ui.new_types import REVIEW, TOOL, store_and_review
from cellecm_core.ui.signature_tool import signature_tool
from cellecm_core.ui.tables import Cells, edited_table
from cellecm_core.ui.text import plain
from cellecm_core.ui.uploader import uploader
from cellecm_core.workspace import edits
from cellecm_core.workspace.labels import CELL_TYPES
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import NAMES
from cellecm_core.workspace.studies import read_saved

_SIGNATURES, _CLUSTER, _GATE, _IMPORT, _GROUPS = "Signatures", "Cluster", "Gate", "Import", "Groups"
_NAMES_ACROSS = 4


def cell_types_tab(study: Study) -> None:
    if not len(study.cells):
        st.info("There are no cells yet. Add masks or a cell table to the folder.")
        return
    key = session.key(TOOL)
    has_values = bool(all_measures(study))
    st.session_state.setdefault(
        key, _SIGNATURES if has_values and study.cell_types == (UNTYPED,) else REVIEW
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        tools = [_SIGNATURES, _CLUSTER, _GATE, _IMPORT, REVIEW, _GROUPS]
        tool = st.segmented_control(
            "Tool", tools, key=key, required=True, label_visibility="collapsed"
        )
        (roi,) = roi_picker(study, second=False)

    if tool == REVIEW:
        _rename(study, roi)
    elif tool == _GROUPS:
        _groups(study)
    elif tool == _IMPORT:
        _import(study)
    elif tool and has_values:
        {_SIGNATURES: signature_tool, _CLUSTER: _cluster, _GATE: gate_tool}[tool](study, roi)
    else:
        st.info("This needs marker values: columns in the cell table, or masks and images.")


def _rename(study: Study, roi: str) -> None:
    types, is_marked = study.cell_types, "immune" in session.saved_study().read(CELL_TYPES)
    immune = study.immune_types if is_marked else suggest_immune_types(types)
    counts = np.bincount(study.cells["cell_type"].cat.codes)
    table = pd.DataFrame({"Name": types, "Cells": counts, "Immune": np.isin(types, immune)}, types)

    def change(saved: SavedStudy, cells: Cells) -> None:
        if marks := {old: own["Immune"] for old, own in cells.items() if "Immune" in own}:
            edits.mark_immune(saved, marks)
        names = {old: own.get("Name", "").strip() for old, own in cells.items()}
        if names := {old: new for old, new in names.items() if new and new != old}:
            edits.rename_types(saved, names)

    left, right = st.columns(2, gap="large")
    with left:
        st.caption(
            "Edit a name to rename a type; give two types one name to merge them. Niches are "
            f"found around the immune types{'' if is_marked else ', guessed here from the names'}."
        )
        edited_table(
            "types",
            table,
            change,
            hide_index=True,
            disabled=["Cells"],
            height="content" if len(types) <= 16 else 560,
            column_config={"Cells": st.column_config.NumberColumn(format="localized")},
        )
    with right:
        tissue_preview(Style(study), roi, "types")


def _groups(study: Study) -> None:
    st.caption(
        "A group can stand wherever a type can: in niches, interactions, gates and survival "
        "curves. "
        "Its members stay distinct. To remove a group, take out all its members."
    )
    for name, members in study.type_groups.items():

        def change(saved: SavedStudy, chosen: list[str], name: str = name) -> None:
            edits.set_group(saved, name, chosen)

        controls.bound(
            partial(st.multiselect, plain(name), study.cell_types),
            f"group-{name}",
            list(members),
            change,
        )

    def add(saved: SavedStudy) -> None:
        name, members = st.session_state["group-name"].strip(), st.session_state["group-members"]
        if not members:
            raise InputError("A new group needs at least one member.")
        edits.set_group(saved, name, members)
        st.session_state.update({"group-name": "", "group-members": []})

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "New group",
            key="group-name",
            placeholder="Lymphocytes",
            max_chars=60,
            width=240,
            persist_state="session",
        )
        st.multiselect("Members", study.cell_types, key="group-members", persist_state="session")
        st.button("Add the group", type="primary", on_click=session.editing(add))


def _cluster(study: Study, roi: str) -> None:
    saved = session.saved_study()
    wide, narrow = st.columns([3, 1], gap="large")
    with wide:
        offered, usual = all_measures(study), lineage_markers(study)
        markers = controls.choices(TypingSettings, "markers", offered, usual)
    with narrow:
        count = controls.setting(TypingSettings, "clusters")
    with st.spinner("Clustering cells"):
        clusters = cell_typing.cluster_cells(study, markers=markers, clusters=count)
    for note in clusters.notes:
        st.info(plain(note))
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
    slots = [one for _ in clusters.labels[::_NAMES_ACROSS] for one in st.columns(_NAMES_ACROSS)]
    name_inputs(result, clusters.labels, clusters.hints(), saved.read(NAMES).get(result, {}), slots)

    def use(own: SavedStudy) -> None:
        what = f"made {len(clusters.labels)} k-means clusters on {listing(clusters.markers, 50)}"
        # The button may be handled before the name that was typed just before the click.
        names = {one: st.session_state[session.key(f"{result}-{one}")] for one in clusters.labels}
        store_and_review(own, study, clusters.types(names), what)

    st.button("Use as cell types", type="primary", on_click=session.editing(use))


def _import(study: Study) -> None:
    st.caption(
        "A table with the columns roi, cell_id and cell_type. Cells are matched by ROI and id."
    )
    upload = uploader(
        "cell types", "Cell types", "csv", "tsv", "txt", "gz", "xlsx", "parquet", "h5ad"
    )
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
    what = f"imported types from {upload.name}"
    use = partial(store_and_review, study=study, types=types, what=what)
    st.button("Use as cell types", type="primary", on_click=session.editing(use))
