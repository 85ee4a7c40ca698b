"""The silhouette map and the search, on the Tune page."""

from typing import Any

import pandas as pd
import streamlit as st

from cellecm_core.analyses.niches.settings import GRAPH_NAMES
from cellecm_core.analyses.silhouettes.declaration import SILHOUETTES
from cellecm_core.analyses.silhouettes.figures import silhouette_map_chart
from cellecm_core.analyses.silhouettes.grid import CLUSTER_COUNTS, PATCH_SIZES_UM, check_mappable
from cellecm_core.analyses.tuning import figures
from cellecm_core.analyses.tuning.declaration import TUNE
from cellecm_core.analyses.tuning.settings import SearchSettings
from cellecm_core.analyses.tuning.tune import Tuning, check_tunable
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls
from cellecm_core.ui.display import show
from cellecm_core.ui.frame import missing
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.reproduce import on_screen
from cellecm_core.ui.text import plain


def silhouette_section(study: Study, settings: GraphSettings) -> None:
    check_mappable(study)
    result = job_result(SILHOUETTES, study, settings, "Draw the map")
    if result is None:
        shared.graph_meanwhile(study, settings)
        return
    on_screen(SILHOUETTES, settings)
    clusters = clusters_if_any(study, settings) if settings.k_ecm == "auto" else None
    chosen = settings.patch_size_um, clusters.k if clusters else int(settings.k_ecm)
    if cell := shared.clicked_cell(
        lambda style: silhouette_map_chart(result, style, chosen), "silhouette-map"
    ):
        size_um, k = PATCH_SIZES_UM[cell[1]], CLUSTER_COUNTS[cell[0]]
        controls.store(GraphSettings, patch_size_um=size_um, k_ecm=k)
        st.rerun()
    in_use = f"In use: P_size {chosen[0]:g} µm, K_ECM {chosen[1]}."
    st.markdown(plain(f"{in_use} Click a thumbnail to use its settings on every page."))


def search_section(study: Study, settings: GraphSettings) -> Tuning | None:
    try:
        check_tunable(study)
    except InputError as error:
        shared.graph_meanwhile(study, settings)
        missing(str(error))
    tuning = job_result(
        TUNE, study, controls.current(SearchSettings), "Start the search", live=_live
    )
    if tuning is None:
        st.caption(
            "The search looks for the N_edge and distances under which a cell's neighbours say "
            "most about its type, and then scores them on subjects that it has not seen."
        )
        shared.graph_meanwhile(study, settings)
        return None
    _headline(tuning, settings)
    show(lambda style: figures.score_table(tuning), "tuning-scores")
    left, right = st.columns(2, gap="large")
    with left:
        show(lambda style: figures.type_gain_chart(tuning, style), "type-gain")
    with right:
        show(lambda style: figures.progress_chart(tuning.trials), "search")

    show(lambda style: figures.effect_chart(tuning.trials), "effects")
    names = {graph: name for graph, name in GRAPH_NAMES.items() if graph in tuning.confusions}
    graph = shared.switch("Confusion", names)
    show(lambda style: figures.confusion_chart(tuning, style, graph), "confusion")
    return tuning


def _live(published: dict[str, Any]) -> None:
    trials = pd.DataFrame(published["trials"])
    show(lambda style: figures.progress_chart(trials), "live-search")
    show(lambda style: figures.effect_chart(trials), "live-effects")


def _headline(tuning: Tuning, settings: GraphSettings) -> None:
    f1 = tuning.scores.set_index(["graph", "settings"])["f1"]
    *cards, action = st.columns(len(tuning.confusions) + 1, vertical_alignment="center")
    for card, graph in zip(cards, tuning.confusions, strict=True):
        gain = f1[graph, "tuned"] - f1[graph, "default"]
        card.metric(
            f"{GRAPH_NAMES[graph]}, held-out macro F1",
            f"{f1[graph, 'tuned']:.1%}",
            f"{100 * gain:+.1f} points against the defaults",
            border=True,
        )
    applied = settings == settings.but(**tuning.best)
    action.button(
        "The best settings are in use" if applied else "Apply the best settings",
        type="primary",
        icon=":material/check:",
        disabled=applied,
        on_click=controls.storing(GraphSettings, **tuning.best),
    )
    best = [f"{figures.TITLES[name]} {value:g}" for name, value in tuning.best.items()]
    action.caption(plain(" · ".join(best)))
    if gain <= 0:
        st.info("On held-out subjects the search did no better than the default settings.")
