"""Figures of one pair of labels, by subject and on the tissue, and the report's full set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import ImageColor

from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.figures import Contrast
from cellecm_core.analyses.interactions.contacts import PAIR
from cellecm_core.analyses.interactions.heatmaps import (
    BLOCKS,
    TOO_RARE,
    Pair,
    blocks_of,
    condition_heatmaps,
    difference_heatmap,
    in_block,
)
from cellecm_core.analyses.interactions.measure import FEWEST_CONTACTS, Interactions
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.plotting.chart import Chart, label_axis, new_figure
from cellecm_core.plotting.style import GREY, Style, plotly_text
from cellecm_core.plotting.tissue import Links, Marks, TissueView, graph_panel, label_marks
from cellecm_core.stats.enrichment import LOWEST_EFFECT, enrichment
from cellecm_core.stats.fdr import ALPHA

_HIGHLIGHTS = ("#ff0a78", "#0a64ff", "#00b32c")


def rows_of(table: pd.DataFrame, pair: Pair) -> pd.DataFrame:
    return table[(table["from_label"] == pair[0]) & (table["to_label"] == pair[1])]


def strongest_pair(result: Interactions, block: str, contrast: Contrast) -> Pair:
    """The clearest difference between the conditions, or else the strongest enrichment."""
    if result.comparison.column:
        rows = result.comparison.tests_of(contrast)
        rows = rows.assign(rank=rows["q"].fillna(2).clip(lower=ALPHA))
    else:
        means = result.table.groupby(list(PAIR), observed=True)["effect"].mean()
        rows = means.reset_index().assign(rank=0)
    rows = in_block(rows, result, block).sort_values(["rank", "effect"], ascending=[True, False])
    return rows["from_label"].iloc[0], rows["to_label"].iloc[0]


def pair_chart(result: Interactions, style: Style, pair: Pair, contrast: Contrast) -> Chart:
    comparison = result.comparison
    subjects = shared.coded_subjects(rows_of(comparison.subjects, pair), style)
    subjects = subjects[subjects["family"] == "contact"]
    subjects = subjects.assign(value=enrichment(subjects["value"]))
    conditions = comparison.conditions or ("",)
    figure = new_figure("", "log₂ (observed / expected)", 330, showlegend=False)
    places = subjects["condition"].map(conditions.index)
    paired = subjects[subjects["subject"].duplicated(keep=False)]
    for _, rows in paired.groupby("subject"):
        x = places[rows.index].sort_values()
        line = {"color": GREY, "width": 1}
        figure.add_scatter(x=x, y=rows["value"][x.index], mode="lines", line=line, hoverinfo="skip")
    shared.add_subject_points(figure, subjects, places, 0.6, comparison, style, paired["subject"])
    figure.update_xaxes(label_axis([plotly_text(name) for name in conditions]))
    figure.update_yaxes(rangemode="tozero", zerolinecolor=GREY, hoverformat=".2f")
    caption = (
        f"A point is a subject and a bar the mean; 0 is chance, and {LOWEST_EFFECT} the floor."
    )
    for _, test in rows_of(comparison.tests_of(contrast), pair).iterrows():
        outcome = test["reason"] or shared.verdict(test).removesuffix(" *")
        caption += f" For {shared.contrast_name(comparison.column, contrast)}: {outcome}."
    if subjects.empty:
        caption = f"No subject has a value for this pair. {TOO_RARE}"
    return Chart(f"{style.name(pair[0])} → {style.name(pair[1])}", caption, figure, subjects)


def pair_view(result: Interactions, style: Style, pair: Pair, rois: Sequence[str]) -> TissueView:
    cohort, panels = RoiGraphs.of(style.study, result.settings.graphs), []
    ends = [style.study.type_groups.get(label, (label,)) for label in pair]
    first, second = (np.isin(cohort.labels, end) for end in ends)
    names = [style.name(label) for label in pair]
    members = {style.name(label) for end in ends for label in end}
    for roi in rois:
        graph = cohort.graph(roi)
        edges = graph.pairs()
        a, b = graph.label[edges].T
        edges = edges[(first[a] & second[b]) | (first[b] & second[a])]
        marks = [
            _enlarged(layer)
            if layer.name in members
            else replace(layer, name="", colour=GREY, opacity=0.18)
            for layer in label_marks(graph, style)
        ]
        marks.sort(key=lambda layer: bool(layer.name))
        links = [Links(" – ".join(names), _standing_out(pair, style), edges, 3, 1, on_top=True)]
        panel = graph_panel(graph, style, marks, links)
        panels.append(
            replace(panel, title=f"{panel.title} · {len(edges):,} edge{'s' * (len(edges) != 1)}")
        )
    return TissueView(
        "These contacts on the tissue",
        "Lines join the pair, and all else is grey. Scroll to zoom.",
        panels,
    )


def measure_interactions_figures(result: Interactions, style: Style) -> list[Chart | TissueView]:
    contrast, figures = shared.first_contrast(result.comparison), []
    blocks = [block for block in blocks_of(result) if block != "all"]
    for block in blocks:
        charts = [condition_heatmaps(result, style, block)]
        charts += [difference_heatmap(result, style, block, c) for c in result.comparison.contrasts]
        figures += [replace(chart, title=f"{BLOCKS[block]} · {chart.title}") for chart in charts]
    pair = strongest_pair(result, blocks[0], contrast)
    rois = typical_pair_rois(result, style, pair, contrast) if style.same_tissue else []
    tissue = [pair_view(result, style, pair, rois)] if rois else []
    return [*figures, pair_chart(result, style, pair, contrast), *tissue]


def typical_pair_rois(
    result: Interactions, style: Style, pair: Pair, contrast: Contrast
) -> list[str]:
    values = rows_of(result.table, pair).set_index("roi")[["effect"]]
    return shared.typical_rois(values, style, result.comparison.column, contrast)


def measure_interactions_methods(result: Interactions) -> str:
    settings = result.settings
    statistic = {
        "classic": "the mean number of B neighbours per A node",
        "histocat": "the mean number of B neighbours per A node that had any",
        "patch": f"the share of A nodes with at least {settings.min_neighbours} B neighbours",
    }[settings.method]
    null = {
        "shift": "the map of cell types was shifted by a random offset, wrapping at the edges",
        "shuffle": "cell labels were shuffled",
    }[settings.null]
    matrix = (
        " ECM labels were shuffled for ECM-ECM pairs. For cell-ECM pairs the matrix stayed fixed "
        f"and {null}."
    )
    return (
        f"For each ROI and pair of labels A and B, {statistic} was compared with "
        f"{settings.permutations:,} draws from a null (seed {settings.graphs.seed}). Cell labels "
        f"were "
        f"shuffled for cell-cell pairs.{matrix * bool(result.ecm_labels)} A pair was called "
        f"attracting or avoiding at one-sided p < {ALPHA}. Enrichment was the log2 of "
        f"observed / expected, floored at {LOWEST_EFFECT}, in ROIs where chance gave at least "
        f"{FEWEST_CONTACTS} contacts." + shared.comparison_methods(result.comparison, "Ratios")
    )


def _enlarged(layer: Marks) -> Marks:
    return replace(layer, radius_um=4) if layer.shape == "circle" else layer


def _standing_out(pair: Pair, style: Style) -> str:
    """The highlight colour that is least like either label's."""
    own = np.array([ImageColor.getrgb(style.colour(label)) for label in pair])
    return max(_HIGHLIGHTS, key=lambda one: np.abs(own - ImageColor.getrgb(one)).sum(axis=1).min())
