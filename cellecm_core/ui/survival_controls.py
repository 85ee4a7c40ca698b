"""The Survival page's sidebar: which columns hold the outcome, and how to train."""

from collections.abc import Callable

import streamlit as st

from cellecm_core.analyses.survival import suggestions
from cellecm_core.analyses.survival.node_features import feature_columns
from cellecm_core.analyses.survival.roster import model_name
from cellecm_core.analyses.survival.settings import TISSUE_MODELS, OutcomeSettings, SurvivalSettings
from cellecm_core.engine.settings import leaves
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.columns import Column
from cellecm_core.study.design import Design
from cellecm_core.ui import controls, session
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.text import plain
from cellecm_core.workspace.stored_settings import SETTINGS

Columns = dict[str, Column]

_MOST_STAGES = 30
_FOLD_COUNTS = (3, 5, 10)


def time_columns(columns: Columns) -> list[str]:
    """Mostly numbers: a stray text is for the input check to name, not a reason to hide them."""
    return [
        name for name, own in columns.items() if own.numbers.nunique() > max(2, len(own.levels) / 2)
    ]


def outcome_controls(design: Design) -> None:
    _store_suggestions(columns := design.subject_columns)
    optional = {"format_func": lambda name: name or "Choose…"}
    time = controls.choice(SurvivalSettings, "time", ["", *time_columns(columns)], **optional)
    named = suggestions.unit_of(time) or "unknown"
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


def training_controls(study: Study, columns: Columns) -> None:
    with st.expander("Training settings"):
        controls.setting(SurvivalSettings, "preset")
        now = controls.current(SurvivalSettings)
        st.number_input(
            "Threshold",
            min_value=0.001,
            value=None if now.outcomes.threshold == "auto" else now.outcomes.threshold,
            placeholder="Median follow-up",
            format="%g",
            step=1.0,
            help=OutcomeSettings.model_fields["threshold"].description,
            key=(key := session.key("survival-threshold")),
            on_change=lambda: controls.store(SurvivalSettings, threshold=st.session_state[key]),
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
    suggest = {
        "time": suggestions.suggest_time,
        "event": suggestions.suggest_event,
        "stage": suggestions.suggest_stage,
    }
    unset = [name for name in suggest if leaves(SurvivalSettings)[name].id not in stored]
    if found := {name: value for name in unset if (value := suggest[name](columns))}:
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
