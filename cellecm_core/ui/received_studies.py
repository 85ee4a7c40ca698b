"""Studies from colleagues: packed files, and those shared on a lab server."""

import tempfile
from pathlib import Path

import streamlit as st

from cellecm_core.ui import session
from cellecm_core.ui.login import signed_in_user
from cellecm_core.ui.text import plain
from cellecm_core.ui.uploader import uploader
from cellecm_core.workspace import lab
from cellecm_core.workspace.packing import SUFFIX, unpack_study


def received_studies() -> None:
    if user := signed_in_user():
        for original in lab.shared_with(user):
            label = plain(f"{original.name}, shared by {original.read(lab.SHARING)['owner']}")
            if st.button(label, key=f"shared-{original.folder}", icon=":material/group:"):
                session.switch_to(lab.open_shared(original, user))
                st.rerun()
    upload = uploader("a study", f"A packed study ({SUFFIX})", SUFFIX)
    if upload and st.button("Open the packed study", type="primary"):
        with st.spinner("Unpacking"), tempfile.TemporaryDirectory() as folder:
            packed = Path(folder) / f"upload{SUFFIX}"
            packed.write_bytes(upload.getbuffer())
            session.switch_to(unpack_study(packed, session.workspace()))
        st.rerun()
