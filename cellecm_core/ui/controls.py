"""Widgets made from settings. Their values are stored with the study, so that they persist across
pages, reloads and restarts.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, get_args, get_origin

import streamlit as st

from cellecm_core.engine.settings import Settings, hint, leaves, limits
from cellecm_core.ui import session
from cellecm_core.ui.text import plain
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import DISPLAY, SETTINGS, stored_settings

S = TypeVar("S", bound=Settings)


def current(model: type[S], **changes: Any) -> S:
    """The study's settings as the user left them, on this page or any other."""
    return stored_settings(session.saved_study(), model, **changes)


def store(model: type[Settings], **values: Any) -> None:
    """Sets settings as if the user had; widgets drawn afterwards follow."""
    storing(model, **values)()


def storing(model: type[Settings], **values: Any) -> Callable[[], None]:
    """`store`, as a button's callback."""
    entries = {leaves(model)[name].id: value for name, value in values.items()}
    return session.editing(lambda saved: saved.update(SETTINGS, entries))


def bound(
    widget: Callable[..., Any], name: str, value: Any, change: Callable[[SavedStudy, Any], object]
) -> Any:
    """A widget that shows a stored `value`, and hands each new one to `change` at once."""
    key = session.key(name)
    # Only where it differs: setting it would wipe what the user has just begun to type.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return widget(
        key=key, on_change=session.editing(lambda saved: change(saved, st.session_state[key]))
    )


def remembered(
    name: str,
    default: Any,
    valid: Callable[[Any], bool] = lambda value: True,
    document: str = DISPLAY,
) -> dict[str, Any]:
    """Arguments that make any widget persist: `st.toggle("Grid", **remembered("grid", True))`."""
    saved, key = session.saved_study(), session.key(name)
    value = saved.read(document).get(name, default)
    value = value if valid(value) else default
    value = tuple(value) if isinstance(default, tuple) else value
    # Set on every run: Streamlit resets a widget when the page or the widget's range changes.
    st.session_state[key] = value
    keep = session.editing(lambda saved: saved.update(document, {name: st.session_state[key]}))
    return {"key": key, "on_change": keep}


def setting(model: type[Settings], name: str, **options: Any) -> Any:
    """A slider, toggle or select box, by the field's type. `options` go to the widget."""
    field = leaves(model)[name].field
    if field.annotation is bool:
        return st.toggle(**_arguments(model, name, field.default), **options)
    if get_origin(field.annotation) is Literal:
        return choice(model, name, get_args(field.annotation), **options)
    kind = int if field.annotation is int else float
    low, high = (kind(bound) for bound in limits(field))
    arguments = _arguments(model, name, kind(field.default), lambda value: low <= value <= high)
    arguments |= {"min_value": low, "max_value": high, "step": kind(hint(field, "step") or 1)}
    if (high - low) / arguments["step"] > 2000:
        return st.number_input(**arguments | options)
    unit = hint(field, "unit")
    arguments["format"] = f"%g {unit}" if unit else None
    return st.slider(**arguments | options)


def choice(
    model: type[Settings],
    name: str,
    among: Sequence[Any],
    widget: Callable[..., Any] = st.selectbox,
    **options: Any,
) -> Any:
    """One of `among`, such as a column of this study; at first the default, else the first."""
    default = leaves(model)[name].field.default
    default = default if default in among else next(iter(among), None)
    arguments = _arguments(model, name, default, lambda value: value in among)
    return widget(options=among, **arguments | options)


def choices(
    model: type[Settings],
    name: str,
    among: Sequence[str],
    default: Sequence[str] = (),
    **options: Any,
) -> tuple[str, ...]:
    """Several of `among`, such as cell types."""
    arguments = _arguments(model, name, list(default), lambda values: set(values) <= set(among))
    return tuple(st.multiselect(options=among, **arguments | options))


def _arguments(
    model: type[Settings],
    name: str,
    default: Any,
    valid: Callable[[Any], bool] = lambda value: True,
) -> dict[str, Any]:
    field = leaves(model)[name].field
    labels = {"label": plain(field.title), "help": plain(field.description)}
    return labels | remembered(leaves(model)[name].id, default, valid, SETTINGS)
