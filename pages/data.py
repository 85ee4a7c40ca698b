import streamlit as st

from cellecm_core.engine.errors import counted
from cellecm_core.io.reader import CheckFailedError
from cellecm_core.study import UNTYPED
from cellecm_core.ui import session
from cellecm_core.ui.cell_types import cell_types_tab
from cellecm_core.ui.design_editor import design_tab
from cellecm_core.ui.frame import heading, undo_buttons
from cellecm_core.ui.gallery import overview
from cellecm_core.ui.import_review import bullets, ecm_picker, import_review
from cellecm_core.ui.open_study import UNREVIEWED, study_opener
from cellecm_core.ui.regions_tab import regions_tab
from cellecm_core.ui.reproduce import reproduce_reading
from cellecm_core.ui.sample_editor import samples_tab
from cellecm_core.ui.staining_tab import staining_tab
from cellecm_core.ui.text import plain
from cellecm_core.workspace.store import RECORD
from cellecm_core.workspace.studies import read_saved

saved = session.saved_study()
with st.sidebar:
    study_opener()

try:
    with st.spinner("Reading the files"):
        session.whole_study()
    to_review = read_saved(saved) if saved.read(RECORD).get(UNREVIEWED) else None
except CheckFailedError as failure:
    to_review = failure.reading
if to_review:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.subheader(plain(f"Was {saved.name} read correctly?"), anchor=False, width="stretch")
        undo_buttons()
    import_review(to_review)
    st.stop()

# Edits are to the whole study; only the overview and the staining follow the cohort filter.
study = heading("What did I load, was it read correctly, and is the staining even?", filtered=False)
names = ["Overview", "Staining", "Cell types", "Regions", "Samples", "Design", "Files and columns"]
tab_key = session.key("data-tab")
first, staining, types, regions, samples, design, files = st.tabs(
    names, key=tab_key, on_change="rerun"
)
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
        cohort = session.study()
        if cohort.notes:
            with st.expander(
                f"Input check: {counted(len(cohort.notes), 'note')}", icon=":material/info:"
            ):
                st.markdown(bullets(cohort.notes))
        overview(cohort)
        reproduce_reading()
elif staining.open:
    with staining:
        staining_tab(session.study())
elif types.open:
    with types:
        cell_types_tab(study)
elif regions.open:
    with regions:
        regions_tab(study)
elif samples.open:
    with samples:
        samples_tab(study)
elif design.open:
    with design:
        design_tab(study)
else:
    with files:
        import_review(read_saved(saved))
