"""Getting a study out: exports, a packed file, and read-only sharing on a lab server."""

import io
import tempfile
import zipfile
from pathlib import Path

import streamlit as st

from cellecm_core.analyses.niches.settings import NicheSettings
from cellecm_core.export.graphs import export_graphs
from cellecm_core.export.settings import ExportSettings
from cellecm_core.graph.roi_graphs import possible_nodes
from cellecm_core.io.file_names import file_stem
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.login import signed_in_user
from cellecm_core.ui.reproduce import study_recipe
from cellecm_core.workspace import lab
from cellecm_core.workspace.handover import models_of
from cellecm_core.workspace.packing import SUFFIX, pack_study, packed_bytes
from cellecm_core.workspace.stored_settings import LAST_SHOWN, SETTINGS, following

_FORMATS = {"h5ad": "h5ad (scanpy, squidpy)", "graphml": "GraphML", "pyg": "PyTorch Geometric"}
# A download passes through memory; the command streams to disk.
_LARGEST_DOWNLOAD_BYTES = 2_000_000_000
_EXPORTED_NODE_BYTES = 70


def sharing_section(study: Study) -> None:
    left, right = st.columns(2, gap="medium")
    with left.container(border=True, height="stretch"):
        settings = _export(study)
    with right.container(border=True, height="stretch"):
        _pack(session.whole_study())
    if user := signed_in_user():
        with st.container(border=True):
            _share(user)
    study_recipe("export", "to_anndata", settings)


def _export(study: Study) -> ExportSettings:
    saved = session.saved_study()
    st.markdown("**Export the graphs**")
    chosen = controls.choice(
        ExportSettings, "format", list(_FORMATS), st.radio, format_func=_FORMATS.__getitem__
    )
    shown = NicheSettings.recorded(saved.read(LAST_SHOWN).get("niches", {}))
    settings = ExportSettings.of(following(shown, saved.read(SETTINGS)), format=chosen)
    settings = settings.but(niches="niches" in saved.read(LAST_SHOWN))
    nodes = sum(possible_nodes(study, roi, settings.graphs) for roi in study.rois)
    if nodes * _EXPORTED_NODE_BYTES > _LARGEST_DOWNLOAD_BYTES:
        st.caption(
            "These graphs are too large for a browser download. Export them with the command "
            "under Reproduce this page."
        )
        return settings
    st.caption(
        "With the current graph settings"
        + (" and niches." if settings.niches else ". Open the Niches page first to include niches.")
    )

    def content() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            files = export_graphs(study, settings, Path(folder))
            if chosen == "h5ad":
                return files[0].read_bytes()
            with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
                for file in files:
                    archive.write(file, file.name, compresslevel=1)
            return buffer.getvalue()

    suffix = ".h5ad" if chosen == "h5ad" else f"-{chosen}.zip"
    st.download_button(
        "Export",
        session.on_download(content),
        file_stem(saved.name) + suffix,
        icon=":material/download:",
        on_click="ignore",
    )
    return settings


def _pack(study: Study) -> None:
    saved, workspace = session.saved_study(), session.workspace()
    st.markdown("**Pack the study for a colleague**")
    cards = {path.stem: path for path in sorted(workspace.models.glob("[!.]*.json"))}
    own = [card.stem for card in models_of(study, workspace)]
    names = st.multiselect("Models to include", list(cards), own) if cards else []
    size = packed_bytes(saved)
    st.caption(
        f"One file of at most {size / 1e6:,.0f} MB with the input files, settings, results and "
        "pins, under their real names. Your colleague opens it on the Data page."
    )
    if size > _LARGEST_DOWNLOAD_BYTES:
        st.caption("This study is too large for a browser download. Pack it with:")
        st.code(f'cellecm pack "{saved.folder}" --out study{SUFFIX}', language="bash")
        return

    def content() -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            pack_study(saved, [cards[name] for name in names], Path(folder) / "study")
            return (Path(folder) / "study").read_bytes()

    st.download_button(
        "Pack",
        session.on_download(content),
        file_stem(saved.name) + SUFFIX,
        icon=":material/inventory_2:",
        on_click="ignore",
    )


def _share(user: str) -> None:
    saved = session.saved_study()
    st.markdown("**Share read-only on this server**")
    if lab.origin_of(saved):
        st.caption("This study was shared with you. Only its owner can share it further.")
        return
    readers, key = saved.read(lab.SHARING).get("readers", []), session.key("readers")
    st.multiselect(
        "Who may open it",
        readers,
        readers,
        key=key,
        accept_new_options=True,
        placeholder="Type the address with which they log in",
        on_change=session.editing(lambda own: lab.share(own, user, st.session_state[key])),
    )
    st.caption(
        "They get their own copy of your settings, results and models, and cannot change yours."
    )
