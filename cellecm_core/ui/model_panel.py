"""Saving a trained model and applying a saved one, for the Classify and Survival pages."""

from collections.abc import Callable

import streamlit as st

from cellecm_core.analyses.predict.apply import Prediction, pinned
from cellecm_core.analyses.predict.declaration import PREDICT
from cellecm_core.models.store import ModelKind, StoredModel, list_models, save_model
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.frame import explained_errors
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.text import plain


def save_panel(build: Callable[[], StoredModel], suggested_name: str) -> None:
    """A name box and a Save button. `build` runs only on a click. It goes before `apply_panel`."""
    form = st.form("save-model", border=False)
    row = form.container(horizontal=True, vertical_alignment="bottom")
    name = row.text_input("Model name", suggested_name[:60], max_chars=60)
    clicked = row.form_submit_button("Save model", icon=":material/save:")
    if clicked:
        with explained_errors():
            model = build()
            card = save_model(model, name, session.workspace().root)
            st.session_state[f"saved-{model.kind}"] = str(card)
            st.success(plain(f"Saved as {card.stem}, in {card.parent}."), icon=":material/check:")


def apply_panel(study: Study, kind: ModelKind) -> Prediction | None:
    """A choice of saved models and an Apply button; then the result, for the page to show."""
    entries = {str(entry.path): entry for entry in list_models(kind, session.workspace().root)}
    if not entries:
        st.caption("There is no saved model yet. Train one and save it.")
        return None
    path = st.selectbox(
        "Saved model",
        list(entries),
        format_func=lambda path: entries[path].name + " (included)" * entries[path].shipped,
        key=f"saved-{kind}",
    )
    st.caption(plain(entries[path].description))
    with explained_errors():
        result = job_result(PREDICT, study, pinned(path), "Apply to this study")
        for note in result.notes if result else ():
            st.warning(plain(note), icon=":material/warning:")
        return result
    return None
