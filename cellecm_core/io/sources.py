"""Every file that a study may read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.results_folder import written_files
from cellecm_core.io import limits
from cellecm_core.io.stores import is_store

SYNTHETIC_MARK = "SYNTHETIC.txt"

TIFF_SUFFIX = re.compile(r"(\.ome)?\.(tiff?|qptiff|btf)$", re.IGNORECASE)
IMAGE_FOLDER = re.compile(r"images?|imgs?|image_data|rois|tiffs?|registration|dearray")
MASK_FOLDER = re.compile(r"(.*[_ -])?masks?([_ -].*)?|segmentations?|deepcell_output|labels")
REGION_FOLDER = re.compile(r"regions?|annotations?|geojsons?")
GEOJSON, CLASS_TABLES = ".geojson", ("classes.csv", "classes.tsv")
SHEET_NAME = re.compile(
    r"sample|clinic|meta|patient|subject|mice|mouse|surviv|cohort|fold|condition|outcome"
)
PANEL_NAME = re.compile(r"(.*[_ -])?(panel|markers|channels)([_ -].*)?")
_READABLE = (
    *(".csv", ".tsv", ".txt", ".tab", ".gz", ".parquet", ".xlsx", ".xlsm", ".xls", ".h5ad"),
    *(".tif", ".tiff", ".qptiff", ".btf", ".mcd"),
)
_DEEPEST = 6


def source_entries(source: Path) -> list[Path]:
    """The readable files and the stores under a folder. A single file brings the sheets, the panel
    and the image and mask folders beside it, but nothing else from what may be a Downloads folder.
    """
    if not source.exists():
        raise InputError(f"{source} does not exist. Check the path, or put the files back.")
    if is_store(source):
        return [source]
    if source.is_dir():
        walk = _walk(_without_results(source), _DEEPEST)
    elif not source.name.lower().endswith(_READABLE):
        raise InputError(
            f"{source} is of a kind that is not read. Unpack it if it is an archive; otherwise "
            "export the cells as CSV, Parquet or h5ad."
        )
    else:
        beside = [
            entry
            for entry in _without_results(source.parent, source.name)
            if _belongs(entry, source)
        ]
        walk = _walk(beside, _DEEPEST)
    entries: list[Path] = []
    for entry in walk:
        entries.append(entry)
        if len(entries) > limits.MOST_FILES:
            remedy = "Point at the folder of one cohort."
            limits.refuse_beyond(limits.MOST_FILES, len(entries), "files or more", source, remedy)
    return entries


def _belongs(entry: os.DirEntry[str], source: Path) -> bool:
    name = entry.name.casefold()
    if entry.is_dir():
        return any(one.fullmatch(name) for one in (IMAGE_FOLDER, MASK_FOLDER, REGION_FOLDER))
    stem = name.partition(".")[0]
    return bool(
        entry.name in (source.name, SYNTHETIC_MARK)
        or stem in ("image", "images")
        or stem.startswith(source.name.casefold().partition(".")[0] + "_")
        or ("_cell_seg_data" in source.name and "_component_data." in name)
        or SHEET_NAME.search(stem)
        or PANEL_NAME.fullmatch(stem)
    )


def _listing(folder: Path | str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith((".", "~$", "__MACOSX"))]
    return sorted(shown, key=lambda entry: entry.name)


def _walk(entries: list[os.DirEntry[str]], depth: int) -> Iterator[Path]:
    for entry in entries:
        if not entry.is_dir():
            if entry.name.lower().endswith((*_READABLE, GEOJSON)) or _is_label_picture(entry):
                yield Path(entry.path)
        elif not os.access(entry, os.R_OK | os.X_OK):
            continue
        elif is_store(Path(entry.path)):
            yield Path(entry.path)
        elif depth:
            yield from _walk(_without_results(entry.path), depth - 1)


def _is_label_picture(entry: os.DirEntry[str]) -> bool:
    is_picture = entry.name.lower().endswith(".png")
    return is_picture and bool(REGION_FOLDER.fullmatch(Path(entry.path).parent.name.casefold()))


def _without_results(folder: Path | str, kept: str = "") -> list[os.DirEntry[str]]:
    """What a command wrote into the data folder is not data; all that lies beside it is."""
    results = written_files(Path(folder)) - {kept}
    return [entry for entry in _listing(folder) if entry.name not in results]
