"""Giving a cell table's columns their roles, and asking where that is in doubt."""

import re

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io import limits, roles
from cellecm_core.io.findings import Findings
from cellecm_core.study.names import find_name, simple

CELL_ROLES = ("roi", "cell_id", "x", "y", "cell_type")
SOURCE_FILE = "source file"
# Text that pipelines add and that is never a cell type or an ROI.
_CONTEXT = re.compile(
    r"tissue(category)?|classifierlabel|compartment|parent|name|path|analysis.*|objecttype|tma.*"
    r"|labid|image.+|condition|group|treatment|stage|sex|sourcefile"
)
_TYPE_LIKE = re.compile(r"cluster|leiden|louvain|pheno|annot|celltype|lineage|population")
_ROLE_WORDS = {"roi": "says which ROI a cell is in", "cell_type": "holds the cell types"}
_OF_SAMPLES = re.compile("condition|group|treatment|sex")


def is_about_cells(column: str) -> bool:
    """Whether the name is that of a cell's class or place, which no ROI is told apart by."""
    name = simple(column)
    return bool(
        _TYPE_LIKE.search(name)
        or roles.propose("cell_type", [column])
        or (_CONTEXT.fullmatch(name) and not _OF_SAMPLES.fullmatch(name))
    )


def column_roles(
    table: pd.DataFrame, name: str, given: dict[str, str], has_masks: bool, findings: Findings
) -> dict[str, str]:
    mapping: dict[str, str] = {}
    unknown = []
    for role in CELL_ROLES:
        wanted = given.get(f"{role}_um") or given.get(f"{role}_px") or given.get(role)
        if wanted and (column := find_name(wanted, table)):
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
    label = find_name("label", table)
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
        return bool(values.notna().any())
    if role == "cell_id" and simple(column) in ("label", "id"):
        # Such a column may as well hold a class or a patient.
        head = table[[mapping.get("roi", SOURCE_FILE), column]].head(2000)
        is_class = simple(column) == "label" and values.dtype == "category"
        return not is_class and head.duplicated().sum() <= len(head) / 2
    return True


def positions_in_microns(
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


def ask_when_unsure(
    table: pd.DataFrame, name: str, mapping: dict[str, str], given: dict[str, str], found: Findings
) -> None:
    """A role with no column is fine, unless some column of another name could be playing it."""
    taken = {*mapping.values(), roles.ROW_NAMES, *roles.candidates("subject", table)}
    taken |= {
        *roles.candidates("roi", table),
        find_name(given.get("subject", ""), table) or "",
    }
    taken |= {find_name(part, table) or "" for part in given.get("roi", "").split("+")}
    free = [c for c in table if c not in taken and not _CONTEXT.fullmatch(simple(c))]
    if "cell_type" in mapping and "cell_type" not in given:
        _ask_among_type_columns(table, name, mapping, found)
    for role, purpose in _ROLE_WORDS.items():
        if role in {*mapping, *given} or (role == "roi" and table[SOURCE_FILE].nunique() > 1):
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


def _ask_among_type_columns(
    table: pd.DataFrame, name: str, mapping: dict[str, str], found: Findings
) -> None:
    """A column called cell type says so; among a phenotype and a class, either may be meant."""
    used = mapping["cell_type"]
    rivals = [
        column
        for column in roles.candidates("cell_type", table)
        if column not in mapping.values()
        and table[column].nunique() > 1
        and (simple(column).startswith("celltype") or not simple(used).startswith("celltype"))
        and not table[column].equals(table[used])
    ]
    if rivals:
        found.ask(
            f"Which column of {name} holds the cell types? It could be {listing([used, *rivals])}.",
            "Give --column cell_type=NAME.",
            {f"Use {column}": {"columns": {"cell_type": column}} for column in (used, *rivals)},
            guess=f"'{used}' is used",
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
