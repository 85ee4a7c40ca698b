"""One finding under nearby settings."""

import numpy as np
import pandas as pd

from cellecm_core.analysis.comparison import ALPHA
from cellecm_core.analysis.sensitivity import survives
from cellecm_core.figures.chart import Chart, new_figure
from cellecm_core.figures.comparison import label_axis
from cellecm_core.figures.style import ACCENT, GREY


def sensitivity_chart(rows: pd.DataFrame, finding: str, unit: str) -> Chart:
    """`rows` are one finding's, a row per variant with the current settings first."""
    rows = rows.reset_index(drop=True)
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
        f"{finding}: {outcome}",
        "Each bar repeats the analysis with one setting changed. A robust finding keeps its "
        "direction and size; choosing the setting that gives the best q would not be a fair test.",
        figure.update_layout(barmode="overlay"),
        rows.assign(holds=holds),
    )
