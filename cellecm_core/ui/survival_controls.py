"""The Survival page's sidebar: which columns hold the outcome, and how to train."""

from collections.abc import Callable

import streamlit as st

from cellecm_core.analyses.survival import suggestions
from cellecm_core.analyses.survival.node_features import feature_columns
from cellecm_core.analyses.survival.roster import model_name
from cellecm_core.analyses.survival.settings import TISSUE_MODELS, OutcomeSettings, SurvivalSettings
from cellecm_core.analyses.survival.suggestions import Columns
from cellecm_core.engine.errors import counted
from cellecm_core.engine.settings import leaves
from cellecm_core.io.findings import Fixes
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.columns import Column
from cellecm_core.study.design import Design
from cellecm_core.ui import controls, session
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.survival_page import offer_outcomes
from cellecm_core.ui.text import plain
from cellecm_core.workspace.stored_settings import SETTINGS

_MOST_STAGES = 40
_MOST_ANSWERS = 8
_FOLD_COUNTS = (3, 5, 10)
_OF_ONE_ENDPOINT = {"time_from": "", "censored_time": ""}


def outcome_controls(design: Design) -> None:
    _store_suggestions(columns := design.subject_columns)
    time = _time_controls(design, columns)
    is_date = time in columns and columns[time].kind == "date"
    named = "days" if is_date else suggestions.unit_of(time) or "unknown"
    controls.setting(
        SurvivalSettings,
        "time_unit",
        format_func=lambda unit: unit.replace("auto", f"auto ({named})"),
    )
    others = {name: values for name, values in columns.items() if name != time}
    status, events = _column_and_values(
        design,
        "event",
        "Status",
        "Value that means event",
        others,
        suggestions.suggest_event_values,
    )
    rest = [level for level in others[status].levels if level not in events] if events else []
    if len(rest) > 1:
        controls.choices(SurvivalSettings, "censored", rest)
    others.pop(status, None)
    _column_and_values(
        design, "stage", "Stage", "Early stages", others, suggestions.suggest_early_stages
    )
    usual = suggestions.suggest_covariates(others)
    if usual and not design.choices.covariates:
        st.button(
            plain(f"Adjust for {' and '.join(usual)}"),
            help="Covariates are chosen once for all pages, in the comparison menu at the top.",
            on_click=controls.storing(DesignSettings, covariates=usual),
        )


def outcome_question(design: Design) -> None:
    """Asks for what is still open: the endpoint, or which value of its status is the event."""
    columns, now = design.subject_columns, controls.current(OutcomeSettings)
    status = design.split_choice(now.event)[0]
    if now.time and status in columns:
        question = f"Which value of '{status}' means that the event happened?"
        counts = columns[status].texts.value_counts()
        answers = {
            f"{level} ({counted(counts[level], 'patient')})": {"event": f"{status}={level}"}
            for level in columns[status].levels[:_MOST_ANSWERS]
        }
    else:
        answers = {
            f"{one.time} with {one.event.removesuffix('=')}": one._asdict() | _OF_ONE_ENDPOINT
            for one in suggestions.endpoints(columns)[:_MOST_ANSWERS]
        }
        question = "Which endpoint do you want to study?" if answers else ""
    where = (
        "choose the follow-up time, the status column, and the value in it that means the event "
        "happened."
    )
    if not question:
        offer_outcomes(f"In the sidebar, {where}")
        return
    st.info(plain(question), icon=":material/help:")
    answer_buttons(answers)
    st.caption(f"Or, in the sidebar, {where}")


def answer_buttons(fixes: Fixes) -> None:
    with st.container(horizontal=True):
        for label, changes in fixes.items():
            store = controls.storing(SurvivalSettings, **changes)
            st.button(plain(label), key=f"answer-{label}", on_click=store)


def _time_controls(design: Design, columns: Columns) -> str:
    times = ["", *suggestions.time_columns(columns)]
    key = session.key("survival-time")

    def change() -> None:
        """Another time brings its own status, so that progression is never timed by death."""
        time, event = st.session_state[key], controls.current(OutcomeSettings).event
        own = [one.event for one in suggestions.endpoints(columns, time)] if time else []
        statuses = [design.split_choice(one)[0] for one in (event, *own)]
        changes = {"event": own[0]} if len(own) == 1 and statuses[0] != statuses[1] else {}
        controls.store(SurvivalSettings, time=time, **changes, **_OF_ONE_ENDPOINT)

    now = controls.current(OutcomeSettings)
    if now.time not in times:
        controls.store(SurvivalSettings, time="")
    st.session_state[key] = time = now.time * (now.time in times)
    st.selectbox(
        "Follow-up time",
        times,
        format_func=lambda name: name or "Choose…",
        help=OutcomeSettings.model_fields["time"].description,
        key=key,
        on_change=change,
    )
    if time:
        alike = ["", *(n for n in times[1:] if n != time and columns[n].kind == columns[time].kind)]
        automatic = {"format_func": lambda name: name or "Automatic"}
        if now.time_from or columns[time].kind == "date":
            controls.choice(SurvivalSettings, "time_from", alike, **automatic)
        if now.censored_time or (columns[time].texts == "").any():
            controls.choice(SurvivalSettings, "censored_time", alike, **automatic)
    return time


def training_controls(study: Study, columns: Columns) -> None:
    with st.expander("Training settings"):
        controls.setting(SurvivalSettings, "preset")
        now = controls.current(SurvivalSettings)
        key, threshold = session.key("survival-threshold"), now.outcomes.threshold
        # Only a box that starts empty can be emptied again, so the value goes in by its key.
        st.session_state[key] = None if threshold == "auto" else threshold
        st.number_input(
            "Threshold",
            min_value=0.001,
            value=None,
            placeholder="Median follow-up",
            format="%g",
            step=1.0,
            help=OutcomeSettings.model_fields["threshold"].description,
            key=key,
            on_change=lambda: controls.store(
                SurvivalSettings, threshold=st.session_state[key] or "auto"
            ),
        )
        fold_columns = [name for name, values in columns.items() if 2 <= len(values.levels) <= 20]
        controls.choice(
            SurvivalSettings,
            "folds",
            list(
                dict.fromkeys(
                    [*_FOLD_COUNTS, *[now.folds] * isinstance(now.folds, int), *fold_columns]
                )
            ),
            format_func=lambda one: f"{one} folds" if isinstance(one, int) else f"From {one}",
        )
        _several("models", ["label", *TISSUE_MODELS], "All", model_name)
        if len(feature_columns(study)) > 1:
            _several("features", feature_columns(study), "Cell type")
        if study.has_ecm:
            controls.setting(SurvivalSettings, "ecm_nodes")
        for name in ("radius_um", "edge_weights", "hierarchy", "ablations", "seed"):
            controls.setting(SurvivalSettings, name)
    graph_settings_expander(study)


def _store_suggestions(columns: Columns) -> None:
    """On the first visit, so that the report and the commands see what the page shows."""
    stored = session.saved_study().read(SETTINGS)
    sure = {"stage": suggestions.suggest_stage(columns)}
    if len(endpoints := suggestions.endpoints(columns)) == 1:
        sure |= endpoints[0]._asdict()
    unset = [name for name in sure if leaves(SurvivalSettings)[name].id not in stored]
    if found := {name: sure[name] for name in unset if sure[name]}:
        controls.store(SurvivalSettings, **found)


def _several(
    name: str, among: list[str], placeholder: str = "None", shown: Callable[[str], str] = str
) -> None:
    """Forgets a stored choice that is no longer on offer."""
    stored = getattr(controls.current(SurvivalSettings), name)
    if set(stored) - set(among):
        controls.store(SurvivalSettings, **{name: [one for one in stored if one in among]})
    field = SurvivalSettings.model_fields[name]
    arguments = controls.remembered(leaves(SurvivalSettings)[name].id, [], document=SETTINGS)
    st.multiselect(str(field.title), among, placeholder=placeholder, format_func=shown, **arguments)


def _column_and_values(
    design: Design,
    name: str,
    title: str,
    values_title: str,
    columns: Columns,
    suggest: Callable[[Column], list[str]],
) -> tuple[str, list[str]]:
    """Two widgets for a setting of the form COLUMN=A,B."""
    among = [one for one, values in columns.items() if len(values.levels) <= _MOST_STAGES]
    column, wanted = design.split_choice(getattr(controls.current(OutcomeSettings), name))
    if column and column not in among:
        column = ""
        controls.store(SurvivalSettings, **{name: ""})
    chosen = columns[column].named(wanted)[0] if column else []
    column_key, values_key = (
        session.key(f"survival-{name}-{part}") for part in ("column", "values")
    )
    st.session_state[column_key], st.session_state[values_key] = column, chosen

    def store(values: list[str] | None = None) -> None:
        own = st.session_state[column_key]
        values = suggest(columns[own]) if own and values is None else values
        controls.store(SurvivalSettings, **{name: own and f"{own}={','.join(values or ())}"})

    st.selectbox(
        title, ["", *among], format_func=lambda one: one or "None", key=column_key, on_change=store
    )
    if column:
        counts = columns[column].texts.value_counts()
        st.multiselect(
            values_title,
            columns[column].levels,
            format_func=lambda level: f"{level} (n = {counts[level]})",
            placeholder="Choose…",
            key=values_key,
            on_change=lambda: store(st.session_state[values_key]),
        )
    return column, chosen
