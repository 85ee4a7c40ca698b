"""How much there is of each cell type and of each kind of matrix, as features."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cellecm_core.analyses.features.composition import type_shares
from cellecm_core.analyses.features.family import Family, Key, Reading
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import corrected_means, ecm_clusters
from cellecm_core.graph.extent import Extent, cluster_areas_um2, tissue_extents
from cellecm_core.graph.patches import Lattice
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import ClusterSettings, GraphSettings
from cellecm_core.graph.tiles import map_rois, row_bands
from cellecm_core.plotting.highlights import faded_tissue, grade_edges, graded_marks, node_marks
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import Marks, TissueView, graph_panel
from cellecm_core.study import Study, reads
from cellecm_core.study.outline import UM2_PER_MM2

ALL_CELLS, ALL_MATRIX = "All cells", "All matrix"


@step(version=2, reads=(reads.type_groups,), needs=(tissue_extents,), on_disk=False)
def amount_features(study: Study, settings: ClusterSettings) -> Features:
    """The families `share`, `density` and, where there are images, `matrix`."""
    extents = tissue_extents(study, settings)
    area_um2 = np.array([extents[roi].area_um2 for roi in study.rois])
    shares = type_shares(study)
    labels = list(shares.keys["feature"])
    counts = np.vstack([shares.counts.round(), study.cells["roi"].value_counts(sort=False)])
    names = [*labels, ALL_CELLS]
    keys = feature_keys("density", [f"{name} density" for name in names], label=names)
    density = Features.of_counts(keys, study.rois, counts, area_um2 / UM2_PER_MM2)
    # With one type, its share is always 1 and its density that of all cells.
    several = len(study.cell_types) > 1
    parts = [shares, density] if several else [density.only(keys["label"] == ALL_CELLS)]
    if study.has_ecm:
        parts += [matrix_areas(study, settings), matrix_intensities(study, settings)]
    return Features.joined(parts)


def matrix_areas(study: Study, settings: ClusterSettings) -> Features:
    """Each ECM cluster's area, and that of all, out of the area of tissue in µm²."""
    clusters, extents = ecm_clusters(study, settings), tissue_extents(study, settings)
    labels = [*clusters.labels, *[ALL_MATRIX] * (len(clusters.labels) > 1)]
    areas, tissue = np.zeros((len(labels), len(study.rois))), np.zeros(len(study.rois))
    for place, roi in enumerate(study.rois):
        if roi in clusters.maps:
            own = cluster_areas_um2(clusters, roi)
            areas[:, place] = np.r_[own, own.sum()][: len(labels)]
            tissue[place] = max(extents[roi].area_um2, own.sum())
    keys = feature_keys("matrix", [f"{label} area" for label in labels], label=labels, marker="")
    return Features.of_counts(keys, study.rois, areas, tissue)


def matrix_intensities(study: Study, settings: ClusterSettings) -> Features:
    """Each ECM marker's mean over the tissue, corrected for staining, and that area in µm²."""
    lattices, extents = ecm_clusters(study, settings).lattices, tissue_extents(study, settings)
    corrected, markers = corrected_means(study, settings), study.ecm_markers
    value, area_um2 = np.full((len(markers), len(study.rois)), np.nan), np.zeros(len(study.rois))

    def measure(roi: str) -> None:
        inside, place = _in_tissue(lattices[roi], extents[roi]), study.rois.index(roi)
        if inside.any():
            sums = map_tasks(
                lambda rows: corrected(roi, rows).sum((1, 2), float, where=inside[rows]),
                row_bands(inside.shape),
            )
            value[:, place], area_um2[place] = sum(sums) / inside.sum(), extents[roi].area_um2

    map_rois(study, measure, rois=list(lattices))
    names = [f"{marker} intensity" for marker in markers]
    keys = feature_keys("matrix", names, label="", marker=list(markers), scale="log")
    return Features(keys, study.rois, value, np.tile(area_um2, (len(names), 1)))


def _in_tissue(lattice: Lattice, extent: Extent) -> np.ndarray:
    return extent.grid(*lattice.axes_um()[::-1])


def _read_share(key: Key, name: Callable[[str], str]) -> Reading:
    label = key["feature"]
    return Reading(f"the share of {name(label)} among all cells", "%", (f"amount of {label}",))


def _read_density(key: Key, name: Callable[[str], str]) -> Reading:
    label = key["label"]
    what = "all cells" if label == ALL_CELLS else name(label)
    topics = (f"amount of {label}",), (f"amount of {ALL_CELLS}",)
    return Reading(f"the density of {what}", "per mm²", *topics)


def _read_matrix(key: Key, name: Callable[[str], str]) -> Reading:
    if key["marker"]:
        return Reading(f"the mean intensity of {key['marker']}", "", ("amount of matrix",))
    what = "matrix" if key["label"] == ALL_MATRIX else name(key["label"])
    return Reading(f"the share of tissue that is {what}", "%", ("amount of matrix",))


def _label_view(
    labels: Sequence[str], style: Style, settings: GraphSettings, rois: Sequence[str]
) -> TissueView:
    cohort, panels = RoiGraphs.of(style.study, settings).sparing("dmax_ee_um"), []
    for graph in map(cohort.graph, rois):
        marks = faded_tissue(graph)
        for label in labels:
            nodes = np.flatnonzero(graph.label == graph.labels.index(label))
            marks += node_marks(graph, style.name(label), style.colour(label), nodes)
        panels.append(graph_panel(graph, style, marks))
    return TissueView("", "What is measured is in colour, and the rest is grey.", panels)


def _draw_cells(key: Key, style: Style, settings: GraphSettings, rois: Sequence[str]) -> TissueView:
    study, label = style.study, key["label" if key["family"] == "density" else "feature"]
    labels = study.cell_types if label == ALL_CELLS else study.type_groups.get(label, (label,))
    return _label_view(labels, style, GraphSettings.of(settings), rois)


def _draw_matrix(
    key: Key, style: Style, settings: GraphSettings, rois: Sequence[str]
) -> TissueView:
    study, settings = style.study, GraphSettings.of(settings)
    if not key["marker"]:
        every = ecm_clusters(study, settings).labels
        labels = every if key["label"] == ALL_MATRIX else [key["label"]]
        return _label_view(labels, style, settings, rois)
    lattices, extents = ecm_clusters(study, settings).lattices, tissue_extents(study, settings)
    corrected, row = corrected_means(study, settings), study.ecm_markers.index(key["marker"])
    shown = {}
    for roi in filter(lattices.__contains__, rois):
        inside = _in_tissue(lattices[roi], extents[roi])
        means = [corrected(roi, rows)[row][inside[rows]] for rows in row_bands(inside.shape)]
        shown[roi] = lattices[roi].centres_um(*np.nonzero(inside)), np.concatenate(means)
    edges = grade_edges([own for _, own in shown.values()])
    cohort, panels = RoiGraphs.of(study, settings).sparing("dmax_ee_um"), []
    for graph in map(cohort.graph, rois):
        panel = graph_panel(graph, style, [])
        if graph.roi in shown:
            centres, own = shown[graph.roi]
            tiles = Marks(key["marker"], "", np.arange(len(centres)), "square", graph.patch_um / 2)
            panel = replace(panel, xy_um=centres, marks=graded_marks(tiles, own, edges))
        panels.append(panel)
    return TissueView("", "Hotter patches hold more of the marker.", panels)


AMOUNT_FAMILIES = (
    Family("share", "Cell shares", _read_share, _draw_cells),
    Family("density", "Densities", _read_density, _draw_cells),
    Family("matrix", "Matrix", _read_matrix, _draw_matrix),
)
