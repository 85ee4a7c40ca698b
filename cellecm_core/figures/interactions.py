"""Figures of the interaction test: heatmaps, one pair by subject, and its edges on the tissue."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import ImageColor

from cellecm_core.analysis.comparison import ALPHA
from cellecm_core.analysis.interactions import (
    FEWEST_CONTACTS,
    LOWEST_EFFECT,
    PAIR,
    Interactions,
)
from cellecm_core.analysis.roi_graphs import RoiGraphs
from cellecm_core.figures import comparison as shared
from cellecm_core.figures.chart import DIVERGING, Chart, new_figure
from cellecm_core.figures.comparison import Contrast
from cellecm_core.figures.heatmaps import heatmaps
from cellecm_core.figures.style import EDGE_NAMES, GREY, Style, plotly_text
from cellecm_core.figures.tissue import (
    Links,
    Marks,
    TissueView,
    graph_panel,
    label_marks,
    roi_title,
)

Pair = tuple[str, str]
BLOCKS = {kind: EDGE_NAMES[kind] for kind in ("cell-ecm", "cell-cell", "ecm-ecm")} | {"all": "All"}
_HIGHLIGHTS = ("#ff0a78", "#0a64ff", "#00b32c")
_TOO_RARE = f"An ROI counts only if chance would give it {FEWEST_CONTACTS} such contacts."
_BRIGHTEST_Z = 6
_GREY_MEANS = "Grey is not testable; hover for the reason."


def block_labels(result: Interactions, block: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The from-labels (columns) and to-labels (rows) of one of `BLOCKS`."""
    sides = {"cell": result.cell_types, "ecm": result.ecm_labels, "all": result.labels}
    ends = block.split("-")
    return sides[ends[0]], sides[ends[-1]]


def blocks_of(result: Interactions) -> dict[str, str]:
    """Those of `BLOCKS` that the study has."""
    if result.cell_types and result.ecm_labels:
        return BLOCKS
    only = "cell-cell" if result.cell_types else "ecm-ecm"
    return {only: BLOCKS[only]}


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
    rows = _in_block(rows, result, block).sort_values(["rank", "effect"], ascending=[True, False])
    return rows["from_label"].iloc[0], rows["to_label"].iloc[0]


def difference_heatmap(
    result: Interactions, style: Style, block: str, contrast: Contrast, pair: Pair | None = None
) -> Chart:
    column = result.comparison.column
    tests = _in_block(result.comparison.tests_of(contrast), result, block)
    hover = [
        f"{row.reason}.<br>{_TOO_RARE}"
        if row.reason
        else f"Difference {row.effect:+.2f}<br>p = {row.p:.2g}, q = {row.q:.2g}<br>"
        f"{row.n_condition} against {row.n_reference} subjects"
        for row in tests.itertuples()
    ]
    cells = tests.assign(
        value=tests["effect"].where(tests["p"].notna()),
        text=np.where(tests["q"] < ALPHA, "✱", ""),
        hover=hover,
    )
    return Chart(
        f"Change in enrichment: {shared.contrast_name(column, contrast)}",
        f"Red pairs touch more in {shared.condition_name(column, contrast[1])} and blue ones less, "
        f"each relative to chance; ✱ marks q < {ALPHA} over subjects. {_GREY_MEANS}",
        _heatmaps({"": cells}, result, style, block, "Δ log₂ ratio", pair),
        tests,
    )


def condition_heatmaps(
    result: Interactions, style: Style, block: str, pair: Pair | None = None
) -> Chart:
    table = _in_block(result.table, result, block)
    table = table[table["condition"].isin(result.comparison.conditions or [""])]
    sums = (
        table.assign(attracts=table["sigval"] > 0, avoids=table["sigval"] < 0)
        .groupby(["condition", *PAIR], observed=True)
        .agg(rois=("sigval", "count"), attracts=("attracts", "sum"), avoids=("avoids", "sum"))
        .reset_index()
    )
    sums["sum_sigval"] = (sums["attracts"] - sums["avoids"]).where(sums["rois"] > 0)
    hover = [
        f"Attraction in {row.attracts} and avoidance in {row.avoids} of {row.rois} ROIs"
        if row.rois
        else "No ROI has both"
        for row in sums.itertuples()
    ]
    text = [f"{value:.0f}" if abs(value) > 0 else "" for value in sums["sum_sigval"]]
    cells = sums.assign(value=sums["sum_sigval"], text=text, hover=hover)
    sizes = table.groupby("condition")["roi"].nunique()
    facets = {}
    for name in result.comparison.conditions or [""]:
        title = shared.condition_name(result.comparison.column, name) if name else "All"
        facets[f"{plotly_text(title)} ({sizes[name]} ROIs)"] = cells[cells["condition"] == name]
    return Chart(
        "Significant interactions, summed over ROIs",
        f"Each ROI adds 1 for an attraction and takes 1 for an avoidance at p < {ALPHA}. This "
        f"describes the ROIs and is no test between conditions. {_GREY_MEANS}",
        _heatmaps(facets, result, style, block, "ROIs", pair, sizes.max()),
        sums,
    )


def roi_heatmaps(
    result: Interactions, style: Style, block: str, rois: Sequence[str], pair: Pair | None = None
) -> Chart:
    table = _in_block(result.table[result.table["roi"].isin(rois)], result, block)
    hover = [
        plotly_text(row.reason)
        or f"Observed {row.observed:.3g}, expected {row.expected:.3g}<br>"
        f"z = {row.z:.1f}, p = {min(row.p_gt, row.p_lt):.2g} (one-sided), q = {row.q:.2g}"
        for row in table.itertuples()
    ]
    text = table["sigval"].map({1: "+", -1: "−"}).fillna("")
    z = table["z"].fillna(0).where(table["observed"].notna())
    cells = table.assign(value=z, text=text, hover=hover)
    facets = {plotly_text(roi_title(roi, style)): cells[cells["roi"] == roi] for roi in rois}
    table = shared.coded_subjects(table, style).assign(roi=table["roi"].astype(str).map(style.roi))
    return Chart(
        "Enrichment in single ROIs",
        f"Red pairs touch more than by chance and blue ones less; + and − mark p < {ALPHA}. "
        + _GREY_MEANS,
        _heatmaps(facets, result, style, block, "z score", pair, _BRIGHTEST_Z),
        table,
    )


def pair_chart(result: Interactions, style: Style, pair: Pair, contrast: Contrast) -> Chart:
    comparison = result.comparison
    subjects = shared.coded_subjects(rows_of(comparison.subjects, pair), style)
    conditions = comparison.conditions or ("",)
    figure = new_figure("", "log₂ (observed / expected)", 330, showlegend=False)
    places = subjects["condition"].map(conditions.index)
    paired = subjects[subjects["subject"].duplicated(keep=False)]
    for _, rows in paired.groupby("subject"):
        x = places[rows.index].sort_values()
        line = {"color": GREY, "width": 1}
        figure.add_scatter(x=x, y=rows["value"][x.index], mode="lines", line=line, hoverinfo="skip")
    shared.add_subject_points(figure, subjects, places, 0.6, comparison, style, paired["subject"])
    figure.update_xaxes(shared.label_axis([plotly_text(name) for name in conditions]))
    figure.update_yaxes(rangemode="tozero", zerolinecolor=GREY, hoverformat=".2f")
    caption = (
        f"A point is a subject and a bar the mean; 0 is chance, and {LOWEST_EFFECT} the floor."
    )
    for _, test in rows_of(comparison.tests_of(contrast), pair).iterrows():
        outcome = test["reason"] or shared.verdict(test).removesuffix(" *")
        caption += f" For {shared.contrast_name(comparison.column, contrast)}: {outcome}."
    if subjects.empty:
        caption = f"No subject has a value for this pair. {_TOO_RARE}"
    return Chart(f"{style.name(pair[0])} → {style.name(pair[1])}", caption, figure, subjects)


def pair_view(result: Interactions, style: Style, pair: Pair, rois: Sequence[str]) -> TissueView:
    cohort, codes = (
        RoiGraphs.of(style.study, result.settings),
        sorted(map(result.labels.index, pair)),
    )
    names, panels = [style.name(label) for label in pair], []
    for roi in rois:
        graph = cohort.graph(roi)
        edges = graph.pairs()
        edges = edges[(np.sort(graph.label[edges], axis=1) == codes).all(axis=1)]
        marks = [
            _enlarged(layer)
            if layer.name in names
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
    rois = typical_pair_rois(result, style, pair, contrast)
    return [
        *figures,
        pair_chart(result, style, pair, contrast),
        pair_view(result, style, pair, rois),
    ]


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
        f"{settings.permutations:,} draws from a null (seed {settings.seed}). Cell labels were "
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


def _in_block(table: pd.DataFrame, result: Interactions, block: str) -> pd.DataFrame:
    sources, targets = block_labels(result, block)
    return table[table["from_label"].isin(sources) & table["to_label"].isin(targets)]


def _heatmaps(
    facets: Mapping[str, pd.DataFrame],
    result: Interactions,
    style: Style,
    block: str,
    unit: str,
    pair: Pair | None,
    limit: float = 0,
) -> go.Figure:
    sources, targets = block_labels(result, block)
    x_texts, y_texts = ([style.text(label) for label in side] for side in (sources, targets))
    placed = {}
    for title, cells in facets.items():
        x = pd.Index(sources).get_indexer(cells["from_label"])
        y = pd.Index(targets).get_indexer(cells["to_label"])
        hover = [
            f"<b>{x_texts[a]} → {y_texts[b]}</b><br>{text}"
            for a, b, text in zip(x, y, cells["hover"], strict=True)
        ]
        placed[title] = cells.assign(x=x, y=y, hover=hover)
    values = pd.concat([cells["value"] for cells in facets.values()]).abs()
    limit = limit or float(np.nanmax([values.quantile(0.97), 1]))
    outlined = None
    if pair and pair[0] in sources and pair[1] in targets:
        outlined = sources.index(pair[0]), targets.index(pair[1])
    scale = {"colorscale": DIVERGING, "cmin": -limit, "cmax": limit}
    return heatmaps(placed, x_texts, y_texts, scale, ("From", "To", unit), outlined)
