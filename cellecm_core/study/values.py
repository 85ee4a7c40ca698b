"""How people spell the values of a sheet: missing, numbers, bounds and dates."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import pandas as pd

from cellecm_core.engine.errors import InputError
from cellecm_core.study.names import caseless, tidy

NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)

_MISSING = re.compile(
    r"[\[(<']?(n[/.]?a\.?|nan|nat|null|unknown|missing|unavailable|no data|not (reported|recorded"
    r"|known|available|applicable|assessed|evaluated|evaluable|determined|specified|stated|staged"
    r"|done|tested)|\?+|\.|-+|[–\u2014]|#(n/a|value!|div/0!|num!|ref!|null!))[\])>]?"
)
# Among categories these are real values: a normal diet, a non-responder, no treatment.
_MISSING_AMONG_NUMBERS = re.compile(r"n[/.]?[dkr]\.?|none|unk|tbd|[ux]|nil|/")
_BOUND = re.compile(r"(?P<sign>[<>]=?|[≤≥]) ?(?P<number>\d+([.,]\d+)?)|(?P<least>\d+) ?\+")
_EXCEL_EPOCH = pd.Timestamp("1899-12-30")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(\d{4}|\d\d)"
_DAY_AND_MONTH = re.compile(rf"(\d\d?)(?P<mark>[-/.])(\d\d?)(?P=mark){_YEAR}\b")
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_DAY_AND_MONTH.pattern}|\d\d?\.?[-/ ]?{_MONTH}[-/ ]?{_YEAR}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([ T][\d:.]+( ?[ap]m|z)?)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=65_536)
def canonical(text: str) -> str:
    """One key for `Dead` and `dead `, and for `2`, `2.0` and `2,0`."""
    text = tidy(text)
    return f"{float(text.replace(',', '.')):.15g}" if NUMBER.fullmatch(text) else caseless(text)


def missing_among(typed: Iterable[str]) -> set[str]:
    """The `canonical` values of one column that mean no value."""
    keys = set(map(canonical, typed)) - {""}
    words = [key for key in keys if number_of(key) is None]
    missing = {key for key in words if _MISSING.fullmatch(key.casefold())}
    doubtful = {key for key in words if _MISSING_AMONG_NUMBERS.fullmatch(key.casefold())}
    rest = keys - missing - doubtful
    if len(rest) > 3 and all(number_of(key) is not None or is_date(key) for key in rest):
        missing |= doubtful
    # Beside a plus, as in a receptor's status, a minus is a value.
    return missing - {"-", "--"} if "+" in keys else missing


@lru_cache(maxsize=65_536)
def number_of(text: str) -> float | None:
    """Also of a bound: 89 for `>89`."""
    if bound := _BOUND.fullmatch(text):
        text = bound["number"] or bound["least"]
    return float(canonical(text)) if NUMBER.fullmatch(text) else None


@lru_cache(maxsize=65_536)
def is_bound(text: str) -> bool:
    return bool(_BOUND.fullmatch(text))


def is_lower_bound(text: str) -> bool:
    return is_bound(text) and text[0] not in "<≤"


def are_lists(texts: Iterable[str]) -> bool:
    """Whether the commas are those of `1,2` and `3,4`, which no measurement would keep up."""
    lists = [text.split(",") for text in set(texts) if "," in text]
    return len(lists) > 1 and all(
        all(map(str.isdecimal, parts)) and all(int(b) == int(a) + 1 for a, b in pairwise(parts))
        for parts in lists
    )


@lru_cache(maxsize=65_536)
def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def from_date_number(text: str) -> str:
    """Excel's count of days, as in 43831, or 20200101, as a date. Other text is unchanged."""
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", text):
        return str((_EXCEL_EPOCH + pd.Timedelta(days=int(float(text)))).date())
    return text


def read_date(text: str, day_first: bool = False) -> pd.Timestamp:
    day_first = day_first and bool(_DAY_AND_MONTH.match(text))
    date = pd.to_datetime(text, dayfirst=day_first, errors="coerce", format="mixed")
    return date if pd.isna(date) else date.tz_localize(None).normalize()


def is_day_first(texts: Sequence[str], where: str) -> bool:
    """Of dates that were all written one way, from any with a day over 12."""
    pairs = [(int(one[1]), int(one[3])) for one in map(_DAY_AND_MONTH.match, texts) if one]
    day_first, month_first = (any(pair[side] > 12 for pair in pairs) for side in (0, 1))
    if day_first == month_first and any(a != b for a, b in pairs):
        raise InputError(
            f"The dates in {where} do not show whether the day or the month comes first. "
            "Write them as year-month-day."
        )
    return day_first
