"""The way out when one of a study's documents is broken, or the study is no longer shared."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from cellecm_core.ui import session
from cellecm_core.ui.login import signed_in_user
from cellecm_core.ui.text import plain
from cellecm_core.workspace.lab import may_open
from cellecm_core.workspace.store import RECORD, SavedStudy, is_essential
from cellecm_core.workspace.studies import remove_study


def study_is_usable(saved: SavedStudy) -> bool:
    """Offers the repairs. Only a document that results depend on holds up the page."""
    damaged = saved.damaged_documents()
    for document in damaged:
        _offer_repair(saved, document)
    is_blocked = any(map(is_essential, damaged))
    if not is_blocked and (user := signed_in_user()) and not may_open(saved, user):
        st.subheader("This study is no longer shared with you", anchor=False)
        _button("Remove my copy", "dead-copy", partial(_remove, saved))
        is_blocked = True
    if is_blocked:
        st.button("Open another study", on_click=session.leave_study, args=(saved,))
    return not is_blocked


def _offer_repair(saved: SavedStudy, document: str) -> None:
    what = "A pinned figure" if document.startswith("pin-") else f"This study's {document}.json"
    with st.container(border=True, key=f"damaged-{document}"):
        st.warning(plain(f"{what} is damaged or missing. Its other files are not affected."))
        with st.container(horizontal=True):
            if saved.has_good_copy(document):
                _button("Restore its last good copy", document, partial(saved.restore, document))
            if document != RECORD:
                _button("Go on without it", document, partial(saved.set_aside, document))
            elif not saved.has_good_copy(document):
                st.write(
                    plain(f"Restore it in {saved.folder} from a backup, or open the data again.")
                )


def _button(label: str, key: str, repair: Callable[[], None]) -> None:
    if st.button(label, f"{label}-{key}"):
        repair()
        st.rerun()


def _remove(saved: SavedStudy) -> None:
    remove_study(saved)
    session.leave_study()
