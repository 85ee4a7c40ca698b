"""The four-region simulation on the Validation page."""

from functools import lru_cache, partial

import streamlit as st

from cellecm_core.analyses.recovery import figures
from cellecm_core.analyses.recovery.recover import GRAPHS, recover_regions
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.four_regions import four_regions_cohort
from cellecm_core.ui.display import show
from cellecm_core.ui.reproduce import recipe

_cohort = lru_cache(maxsize=4)(four_regions_cohort)


def render() -> None:
    seed = st.sidebar.number_input(
        "Seed", 0, 9999, help="Each seed grows another tissue.", key="regions-seed"
    )
    study = _cohort(seed)
    with st.spinner("Running four methods on two graphs…"):
        result = recover_regions(study)
    style = Style(study)
    show(partial(figures.truth_view, result), "regions", style=style, height=340)
    for graph in GRAPHS:
        show(partial(figures.recovered_view, result, graph=graph), f"regions-{graph}", style=style)
    for column, measure in zip(st.columns(3, gap="medium"), ("ari", "nmi", "ari_3_4"), strict=True):

        def chart(style: Style, measure: str = measure) -> Chart:
            return figures.recovery_chart(result, measure)

        with column:
            show(chart, f"regions-{measure}", style=style)
    recipe(
        f"cellecm simulate four-regions --seed {seed} --out four-regions\n"
        "cellecm niches four-regions --out niches --types all",
        "from cellecm_core import recover_regions, simulate_study\n\n"
        f"result = recover_regions(simulate_study('four-regions', {seed}))",
    )
