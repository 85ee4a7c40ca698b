"""Heatmaps of the interaction test: between conditions, by condition and by ROI."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.comparison import ranked
from cellecm_core.analyses.features.legends import contrast_name, tests_table, with_basis
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.interactions.contacts import PAIR, of_labels
from cellecm_core.analyses.interactions.measure import Interactions, Pair
from cellecm_core.engine.errors import counted
from cellecm_core.plotting.chart import DIVERGING, Chart
from cellecm_core.plotting.crowds import MOST_LABELS, drawn_note, foremost
from cellecm_core.plotting.heatmaps import MOST_WITH_NUMBERS, heatmaps
from cellecm_core.plotting.style import EDGE_NAMES, Style, condition_name, plotly_text
from cellecm_core.plotting.tissue import roi_title
from cellecm_core.stats.fdr import ALPHA

Sides = tuple[tuple[str, ...], tuple[str, ...]]

BLOCKS = {kind: EDGE_NAMES[kind] for kind in ("cell-ecm", "cell-cell", "ecm-ecm")} | {"all": "All"}
_BRIGHTEST_Z = 6
_SUM_HEADERS = {
    "rois": "rois_with_both",
    "attracts": "rois_attracting",
    "avoids": "rois_avoiding",
    "sum_sigval": "attracting_less_avoiding",
    "net_share": "as_share_of_rois",
}
_GREY_MEANS = "Grey is not testable."


def block_labels(result: Interactions, block: str) -> Sides:
    """The from-labels (columns) and to-labels (rows) of one of `BLOCKS`."""
    sides = {"cell": result.cell_types, "ecm": result.ecm_labels, "all": result.labels}
    ends = block.split("-")
    return sides[ends[0]], sides[ends[-1]]


def drawn_labels(result: Interactions, block: str, pair: Pair | None = None) -> Sides:
    """Of too many `block_labels`: the pair's, those of the clearest findings, the commonest."""
    sides = block_labels(result, block)
    if max(map(len, sides)) <= MOST_LABELS:
        return sides
    tests = ranked(result.comparison.tests) if result.comparison.column else result.comparison.tests
    found = in_block(tests[tests["q"] < ALPHA], result, block)[list(PAIR)].to_numpy().ravel()
    edges = pd.Series(np.nansum(result.features.counts, axis=1))
    common = edges.groupby(result.features.keys["from_label"].to_numpy()).sum()
    order = [*(pair or ()), *found, *common.sort_values(ascending=False, kind="stable").index]
    places = pd.Series(dict(zip(dict.fromkeys(order), itertools.count())))
    sources, targets = (tuple(foremost(-places.reindex(side))) for side in sides)
    return sources, targets


def blocks_of(result: Interactions) -> dict[str, str]:
    """Those of `BLOCKS` that the study has."""
    if result.cell_types and result.ecm_labels:
        return BLOCKS
    only = "cell-cell" if result.cell_types else "ecm-ecm"
    return {only: BLOCKS[only]}


def block_tests(result: Interactions, block: str, contrast: Contrast) -> pd.DataFrame:
    """The contacts and the mixing between the block's kinds of label."""
    tests = result.comparison.tests_of(contrast)
    first = {name: labels[0] for name, labels in result.members.items()}
    a, b = (tests[end].map(lambda name: first.get(name, name)) for end in PAIR)
    sources, targets = block_labels(result, block)
    return tests[a.isin(sources) & b.isin(targets)]


def pair_name(style: Style, pair: Pair, family: str = "contact") -> str:
    return "Mixing: " * (family == "mixing") + " – ".join(map(style.name, pair))


def findings_list(
    result: Interactions, style: Style, block: str, contrast: Contrast, pair: Pair | None = None
) -> Chart:
    chosen = result.features.keys.iloc[result.row_of(pair)] if pair else None

    def is_chosen(test: pd.Series) -> bool:
        return (
            chosen is not None
            and test["family"] == chosen["family"]
            and {test[end] for end in PAIR} == {chosen[end] for end in PAIR}
        )

    return shared.findings_chart(
        "Pairs",
        style,
        result.comparison,
        contrast,
        block_tests(result, block, contrast),
        lambda test: pair_name(style, (test["from_label"], test["to_label"]), test["family"]),
        is_chosen,
    )


def difference_heatmap(
    result: Interactions, style: Style, block: str, contrast: Contrast, pair: Pair | None = None
) -> Chart:
    column, tests = result.comparison.column, result.comparison.tests_of(contrast)
    sides = drawn_labels(result, block, pair)
    tests = _between(tests[of_labels(tests)], sides).reset_index(drop=True)
    hover = [
        "Mixing of two compartments<br>" * (test["family"] == "mixing") + shared.verdict(test)
        for test in tests.to_dict("records")
    ]
    found = tests["effect"][tests["q"] < ALPHA].abs()
    limit = float(np.clip(found.quantile(0.9), 1, 3)) if len(found) else 1.0
    cells = tests.assign(
        value=tests["effect"].clip(-limit, limit) * shared.evidence(tests),
        text=np.where(tests["q"] < ALPHA, "✱", ""),
        hover=hover,
    )
    figure = _heatmaps({"": cells}, sides, style, "Fold change", pair, limit)
    axis = shared.fold_axis(np.array([-limit, limit]))
    figure.update_coloraxes(colorbar={name: axis[name] for name in ("tickvals", "ticktext")})
    more = f"in {condition_name(column, contrast[1])}" if contrast[0] else f"as {column} rises"
    chart = Chart(
        f"Change in enrichment: {contrast_name(column, contrast)}",
        f"Red pairs touch more {more} and blue ones less, each relative to chance. ✱ marks "
        f"q < {ALPHA} over subjects, and the others fade with their evidence. {_GREY_MEANS}"
        + _left_out(result, block, sides),
        figure,
        tests_table(tests),
    )
    return with_basis(chart, result.comparison, contrast)


def condition_heatmaps(
    result: Interactions, style: Style, block: str, pair: Pair | None = None
) -> Chart:
    sides = drawn_labels(result, block, pair)
    table, conditions = _between(result.table, sides), result.comparison.conditions
    table = table.astype({"condition": object})
    table = table[table["condition"].isin(conditions)] if conditions else table.assign(condition="")
    sums = (
        table.assign(attracts=table["sigval"] > 0, avoids=table["sigval"] < 0)
        .groupby(["condition", *PAIR], observed=True)
        .agg(rois=("sigval", "count"), attracts=("attracts", "sum"), avoids=("avoids", "sum"))
        .reset_index()
    )
    sums["sum_sigval"] = (sums["attracts"] - sums["avoids"]).where(sums["rois"] > 0)
    sizes = table.groupby("condition")["roi"].nunique()
    sums["net_share"] = sums["sum_sigval"] / sums["condition"].map(sizes)
    hover = [
        f"Attraction in {row.attracts} and avoidance in {row.avoids} of {row.rois} ROIs with both"
        if row.rois
        else "No ROI has both"
        for row in sums.itertuples()
    ]
    has_room = len(sides[0]) <= MOST_WITH_NUMBERS
    text = [f"{value:.0f}" if abs(value) > 0 and has_room else "" for value in sums["sum_sigval"]]
    cells = sums.assign(value=100 * sums["net_share"], text=text, hover=hover)
    facets = {}
    for name in conditions or [""]:
        title = condition_name(result.comparison.column, name) if name else "All"
        facets[f"{plotly_text(title)} ({counted(sizes[name], 'ROI')})"] = cells[
            cells["condition"] == name
        ]
    return Chart(
        "Significant interactions, summed over ROIs",
        f"Each ROI adds 1 for an attraction and takes 1 for an avoidance at p < {ALPHA}; the "
        "colour is that sum as a share of the group's ROIs. This describes the ROIs and is no test "
        f"between conditions. {_GREY_MEANS}{_left_out(result, block, sides)}",
        _heatmaps(facets, sides, style, "% of ROIs", pair, 100),
        sums.rename(columns=_SUM_HEADERS),
        basis=_permutations_text(result),
    )


def roi_heatmaps(
    result: Interactions, style: Style, block: str, rois: Sequence[str], pair: Pair | None = None
) -> Chart:
    sides = drawn_labels(result, block, pair)
    table = _between(result.table[result.table["roi"].isin(rois)], sides)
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
        + _GREY_MEANS
        + _left_out(result, block, sides),
        _heatmaps(facets, sides, style, "z score", pair, _BRIGHTEST_Z),
        table,
        basis=_permutations_text(result),
    )


def in_block(table: pd.DataFrame, result: Interactions, block: str) -> pd.DataFrame:
    return _between(table, block_labels(result, block))


def _between(table: pd.DataFrame, sides: Sides) -> pd.DataFrame:
    return table[table["from_label"].isin(sides[0]) & table["to_label"].isin(sides[1])]


def _left_out(result: Interactions, block: str, sides: Sides) -> str:
    drawn, of = (len({*own[0], *own[1]}) for own in (sides, block_labels(result, block)))
    return drawn_note(drawn, of, "that differ most clearly, or else are commonest,")


def _permutations_text(result: Interactions) -> str:
    return f"One-sided p from {result.settings.permutations:,} permutations within each ROI."


def _heatmaps(
    facets: Mapping[str, pd.DataFrame],
    sides: Sides,
    style: Style,
    unit: str,
    pair: Pair | None,
    limit: float,
) -> go.Figure:
    sources, targets = sides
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
    outlined = None
    if pair and pair[0] in sources and pair[1] in targets:
        outlined = sources.index(pair[0]), targets.index(pair[1])
    scale = {"colorscale": DIVERGING, "cmin": -limit, "cmax": limit}
    return heatmaps(placed, x_texts, y_texts, scale, ("From", "To", unit), outlined)
