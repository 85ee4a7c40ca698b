"""One finding under nearby settings."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.figures import contrast_name
from cellecm_core.analyses.interactions.measure import PAIR
from cellecm_core.analyses.sensitivity.check import BASELINE, Sensitivity, survives
from cellecm_core.plotting.chart import Chart, label_axis, new_figure
from cellecm_core.plotting.style import ACCENT, GREY, Style
from cellecm_core.stats.fdr import ALPHA

# The labels of a pair or the name of a niche, then the reference and the condition.
Finding = tuple[str, ...]


def findings(result: Sensitivity, *, of_pairs: bool) -> list[Finding]:
    """Those that can be tested under the current settings, the clearest first."""
    table, columns = _table(result, of_pairs)
    current = table[table["variant"] == BASELINE].dropna(subset="p")
    current = current.assign(size=-current["effect"].abs()).sort_values(["q", "size"])
    return list(current[columns].itertuples(index=False, name=None))


def finding_name(result: Sensitivity, style: Style, finding: Finding) -> str:
    *labels, reference, condition = finding
    contrast = f", {contrast_name(result.column, (reference, condition))}" if condition else ""
    return " → ".join(map(style.name, labels)) + contrast


def sensitivity_chart(result: Sensitivity, style: Style, finding: Finding) -> Chart:
    of_pairs = len(finding) == len(PAIR) + 2
    table, columns = _table(result, of_pairs)
    rows = table[(table[columns] == finding).all(axis=1)].set_index("variant")
    rows = rows.reindex(pd.Index(result.variants, name="variant")).reset_index()
    unit = "log₂ (observed / expected)" if of_pairs else "niche proportion"
    unit = f"Difference in {unit}" if result.column else f"Mean {unit}"
    holds, testable = survives(rows), rows["p"].notna()
    figure = new_figure(unit, "", 120 + 30 * len(rows), showlegend=True)
    notes = rows["q"].map("q = {:.2g}".format).where(testable, "not testable")
    if "overlap" in rows:
        notes += rows["overlap"].map(", overlap {:.0%}".format)
    for name, colour, chosen in (
        (f"Same direction, q < {ALPHA}", ACCENT, holds),
        ("Does not hold", GREY, ~holds),
    ):
        figure.add_bar(
            x=rows["effect"].where(testable, 0)[chosen],
            y=np.flatnonzero(chosen),
            orientation="h",
            width=0.7,
            name=name,
            marker_color=colour,
            hovertemplate="%{x:.3g}<extra></extra>",
        )
    figure.update_yaxes(label_axis(rows["variant"].tolist()), range=[len(rows) - 0.5, -0.5])
    right = {"overlaying": "y", "side": "right", "range": [len(rows) - 0.5, -0.5]}
    figure.update_layout(yaxis2=label_axis(notes.tolist()) | right)
    figure.add_scatter(x=[None], y=[None], yaxis="y2", showlegend=False)  # Or it is not drawn.
    outcome = f"holds in {holds[1:].sum()} of {len(rows) - 1} nearby settings"
    if not holds[0]:
        outcome = f"not significant now; q < {ALPHA} in {holds.sum()} of {len(rows) - 1} nearby"
    return Chart(
        f"{finding_name(result, style, finding)}: {outcome}",
        "Each bar repeats the analysis with one setting changed. A robust finding keeps its "
        "direction and size; choosing the setting that gives the best q would not be a fair test.",
        figure.update_layout(barmode="overlay"),
        rows.assign(holds=holds),
    )


def check_sensitivity_figures(result: Sensitivity, style: Style) -> list[Chart]:
    clearest = findings(result, of_pairs=True)[:1]
    if not result.niches.empty:
        clearest += findings(result, of_pairs=False)[:1]
    return [sensitivity_chart(result, style, finding) for finding in clearest]


def check_sensitivity_methods(result: Sensitivity) -> str:
    return (
        "Niches and interactions were recomputed with one graph setting changed at a time "
        f"({', '.join(result.variants[1:])}). A finding was said to hold where it kept its "
        f"direction and q < {ALPHA}."
    )


def _table(result: Sensitivity, of_pairs: bool) -> tuple[pd.DataFrame, list[str]]:
    table, names = (result.interactions, PAIR) if of_pairs else (result.niches, ("niche",))
    return table, [*names, "reference", "condition"]
