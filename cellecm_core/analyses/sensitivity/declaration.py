"""The check of sensitivity as an analysis."""

from cellecm_core.analyses.declaration import Analysis
from cellecm_core.analyses.sensitivity.check import check_sensitivity
from cellecm_core.analyses.sensitivity.figures import (
    check_sensitivity_figures,
    check_sensitivity_methods,
)
from cellecm_core.engine.errors import listing

SENSITIVITY = Analysis(
    id="sensitivity",
    title="Sensitivity",
    page="tune",
    step=check_sensitivity,
    tables=lambda result: {
        "sensitivity_interactions": result.interactions,
        **({} if result.niches.empty else {"sensitivity_niches": result.niches}),
    },
    summary=lambda result: f"Repeated under {listing(result.variants[1:], most=12)}.",
    figures=check_sensitivity_figures,
    methods=check_sensitivity_methods,
)
