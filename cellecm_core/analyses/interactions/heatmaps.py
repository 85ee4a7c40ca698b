"""Heatmaps of the interaction test: between conditions, by condition and by ROI."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.figures import Contrast
from cellecm_core.analyses.interactions.contacts import PAIR
from cellecm_core.analyses.interactions.measure import FEWEST_CONTACTS, Interactions
from cellecm_core.plotting.chart import DIVERGING, Chart
from cellecm_core.plotting.heatmaps import heatmaps
from cellecm_core.plotting.style import EDGE_NAMES, Style, condition_name, plotly_text
from cellecm_core.plotting.tissue import roi_title
from cellecm_core.stats.fdr import ALPHA

Pair = tuple[str, str]
BLOCKS = {kind: EDGE_NAMES[kind] for kind in ("cell-ecm", "cell-cell", "ecm-ecm")} | {"all": "All"}
TOO_RARE = f"An ROI counts only if chance would give it {FEWEST_CONTACTS} such contacts."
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


def difference_heatmap(
    result: Interactions, style: Style, block: str, contrast: Contrast, pair: Pair | None = None
) -> Chart:
    column = result.comparison.column
    tests = in_block(result.comparison.tests_of(contrast), result, block)
    hover = [
        f"{row.reason}.<br>{TOO_RARE}"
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
        f"Red pairs touch more in {condition_name(column, contrast[1])} and blue ones less, "
        f"each relative to chance; ✱ marks q < {ALPHA} over subjects. {_GREY_MEANS}",
        _heatmaps({"": cells}, result, style, block, "Δ log₂ ratio", pair),
        tests,
    )


def condition_heatmaps(
    result: Interactions, style: Style, block: str, pair: Pair | None = None
) -> Chart:
    table = in_block(result.table, result, block)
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
        title = condition_name(result.comparison.column, name) if name else "All"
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
    table = in_block(result.table[result.table["roi"].isin(rois)], result, block)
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


def in_block(table: pd.DataFrame, result: Interactions, block: str) -> pd.DataFrame:
    sources, targets = block_labels(result, block)
    table = table[table["family"] == "contact"] if "family" in table else table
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
