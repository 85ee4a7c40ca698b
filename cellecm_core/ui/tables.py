"""A table whose every edit is stored at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import streamlit as st

from cellecm_core.ui import session
from cellecm_core.workspace.store import SavedStudy

# New values by the row's index and the column's name.
Cells = dict[Any, dict[str, Any]]


@dataclass
class _Editor:
    """The widget keeps its first table, and so its scroll and focus, while the user types."""

    first: pd.DataFrame
    expected: pd.DataFrame
    number: int
    seen: dict[tuple[int, str], Any] = field(default_factory=dict)


def edited_table(
    name: str, table: pd.DataFrame, change: Callable[[SavedStudy, Cells], object], **options: Any
) -> None:
    """`options` go to `st.data_editor`."""
    state = session.key(f"{name}-editor")
    editor = st.session_state.get(state)
    # After an Undo, another tab's edit or a visit elsewhere, it starts again from what is stored.
    if not (
        editor and f"{state}-{editor.number}" in st.session_state and editor.expected.equals(table)
    ):
        editor = st.session_state[state] = _Editor(
            table, table.copy(), editor.number + 1 if editor else 0
        )
    key = f"{state}-{editor.number}"

    def store(saved: SavedStudy) -> None:
        rows = st.session_state[key]["edited_rows"]
        typed = {(int(row), column): value for row in rows for column, value in rows[row].items()}
        cells: Cells = {}
        for (row, column), value in typed.items():
            if (row, column) not in editor.seen or editor.seen[row, column] != value:
                cells.setdefault(table.index[row], {})[column] = "" if value is None else value
                editor.expected.at[table.index[row], column] = "" if value is None else value
        editor.seen = typed
        change(saved, cells)

    st.data_editor(editor.first, key=key, on_change=session.editing(store), **options)
