"""A file uploader whose button says what it takes."""

from typing import Any

import streamlit as st

from cellecm_core.io.file_names import file_stem
from cellecm_core.ui.text import plain

# Streamlit has no option for the button's text. Screen readers speak this one too.
_STYLE = """<style>
.st-key-{key} [data-testid="stBaseButton-secondary"] > * {{ display: none; }}
.st-key-{key} [data-testid="stBaseButton-secondary"]::after {{ content: "Upload {what}"; }}
</style>"""


def uploader(what: str, label: str, *types: str, **options: Any) -> Any:
    """`what` follows the word Upload on the button. `options` go to `st.file_uploader`."""
    key = f"uploader-{file_stem(what)}"
    st.html(_STYLE.format(key=key, what=what))
    return st.container(key=key).file_uploader(plain(label), list(types) or None, **options)
