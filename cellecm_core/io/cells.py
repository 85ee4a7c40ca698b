"""Cell tables of any pipeline as one table with the columns roi, cell_id, x, y and cell_type."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.io import limits, roles, vendors
from cellecm_core.io.delimited import MISSING, NUMBER
from cellecm_core.io.findings import Findings, InputProblem, counted
from cellecm_core.io.layout import Layout
from cellecm_core.io.names import distinct, image_stem, relabelled, simple, usual_spellings
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.panel import Panel
from cellecm_core.io.tables import read_table, table_stem
from cellecm_core.workflow.parallel import map_tasks

UNASSIGNED = "Unassigned"
CELL_ROLES = ("roi", "cell_id", "x", "y", "cell_type")
_FILE = "source file"
# Text that pipelines add and that is never a cell type or an ROI.
_CONTEXT = re.compile(
    r"tissue(category)?|classifierlabel|compartment|parent|name|path|analysis.*|objecttype|tma.*"
    r"|labid|image.+|condition|group|treatment|stage|sex|sourcefile"
)
_TYPE_LIKE = re.compile(r"cluster|leiden|louvain|pheno|annot|celltype|lineage|population")
_ROLE_WORDS = {"roi": "says which ROI a cell is in", "cell_type": "holds the cell types"}


@dataclass
class CellTable:
    """`name` is for messages. x and y are in pixels unless `in_microns`."""

    table: pd.DataFrame
    name: str
    in_microns: bool = False
    vendor: str = ""


def read_cells(
    layout: Layout, panel: Panel, options: ImportOptions, findings: Findings
) -> CellTable:
    given = roles.given_roles(options.columns)
    paths = layout.cell_tables
    name = layout.shown(paths[0]) + (f" (one of {len(paths)} tables)" if len(paths) > 1 else "")
    table = _stacked(layout, given)
    vendor = vendors.vendor_of(list(table))
    table = vendors.prepared(table, paths[0], options.compartment, findings)
    if vendor == "CellProfiler":
        images = read_table(layout.image_table) if layout.image_table else None
        table = vendors.cellprofiler_names(table, images, panel, findings)
    findings.choices["columns"] = [column for column in table if column != _FILE]
    mapping = _mapping(table, name, given, bool(layout.masks), findings)
    in_microns = _in_microns(table, mapping, given, vendor)
    findings.roles["unit"] = "µm" if in_microns else "px"
    _ask_when_unsure(table, name, mapping, given, findings)

    cells = pd.DataFrame({role: table[column] for role, column in mapping.items()}, table.index)
    cells["roi"] = _roi_names(cells.get("roi"), table[_FILE], layout, findings)
    for axis in sorted({"x", "y"} & set(mapping)):
        _require_numbers(cells[axis], mapping[axis], name)
    if "cell_id" in cells:
        cells["cell_id"] = tidy_ids(cells["cell_id"], name)
    if "cell_type" in cells:
        cells["cell_type"] = tidy_types(cells["cell_type"], name, findings)
    rest = table.drop(columns=[*mapping.values(), _FILE, roles.ROW_NAMES], errors="ignore")
    rest = rest[[column for column in rest if _is_measurement(rest[column])]]
    reserved = (*CELL_ROLES, "x_um", "y_um")
    rest.columns = distinct([*reserved, *rest.columns])[len(reserved) :]
    return CellTable(pd.concat([cells, rest], axis=1, copy=False), name, in_microns, vendor)


def tidy_ids(ids: pd.Series, name: str) -> pd.Series:
    """Whole numbers, as in masks, or else text."""
    if ids.isna().any():
        raise InputProblem(
            f"Data row {ids.isna().idxmax() + 1} of {name} has no cell id. Fill it in.",
            "Or give --column cell_id=none.",
            {"Use no cell ids": {"columns": {"cell_id": roles.NONE}}},
        )
    is_whole = ids.dtype.kind in "iu" or (ids.dtype.kind == "f" and not (ids % 1).any())
    return ids.astype(np.int64 if is_whole else str)


def tidy_types(types: pd.Series, name: str, findings: Findings) -> pd.Series:
    types = relabelled(types, lambda label: "" if label == "#N/A" else label)
    remedy = "Choose the column with --column cell_type=NAME."
    count = len(types.cat.categories)
    limits.refuse_beyond(limits.MOST_CELL_TYPES, count, "cell types", name, remedy)
    if blank := int(types.isna().sum()):
        findings.note(f"{counted(blank, 'cell')} with no type are called {UNASSIGNED}.")
    if spellings := usual_spellings(types):
        pairs = listing(f"'{odd}' as '{usual}'" for odd, usual in spellings.items())
        findings.note(f"Cell types that differ only in letter case are one: read {pairs}.")
    return relabelled(types, lambda label: spellings.get(label, label), UNASSIGNED)


def _stacked(layout: Layout, given: dict[str, str]) -> pd.DataFrame:
    """All the tables, one below the other, with columns matched by name."""
    named = {simple(given.get(role) or "") for role in ("roi", "cell_type", "subject")}

    def is_text(column: str) -> bool:
        labels = (roles.propose(role, [column]) for role in ("roi", "cell_type", "subject"))
        return simple(column) in named or any(labels)

    def read(path: Path) -> pd.DataFrame:
        table = read_table(path, is_text)
        if (twin := layout.intensities.get(path.name)) and "Object" in table:
            means = read_table(twin, is_text)
            if "Object" not in means or sorted(means["Object"]) != sorted(table["Object"]):
                raise InputError(f"{twin} and {path} list different objects. Measure both again.")
            table = table.merge(means, on="Object")
        codes = np.zeros(len(table), np.int8)
        table[_FILE] = pd.Categorical.from_codes(codes, [layout.shown(path)])
        return table

    tables = map_tasks(read, layout.cell_tables)
    limits.check_cell_count(layout.root, sum(map(len, tables)))
    tables = [table for table in tables if len(table)] or tables[:1]
    if len(tables) == 1:
        return tables[0]
    first = list(tables[0])
    for table in tables[1:]:
        if list(table) != first:
            table.columns = distinct(roles.find_column(column, first) or column for column in table)
    stacked = pd.concat(tables)
    return stacked.astype(dict.fromkeys(stacked.select_dtypes(object), "category")).reset_index(
        drop=True
    )


def _mapping(
    table: pd.DataFrame, name: str, given: dict[str, str], has_masks: bool, findings: Findings
) -> dict[str, str]:
    mapping: dict[str, str] = {}
    unknown = []
    for role in CELL_ROLES:
        wanted = given.get(f"{role}_um") or given.get(f"{role}_px") or given.get(role)
        if wanted and (column := roles.find_column(wanted, table)):
            mapping[role] = column
        elif wanted:
            unknown.append(wanted)
    pair = roles.position_columns(column for column in table if column not in mapping.values())
    mapping = mapping if {"x", "y"} & set(mapping) else mapping | pair
    for role in CELL_ROLES:
        if role not in mapping and given.get(role) != "":
            free = [column for column in table if column not in mapping.values()]
            usable = (c for c in roles.candidates(role, free) if _suits(role, table, c, mapping))
            mapping |= {role: column} if (column := next(usable, None)) else {}
    label = roles.find_column("label", table)
    if label and "cell_type" not in {*mapping, *given} and table[label].dtype == "category":
        mapping["cell_type"] = label
    findings.roles |= mapping
    columns = listing(findings.choices["columns"], 30)
    if unknown:
        raise InputError(f"{name} has no column '{unknown[0]}'. Its columns are {columns}.")
    if len(set(mapping.values())) < len(mapping):
        raise InputError(f"One column of {name} has two roles. Give each role its own --column.")
    if len({"x", "y"} & set(mapping)) < 2:
        if has_masks and "cell_id" in mapping:
            return {role: column for role, column in mapping.items() if role not in ("x", "y")}
        raise InputError(
            f"{name} has no x and y columns under a usual name; its columns are {columns}. Give "
            "--column x=NAME --column y=NAME. A summary with one row per image cannot be used: "
            "export one row per cell."
        )
    return mapping


def _suits(role: str, table: pd.DataFrame, column: str, mapping: dict[str, str]) -> bool:
    values = table[column]
    if role in ("roi", "cell_type"):
        # QuPath's ROI column names the shape of each object.
        is_shape = role == "roi" and values.iloc[:1].isin(["Polygon", "Geometry", "Ellipse"]).any()
        return (not len(values) or values.notna().any()) and not is_shape
    if role == "cell_id" and simple(column) in ("label", "id"):
        # Such a column may as well hold a class or a patient.
        head = table[[mapping.get("roi", _FILE), column]].head(2000)
        is_class = simple(column) == "label" and values.dtype == "category"
        return not is_class and head.duplicated().sum() <= len(head) / 2
    return True


def _in_microns(
    table: pd.DataFrame, mapping: dict[str, str], given: dict[str, str], vendor: str
) -> bool:
    if "x" not in mapping:
        return False
    if given.get("x_um") or given.get("y_um"):
        return True
    if given.get("x_px") or given.get("y_px"):
        return False
    if vendor == "inForm":
        return any("micron" in column.casefold() for column in table)
    x_in_microns, y_in_microns = (roles.in_microns(mapping[axis]) for axis in "xy")
    if x_in_microns != y_in_microns:
        raise InputError(
            f"'{mapping['x']}' and '{mapping['y']}' are in different units. Give --column for both."
        )
    return x_in_microns


def _ask_when_unsure(
    table: pd.DataFrame, name: str, mapping: dict[str, str], given: dict[str, str], found: Findings
) -> None:
    """A role with no column is fine, unless some column of another name could be playing it."""
    taken = {*mapping.values(), roles.ROW_NAMES, *roles.candidates("subject", table)}
    taken |= {*roles.candidates("roi", table), roles.find_column(given.get("subject", ""), table)}
    free = [c for c in table if c not in taken and not _CONTEXT.fullmatch(simple(c))]
    for role, purpose in _ROLE_WORDS.items():
        if role in {*mapping, *given} or (role == "roi" and table[_FILE].nunique() > 1):
            continue
        likely = [column for column in free if _could_be(role, table[column])]
        if role == "roi":
            likely += [c for c in roles.candidates("subject", table) if table[c].nunique() > 1]
        if likely:
            fixes = {f"Use {column}": {"columns": {role: column}} for column in likely[:5]}
            found.refuse(
                f"Which column of {name} {purpose}? It could be {listing(likely)}.",
                f"Give --column {role}=NAME, or --column {role}=none.",
                fixes | {"None of them": {"columns": {role: roles.NONE}}},
            )


def _could_be(role: str, values: pd.Series) -> bool:
    named_like_types = bool(_TYPE_LIKE.search(simple(str(values.name))))
    if values.dtype.kind in "fb" or (role == "roi" and named_like_types):
        return False
    count = values.nunique()
    if values.dtype == "category":
        return 2 <= count <= (limits.MOST_CELL_TYPES if role == "cell_type" else len(values) / 2)
    if role == "cell_type":
        return named_like_types and 2 <= count <= limits.MOST_CELL_TYPES
    return 2 <= count <= len(values) / 5 and np.count_nonzero(np.diff(values)) == count - 1


def _roi_names(
    rois: pd.Series | None, files: pd.Series, layout: Layout, findings: Findings
) -> pd.Series:
    if rois is None:
        paths = {name: layout.root / name for name in files.cat.categories}
        stems = {name: table_stem(path).partition("--")[0] for name, path in paths.items()}
        if len(set(stems.values())) < len(stems):
            stems = {name: name.rpartition("/")[0] or name for name in paths}
        if len(stems) == 1:
            findings.note("The cell table has no ROI column, so all its cells are one ROI.")
        ending = r"(?i)[_ .-](cell_seg_data|cells?|cell_?table|quantification|measurements)$"
        return relabelled(files, lambda name: re.sub(ending, "", stems[name]))
    if rois.isna().any():
        row = rois.isna().idxmax()
        raise InputError(
            f"Data row {row + 1} of {files[row]} has no ROI. Fill it in, or delete the row."
        )
    stems = {name: image_stem(name) for name in rois.cat.categories}
    if len(set(stems.values())) == len(stems):
        rois = relabelled(rois, stems.__getitem__)
    if spellings := usual_spellings(rois):
        findings.note(f"ROI names that differ only in letter case are one: {listing(spellings)}.")
        rois = relabelled(rois, lambda name: spellings.get(name, name))
    if len(files.cat.categories) > 1:
        pairs = pd.DataFrame({"roi": rois, "file": files}).drop_duplicates()
        if len(split := pairs[pairs.duplicated("roi", keep=False)]):
            roi = split["roi"].iloc[0]
            names = list(split["file"][split["roi"] == roi])
            fixes = {f"Use only {name}": {"cell_table": name} for name in names[:3]}
            raise InputProblem(
                f"ROI {roi} is in several tables: {listing(names)}.",
                "Choose with --cell-table, or give --column roi=none if each table is an ROI.",
                fixes | {"Each table is one ROI": {"columns": {"roi": roles.NONE}}},
            )
    return rois


def _require_numbers(values: pd.Series, column: str, name: str) -> None:
    if values.dtype.kind not in "iuf":
        texts = values.dropna().astype(str)
        odd = texts[~(texts.str.fullmatch(NUMBER.pattern) | texts.isin(MISSING))]
        row, value = next(iter((odd if len(odd) else texts).items()), (0, ""))
        raise InputError(
            f"Data row {row + 1} of {name} has '{value}' in column '{column}', which must hold "
            "numbers. Correct it, or choose another column with --column."
        )


def _is_measurement(values: pd.Series) -> bool:
    """Exports carry many columns that were never filled in."""
    return bool(values.iloc[:100].notna().any() or values.notna().any())
