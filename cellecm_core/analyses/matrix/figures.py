"""The matrix measures in a report: their figures and their methods."""

from cellecm_core.analyses.declaration import Figure
from cellecm_core.analyses.features import figures as shared
from cellecm_core.analyses.features.comparison import Comparison, compare_conditions
from cellecm_core.analyses.features.gather import reading
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.graphs.amounts import matrix_areas, matrix_intensities
from cellecm_core.analyses.matrix import charts, views
from cellecm_core.analyses.matrix.boundaries import (
    COVER_UM,
    PARALLEL_DEG,
    PERPENDICULAR_DEG,
    measure_distances,
)
from cellecm_core.analyses.matrix.features import fibre_features
from cellecm_core.analyses.matrix.fibres import fibres_in
from cellecm_core.analyses.matrix.measure import Matrix, boundary_features
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import example_rois
from cellecm_core.stats.orientation import WINDOW
from cellecm_core.study import Study


def amount_features(study: Study, settings: MatrixSettings) -> Features:
    own = ClusterSettings.of(settings)
    return Features.joined([matrix_areas(study, own), matrix_intensities(study, own)])


def _measure_chart(comparison: Comparison, feature: str, style: Style) -> list[Figure]:
    keys = comparison.keys[comparison.keys["feature"] == feature].to_dict("records")
    contrast = shared.first_contrast(comparison)
    return [
        charts.measure_chart(comparison, feature, reading(key, style), style, contrast)
        for key in keys
    ]


def matrix_figures(matrix: Matrix, style: Style) -> list[Figure]:
    """Of the marker with the most fibres, and of the commonest type that is not measured to."""
    study, settings = style.study, matrix.settings
    if not style.same_tissue:
        return []
    figures: list[Figure] = []
    rois, distances = example_rois(style), measure_distances(study, settings)
    if study.has_ecm:
        amounts = compare_conditions(study, amount_features(study, settings))
        labels = matrix.amounts["label"].unique()
        figures += [
            charts.area_chart(amounts, labels, style),
            charts.intensity_chart(amounts, style),
        ]
    if matrix.fibres["patches"].any():
        marker = matrix.fibres.groupby("marker")["patches"].sum().idxmax()
        fibres = fibres_in(study, settings.fibres.but(fibre_markers=[marker]), rois)
        own = fibre_features(study, matrix.fibres[matrix.fibres["marker"] == marker])
        figures += [views.fibre_view(fibres, style, marker, rois)]
        figures += [charts.rose_chart(fibres, style, marker, rois)]
        figures += _measure_chart(
            compare_conditions(study, own), f"{marker} fibre alignment", style
        )
        name, edge = (
            f"{marker} perpendicular to {matrix.target}",
            boundary_features(study, settings),
        )
        if edge.weight[edge.keys["feature"] == name].any():
            figures += [views.turn_view(distances, fibres, style, marker, settings.margin_um, rois)]
            figures += _measure_chart(compare_conditions(study, edge), name, style)
    densities = matrix.profiles[matrix.profiles["measure"] == "density"]
    if len(densities):
        label = usual_type(study, matrix.target)
        figures.append(views.band_view(distances, style, settings.band_um, [label], rois))
        own_rows = densities[densities["label"] == label]
        figures.append(charts.profile_chart(own_rows, style.name(matrix.target), style))
    return figures


def usual_type(study: Study, target: str) -> str:
    """The commonest cell type outside the target."""
    types = list(study.cells["cell_type"].value_counts().index)
    own = study.type_groups.get(target, (target,))
    return next((name for name in types if name not in own), types[0])


def matrix_methods(matrix: Matrix) -> str:
    settings, sentences = matrix.settings, []
    scale_um, own = settings.fibres.fibre_scale_um, settings.boundaries
    if len(matrix.fibres):
        sentences.append(
            "Fibre angle and coherence were taken per patch from the structure tensor, with "
            f"Gaussian derivatives of SD {scale_um:g} µm and a window of SD "
            f"{WINDOW * scale_um:.2g} µm, in patches whose direction neither pixel noise nor the "
            "rim of a stained area explained. "
            "Alignment is the length of the mean of exp(2iθ). Thickness is the median "
            "full width at half height of cuts across fibres, and gap the median distance from "
            "there to the next fibre. ROIs whose fibres did not run on in their own direction "
            "were given no numbers."
        )
    if matrix.distances["nearest_cell_um"].isna().all():
        sentences.append(f"Distances to the patches of {matrix.target} are negative inside.")
    elif own.to_nearest:
        sentences.append(f"Distances run to the nearest other cell of {matrix.target}.")
    else:
        sentences.append(
            f"The territory of {matrix.target} is where its cells outnumber the others after "
            f"Gaussian smoothing of SD {own.territory_um:g} µm. Distances are negative inside."
        )
    sentences.append(
        "The ROI's edge was no boundary. Profiles are per area or per cell of bands of "
        f"{settings.band_um:g} µm, pooled over each subject's ROIs."
    )
    if len(matrix.boundary):
        sentences.append(
            f"Fibres within {settings.margin_um:g} µm of the boundary counted as parallel under "
            f"{PARALLEL_DEG}° to its tangent and as perpendicular over {PERPENDICULAR_DEG}°. An "
            f"ECM cluster covered the boundary where it lay within {COVER_UM} µm."
        )
    return " ".join(sentences)
