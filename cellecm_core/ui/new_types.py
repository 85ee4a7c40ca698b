"""Storing a whole new set of cell types, whichever tool made it."""

import pandas as pd
import streamlit as st

from cellecm_core.engine.errors import InputError
from cellecm_core.io.labels import rows_of
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.workspace import edits
from cellecm_core.workspace.store import SavedStudy

TOOL, REVIEW = "typing-tool", "Rename and merge"


def store_and_review(saved: SavedStudy, study: Study, types: pd.Series, what: str) -> None:
    """`types` are for the cells of `study`, as it was on screen."""

    def for_cells_of(now: Study) -> pd.Series:
        rows = rows_of(now.cells, study.cells).to_numpy()
        if (rows < 0).any():
            raise InputError("The cells changed in another tab, so nothing was stored. Try again.")
        return types.iloc[rows].set_axis(now.cells.index)

    edits.set_types(saved, what, for_cells_of, anew=True)
    st.session_state[session.key(TOOL)] = REVIEW
