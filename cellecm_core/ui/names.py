"""Letting the user name ECM clusters, niches and clusters of cells."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from cellecm_core.ui import controls
from cellecm_core.ui.text import plain
from cellecm_core.workspace import edits
from cellecm_core.workspace.store import SavedStudy


def name_inputs(
    result_key: str,
    labels: Sequence[str],
    hints: Sequence[str],
    names: Mapping[str, str],
    slots: Sequence[Any] = (),
) -> None:
    """A text box per label, each in its slot if given. A name is stored as soon as it is typed."""
    for number, (label, hint) in enumerate(zip(labels, hints, strict=True)):

        def store(saved: SavedStudy, name: str, label: str = label) -> None:
            edits.name_label(saved, result_key, label, name.strip())

        place = slots[number] if slots else st
        box = partial(place.text_input, plain(f"Name for {label}"), placeholder=hint, max_chars=60)
        controls.bound(box, f"{result_key}-{label}", names.get(label, ""), store)
