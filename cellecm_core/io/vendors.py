"""What each pipeline's cell table needs before its columns can be given roles."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io.findings import Findings
from cellecm_core.io.panel import Panel
from cellecm_core.io.roles import propose
from cellecm_core.study.names import (
    distinct,
    find_name,
    image_stem,
    relabelled,
    simple,
    without_series,
)

# A column that only this pipeline writes.
_SIGNATURES = {
    "HALO": "xmin",
    "inForm": "cellxposition",
    "QuPath": "centroidx(um|px)",
    "CellProfiler": "objectnumber|locationcenterx",
    "MCMICRO": "xcentroid",
    "CODEX": "xx|samplextileytile",
    "ark": "cellsize|cellmetacluster",
    "steinbock": "object",
    "histoCAT": "xposition",
    "AnnData": "spatialx",
}
_COMPARTMENT = r"(?P<part>entire.cell|cell|nucleus|cytoplasm|membrane)"
_STATISTIC = r"(?P<statistic>mean|median|min|max|std.dev|sum|total|range|variance)"
_INTENSITIES = {
    "inForm": [rf"{_COMPARTMENT} (?P<marker>.+?)( \([^()]*\))? {_STATISTIC}( \(.*\))?"],
    "QuPath": [
        rf"{_COMPARTMENT}[:. ]+(?P<marker>.+?)[:. ]+{_STATISTIC}\.?",
        rf"(?P<marker>.+?)[:. ]+{_COMPARTMENT}[:. ]+{_STATISTIC}\.?",
    ],
    "HALO": [rf"(?P<marker>.+?)( \([^()]*\))? {_COMPARTMENT} (?P<statistic>intensity)"],
}
# What QuPath's ROI column holds.
_SHAPES = ("Polygon", "Geometry", "Ellipse", "Rectangle", "Points", "Area (AWT)")
_CORE_NAME = re.compile(r"[A-Z]{1,2}-\d{1,2}|\d{1,2}-[A-Z]{1,2}")
_WHOLE_CELL_FIRST = ("entirecell", "cell", "nucleus", "cytoplasm", "membrane")


def vendor_of(columns: list[str]) -> str:
    names = [simple(column) for column in columns]
    fits = (name for name, mark in _SIGNATURES.items() if any(re.fullmatch(mark, n) for n in names))
    return next(fits, "")


def prepared(table: pd.DataFrame, path: Path, compartment: str, findings: Findings) -> pd.DataFrame:
    """Only cells, with a position, a type where the export implies one, and a column a marker."""
    vendor = vendor_of(list(table))
    if {"kind", "node"} <= set(table):  # Our own export, which also lists the ECM nodes.
        table = _only_rows(table, "kind", "cell", findings).drop(columns="node")
    if vendor == "HALO":
        table = _halo(table, findings)
    elif vendor == "inForm":
        table = _inform(table, path)
    elif vendor == "QuPath":
        table = _qupath_cores(_qupath_cells(table, findings), findings)
    elif vendor == "ark":
        table = _only_rows(table, "mask_type", "whole_cell", findings)
    if vendor in _INTENSITIES:
        table = _marker_means(table, _INTENSITIES[vendor], compartment, findings)
    return table


def cellprofiler_names(
    table: pd.DataFrame, images: pd.DataFrame | None, panel: Panel, findings: Findings
) -> pd.DataFrame:
    """Image names for image numbers, and marker names and counts for rescaled channel numbers."""
    number = find_name("ImageNumber", table)
    if images is not None and number and "ImageNumber" in images:
        images = images.set_index(images["ImageNumber"].astype(str))
    else:
        images = pd.DataFrame()
    names = {}
    for column in table:
        if found := re.fullmatch(r"Intensity_MeanIntensity_(.+?)(?:_c(\d+))?", column):
            stack, channel = found[1], int(found[2] or 0)
            if number and f"Scaling_{stack}" in images:
                scale = images[f"Scaling_{stack}"].astype(float)
                table[column] = table[column] * table[number].map(scale).astype(float)
            planes = sum(name.startswith(f"Intensity_MeanIntensity_{stack}_c") for name in table)
            in_panel = planes == len(panel.names) and 0 < channel <= planes
            own = column.removeprefix("Intensity_MeanIntensity_")
            names[column] = panel.names[channel - 1] if in_panel else own
    files = [name for name in images if name.startswith("FileName_") and images[name].is_unique]
    if number and files:
        best = next((name for name in files if "full" in name.casefold()), files[0])
        table[number] = relabelled(table[number], lambda n: images[best].get(n, n))
        findings.note(f"ROIs are named after {best} in CellProfiler's image table.")
    return table.set_axis(distinct(names.get(column, column) for column in table), axis=1)


def _only_rows(table: pd.DataFrame, heading: str, wanted: str, findings: Findings) -> pd.DataFrame:
    if not (column := find_name(heading, table)):
        return table
    kinds = relabelled(table[column], str, "blank")
    is_cell = kinds.str.fullmatch(wanted, case=False).astype(bool)
    if not is_cell.all():
        others, count = listing(kinds[~is_cell].unique()), counted(int((~is_cell).sum()), "row")
        findings.note(f"Skipped as not cells: {count} whose '{column}' is {others}.")
        table = table[is_cell]
    return table.drop(columns=column)


def without_image_hashes(table: pd.DataFrame, files: pd.Series) -> pd.DataFrame:
    """histoCAT's ImageId is a hash that no image is named after. Its tables are."""
    column = find_name("ImageId", table)
    if column and table[column].cat.categories.str.fullmatch(r"\d{6,}").all():
        one_each = (table[column].groupby(files, observed=True).nunique() == 1).all()
        return table.drop(columns=column) if one_each else table
    return table


def _qupath_cells(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Beside cells, a detection is a spot within one, or a tile. Alone, it is a nucleus."""
    for column in filter(None, (find_name(name, table) for name in ("Classification", "Class"))):
        spots = table[column].astype("category").str.match("Subcellular (spot|cluster)", na=False)
        if count := int(spots.sum()):
            findings.note(f"Skipped as not cells: {counted(count, 'subcellular spot')}.")
            table = table[~spots]
    kinds = find_name("Object type", table)
    has_cells = kinds and table[kinds].isin(["Cell", "cell"]).any()
    return _only_rows(table, "Object type", "cell" if has_cells else "detection", findings)


def _qupath_cores(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """A TMA slide is one image that holds many patients."""
    if "ROI" in table and table["ROI"].isin(_SHAPES).all():
        table = table.drop(columns="ROI")
    core, image, parent = (find_name(name, table) for name in ("TMA core", "Image", "Parent"))
    if not core and parent and not findings.guessing:
        parents = table[parent].dropna().unique()
        if len(parents) > 1 and all(_CORE_NAME.fullmatch(str(name)) for name in parents):
            findings.note(f"'{parent}' names TMA cores, and each is an ROI.")
            core = parent
    if not core or table[core].isna().all() or find_name("roi", table):
        return table
    names = relabelled(table[core], str, "no core").astype(str)
    if image and table[image].nunique() > 1:
        stem_of = image_stem if findings.guessing else lambda n: image_stem(without_series(n))
        names = relabelled(table[image], stem_of).astype(str) + " " + names
    return table.assign(ROI=names.astype("category"))


def _halo(table: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    box = [find_name(name, table) for name in ("XMin", "XMax", "YMin", "YMax")]
    if not all(name and table[name].dtype.kind in "iuf" for name in box):
        return table
    after = list(table)[list(table).index(box[3]) + 1 :]
    flags = [
        name for name in after if table[name].dtype.kind in "iu" and table[name].isin((0, 1)).all()
    ]
    flags = [name for name in flags if table[name].any()]
    named = {
        name: name
        for name in flags
        if not re.search(r"(?i)positive|classif|area|intens|perimeter", name)
    }
    calls = {
        name: f"{found[1]}+"
        for name in flags
        if (found := re.fullmatch(r"(?i)(?!dapi)(.+?)( \(.*\))? positive( classification)?", name))
    }
    added = {
        "Box centre X": (table[box[0]] + table[box[1]]) / 2,
        "Box centre Y": (table[box[2]] + table[box[3]]) / 2,
    }
    if (labels := named or calls) and not propose("cell_type", table):
        parts = pd.DataFrame({n: np.where(table[n] == 1, text, "") for n, text in labels.items()})
        added["Phenotype"] = _combined(parts.set_index(table.index), " & " if named else " ")
        findings.note(f"Each cell's type is the combination of its flags {listing(labels)}.")
    return table.drop(columns=box).assign(**added)


def _inform(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    identity = find_name("Cell ID", table)
    if identity and len(table) and str(table[identity].iloc[0]) == "all":
        raise InputError(f"{path} is a summary. Open the *_cell_seg_data.txt file instead.")
    schemes = [name for name in table if name.casefold().startswith("phenotype")]
    if schemes and not find_name("Phenotype", table):
        parts = table[schemes].astype(object).fillna("").astype(str)
        # CD3- says what a cell is not. CD3+/CD8- is a phenotype.
        parts = parts.replace(r"(?i)^(others?|#N/A|[^+]*-)$", "", regex=True)
        table = table.drop(columns=schemes).assign(Phenotype=_combined(parts, " "))
    return table


def _combined(parts: pd.DataFrame, joiner: str) -> pd.Series:
    groups = parts.groupby(list(parts), sort=False).ngroup()
    names = [
        joiner.join(filter(None, row)) or "Other" for row in parts.drop_duplicates().to_numpy()
    ]
    return relabelled(groups, lambda group: names[int(group)])


def _marker_means(
    table: pd.DataFrame, patterns: list[str], compartment: str, findings: Findings
) -> pd.DataFrame:
    """Of each marker's many compartments and statistics, one mean, under the marker's name."""
    parsed = {
        column: found
        for pattern in reversed(patterns)
        for column in table
        if (found := re.fullmatch(pattern, column, re.IGNORECASE))
    }
    means = {c: f for c, f in parsed.items() if f["statistic"].casefold() in ("mean", "intensity")}
    if not means:
        return table
    findings.choices["compartment"] = parts = list(dict.fromkeys(f["part"] for f in means.values()))
    if compartment and not find_name(compartment, parts):
        raise InputError(f"--compartment '{compartment}' is none of {listing(parts)}.")
    order = [simple(compartment), *_WHOLE_CELL_FIRST]
    chosen: dict[str, str] = {}
    for column in sorted(means, key=lambda column: order.index(simple(means[column]["part"]))):
        chosen.setdefault(means[column]["marker"], column)
    if len(parsed) > len(chosen):
        used = listing(dict.fromkeys(means[column]["part"] for column in chosen.values()))
        findings.decided["Marker values"] = f"means in {used}"
    markers = {column: marker for marker, column in chosen.items()}
    table = table.drop(columns=[column for column in parsed if column not in markers])
    return table.set_axis(distinct(markers.get(column, column) for column in table), axis=1)
