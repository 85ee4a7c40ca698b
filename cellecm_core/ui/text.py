"""Keeping users' text as text where Streamlit would read Markdown."""

import re


def plain(text: object) -> str:
    """For labels, captions, alerts, metrics, tabs and pills. Select boxes and tables need none.

    Unescaped, `CD4*CD8*` loses its stars and `![](url)` makes the browser fetch the URL.
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))
