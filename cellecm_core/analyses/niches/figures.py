"""Figures of niches: the panels of the Cell-ECM paper's figure 6, and support for K."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.figures import Contrast
from cellecm_core.analyses.niches.find import FITTED_CELLS, Niches
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.plotting.chart import SEQUENTIAL, Chart, label_axis, new_figure
from cellecm_core.plotting.heatmaps import heatmaps
from cellecm_core.plotting.style import ACCENT, GREY, Style, nth_colour
from cellecm_core.plotting.tissue import Marks, TissueView, graph_panel, kind_links, label_marks
from cellecm_core.stats.fdr import ALPHA

NICHE_COLOURS = (
    *("#1f6fd6", "#e0245e", "#12a150", "#8a3ffc", "#f08c00", "#00b3c7", "#8c5a2b", "#f061c9"),
    *("#9bb800", "#0b6b63", "#8f9bff", "#a3123f"),
)
CLUSTERING_NAMES = {
    "neighbourhood": "Neighbourhood",
    "lisa": "LISA",
    "spectral": "Spectral",
    "leiden": "Leiden",
}


def niche_colour(number: int) -> str:
    return nth_colour(number, NICHE_COLOURS)


def niche_view(
    niches: Niches, style: Style, rois: Sequence[str], *, ecm: bool = True, edges: bool = False
) -> TissueView:
    cohort, panels = RoiGraphs.of(style.study, niches.settings.graphs), []
    for roi in rois:
        graph = cohort.graph(roi)
        cells = niches.cells[niches.cells["roi"] == roi]
        nodes, numbers = cells["node"].to_numpy(), cells["niche"].cat.codes.to_numpy()
        marks = label_marks(graph, style, cells=False, ecm=ecm, opacity=0.5)
        if len(others := np.setdiff1d(np.arange(graph.n_cells), nodes)):
            marks.append(Marks("Other cells", GREY, others, radius_um=1.8, opacity=0.45))
        marks += [
            Marks(style.name(label), niche_colour(number), nodes[numbers == number], radius_um=3.8)
            for number, label in enumerate(niches.labels)
        ]
        details = {"Cell type": np.array(graph.labels)[graph.label[: graph.n_cells]]}
        links = kind_links(graph, ["cell-cell", "cell-ecm"] if ecm else ["cell-cell"]) * edges
        panels.append(graph_panel(graph, style, marks, links, details=details))
    return TissueView(
        "Niches on the tissue", "Cells of one colour have similar surroundings.", panels
    )


def typical_niche_rois(niches: Niches, style: Style, contrast: Contrast) -> list[str]:
    values = niches.proportions.pivot(index="roi", columns="niche", values="proportion")
    return shared.typical_rois(values, style, niches.comparison.column, contrast)


def proportion_chart(niches: Niches, style: Style, contrast: Contrast) -> Chart:
    comparison = niches.comparison
    subjects = shared.coded_subjects(comparison.subjects, style)
    conditions = comparison.conditions or ("",)
    width = 0.8 / len(conditions)
    offsets = (subjects["condition"].map(conditions.index) - (len(conditions) - 1) / 2) * width
    figure = new_figure("", "Share of chosen cells", 380, showlegend=bool(comparison.column))
    places = subjects["niche"].cat.codes + offsets
    shared.add_subject_points(figure, subjects, places, width, comparison, style)
    figure.update_xaxes(label_axis(_niche_ticks(niches, style, "<br>")))
    top = subjects["value"].max() if len(subjects) else 1
    figure.update_yaxes(tickformat=".0%", hoverformat=".1%", range=[-0.04 * top, 1.16 * top])
    for number, (_, test) in enumerate(comparison.tests_of(contrast).iterrows()):
        text = "not testable" if test["reason"] else f"q = {test['q']:.2g}"
        figure.add_annotation(
            x=number,
            y=1.1 * top,
            text=f"<b>{text} ✱</b>" if test["q"] < ALPHA else text,
            hovertext=test["reason"] or shared.verdict(test),
            showarrow=False,
            font_size=12 if len(niches.labels) < 7 else 9,
        )
    tested = f" q is for {shared.contrast_name(comparison.column, contrast)}, after FDR."
    return Chart(
        f"Niche proportions by {comparison.column or 'subject'}",
        "A point is a subject, with its ROIs pooled, and a bar the mean."
        + tested * bool(comparison.column),
        figure,
        subjects,
    )


def comparison_table(niches: Niches, style: Style) -> Chart:
    tests = niches.comparison.tests
    return Chart(
        "Tests of niche proportions",
        "The effect and its 95% interval are the condition less the reference, on the row's scale.",
        None,
        tests.assign(niche=tests["niche"].astype(str).map(style.name)),
    )


def interaction_heatmap(niches: Niches, style: Style) -> Chart:
    table = niches.interactions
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
        "Each number is how many neighbours of that label a cell of the niche has on average.",
        heatmaps({"": cells}, labels, _niche_ticks(niches, style), scale, ("", "", "Per cell")),
        table,
    )


def composition_chart(niches: Niches, style: Style) -> Chart:
    figure = new_figure("", "Share of the niche", 380, barmode="stack", showlegend=True)
    for cell_type, rows in niches.composition.groupby("cell_type", observed=True):
        figure.add_bar(
            x=rows["niche"].cat.codes,
            y=rows["share"],
            name=style.text(cell_type),
            marker_color=style.colour(cell_type),
            customdata=rows["cells"],
            hovertemplate="%{y:.0%}, %{customdata:,} cells",
        )
    figure.update_xaxes(label_axis(_niche_ticks(niches, style, "<br>")))
    figure.update_yaxes(tickformat=".0%", range=[0, 1])
    figure.update_layout(legend={"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top"})
    return Chart(
        "Cell types per niche",
        "Each bar shows which of the chosen cells make up the niche.",
        figure,
        niches.composition,
    )


def niche_count_chart(scores: pd.DataFrame, k: int) -> Chart:
    figure = new_figure("K", "Score", 300, xaxis_dtick=1, yaxis_rangemode="tozero")
    for column, colour in (("silhouette", ACCENT), ("stability", "#e8a917")):
        figure.add_scatter(
            x=scores["k"],
            y=scores[column],
            name=column.title(),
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
    return [f"{a} by {b}" for a, b in zip(types["cell_type"], near["label"], strict=True)]


def find_niches_figures(result: Niches, style: Style) -> list[Chart | TissueView]:
    contrast = shared.first_contrast(result.comparison)
    rois = typical_niche_rois(result, style, contrast) if style.same_tissue else []
    return [
        *([niche_view(result, style, rois)] if rois else []),
        proportion_chart(result, style, contrast),
        *([comparison_table(result, style)] if result.comparison.column else []),
        interaction_heatmap(result, style),
        composition_chart(result, style),
    ]


def find_niches_methods(result: Niches) -> str:
    settings = result.settings
    with_ecm = settings.graph == "cell-ecm" and not set(result.interactions["label"]) <= set(
        result.cells["label"].cat.categories
    )
    labels = "cell type and ECM cluster" if with_ecm else "cell type"
    pooled = (
        f"the mean number of neighbours of each {labels} in its community, found in each ROI by"
    )
    radii = ", ".join(f"{radius:g}" for radius in sorted(set(settings.radii_um)))
    features = {
        "neighbourhood": f"its number of graph neighbours of each {labels}",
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


def _niche_ticks(niches: Niches, style: Style, gap: str = " ") -> list[str]:
    """`gap` goes between a niche's number and its name."""
    return [
        f"<span style='color:{niche_colour(number)}'>■</span> "
        + style.text(label).replace(" ", gap, 1)
        for number, label in enumerate(niches.labels)
    ]
