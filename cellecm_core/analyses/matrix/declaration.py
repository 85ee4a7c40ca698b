"""The matrix measures as an analysis."""

from cellecm_core.analyses.declaration import Analysis, always_quick
from cellecm_core.analyses.matrix.families import MATRIX_FAMILIES
from cellecm_core.analyses.matrix.features import matrix_features
from cellecm_core.analyses.matrix.figures import matrix_figures, matrix_methods
from cellecm_core.analyses.matrix.measure import Matrix, measure_matrix

MATRIX = Analysis(
    id="matrix",
    title="Matrix",
    page="matrix",
    step=measure_matrix,
    is_quick=always_quick,
    tables=Matrix.tables,
    summary=Matrix.summary,
    features=matrix_features,
    families=MATRIX_FAMILIES,
    figures=matrix_figures,
    methods=matrix_methods,
)
