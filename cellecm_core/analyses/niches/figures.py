"""Figures of niches: the panels of the Cell-ECM paper's figure 6, and support for K."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.comparison import ranked
from cellecm_core.analyses.features.legends import (
    subjects_text,
    test_text,
    tests_table,
    with_basis,
    with_subjects,
)
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.niches.find import FITTED_CELLS, Niches
from cellecm_core.engine.errors import counted
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.plotting.chart import SEQUENTIAL, Chart, label_axis, new_figure
from cellecm_core.plotting.crowds import drawn_note, foremost, stack_shares, with_rare_pooled
from cellecm_core.plotting.heatmaps import heatmaps
from cellecm_core.plotting.style import ACCENT, CELL_COLOURS, GREY, Style, nth_colour
from cellecm_core.plotting.tissue import Marks, TissueView, graph_panel, kind_links, label_marks
from cellecm_core.stats.fdr import ALPHA

# Blue comes first, so that the largest niche does not look like a warning.
NICHE_COLOURS = (CELL_COLOURS[1], CELL_COLOURS[0], *CELL_COLOURS[2:])
# Past this many niches, labels slant and the chosen niche stands out more.
_CROWD = 8
CLUSTERING_NAMES = {
    "neighbourhood": "Neighbourhood",
    "lisa": "LISA",
    "spectral": "Spectral",
    "leiden": "Leiden",
}


def niche_colour(number: int) -> str:
    return nth_colour(number, NICHE_COLOURS)


def niche_view(
    niches: Niches,
    style: Style,
    rois: Sequence[str],
    *,
    ecm: bool = True,
    edges: bool = False,
    chosen: str = "",
) -> TissueView:
    unseen = ["dmax_ee_um"] if edges else ["dmax_ee_um", "dmax_cc_um", "dmax_ce_um"]
    cohort, panels = RoiGraphs.of(style.study, niches.settings.graphs).sparing(*unseen), []
    style = shared.comparing(style, niches.comparison.column)
    faint = 0.45 if len(niches.labels) <= _CROWD else 0.2
    for roi in rois:
        graph = cohort.graph(roi)
        cells = niches.cells[niches.cells["roi"] == roi]
        nodes, numbers = cells["node"].to_numpy(), cells["niche"].cat.codes.to_numpy()
        marks = label_marks(graph, style, cells=False, ecm=ecm, opacity=0.5)
        if len(others := np.delete(np.arange(graph.n_cells), nodes)):
            marks.append(Marks("Other cells", GREY, others, radius_um=1.8, opacity=0.45))
        for number, label in enumerate(niches.labels):
            own = Marks(style.name(label), niche_colour(number), nodes[numbers == number])
            is_faint = chosen not in ("", label)
            marks.append(replace(own, radius_um=3.8, opacity=faint if is_faint else 1))
        details = {"Cell type": np.array(graph.labels)[graph.label[: graph.n_cells]]}
        links = kind_links(graph, ["cell-cell", "cell-ecm"] if ecm else ["cell-cell"]) * edges
        panels.append(graph_panel(graph, style, marks, links, details=details))
    stressed = f" {style.name(chosen)} is bright, and the other niches faint." * bool(chosen)
    caption = f"Cells of one colour have similar surroundings.{stressed}"
    return TissueView("Niches on the tissue", caption, panels)


def clearest_niche(niches: Niches, contrast: Contrast) -> str:
    """The one that differs most clearly; without any test, the largest."""
    return next(iter(ranked(niches.comparison.tests_of(contrast))["niche"]), niches.labels[0])


def typical_niche_rois(niches: Niches, style: Style, contrast: Contrast, niche: str) -> list[str]:
    row, column = niches.labels.index(niche), niches.comparison.column
    return shared.illustrating_rois(niches.features(), row, style, column, contrast)


def niche_findings(niches: Niches, style: Style, contrast: Contrast, niche: str = "") -> Chart:
    hints = dict(zip(niches.labels, name_hints(niches), strict=True))

    def name(test: pd.Series) -> str:
        label = test["niche"]
        return style.name(label) if style.names.get(label) else f"{label}: {hints[label]}"

    comparison = niches.comparison
    return shared.findings_chart(
        "Niches",
        style,
        comparison,
        contrast,
        comparison.tests_of(contrast),
        name,
        lambda t: t["niche"] == niche,
        "+.0%",
    )


def proportion_chart(niches: Niches, style: Style, contrast: Contrast, niche: str) -> Chart:
    """Of all niches by condition; along a number, of the one `niche`."""
    comparison = niches.comparison
    subjects, tests = (
        shared.coded_subjects(comparison.subjects, style),
        comparison.tests_of(contrast),
    )
    title = f"Niche proportions by {comparison.column or 'subject'}"

    def finished(chart: Chart) -> Chart:
        chart = with_subjects(chart, chart.table, comparison.column, "share_of_chosen_cells")
        return with_basis(chart, comparison, contrast)

    if comparison.is_trend:
        subjects = subjects[subjects["niche"] == niche]
        figure = shared.subject_chart(comparison, subjects, style, "Share of chosen cells", 380)
        outcome = shared.verdict(tests.iloc[niches.labels.index(niche)])
        figure.update_yaxes(tickformat=".0%", hoverformat=".1%", rangemode="tozero")
        caption = f"A point is a subject. Effect: {outcome}."
        return finished(Chart(f"{title}: {style.name(niche)}", caption, figure, subjects))
    conditions = comparison.conditions or ("",)
    width = 0.8 / len(conditions)
    offsets = (subjects["condition"].map(conditions.index) - (len(conditions) - 1) / 2) * width
    figure = new_figure("", "Share of chosen cells", 380, showlegend=bool(comparison.column))
    places = subjects["niche"].cat.codes + offsets
    shared.add_subject_points(figure, subjects, places, width, comparison, style)
    if len(niches.labels) > _CROWD:
        figure.update_traces(marker_size=4, selector={"mode": "markers"})
    figure.update_xaxes(_niche_axis(niches, style))
    top = subjects["value"].max() if len(subjects) else 1
    figure.update_yaxes(tickformat=".0%", hoverformat=".1%", range=[-0.04 * top, 1.16 * top])
    mark = {"y": 1.1 * top, "text": "✱", "showarrow": False}
    figure.update_layout(annotations=[mark | {"x": x} for x in np.flatnonzero(tests["q"] < ALPHA)])
    caption = "A point is a subject, with its ROIs pooled, and a bar the mean."
    caption += f" ✱ marks q < {ALPHA}." * bool(comparison.column)
    return finished(Chart(title, caption, figure, subjects))


def comparison_table(niches: Niches, style: Style) -> Chart:
    comparison = niches.comparison
    tests = tests_table(comparison.tests)
    return Chart(
        "Tests of niche proportions",
        "The effect and its 95% interval are those of the condition against the reference.",
        None,
        tests.assign(niche=tests["niche"].astype(str).map(style.name)),
        basis=f"{subjects_text(comparison)}. {test_text(comparison)}.",
        cautions=comparison.notes,
    )


def interaction_heatmap(niches: Niches, style: Style) -> Chart:
    most = niches.interactions.groupby("label", sort=False, observed=True)["neighbours"].max()
    table = niches.interactions[niches.interactions["label"].isin(foremost(most))]
    labels = [style.text(label) for label in table["label"].unique()]
    y, x = np.divmod(np.arange(len(table)), len(labels))
    hover = [
        f"<b>{style.text(row.niche)}</b><br>{row.neighbours:.2f} {style.text(row.label)} per cell"
        for row in table.itertuples()
    ]
    text = [f"{value:.1f}" if value >= 0.05 else "" for value in table["neighbours"]]
    cells = pd.DataFrame(
        {"x": x, "y": y, "value": table["neighbours"], "text": text, "hover": hover}
    )
    scale = {"colorscale": SEQUENTIAL, "cmin": 0}
    return Chart(
        "Mean interactions per niche",
        "Each number is how many neighbours of that label a cell of the niche has on average."
        + drawn_note(len(labels), len(most), "commonest"),
        heatmaps({"": cells}, labels, _niche_ticks(niches, style), scale, ("", "", "Per cell")),
        table.rename(columns={"label": "neighbour", "neighbours": "neighbours_per_cell"}),
        basis=_cells_text(niches),
    )


def composition_chart(niches: Niches, style: Style) -> Chart:
    shares = niches.composition.pivot(index="niche", columns="cell_type", values="share").fillna(0)
    shares = with_rare_pooled(shares.set_axis(shares.columns.astype(str), axis=1))
    figure = new_figure("", "Share of the niche")
    stack_shares(figure, [niches.labels.index(niche) for niche in shares.index], shares, style)
    table = shares.rename_axis(columns="cell_type").stack().rename("share_of_niche").reset_index()
    sizes = niches.cells["niche"].value_counts()
    table["cells"] = (
        (table["share_of_niche"] * sizes[table["niche"]].to_numpy()).round().astype(int)
    )
    return Chart(
        "Cell types per niche",
        "Each bar shows which of the chosen cells make up the niche.",
        figure.update_xaxes(_niche_axis(niches, style)),
        table,
        basis=_cells_text(niches),
        series="cell_type",
    )


def niche_count_chart(scores: pd.DataFrame, k: int) -> Chart:
    figure = new_figure("K", "Score", 300, xaxis_dtick=2, yaxis_rangemode="tozero")
    for column, colour in (("silhouette", ACCENT), ("stability", "#e8a917")):
        figure.add_scatter(
            x=scores["k"],
            y=scores[column],
            name=column.title(),
            legendgroup=column,
            mode="lines+markers",
            marker={"size": np.where(scores["k"] == k, 15, 7), "color": colour, "opacity": 1},
            hovertemplate="K = %{x}: %{y:.2f}",
        )
    return Chart(
        "Support for each number of niches",
        "Silhouette is high where niches are distinct; stability, where half of the subjects give "
        "the same niches (ARI). The large points are the current K.",
        figure,
        scores,
    )


def name_hints(niches: Niches) -> list[str]:
    """Each niche's commonest cell type and neighbour, as a start for its name."""
    composition, contacts = niches.composition, niches.interactions
    types = composition.loc[composition.groupby("niche", observed=True)["share"].idxmax()]
    near = contacts.loc[contacts.groupby("niche", sort=False)["neighbours"].idxmax()]
    pairs = zip(types["cell_type"], near["label"], strict=True)
    return [f"{a} together" if a == b else f"{a} near {b}" for a, b in pairs]


def find_niches_figures(result: Niches, style: Style) -> list[Chart | TissueView]:
    contrast = shared.first_contrast(result.comparison)
    niche, comparison = clearest_niche(result, contrast), result.comparison
    rois = typical_niche_rois(result, style, contrast, niche) if style.same_tissue else []
    return [
        *(
            [niche_view(result, style, rois, chosen=niche * bool(comparison.column))]
            if rois
            else []
        ),
        proportion_chart(result, style, contrast, niche),
        *[niche_findings(result, style, one) for one in comparison.contrasts],
        *([comparison_table(result, style)] if comparison.column else []),
        interaction_heatmap(result, style),
        composition_chart(result, style),
    ]


def find_niches_methods(result: Niches) -> str:
    settings = result.settings
    with_ecm = settings.graph == "cell-ecm" and not set(result.interactions["label"]) <= set(
        result.cells["label"].cat.categories
    )
    labels = "cell type and ECM cluster" if with_ecm else "cell type"
    own = f"number of graph neighbours of each {labels}"
    if settings.neighbours == "nearest":
        own = f"share of each cell type among the {settings.n_nearest} nearest cells"
        own += ", and of each ECM cluster among the possible matrix neighbours" * with_ecm
    pooled = f"the {own}, averaged over its community, found in each ROI by"
    radii = ", ".join(f"{radius:g}" for radius in sorted(set(settings.radii_um)))
    features = {
        "neighbourhood": f"the {own}",
        "lisa": f"the edge-corrected local L-function of each {labels} at {radii} µm",
        "spectral": f"{pooled} spectral clustering into about {settings.parts} parts",
        "leiden": f"{pooled} the Leiden algorithm at resolution {settings.resolution:g}",
    }[settings.clustering]
    sampled = f", fitted on {FITTED_CELLS:,} random cells" * (len(result.cells) > FITTED_CELLS)
    return (
        f"Each of {len(result.cells):,} cells ({', '.join(result.types)}) was described by "
        f"{features}. These descriptions were clustered over the whole cohort into "
        f"{len(result.labels)} niches by k-means (seed {settings.graphs.seed}{sampled})."
        + shared.comparison_methods(result.comparison, "Niche proportions")
    )


def _cells_text(niches: Niches) -> str:
    subjects = counted(niches.comparison.units["subject"].nunique(), "subject")
    return f"n = {len(niches.cells):,} cells of {subjects}."


def _niche_axis(niches: Niches, style: Style) -> dict[str, object]:
    if len(niches.labels) <= _CROWD:
        return label_axis(_niche_ticks(niches, style, "<br>"))
    return label_axis(_niche_ticks(niches, style)) | {"tickangle": -50}


def _niche_ticks(niches: Niches, style: Style, gap: str = " ") -> list[str]:
    """`gap` goes between a niche's number and its name."""
    return [
        f"<span style='color:{niche_colour(number)}'>■</span> "
        + style.text(label).replace(" ", gap, 1)
        for number, label in enumerate(niches.labels)
    ]
