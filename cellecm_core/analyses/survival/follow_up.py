"""Each patient's time and event, from the columns that the user named or that alone fit."""

from dataclasses import dataclass

import pandas as pd

from cellecm_core.analyses.survival import suggestions
from cellecm_core.analyses.survival.settings import OutcomeSettings
from cellecm_core.analyses.survival.staging import chosen_levels
from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io.findings import InputProblem
from cellecm_core.study.columns import Column, dates_of
from cellecm_core.study.design import Design
from cellecm_core.study.values import canonical, is_bound, is_lower_bound

# 1970 as Excel counts days. No cohort was followed for 70 years at the least.
_FIRST_EXCEL_DATE = 25_569
_DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


@dataclass(frozen=True)
class FollowUp:
    """patients: `time` and `event` of those who have both.
    flagged: who, the problem and its consequence.
    """

    patients: pd.DataFrame
    unit: str
    flagged: list[tuple[str, str, str]]
    remarks: list[str]


def with_sure_columns(design: Design, settings: OutcomeSettings) -> OutcomeSettings:
    """Fills in each column for which only one fits, and asks about the others."""
    if not (settings.time and settings.event):
        settings = _with_endpoint(design, settings)
    return _with_companions(design, settings)


def read_follow_up(design: Design, settings: OutcomeSettings) -> FollowUp:
    status, event, remarks = _events(design, settings)
    names = filter(None, [settings.time, settings.censored_time, settings.time_from])
    columns = [design.by_subject(name) for name in names]
    values, unit = _in_one_unit(columns, settings)
    time, used = values[0], pd.Series(0, event.index)
    if settings.censored_time:
        used[~event & (columns[1].texts != "")] = 1
        time = time.where(used == 0, values[1])
    if settings.time_from:
        time = time - values[-1]

    problems, flagged = {}, []
    needed = [used == 0, *[used == 1] * bool(settings.censored_time), used >= 0]
    for column, own, rows in zip(columns, values, needed, strict=False):
        bounds = rows & column.texts.map(is_lower_bound).astype(bool)
        _require_consent_for(bounds, column, settings)
        _refuse_upper_bounds(rows & column.texts.map(is_bound).astype(bool) & ~bounds, column)
        event = event & ~bounds
        flagged += [(who, "Time given as a bound", "Censored there") for who in time.index[bounds]]
        unread = rows & (column.texts != "") & own.isna()
        problems[f"Missing time in '{column.name}'"] = rows & (column.texts == "")
        kind = "date" if column.kind == "date" else "number"
        for text in column.texts[unread].unique():
            problem = f"Time '{text}' in '{column.name}', which is not a {kind}"
            problems[problem] = unread & (column.texts == text)
    problems[f"Negative time in '{columns[0].name}'"] = time < 0
    problems[f"Missing status in '{status.name}'"] = status.texts == ""

    incomplete = pd.concat(problems, axis=1).any(axis=1)
    _require_consent_to_drop(problems, incomplete, event[status.texts != ""], settings)
    for problem, rows in problems.items():
        flagged += [(who, problem, "Left out of everything") for who in time.index[rows]]
    patients = pd.DataFrame({"time": time, "event": event})[~incomplete]
    if not patients["event"].any():
        raise InputError(f"No patient with a usable time has the event {settings.event}.")
    about = [suggestions.endpoint_of(one) for one in (columns[0], status)]
    if all(about) and about[0] != about[1]:
        remarks.append(
            f"Check the pair: '{columns[0].name}' is named like {about[0]}, but '{status.name}' "
            f"like {about[1]}."
        )
    return FollowUp(patients, unit, flagged, remarks)


def follow_up_text(settings: OutcomeSettings) -> str:
    """Where the times came from, for settings that are filled in."""
    parts = [
        f"the time from '{settings.time_from}' to " * bool(settings.time_from),
        f"'{settings.time}'",
        f", or '{settings.censored_time}' without the event" * bool(settings.censored_time),
        ", censored at its lower bounds" * settings.censor_bounds,
    ]
    return "".join(parts)


def _with_endpoint(design: Design, settings: OutcomeSettings) -> OutcomeSettings:
    given = [n and design.name(n) for n in (settings.time, design.split_choice(settings.event)[0])]
    columns = design.subject_columns | {name: design.by_subject(name) for name in given if name}
    found = suggestions.endpoints(columns, *given)
    found = [one._replace(event=settings.event or one.event) for one in found]
    if len(found) == 1 and not found[0].event.endswith("="):
        return settings.but(**found[0]._asdict())
    wanted = ["--time COLUMN"] * (not settings.time) + ["--event COLUMN=VALUE"] * (
        not settings.event
    )
    if len(found) == 1:
        wanted = wanted[-1:]
    pairs = [f"'{one.time}' with '{one.event.removesuffix('=')}'" for one in found]
    times = suggestions.named_times(design.subject_columns)
    could_be = listing(pairs or (f"'{name}'" for name in times), 8)
    raise InputProblem(
        "Survival needs each patient's follow-up time and status."
        + f" That could be {could_be}." * bool(could_be),
        f"To say which, give {' and '.join(wanted)}. The sample sheet's columns are "
        f"{listing(design.rows.columns, 20)}.",
        {f"Use {pair}": one._asdict() for pair, one in zip(pairs, found, strict=True)},
    )


def _with_companions(design: Design, settings: OutcomeSettings) -> OutcomeSettings:
    """The time of the living where the column is blank for them, and the start of dates."""
    time = design.by_subject(settings.time)
    is_date = time.kind == "date" or time.numbers.min() > _FIRST_EXCEL_DATE
    if not is_date and (time.texts != "").all():
        return settings
    status, event, _ = _events(design, settings)
    censored = list(event.index[~event & (status.texts != "")])
    if not settings.censored_time and censored and (time.texts[censored] == "").mean() > 0.5:
        others = suggestions.times_without_event(design.subject_columns, time, censored)
        if len(others) > 1:
            question = f"'{time.name}' is blank for the censored. Which column has their time?"
            raise _question(question, "censored_time", others)
        settings = settings.but(censored_time=next(iter(others), ""))
    if is_date and not settings.time_from:
        ends = [time.name, settings.censored_time]
        dates, likely = suggestions.beginnings(design.subject_columns, ends)
        if len(likely) != 1:
            question = (
                f"'{time.name}' holds dates, so a duration needs the date it is counted from."
            )
            raise _question(question, "time_from", dates)
        settings = settings.but(time_from=likely[0])
    return settings


def _question(question: str, setting: str, among: list[str]) -> InputProblem:
    return InputProblem(
        f"{question} It could be {listing(among)}." if among else f"{question} Add that column.",
        f"Give --{setting.replace('_', '-')} COLUMN.",
        {f"Use {name}": {setting: name} for name in among[:6]},
    )


def _in_one_unit(columns: list[Column], settings: OutcomeSettings) -> tuple[list[pd.Series], str]:
    unit = "" if settings.time_unit == "auto" else settings.time_unit
    named = {suggestions.unit_of(one.name) for one in columns if one.kind != "date"} - {""}
    if len({one.kind == "date" for one in columns}) > 1 or len(named) > 1:
        raise InputError(
            f"{listing(repr(one.name) for one in columns)} make one follow-up time, so they must "
            "all hold dates, or all hold numbers in one unit."
        )
    if columns[0].kind != "date":
        return [one.numbers for one in columns], unit or min(named, default="")
    days = [(dates - pd.Timestamp(0)).dt.days for dates in dates_of(*columns)]
    return [own / _DAYS[unit or "days"] for own in days], unit or "days"


def _events(design: Design, settings: OutcomeSettings) -> tuple[Column, pd.Series, list[str]]:
    status, happened, unknown = chosen_levels(design, settings.event, "--event", "COLUMN=VALUE")
    if not happened:
        raise InputError(
            f"There are no events: no patient has {settings.event}. The values of "
            f"'{status.name}' are {listing(status.levels, 12)}."
        )
    others = [level for level in status.levels if level not in happened]
    declared = {canonical(value) for value in settings.censored}
    unexplained = [level for level in others if canonical(level) not in declared]
    if len(others) > 1 and unexplained:
        rarer = list(status.texts[status.texts.isin(others)].value_counts().index[:0:-1])
        raise InputProblem(
            f"'{status.name}' has more than two values; besides the event there are "
            f"{status.cases(status.texts.isin(unexplained), 4)}. Each must count as the event, or "
            "as censored.",
            f"List them under --event {status.name}=A,B or under --censored C,D.",
            {f"{one} is the event too": {"event": f"{settings.event},{one}"} for one in rarer[:4]}
            | {"They are all censored": {"censored": others}},
        )
    remarks = [f"No patient has the status {listing(unknown)}."] * bool(unknown)
    return status, status.texts.isin(happened), remarks


def _require_consent_for(bounds: pd.Series, column: Column, settings: OutcomeSettings) -> None:
    """These are the longest survivors, so leaving them out is never offered."""
    if bounds.any() and not settings.censor_bounds:
        raise InputProblem(
            f"'{column.name}' holds bounds in place of times: {column.cases(bounds)}. Such a "
            "patient is known to have had no event up to the bound.",
            "Write their times, or give --censor-bounds.",
            {"Censor them at the bound": {"censor_bounds": True}},
        )


def _refuse_upper_bounds(bounds: pd.Series, column: Column) -> None:
    """These are the earliest events, so leaving them out is never offered either."""
    if bounds.any():
        raise InputError(
            f"'{column.name}' holds bounds in place of times: {column.cases(bounds)}. Write their "
            "times, or half the bound where they are not known."
        )


def _require_consent_to_drop(
    problems: dict[str, pd.Series],
    incomplete: pd.Series,
    event: pd.Series,
    settings: OutcomeSettings,
) -> None:
    """Leaving patients out is advised only where it does not go by their outcome."""
    found = [f"{why}: {listing(rows.index[rows])}" for why, rows in problems.items() if rows.any()]
    named = f"{'. '.join(found[:6])}{', and more' * (len(found) > 6)}." * bool(found)
    groups = {"censored patient": event.index[~event], "event": event.index[event]}
    lost = {name: int(incomplete[who].sum()) for name, who in groups.items()}
    shares = {name: lost[name] / max(len(who), 1) for name, who in groups.items()}
    worst = max(shares, key=shares.__getitem__)
    lopsided = lost[worst] > 2 and shares[worst] - min(shares.values()) > 0.25
    if lopsided and (shares[worst] == 1 or not settings.skip_incomplete):
        raise InputProblem(
            f"{named} That is {lost[worst]} of the {counted(len(groups[worst]), worst)}, so "
            "leaving them out would bias the result. Fill in their times, or name the column that "
            "has them.",
            "For the censored, that is --censored-time COLUMN.",
        )
    if named and not settings.skip_incomplete:
        raise InputProblem(
            f"{named} Correct the table. Leaving these patients out is safe only if the gaps have "
            "nothing to do with their outcome.",
            "If so, give --skip-incomplete.",
            {"Leave these patients out": {"skip_incomplete": True}},
        )
