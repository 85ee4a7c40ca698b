"""The paper's two classification studies on the Validation page."""

from functools import lru_cache, partial
from typing import Any

import pandas as pd
import streamlit as st

from cellecm_core.analyses.classify.declaration import CLASSIFY, NOISE_CURVE
from cellecm_core.analyses.classify.explanation_figures import condition_types_chart
from cellecm_core.analyses.classify.noise_curve import NOISE_LEVELS, noise_table
from cellecm_core.analyses.classify.results import Classification
from cellecm_core.analyses.classify.settings import PART_NAMES, ClassifySettings
from cellecm_core.analyses.classify.validation_figures import noise_chart, truth_view
from cellecm_core.engine.flags import flag_words
from cellecm_core.engine.recipes import python_call
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.catalogue import simulate_study
from cellecm_core.simulate.paper_studies import PLANTED, Planted
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.classify_page import live_losses, top_share_slider
from cellecm_core.ui.display import show
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.reproduce import recipe
from cellecm_core.ui.text import plain
from cellecm_core.workspace.jobs import Job
from cellecm_core.workspace.results import finished_result

# A title, a description, and the graphs that hold the planted edges.
_SIMULATIONS = {
    "ecm-ecm": ("ECM-ECM", "The mesh touches the ring, or stops short.", ["joint", "ecm"]),
    "cell-ecm": ("Cell-ECM", "One condition adds 50 E cells.", ["cell-ecm", "joint"]),
    "cell-ecm-equal": (
        "Equal composition",
        "Both have E cells, on different matrix.",
        ["joint", "cell-ecm"],
    ),
}
_cohort = lru_cache(maxsize=3)(simulate_study)


def render() -> None:
    with st.sidebar:
        name, settings = _controls()
    with st.spinner("Growing 40 ROIs…"):
        study = _cohort(name, settings.graphs.seed)
    style, planted = Style(study), PLANTED[name]
    live = partial(live_losses, preset=settings.preset)
    result = job_result(CLASSIFY, study, settings, "Train at this noise", live=live, about=name)
    if result:
        st.info(plain(f"{result.verdict} {_ranks(result, planted)}"), icon=":material/insights:")
    top_share = top_share_slider(st.sidebar, 0.5, key="networks-top") if result else 0
    rois = [study.rois[0], study.rois[-1]]
    view = partial(truth_view, planted, settings, rois=rois, result=result, top_share=top_share)
    show(view, "networks-truth", style=style, height=430)

    curve, types = st.columns(2, gap="large")
    with curve:
        _noise_section(study, settings, style, name)
    if result:
        with types:
            for number, condition in enumerate(planted):
                chart = partial(condition_types_chart, result, condition)
                show(chart, f"networks-types-{number}", style=style)
    call = python_call(
        "classify", settings.changed(), f"simulate_study({name!r}, {settings.graphs.seed})"
    )
    recipe(
        f"cellecm simulate {name} --seed {settings.graphs.seed} --out {name}\n"
        f"cellecm classify {name} --out classify-results {' '.join(flag_words(settings))}",
        f"from cellecm_core import classify, simulate_study\n\nresult = {call}",
    )


def _controls() -> tuple[str, ClassifySettings]:
    name = st.radio(
        "Simulation",
        list(_SIMULATIONS),
        format_func=lambda name: _SIMULATIONS[name][0],
        captions=[description for _, description, _ in _SIMULATIONS.values()],
        **controls.remembered("networks_simulation", "ecm-ecm", _SIMULATIONS.__contains__),
    )
    noise = st.select_slider(
        "Noise",
        NOISE_LEVELS,
        help="The share of nodes whose labels are shuffled.",
        **controls.remembered("networks_noise", NOISE_LEVELS[0]),
    )
    graph = st.selectbox(
        "Graph",
        _SIMULATIONS[name][2],
        format_func=PART_NAMES.__getitem__,
        **controls.remembered(f"networks_graph_{name}", _SIMULATIONS[name][2][0]),
    )
    seed = st.number_input(
        "Seed",
        0,
        9999,
        help="Each seed grows another cohort.",
        **controls.remembered("networks_seed", 0),
    )
    # One split is enough for 40 independent ROIs, and the curve trains six times over.
    chosen = {"graph": graph, "noise": noise, "seed": seed}
    return name, ClassifySettings.of(target="condition", repeats=1, **chosen)


def _ranks(result: Classification, planted: Planted) -> str:
    ranks = result.edge_types.set_index(["condition", "label_a", "label_b"])["rank"]
    return " ".join(
        f"For '{condition}', the planted {'–'.join(ends)} edges rank "
        f"{ranks.get((condition, *ends), 'nowhere')} of {len(ranks[condition])}."
        for condition, ends in planted.items()
    )


def _noise_section(study: Study, settings: ClassifySettings, style: Style, about: str) -> None:
    """The whole curve once it has run; until then, the levels that the user has trained."""
    saved, whole = session.saved_study(), settings.but(noise=0)

    def live(published: dict[str, Any]) -> None:
        table = pd.DataFrame(published["curve"]) if "curve" in published else noise_table([])
        st.plotly_chart(noise_chart(table, settings.noise).figure, key="networks-live-curve")

    if Job.of(saved, NOISE_CURVE, study, whole).state() != "running":
        levels = (
            finished_result(saved, CLASSIFY, study, settings.but(noise=one)) for one in NOISE_LEVELS
        )
        done = finished_result(saved, NOISE_CURVE, study, whole)
        table = done.table if done else noise_table(filter(None, levels))
        show(lambda style: noise_chart(table, settings.noise), "networks-curve", style=style)
    job_result(NOISE_CURVE, study, whole, "Train at every noise level", live=live, about=about)
