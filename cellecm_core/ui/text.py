"""Text as a page shows it: never read as Markdown, and naming controls instead of flags."""

import re

from cellecm_core.engine.wording import naming_controls

# Streamlit reads a label aloud as it was given, so what cannot be markup gets no backslash.
_HARMLESS = (
    r"""[,;%?'"()]"""
    r"|(?<=[^\W_])[_/+-](?=[^\W_])"
    r"|(?<=[^\W_])\+"
    r"|(?<=[^\d\s])[.:](?= |$)"
    r"|(?<=\d)\.(?=\d|$)"
    r"|(?<=\S )[=+/<>-](?= [^\s=<>-])"
)
_PUNCTUATION = re.compile(rf"^\s*\d+[.)](?!\d)|{_HARMLESS}|(?P<risky>[!-/:-@\[-`{{-~])", re.M)


def plain(text: object) -> str:
    """For labels, captions, alerts, metrics, tabs and pills. Select boxes and tables need none.

    Unescaped, `CD4*CD8*` loses its stars and `![](url)` makes the browser fetch the URL.
    """
    return _PUNCTUATION.sub(_escaped, naming_controls(str(text)))


def _escaped(found: re.Match[str]) -> str:
    # A longer match is a number that would start a list.
    if found["risky"] or len(found[0]) > 1:
        return f"{found[0][:-1]}\\{found[0][-1]}"
    return found[0]
