"""The cohort filter: conditions such as `sex=F`, `site!=A,B` and `age>60`."""

import operator
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.study.columns import Column
from cellecm_core.study.design import Design
from cellecm_core.study.names import find_name
from cellecm_core.study.values import canonical, read_date

_BOUNDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERATOR = re.compile(r"!=|<=|>=|==|[=<>]")


def passing_rows(design: Design, conditions: Sequence[str]) -> tuple[pd.Series, str]:
    """Which rows of the sheet meet every condition, and a sentence that says so."""
    passing = known = pd.Series(True, design.rows.index)
    for condition in conditions:
        column, sign, wanted = _parsed(design, condition)
        meets = _in_bound(column, sign, wanted) if sign in _BOUNDS else _among(column, sign, wanted)
        passing, known = passing & (meets | (column.texts == "")), known & (column.texts != "")
    kept, unknown = ((passing & mask)[design.rois].sum() for mask in (known, ~known))
    stated = " and ".join(conditions)
    if not kept:
        raise InputError(f"No ROI passes the cohort filter {stated}. Loosen or remove it.")
    sentence = (
        f"Cohort filter {stated}: {kept:,} of {counted(len(design.rois), 'ROI')} are analysed."
    )
    without = f" Left out for having no value: {counted(unknown, 'ROI')}."
    return passing & known, sentence + without * bool(unknown)


def _parsed(design: Design, condition: str) -> tuple[Column, str, str]:
    signs = list(_OPERATOR.finditer(condition))
    if not signs:
        raise InputError(
            f"The cohort filter '{condition}' needs the form COLUMN=A,B, COLUMN!=A, COLUMN<N or "
            "COLUMN>N."
        )
    # A column's name may hold a sign too, as "Status (1=dead)" does.
    named = (sign for sign in signs if find_name(condition[: sign.start()], ["roi", *design.rows]))
    sign = next(named, signs[0])
    return design.whole_column(condition[: sign.start()]), sign[0], condition[sign.end() :].strip()


def _among(column: Column, sign: str, wanted: str) -> pd.Series:
    levels, unknown = column.named(wanted)
    if unknown or not levels:
        raise InputError(
            f"No ROI has '{column.name}' = {listing(unknown) or 'nothing'}, which the cohort "
            f"filter "
            f"names. Its values are {listing(column.levels, 20)}."
        )
    return column.texts.isin(levels) ^ (sign == "!=")


def _in_bound(column: Column, sign: str, wanted: str) -> pd.Series:
    if column.kind == "date":
        is_iso = re.fullmatch(r"\d{4}-\d\d?-\d\d?", wanted)
        values, bound, form = (
            column.dates,
            read_date(wanted) if is_iso else np.nan,
            "year-month-day",
        )
    else:
        values, bound, form = column.numbers, pd.to_numeric(canonical(wanted), "coerce"), "a number"
    if pd.isna(bound):
        raise InputError(
            f"In the cohort filter, '{column.name}' {sign} takes {form}, not '{wanted}'."
        )
    if len(unread := column.texts[values.isna() & (column.texts != "")].unique()):
        raise InputError(
            f"'{column.name}' cannot be filtered with {sign}, as it holds {listing(unread)}. Name "
            "the values to keep, or mark these as missing."
        )
    return _BOUNDS[sign](values, bound)
