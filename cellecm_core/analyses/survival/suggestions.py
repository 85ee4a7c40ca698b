"""Which columns hold the outcome. A status is suggested only where its meaning is beyond doubt."""

import re

from cellecm_core.analyses.survival.staging import stage_number
from cellecm_core.study.columns import Column, canonical

_UNITS = ("days", "weeks", "months", "years")
_TIME = re.compile(r"time|follow|surviv|\b(os|pfs|dfs|rfs|days|months)\b")
_EVENT_COLUMN = re.compile(r"(os |pfs |dfs |rfs )?(event|death|dead|died|deceased)")
_EVENT_VALUE = re.compile(r"(1:)?(dead|death|died|deceased)")


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.casefold()).strip()


def unit_of(column: str) -> str:
    """The unit in a column's name, or "" where it names none."""
    return next((unit for unit in _UNITS if unit[:-1] in column.casefold()), "")


def suggest_time(columns: dict[str, Column]) -> str:
    for name, values in columns.items():
        if _TIME.search(_words(name)) and values.kind == "number" and len(values.levels) > 2:
            return name
    return ""


def suggest_event_values(values: Column) -> list[str]:
    named = _EVENT_COLUMN.fullmatch(_words(values.name))
    spelled = {canonical(level): level for level in values.levels}
    if named and set(spelled) in ({"1"}, {"0", "1"}, {"no", "yes"}, {"false", "true"}):
        return [spelled[max(spelled)]]
    return [level for plain, level in spelled.items() if _EVENT_VALUE.fullmatch(plain)]


def suggest_event(columns: dict[str, Column]) -> str:
    choices = ((name, suggest_event_values(values)) for name, values in columns.items())
    return next((f"{name}={','.join(found)}" for name, found in choices if found), "")


def suggest_early_stages(values: Column) -> list[str]:
    return [level for level in values.levels if stage_number(level) in (0, 1)]


def suggest_stage(columns: dict[str, Column]) -> str:
    for name, values in columns.items():
        early = suggest_early_stages(values)
        if "stage" in _words(name) and 0 < len(early) < len(values.levels):
            return f"{name}={','.join(early)}"
    return ""


def suggest_covariates(columns: dict[str, Column]) -> tuple[str, ...]:
    return tuple(name for name in columns if _words(name) in ("age", "sex", "gender"))
