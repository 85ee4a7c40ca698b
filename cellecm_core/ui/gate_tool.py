"""Gating on one marker, to make a type or to mark a state."""

from functools import partial

import numpy as np
import streamlit as st

from cellecm_core.analyses.cell_types import figures
from cellecm_core.analyses.cell_types.gates import Gate, suggest_threshold
from cellecm_core.analyses.cell_types.markers import all_measures, lineage_markers, values_of
from cellecm_core.engine.errors import counted, listing
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.text import plain
from cellecm_core.workspace import edits
from cellecm_core.workspace.overlay import stored_states
from cellecm_core.workspace.store import SavedStudy

_TYPE, _STATE = "A type", "A state"
_DONE = "gate-done"


def gate_tool(study: Study, roi: str) -> None:
    offered = list(dict.fromkeys([*lineage_markers(study), *all_measures(study)]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        marker = st.selectbox(
            "Marker",
            offered,
            **controls.remembered("gate_marker", offered[0], offered.__contains__),
        )
        side = st.segmented_control("Keep", ["Above", "Below"], default="Above", required=True)
        kind = st.segmented_control(
            "Make",
            [_TYPE, _STATE],
            required=True,
            help="A state, such as Ki67+, is kept beside each cell's type.",
            **controls.remembered("gate_kind", _TYPE),
        )
        among = _among(study) if kind == _TYPE else []
    values = values_of(study, marker)
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        st.info(plain(f"{marker} is the same in every cell."))
        return
    low, high = float(values.min()), float(np.percentile(values, 99.8))
    high = high if high > low else float(values.max())
    threshold = st.slider(
        "Threshold",
        low,
        high,
        float(np.clip(suggest_threshold(study, marker), low, high)),
        (high - low) / 400,
        "%.4g",
        key=session.key(f"threshold-{marker}"),
    )
    gate, style = Gate(marker, threshold, side == "Above"), Style(study)
    passing = gate.passing(study, among)
    left, right = st.columns(2, gap="large")
    with left:
        show(
            lambda s: figures.gate_histogram(
                s, marker, among, threshold, (low, high), above=gate.above
            ),
            "gate-histogram",
            style=style,
        )
    with right:
        show(lambda s: figures.gate_view(s, roi, marker, passing), "gated", style=style, height=400)
    _apply(study, gate, passing, is_state=kind == _STATE)
    _states(study)


def _among(study: Study) -> list[str]:
    arguments = controls.remembered("gate_among", [])
    # A type that a gate has emptied stays chosen: falling back to all cells would overwrite them.
    known = [*study.cell_types, *study.type_groups, *st.session_state[arguments["key"]]]
    return st.multiselect("Among", list(dict.fromkeys(known)), placeholder="All cells", **arguments)


def _apply(study: Study, gate: Gate, passing: np.ndarray, *, is_state: bool) -> None:
    key, usual = (
        session.key(f"gate-name-{gate.marker}"),
        f"{gate.marker}{'+' if gate.above else '-'}",
    )

    def use(saved: SavedStudy) -> None:
        name = st.session_state[key].strip() or usual
        # Among may have changed since this button was drawn.
        among = st.session_state.get(session.key("gate_among"), [])
        if is_state:
            edits.set_state(saved, name, gate)
            done = f"Marked {counted(int(passing.sum()), 'cell')} as {name}. They keep their types."
        elif count := edits.gate_cells(saved, gate, among, name):
            done = f"Labelled {counted(count, 'cell')} as {name}."
        else:
            done = f"These cells are {name} already."
        st.session_state[_DONE] = done

    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Name for these cells",
            key=key,
            placeholder=usual,
            max_chars=60,
            width=320,
            persist_state="session",
        )
        st.button(
            f"{'Mark' if is_state else 'Label'} {counted(int(passing.sum()), 'cell')}",
            key="gate",
            type="primary",
            on_click=session.editing(use),
            disabled=not passing.any(),
        )
    if done := st.session_state.pop(_DONE, None):
        st.success(plain(done), icon=":material/check:")
    now = study.cells.loc[passing, "cell_type"].value_counts()
    lost = [f"{t} ({n:,})" for t, n in now.items() if n and t != (name.strip() or usual)]
    if lost and not is_state and len(study.cell_types) > 1:
        st.caption(plain(f"This replaces the type of: {listing(lost)}."))


def _states(study: Study) -> None:
    for number, (name, gate) in enumerate(stored_states(session.saved_study()).items()):
        share = f", {study.cells[name].mean():.1%} of cells" if name in study.cells else ""
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(name)}**: {plain(gate)}{share}", width="content")
            st.button(
                "Remove",
                key=f"remove-state-{number}",
                type="tertiary",
                on_click=session.editing(partial(edits.set_state, name=name, gate=None)),
            )
