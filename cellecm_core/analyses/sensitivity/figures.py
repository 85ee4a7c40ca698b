"""One finding under nearby settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.comparison import ranked
from cellecm_core.analyses.features.figures import error_bars
from cellecm_core.analyses.features.legends import contrast_name, test_name
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.interactions.contacts import PAIR
from cellecm_core.analyses.sensitivity.check import (
    BASELINE,
    FAILS,
    HOLDS,
    LEAST_OVERLAP,
    LOST,
    UNCHANGED,
    UNTESTABLE,
    Sensitivity,
)
from cellecm_core.plotting.chart import Chart, label_axis, new_figure
from cellecm_core.plotting.style import ACCENT, GREY, Style
from cellecm_core.stats.fdr import ALPHA

_SHOWN = ("variant", "outcome", "effect", "low", "high", "p", "q", "n", "overlap")
_MARKS = {
    HOLDS: (f"Same direction, q < {ALPHA}", ACCENT, "circle"),
    FAILS: ("Does not hold", "#e4572e", "circle"),
    UNCHANGED: ("Changes nothing", GREY, "circle-open"),
}


class Finding(NamedTuple):
    """labels: of a pair, or the name of a niche."""

    family: str
    labels: tuple[str, ...]
    contrast: Contrast


def contrasts_of(result: Sensitivity) -> list[Contrast]:
    sides = result.interactions[["reference", "condition"]].drop_duplicates()
    return list(sides.itertuples(index=False, name=None))


def findings(result: Sensitivity, contrast: Contrast, *, of_pairs: bool) -> list[Finding]:
    """Those that can be tested under the current settings, the clearest first."""
    table, names = _table(result, contrast, of_pairs)
    current = ranked(table[table["variant"] == BASELINE])[["family", *names]]
    return [Finding(row[0], tuple(row[1:]), contrast) for row in current.to_numpy()]


def finding_name(style: Style, finding: Finding) -> str:
    return "Mixing of " * (finding.family == "mixing") + " – ".join(map(style.name, finding.labels))


def sensitivity_chart(result: Sensitivity, style: Style, finding: Finding) -> Chart:
    table, names = _table(result, finding.contrast, finding.family != "niche")
    rows = table[(table[["family", *names]] == (finding.family, *finding.labels)).all(axis=1)]
    rows = rows.set_index("variant").reindex(pd.Index(result.variants, name="variant"))
    rows = rows.reset_index().fillna({"outcome": UNTESTABLE})
    unit = "Mean log₂ (observed / expected)"
    if result.column:
        is_log = rows["scale"].iloc[0] == "log2"
        unit = "log₂ fold change" if is_log else "Difference in niche proportion"
    figure = new_figure(unit, "", 120 + 28 * len(rows), showlegend=True, xaxis_rangemode="tozero")
    figure.add_shape(type="line", x0=0, x1=0, yref="paper", y0=0, y1=1, line_color=GREY)
    is_evidence = rows["outcome"].isin([HOLDS, FAILS])
    notes = rows["q"].map("q = {:.2g}".format).where(is_evidence, rows["outcome"])
    if "overlap" in rows:
        notes += rows["overlap"].map(", overlap {:.0%}".format).where(rows["overlap"] < 1, "")
    for outcome, (name, colour, symbol) in _MARKS.items():
        own = rows[rows["outcome"] == outcome]
        figure.add_scatter(
            x=own["effect"],
            y=own.index,
            error_x=error_bars(own, colour) if "low" in own else None,
            mode="markers",
            name=name,
            legendgroup=outcome,
            marker={"color": colour, "symbol": symbol, "size": 11},
            hovertemplate="%{x:.3g}<extra></extra>",
        )
    figure.update_yaxes(label_axis(rows["variant"].tolist()), range=[len(rows) - 0.5, -0.5])
    right = {"overlaying": "y", "side": "right", "range": [len(rows) - 0.5, -0.5]}
    figure.update_layout(yaxis2=label_axis(notes.tolist()) | right)
    figure.add_scatter(x=[None], y=[None], yaxis="y2", showlegend=False)  # Or it is not drawn.
    contrast = f", {contrast_name(result.column, finding.contrast)}" * bool(result.column)
    return Chart(
        f"{finding_name(style, finding)}{contrast}: {verdict(rows['outcome'].to_numpy())}",
        "Each point repeats the analysis with one setting changed, and a line is its 95% interval. "
        "A robust finding keeps its direction and size; choosing the setting that gives the best q "
        "would not be a fair test.",
        figure,
        rows[[name for name in _SHOWN if name in rows]].rename(columns={"effect": unit}),
        basis=_basis(result, rows.iloc[0]),
        series="outcome",
    )


def _basis(result: Sensitivity, baseline: pd.Series) -> str:
    if not result.column:
        return "Signed-rank test of the subjects' values against 0; q by Benjamini-Hochberg."
    if "n" not in baseline:  # A run of 0.1.0.
        return f"{test_name(by_ranks=True)} of subjects; q by Benjamini-Hochberg."
    test = test_name(by_ranks=result.settings.niches.rank_test)
    return f"n = {baseline['n']:.0f} subjects. {test}; q by Benjamini-Hochberg."


def verdict(outcomes: np.ndarray) -> str:
    """Of one finding, baseline first. A variant counts only if it changes and tests the measure."""
    holds, fails, lost = (int((outcomes[1:] == one).sum()) for one in (HOLDS, FAILS, LOST))
    text = f"{holds} of {holds + fails} nearby settings that change it"
    text = "holds in " + text if outcomes[0] == HOLDS else f"not significant now, but in {text}"
    if not holds + fails:
        text = "no nearby setting tests it anew"
    return text + f"; in {lost} more the niche is not found again" * bool(lost)


def check_sensitivity_figures(result: Sensitivity, style: Style) -> list[Chart]:
    kinds = [True] + [False] * (not result.niches.empty)
    return [
        sensitivity_chart(result, style, finding)
        for contrast in contrasts_of(result)[:1]
        for of_pairs in kinds
        for finding in findings(result, contrast, of_pairs=of_pairs)[:1]
    ]


def check_sensitivity_methods(result: Sensitivity) -> str:
    return (
        "Niches and interactions were recomputed with one setting changed at a time "
        f"({', '.join(result.variants[1:])}). A finding was said to hold where it kept its "
        f"direction and q < {ALPHA}. Settings that left its measure unchanged or untestable were "
        f"not counted, and a niche was followed only at an overlap of {LEAST_OVERLAP:.0%} or more."
    )


def _table(
    result: Sensitivity, contrast: Contrast, of_pairs: bool
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    table, names = (result.interactions, PAIR) if of_pairs else (result.niches, ("niche",))
    return table[(table["reference"] == contrast[0]) & (table["condition"] == contrast[1])], names
