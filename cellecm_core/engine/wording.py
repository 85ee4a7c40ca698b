"""A message that was written for the command line, as a page or a report says it."""

import re
from collections.abc import Iterator

from cellecm_core.engine.settings import Settings, flag_of, leaves

# Where a page's control is not called what its setting is.
_CONTROLS = {
    "--by": "Compare by",
    "--column": "Files and columns",
    "--compartment": "Marker compartment",
    "--event": "Status",
    "--leave-out": "ROIs to leave out",
    "--pixel-size": "Pixel size (µm)",
    "--sheet": "Tabs to read",
}
ROLE_TITLES = {
    "x": "x (image column)",
    "y": "y (image row)",
    "roi": "ROI",
    "cell_id": "Cell id",
    "cell_type": "Cell type",
    "subject": "Patient or animal",
}
_ASIDE = re.compile(r' \(--[a-z][a-z-]*(?: "[^"]*"| [^\s()]+)?\)')
_FLAG = re.compile(
    r"(?P<verb>\b[Gg]ive |\bdrop )?(?<![^\s])--(?P<off>no-)?(?P<name>[a-z][a-z-]*)"
    r'(?:[ =](?P<value>"[^"]*"|\w+!?=[\w,]*\w|[A-Z]{4,}\b|[A-Z],[A-Z]\b|(?<==)-?\d+))?'
)
_PLACEHOLDER = re.compile(r"[A-Z]{4,}(!?=[A-Z,]+)?|[A-Z],[A-Z]|")


def naming_controls(text: str) -> str:
    """With each flag replaced by its control's name. A lone word is the user's own, and stays."""
    if "--" not in text or " " not in text:
        return text
    return _FLAG.sub(_control, _ASIDE.sub("", text)).replace("” “", "” and “")


def _control(found: re.Match[str]) -> str:
    flag, value = f"--{found['name']}", (found["value"] or "").strip('"')
    title = _CONTROLS.get(flag) or next(_titles(Settings, flag), None)
    if title is None:
        return found[0]
    role, _, column = value.partition("=")
    if flag == "--column" and role in ROLE_TITLES:
        title, value = ROLE_TITLES[role], column
    verb = {"Give ": "Set ", "give ": "set ", "drop ": "turn on "}.get(found["verb"], "")
    if found["off"]:
        return f"{verb.replace('et ', 'witch off ')}“{title}”"
    return f"{verb}“{title}”" + f" to {value}" * (not _PLACEHOLDER.fullmatch(value))


def _titles(model: type[Settings], flag: str) -> Iterator[str]:
    """Code that names a flag has imported its settings, so they are among the subclasses."""
    for own in model.__subclasses__():
        yield from (
            str(leaf.field.title)
            for name, leaf in leaves(own).items()
            if flag_of(own, name) == flag
        )
        yield from _titles(own, flag)
