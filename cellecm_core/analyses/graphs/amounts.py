"""How much there is of each cell type and of each kind of matrix, as features."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cellecm_core.analyses.features.composition import type_shares
from cellecm_core.analyses.features.family import Family, Key, Reading
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import corrected_means, ecm_clusters
from cellecm_core.graph.extent import Extent, cluster_areas_um2, tissue_extents
from cellecm_core.graph.patches import Patches, ecm_patches
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import ClusterSettings, GraphSettings
from cellecm_core.plotting.highlights import faded_tissue, grade_edges, graded_marks, node_marks
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import Marks, TissueView, graph_panel
from cellecm_core.study import Study, reads

ALL_CELLS, ALL_MATRIX = "All cells", "All matrix"
_UM2_PER_MM2 = 1e6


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
    density = Features.of_counts(keys, study.rois, counts, area_um2 / _UM2_PER_MM2)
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
    patches, extents = _corrected_patches(study, settings), tissue_extents(study, settings)
    value = np.full((len(patches.markers), len(study.rois)), np.nan)
    area_um2 = np.zeros(len(study.rois))
    for place, roi in enumerate(study.rois):
        if roi in patches.means:
            _, inside = _tissue_patches(patches, extents[roi], roi)
            if inside.size:
                value[:, place], area_um2[place] = inside.mean(1, float), extents[roi].area_um2
    names = [f"{marker} intensity" for marker in patches.markers]
    keys = feature_keys("matrix", names, label="", marker=list(patches.markers), scale="log")
    return Features(keys, study.rois, value, np.tile(area_um2, (len(names), 1)))


def _corrected_patches(study: Study, settings: ClusterSettings) -> Patches:
    return replace(ecm_patches(study, settings), means=corrected_means(study, settings))


def _tissue_patches(patches: Patches, extent: Extent, roi: str) -> tuple[np.ndarray, np.ndarray]:
    """The (patch, 2) centres of those in the tissue, and their (marker, patch) means."""
    lattice, means = patches.lattices[roi], patches.means[roi]
    centres = lattice.centres_um(*np.indices(lattice.shape).reshape(2, -1))
    inside = extent.holds(centres)
    return centres[inside], means.reshape(len(means), -1)[:, inside]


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
    patches, extents = _corrected_patches(study, settings), tissue_extents(study, settings)
    shown = {r: _tissue_patches(patches, extents[r], r) for r in rois if r in patches.means}
    row = patches.markers.index(key["marker"])
    edges = grade_edges([means[row] for _, means in shown.values()])
    cohort, panels = RoiGraphs.of(study, settings).sparing("dmax_ee_um"), []
    for graph in map(cohort.graph, rois):
        panel = graph_panel(graph, style, [])
        if graph.roi in shown:
            centres, means = shown[graph.roi]
            tiles = Marks(key["marker"], "", np.arange(len(centres)), "square", graph.patch_um / 2)
            panel = replace(panel, xy_um=centres, marks=graded_marks(tiles, means[row], edges))
        panels.append(panel)
    return TissueView("", "Hotter patches hold more of the marker.", panels)


AMOUNT_FAMILIES = (
    Family("share", "Cell shares", _read_share, _draw_cells),
    Family("density", "Densities", _read_density, _draw_cells),
    Family("matrix", "Matrix", _read_matrix, _draw_matrix),
)
