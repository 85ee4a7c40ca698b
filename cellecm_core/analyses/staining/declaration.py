"""The check of the staining as an analysis."""

from cellecm_core.analyses.declaration import Analysis, always_quick
from cellecm_core.analyses.staining.check import CELLS, StainingCheck, check_staining
from cellecm_core.analyses.staining.figures import staining_figures


def _methods(check: StainingCheck) -> str:
    cells = (
        "The cells' marker values were corrected for background and gain, the gain being measured "
        "in positive cells: for each marker in each batch, or without batches for all markers of "
        "an ROI together."
    ) * (CELLS in check.sources)
    return f"{cells} {check.sampling}".strip()


STAINING = Analysis(
    id="staining",
    title="Staining",
    page="data",
    step=check_staining,
    is_quick=always_quick,
    tables=lambda check: {"staining": check.levels, "staining_flags": check.flags},
    summary=lambda check: check.summary(),
    figures=staining_figures,
    methods=_methods,
    on_graph=False,
    in_report="always",
)
