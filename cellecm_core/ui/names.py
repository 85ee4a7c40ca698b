"""Letting the user name ECM clusters and niches."""

from collections.abc import Sequence

import streamlit as st

from cellecm_core.ui import session
from cellecm_core.ui.text import plain
from cellecm_core.workflow.stored_settings import NAMES


def name_inputs(result_key: str, labels: Sequence[str], hints: Sequence[str]) -> None:
    """A text box per label. The names are stored under the result that they describe."""
    saved = session.saved_study()
    names = saved.read(NAMES).get(result_key, {})
    keys = {label: session.key(f"{result_key}-{label}") for label in labels}

    def save() -> None:
        typed = {label: st.session_state[key].strip() for label, key in keys.items()}
        saved.update(NAMES, {result_key: {label: name for label, name in typed.items() if name}})

    for (label, key), placeholder in zip(keys.items(), hints, strict=True):
        st.text_input(
            plain(f"Name for {label}"),
            names.get(label, ""),
            key=key,
            placeholder=placeholder,
            max_chars=40,
            on_change=save,
        )
