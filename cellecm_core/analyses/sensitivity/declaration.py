"""The check of sensitivity as an analysis."""

from typing import Any

import numpy as np

from cellecm_core.analyses.declaration import Analysis
from cellecm_core.analyses.sensitivity.check import check_sensitivity, with_outcomes
from cellecm_core.analyses.sensitivity.figures import (
    check_sensitivity_figures,
    check_sensitivity_methods,
)
from cellecm_core.engine.errors import listing


def _add_outcomes(stored: dict[str, Any]) -> dict[str, Any]:
    """The first release had one family of pairs, no intervals, and shares as they are."""
    kinds = {"interactions": ("contact", "log2"), "niches": ("niche", "linear")}
    for name, (family, scale) in kinds.items():
        table = stored[name].assign(family=family, scale=scale, low=np.nan, high=np.nan)
        stored[name] = with_outcomes(table)
    return stored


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
    upgrades=[_add_outcomes],
)
