"""Which columns hold the outcome. A status is suggested only where its meaning is beyond doubt."""

import re
from typing import NamedTuple

from cellecm_core.analyses.survival.staging import readable_stages
from cellecm_core.study.columns import Column
from cellecm_core.study.names import spaced
from cellecm_core.study.values import canonical

Columns = dict[str, Column]

_UNITS = ("days", "weeks", "months", "years")
# Overall survival comes last, since "progression or death" is not it.
_ENDPOINTS = {
    "disease-specific survival": r"dss|css|(disease|cancer) (specific|related)",
    "progression-free survival": r"pf[si]|ttp|progress(ion|ed)",
    "disease-free survival": r"df[si]|disease free",
    "recurrence-free survival": r"rfs|ttr|recurr(ence|ed)|relapsed?",
    "event-free survival": r"efs|event free",
    "metastasis-free survival": r"d?mfs|metastasis",
    "overall survival": r"os|overall|death|dead|died|deceased|vital",
}
_ANY_ENDPOINT = "|".join(_ENDPOINTS.values())
_TIME = re.compile(
    r"\b(time|follow ?up|fu|surv(ival)?|os|pf[si]|df[si]|[dc]ss|[rem]fs|tt[pr]|date"
    r"|(day|week|month|year)s)\b"
)
# A time with any other word in its name, such as fixation_time, is offered but never assumed.
_OF_FOLLOW_UP = re.compile(
    rf"\b({_ANY_ENDPOINT}|time|follow ?up|fu|surv(ival)?|(day|week|month|year)s?|[dmy]|mo|yrs?|date"
    r"|last|contact|seen|visit|alive|known|free|event|censor(ing)?|loss|end|total|length|duration"
    r"|obs(erved|ervation)?|(since|from|after) \w+|to|of|or|in)\b"
)
_LAST_SEEN = re.compile(r"\b(last|follow ?up|fu|contact|censor(ing)?)\b")
_BEGINNING = re.compile(r"surg|diagnos|dx|operat|resect|start|enrol|random|baseline|biops|entry")
_STATUS = re.compile(r"\b(status|event|censor(ed)?|cens|ind(icator)?)\b")
_EVENT_COLUMN = re.compile(
    rf"(({_ANY_ENDPOINT}) )?(event|death|dead|died|deceased|progress(ion|ed)|recurr(ence|ed)"
    rf"|relapsed?)( ({_ANY_ENDPOINT}|event|observed|no 0 yes 1|1 yes( 0 no)?))?"
)
_DEAD = re.compile(r"(1: ?)?(dead|death|died|deceased)")
_EVENT_VALUE = re.compile(rf"{_DEAD.pattern}|(1: ?)?(recurred|relapsed|progress(ed|ion)\b).*")
_YES_OR_NO = ({"1"}, {"0", "1"}, {"no", "yes"}, {"n", "y"}, {"false", "true"})


class Endpoint(NamedTuple):
    """`event` is COLUMN=VALUES, with no values where the user must say which is the event."""

    time: str
    event: str


def _words(name: str) -> str:
    return spaced(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def unit_of(column: str) -> str:
    """The unit in a column's name, or "" where it names none."""
    return next((unit for unit in _UNITS if unit[:-1] in column.casefold()), "")


def endpoint_of(column: Column) -> str:
    """What a time or a status is about, such as "overall survival"; "" where it does not say."""
    words = _words(column.name)
    named = (name for name, rule in _ENDPOINTS.items() if re.search(rf"\b({rule})\b", words))
    has_dead = any(_DEAD.fullmatch(canonical(level)) for level in column.levels)
    return next(named, "overall survival" * has_dead)


def time_columns(columns: Columns) -> list[str]:
    """Dates, or mostly numbers: a stray text is for the check to name, and hides no column."""
    return [
        name
        for name, own in columns.items()
        if own.kind == "date" or own.numbers.nunique() > max(2, len(own.levels) / 2)
    ]


def named_times(columns: Columns) -> list[str]:
    return [name for name in time_columns(columns) if _TIME.search(_words(name))]


def endpoints(columns: Columns, time: str = "", status: str = "") -> list[Endpoint]:
    """Each time with its own status. A `time` or `status` column that is given is the only one."""
    sure = [
        name for name in named_times(columns) if not _OF_FOLLOW_UP.sub("", _words(name)).strip()
    ]
    # Where the sheet has the duration, the dates that it came from are no rivals.
    sure = [name for name in sure if columns[name].kind != "date"] or sure
    statuses = {
        name: suggest_event_values(own)
        for name, own in columns.items()
        if name != time and (suggest_event_values(own) or _is_status(own))
    }
    about = {name: endpoint_of(columns[name]) for name in {*sure, *statuses, time, status} - {""}}
    timed = {about[name] for name in (*sure, time) if name}
    found: dict[object, Endpoint] = {}
    for own in [time] if time else sure:
        fitting = [name for name in statuses if about[name] == about[own]]
        if not about[own] and (time or "overall survival" not in timed):
            fitting += [name for name in statuses if about[name] == "overall survival"]
        # A status that names no endpoint is taken for death, unless there is only the one time.
        if not fitting and (about[own] == "overall survival" or len(timed) == 1):
            fitting = [name for name in statuses if not about[name]]
        if not fitting and not about[own]:
            fitting = [name for name in statuses if about[name] not in timed]
        clear = [name for name in fitting if statuses[name]]
        for name in [status] * (status in fitting) if status else clear or fitting:
            happened = columns[name].texts.isin(statuses[name])
            # Two columns that say the same of every patient are one answer.
            key = (own, tuple(happened) if statuses[name] else name)
            found.setdefault(key, Endpoint(own, f"{name}={','.join(statuses[name])}"))
    if status and not found and len(sure) == 1 and not (about[status] and about[sure[0]]):
        return [Endpoint(sure[0], f"{status}=")]
    return list(found.values())


def times_without_event(columns: Columns, time: Column, censored: list[str]) -> list[str]:
    """Columns of the last follow-up that give a time to the `censored`, who have none in `time`."""
    return [
        name
        for name, own in columns.items()
        if name != time.name
        and own.kind == time.kind
        and _LAST_SEEN.search(_words(name))
        and (own.texts[censored] != "").mean() > 0.5
    ]


def beginnings(columns: Columns, ends: list[str]) -> tuple[list[str], list[str]]:
    """The other columns of dates, and those of them that are named like a start of follow-up."""
    dates = [name for name, own in columns.items() if own.kind == "date" and name not in ends]
    return dates, [name for name in dates if _BEGINNING.search(_words(name))]


def _is_status(column: Column) -> bool:
    """Such as OS_Censor, or a bare OS of 0 and 1, which TCGA has beside OS.time."""
    words = _words(column.name)
    is_bare = len(column.levels) == 2 and re.fullmatch(_ANY_ENDPOINT, words)
    is_named = _STATUS.search(words) and not _OF_FOLLOW_UP.sub("", _STATUS.sub("", words)).strip()
    return bool(is_bare or (is_named and 2 <= len(column.levels) <= 4))


def suggest_event_values(values: Column) -> list[str]:
    named = _EVENT_COLUMN.fullmatch(_words(values.name))
    spelled = {canonical(level): level for level in values.levels}
    if named and set(spelled) in _YES_OR_NO:
        return [spelled[max(spelled)]]
    rule = _DEAD if endpoint_of(values) in ("", "overall survival") else _EVENT_VALUE
    return [level for plain, level in spelled.items() if rule.fullmatch(plain)]


def suggest_early_stages(values: Column) -> list[str]:
    read = readable_stages(values)
    return [one for one in values.levels if one in read and all(s.number < 2 for s in read[one])]


def suggest_stage(columns: Columns) -> str:
    """Of a clinical and a pathological stage, neither."""
    staged = {name: own for name, own in columns.items() if "stage" in _words(name)}
    early = {name: suggest_early_stages(own) for name, own in staged.items()}
    fitting = [name for name, own in staged.items() if 0 < len(early[name]) < len(own.levels)]
    return f"{fitting[0]}={','.join(early[fitting[0]])}" if len(fitting) == 1 else ""


def suggest_covariates(columns: Columns) -> tuple[str, ...]:
    return tuple(name for name in columns if _words(name) in ("age", "sex", "gender"))
