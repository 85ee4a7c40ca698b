"""All tests in one picture."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.discover.find import IDENTITY, Discovery
from cellecm_core.analyses.discover.sentences import q_text, verdict
from cellecm_core.analyses.features.gather import families
from cellecm_core.analyses.features.legends import subjects_text, test_text
from cellecm_core.plotting.chart import Chart, label_axis, new_figure
from cellecm_core.plotting.style import GREY, GROUP_COLOURS, Style, condition_name, plotly_text
from cellecm_core.stats.fdr import ALPHA

_MOST_PER_FAMILY = 400
_MOST_FINDINGS = 2000
_NUMBERED = 12
_SMALLEST_P = 1e-30


def overview_chart(result: Discovery, style: Style) -> Chart:
    """A point's custom datum is its number in `findings`."""
    tests = result.findings
    sizes, place = tests["family"].value_counts(), tests.groupby("family").cumcount()
    stride = 1 + tests["family"].map(sizes) // _MOST_PER_FAMILY
    is_listed = (tests["under"] >= 0) & (place < _MOST_FINDINGS)
    shown = tests[(place % stride == 0) | (place < _MOST_PER_FAMILY / 4) | is_listed]
    bands = [name for name in families() if name in sizes]
    spread = (shown.groupby("family").cumcount() * 0.618034 + 0.5) % 1 - 0.5
    points = pd.DataFrame(
        {
            "x": -np.log10(shown["p"].clip(_SMALLEST_P)) * np.sign(shown["effect"]),
            "y": shown["family"].map(bands.index).astype(float) + 0.74 * spread,
            "text": [
                _hover(row, len(result.comparison.contrasts) > 1) for row in shown.itertuples()
            ],
        }
    )
    figure = new_figure("Evidence (−log₁₀ p)", "", 420, showlegend=True, hovermode="closest")
    is_found, is_higher = shown["under"] >= 0, shown["effect"] > 0
    (lower, low_colour), (higher, high_colour) = _directions(result, style)
    ranks = {number: str(n + 1) for n, number in enumerate(result.leading.index[:_NUMBERED])}
    series = pd.Series("", shown.index)
    for name, colour, rows in (
        (f"q ≥ {ALPHA}", GREY, ~is_found),
        (lower, low_colour, is_found & ~is_higher),
        (higher, high_colour, is_found & is_higher),
    ):
        series[rows] = name
        own = points[rows].iloc[::-1]
        is_numbered = own.index.isin(list(ranks))
        figure.add_scatter(
            x=own["x"],
            y=own["y"],
            name=plotly_text(name),
            customdata=own.index.tolist(),
            mode="markers+text",
            text=[ranks.get(number, "") for number in own.index],
            textfont={"color": "#fff", "size": 11},
            hovertext=own["text"],
            hoverinfo="text",
            unselected={"marker": {"opacity": 0.6}},
            marker={
                "color": colour,
                "size": np.where(is_numbered, 19, 5 if colour == GREY else 8),
                "opacity": np.where(is_numbered, 1, 0.55),
                "line": {"width": 0},
            },
        )
    reach = 1.12 * max(points["x"].abs().max(), 4)
    step = int(np.ceil(reach / 4))
    ticks = np.arange(-4, 5) * step
    figure.update_xaxes(range=[-reach, reach], tickvals=ticks, ticktext=np.abs(ticks))
    texts = [f"{families()[name].title} ({sizes[name]:,})" for name in bands]
    figure.update_yaxes(label_axis(texts) | {"range": [len(bands) - 0.3, -0.8]})
    thinned = " Crowded points are thinned." * (len(shown) < len(tests))
    return Chart(
        "All tests",
        "A point is a test, and the further out, the clearer; higher values lie to the right. "
        f"Numbers are places in the list of findings.{thinned}",
        figure,
        shown[[*IDENTITY, "effect", "scale", "low", "high", "p", "q"]].assign(drawn_as=series),
        finding=verdict(result),
        basis=_basis(result),
        cautions=result.comparison.notes,
        series="drawn_as",
    )


def _basis(result: Discovery) -> str:
    comparison = result.comparison
    if result.settings.is_outcome:
        adjusted = f", adjusted for {', '.join(comparison.adjusted_for)}"
        return (
            f"n = {len(comparison.units)} patients. A Cox model for each feature"
            f"{adjusted * bool(comparison.adjusted_for)}; q by Benjamini-Hochberg over "
            f"{len(result.findings):,} tests."
        )
    return f"Compared: {comparison.column}. {subjects_text(comparison)}. {test_text(comparison)}."


def _hover(row: pd.Series, with_contrast: bool) -> str:
    contrast = f", {row.condition} against {row.reference}" * with_contrast
    return plotly_text(f"{row.feature}{contrast}: {q_text(row.q)}")


def _directions(result: Discovery, style: Style) -> list[tuple[str, str]]:
    """The name and colour of a negative effect, and of a positive one."""
    column, conditions = result.comparison.column, result.comparison.conditions
    if len(conditions) == 2:
        return [
            (f"Higher in {condition_name(column, one)}", style.group_colour(column, one))
            for one in conditions
        ]
    names = "Lower than in the reference", "Higher"
    if result.settings.is_outcome:
        names = "Later events", "Earlier events"
    elif not conditions:
        names = f"Falls with {column}", f"Rises with {column}"
    return list(zip(names, GROUP_COLOURS, strict=False))
