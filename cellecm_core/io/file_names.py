"""Users' text as file names that every system accepts."""

import re
from collections.abc import Iterable

_LONGEST = 60
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def file_stem(text: str) -> str:
    stem = re.sub(r"[^\w+-]+", "-", text)[:_LONGEST].strip("-+") or "unnamed"
    return f"{stem}_" if _WINDOWS_DEVICES.fullmatch(stem) else stem


def distinct_stems(texts: Iterable[str]) -> dict[str, str]:
    """A stem for each text, distinct even on a file system that ignores letter case."""
    stems, taken = {}, set()
    for text in texts:
        stem, copy = file_stem(text), 1
        while stem.casefold() in taken:
            copy += 1
            stem = f"{file_stem(text)}-{copy}"
        taken.add(stem.casefold())
        stems[text] = stem
    return stems
