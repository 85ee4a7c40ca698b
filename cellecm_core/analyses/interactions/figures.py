"""Figures of one pair of labels, by subject and on the tissue, and the report's full set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import ImageColor

from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.comparison import ranked
from cellecm_core.analyses.features.legends import with_basis, with_subjects
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.interactions.contacts import PAIR, Sets
from cellecm_core.analyses.interactions.heatmaps import (
    BLOCKS,
    block_tests,
    blocks_of,
    condition_heatmaps,
    difference_heatmap,
    findings_list,
    in_block,
    pair_name,
)
from cellecm_core.analyses.interactions.measure import (
    FEWEST_CONTACTS,
    UNMEASURED,
    Interactions,
    Pair,
)
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import GREY, Style
from cellecm_core.plotting.tissue import Links, Marks, TissueView, graph_panel, label_marks
from cellecm_core.stats.enrichment import LOWEST_EFFECT, enrichment
from cellecm_core.stats.fdr import ALPHA

_HIGHLIGHTS = ("#ff0a78", "#0a64ff", "#00b32c")


def strongest_pair(result: Interactions, block: str, contrast: Contrast) -> Pair:
    """The clearest difference between the conditions, or else the strongest enrichment."""
    rows = ranked(block_tests(result, block, contrast)) if result.comparison.column else None
    if rows is None or rows.empty:
        means = result.table.groupby(list(PAIR), observed=True)["effect"].mean().reset_index()
        rows = in_block(means, result, block).sort_values("effect", ascending=False)
    return rows["from_label"].iloc[0], rows["to_label"].iloc[0]


def pair_chart(result: Interactions, style: Style, pair: Pair, contrast: Contrast) -> Chart:
    comparison, row = result.comparison, result.row_of(pair)
    subjects = comparison.subjects_of(np.arange(len(comparison.keys)) == row)
    subjects = shared.coded_subjects(subjects, style)
    logs = subjects.assign(value=enrichment(subjects["value"]))
    figure = shared.subject_chart(comparison, logs, style, "Contacts: observed / expected")
    figure.update_yaxes(shared.fold_axis(logs["value"].to_numpy(), "{}"), rangemode="tozero")
    figure.update_traces(hovertemplate="%{text}<extra></extra>", selector={"mode": "markers"})
    figure.update_traces(hoverinfo="skip", selector={"mode": "lines"})
    bar = " and a bar the mean" * (not comparison.is_trend)
    caption = f"A point is a subject{bar}; 1 is chance, and {2**LOWEST_EFFECT} the floor."
    if comparison.column:
        outcome = shared.verdict(comparison.tests_of(contrast).iloc[row])
        caption += f" Effect: {outcome}."
    if subjects.empty:
        caption = f"{UNMEASURED}."
    title = pair_name(style, pair, comparison.keys["family"].iloc[row])
    chart = Chart(title, caption, figure, subjects)
    chart = with_subjects(chart, subjects, comparison.column, "observed_over_expected")
    return with_basis(chart, comparison, contrast)


def compartments_table(result: Interactions, style: Style) -> Chart:
    rows = [
        {"compartment": name, "labels": ", ".join(map(style.name, labels))}
        for name, labels in result.members.items()
    ]
    return Chart(
        "Compartments and groups",
        "The labels of a compartment keep apart from the rest, over all ROIs. Contacts are judged "
        "given them, and how they border on each other is tested as mixing.",
        None,
        pd.DataFrame(rows),
    )


def pair_view(result: Interactions, style: Style, pair: Pair, rois: Sequence[str]) -> TissueView:
    style = shared.comparing(style, result.comparison.column)
    return contact_view(style, result.settings.graphs, result.members, pair, rois)


def contact_view(
    style: Style, settings: GraphSettings, sets: Sets, pair: Pair, rois: Sequence[str]
) -> TissueView:
    """`sets` has the labels behind the names of compartments."""
    cohort, panels = RoiGraphs.of(style.study, settings), []
    ends = [{**style.study.type_groups, **sets}.get(name, (name,)) for name in pair]
    first, second = (np.isin(cohort.labels, end) for end in ends)
    if not all(end[len(style.study.cell_types) :].any() for end in (first, second)):
        cohort = cohort.sparing("dmax_ee_um")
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
        links = [
            Links(
                " – ".join(names),
                _standing_out((ends[0][0], ends[1][0]), style),
                edges,
                3,
                1,
                on_top=True,
            )
        ]
        panel = graph_panel(graph, style, marks, links)
        panels.append(
            replace(panel, title=f"{panel.title} · {len(edges):,} edge{'s' * (len(edges) != 1)}")
        )
    return TissueView(
        "These contacts on the tissue",
        "Lines join the pair, and all else is grey.",
        panels,
    )


def measure_interactions_figures(result: Interactions, style: Style) -> list[Chart | TissueView]:
    contrast, figures = shared.first_contrast(result.comparison), []
    blocks = [block for block in blocks_of(result) if block != "all"]
    for block in blocks:
        charts = [condition_heatmaps(result, style, block)]
        for one in result.comparison.contrasts:
            listed = findings_list(result, style, block, one)
            charts += [difference_heatmap(result, style, block, one), listed]
        figures += [replace(chart, title=f"{BLOCKS[block]} · {chart.title}") for chart in charts]
    figures += [compartments_table(result, style)] if result.members else []
    pair = strongest_pair(result, blocks[0], contrast)
    rois = typical_pair_rois(result, style, pair, contrast) if style.same_tissue else []
    tissue = [pair_view(result, style, pair, rois)] if rois else []
    return [*figures, pair_chart(result, style, pair, contrast), *tissue]


def typical_pair_rois(
    result: Interactions, style: Style, pair: Pair, contrast: Contrast
) -> list[str]:
    row, column = result.row_of(pair), result.comparison.column
    return shared.illustrating_rois(result.features, row, style, column, contrast)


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
    between = {
        "compartments": "Labels were grouped into compartments by their avoidance over all ROIs, "
        "blind to any condition. A pair's edges were set against those expected from the edges "
        "between their compartments and each label's share of its own; edges between compartments "
        "(mixing), against those expected from their shares of the ROI.",
        "roi": "Enrichment was observed / expected, weighted by the edges that chance gives.",
        "roi-mean": "Enrichment was observed / expected, in ROIs where chance gave at least "
        f"{FEWEST_CONTACTS} contacts.",
    }[settings.chance]
    return (
        f"For each ROI and pair of labels A and B, {statistic} was compared with "
        f"{settings.permutations:,} draws from a null (seed {settings.graphs.seed}). Cell labels "
        f"were "
        f"shuffled for cell-cell pairs.{matrix * bool(result.ecm_labels)} A pair was called "
        f"attracting or avoiding at one-sided p < {ALPHA}. {between}"
        + shared.comparison_methods(result.comparison, "These")
    )


def _enlarged(layer: Marks) -> Marks:
    return replace(layer, radius_um=4) if layer.shape == "circle" else layer


def _standing_out(pair: Pair, style: Style) -> str:
    """The highlight colour that is least like either label's."""
    own = np.array([ImageColor.getrgb(style.colour(label)) for label in pair])
    return max(_HIGHLIGHTS, key=lambda one: np.abs(own - ImageColor.getrgb(one)).sum(axis=1).min())
