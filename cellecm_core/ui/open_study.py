"""Opening a study: a folder, an upload, a demo or a recent one."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import streamlit as st

from cellecm_core.engine.errors import InputError, counted
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.layout import find_layout
from cellecm_core.io.options import ImportOptions
from cellecm_core.study.names import image_stem
from cellecm_core.ui import session
from cellecm_core.ui.text import plain
from cellecm_core.ui.uploader import uploader
from cellecm_core.workspace import studies
from cellecm_core.workspace.demos import DEMOS, saved_demo
from cellecm_core.workspace.store import RECORD, SavedStudy

# A record's flag: the user has yet to see how the files were read.
UNREVIEWED = "unreviewed"
_PATH, _FAILURE, _UPLOADS = "open-path", "open-failure", "uploads-so-far"
_MOST_RECENT = 6
# Streamlit's "Press Enter" hint would cover the path.
_STYLE = """<style>
.st-key-open-path [data-testid="InputInstructions"] { display: none; }
[class*="st-key-study-button-"] button { min-height: 1.6rem; text-align: left; }
</style>"""


def study_opener() -> None:
    st.html(_STYLE)
    with st.form("open", border=False):
        st.text_input(
            "Folder or cell table",
            key=_PATH,
            placeholder="Paste a path",
            help="The files stay where they are, and are never changed.",
        )
        st.form_submit_button(
            "Open", icon=":material/folder_open:", width="stretch", on_click=_opening(_typed)
        )
    with st.popover("Upload", icon=":material/upload:", width="stretch", key=_upload_key("menu")):
        _uploader("Files or a zip", True)
        _uploader("A whole folder", "directory")
    colleague = st.popover(
        "From a colleague",
        icon=":material/group:",
        width="stretch",
        key="colleague",
        on_change="rerun",
    )
    if colleague.open:
        from cellecm_core.ui.received_studies import received_studies

        with colleague:
            received_studies()
    if failure := st.session_state.pop(_FAILURE, None):
        st.error(plain(failure), icon=":material/error:")

    current, space = session.saved_study(), session.workspace()
    own = [saved for saved in space.recent_studies() if saved.id not in DEMOS]
    if own:
        st.caption("Recent studies")
    for saved in own[:_MOST_RECENT]:
        _study_button(saved.name, saved.id, current, lambda saved=saved: saved)  # type: ignore[misc]
    if older := {saved.id: saved for saved in own[_MOST_RECENT:]}:
        st.selectbox(
            "Older studies",
            list(older),
            None,
            lambda study_id: older[study_id].name,
            key="older-study",
            on_change=_opening(lambda: older[st.session_state["older-study"]]),
        )
    st.caption("Synthetic demos")
    for name, title in DEMOS.items():
        _study_button(title, name, current, lambda name=name: saved_demo(space, name))  # type: ignore[misc]


def _study_button(
    title: str, study_id: str, current: SavedStudy, find: Callable[[], SavedStudy]
) -> None:
    is_open = study_id == current.id
    st.button(
        f"**{plain(title)}**" if is_open else plain(title),
        key=f"study-button-{study_id}",
        type="tertiary",
        icon=":material/radio_button_checked:" if is_open else ":material/radio_button_unchecked:",
        on_click=_opening(find),
    )


def _opening(find: Callable[[], SavedStudy]) -> Callable[[], None]:
    def open_found() -> None:
        try:
            session.switch_to(find())
        except (InputError, OSError) as error:
            st.session_state[_FAILURE] = str(error)

    return open_found


def _upload_key(name: str) -> str:
    """Changes after each upload, which closes the menu and frees the files' memory."""
    return f"upload-{name}-{st.session_state.get(_UPLOADS, 0)}"


def _uploader(label: str, kind: Literal[True, "directory"]) -> None:
    key = _upload_key(str(kind))
    files = uploader(
        "a folder" if kind == "directory" else "files", label, accept_multiple_files=kind, key=key
    )

    def uploaded() -> SavedStudy:
        st.session_state[_UPLOADS] = st.session_state.get(_UPLOADS, 0) + 1
        contents = [(file.name, file) for file in st.session_state[key]]
        return _for_review(studies.upload_study(session.workspace(), contents))

    if files:
        title = f"Open {counted(len(files), 'uploaded file')}"
        st.button(title, key=f"{key}-open", type="primary", on_click=_opening(uploaded))


def _typed() -> SavedStudy:
    if not st.session_state[_PATH].strip():
        raise InputError("Paste the path of a folder or a cell table first.")
    source, space = session.typed_path(st.session_state[_PATH]), session.workspace()
    known = (one for one in space.recent_studies() if source in (one.source, one.folder))
    if saved := next(known, None):
        return saved
    if source.suffix.lower() == ".cellecm":
        from cellecm_core.workspace.packing import unpack_study

        return unpack_study(source, space)
    if source.suffix.lower() == ".zip":
        with source.open("rb") as archive:
            return _for_review(studies.upload_study(space, [(source.name, archive)]))
    name = image_stem(source.name) if source.is_dir() else Path(source.stem).stem
    return _for_review(studies.link_study(space, source, name, ImportOptions()))


def _for_review(saved: SavedStudy) -> SavedStudy:
    """Keeps a source only where it holds something to read; any other fault can be mended."""
    try:
        find_layout(saved.source, ImportOptions(), Findings())
    except InputProblem:
        pass
    except (InputError, OSError) as error:
        message = str(error).replace(f"{saved.folder}", "upload")
        studies.remove_study(saved)
        raise InputError(message) from error
    saved.update(RECORD, {UNREVIEWED: True})
    return saved
