import streamlit as st

from cellecm_core.io.findings import counted
from cellecm_core.io.reader import CheckFailedError
from cellecm_core.study import UNTYPED
from cellecm_core.ui import session
from cellecm_core.ui.cell_types import cell_types_tab
from cellecm_core.ui.frame import heading
from cellecm_core.ui.gallery import overview
from cellecm_core.ui.import_review import bullets, ecm_picker, import_review
from cellecm_core.ui.open_study import UNREVIEWED, study_opener
from cellecm_core.ui.reproduce import reproduce_reading
from cellecm_core.ui.sample_editor import samples_tab
from cellecm_core.ui.text import plain
from cellecm_core.workflow.studies import read_saved
from cellecm_core.workflow.workspace import RECORD

saved = session.saved_study()
with st.sidebar:
    study_opener()

try:
    with st.spinner("Reading the files"):
        session.study()
    to_review = read_saved(saved) if saved.read(RECORD).get(UNREVIEWED) else None
except CheckFailedError as failure:
    to_review = failure.reading
if to_review:
    st.subheader(plain(f"Was {saved.name} read correctly?"), anchor=False)
    import_review(to_review)
    st.stop()

study = heading("What did I load, and was it read correctly?")
names = ["Overview", "Cell types", "Samples", "Files and columns"]
tab_key = session.key("data-tab")
first, types, samples, files = st.tabs(names, key=tab_key, on_change="rerun")
if not files.open:
    with st.sidebar:
        ecm_picker(list(study.channels), study)
if first.open:
    with first:
        if study.cell_types == (UNTYPED,):
            st.button(
                "The cells have no types yet. Make them",
                icon=":material/arrow_forward:",
                type="primary",
                on_click=lambda: st.session_state.update({tab_key: "Cell types"}),
            )
        if study.notes:
            with st.expander(
                f"Input check: {counted(len(study.notes), 'note')}", icon=":material/info:"
            ):
                st.markdown(bullets(study.notes))
        overview(study)
        reproduce_reading()
elif types.open:
    with types:
        cell_types_tab(study)
elif samples.open:
    with samples:
        samples_tab(study)
else:
    with files:
        import_review(read_saved(saved))
