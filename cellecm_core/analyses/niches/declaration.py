"""Niches as an analysis, and the communities that two of its methods start from."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.declaration import Analysis, always_quick
from cellecm_core.analyses.niches.communities import COMMUNITY_METHODS, cell_communities
from cellecm_core.analyses.niches.features import NICHE_FAMILIES, niche_features
from cellecm_core.analyses.niches.figures import find_niches_figures, find_niches_methods
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.engine.errors import listing
from cellecm_core.graph.roi_graphs import node_count

# Nodes that each method cuts into communities in about two seconds.
_QUICK_NODES = {"spectral": 150_000, "leiden": 800_000}


def _community_table(communities: dict[str, np.ndarray]) -> dict[str, pd.DataFrame]:
    rois = {roi: pd.Series(own, name="community") for roi, own in communities.items()}
    return {"communities": pd.concat(rois, names=["roi", "node"]).reset_index()}


COMMUNITIES = Analysis(
    id="communities",
    title="Communities",
    page="niches",
    step=cell_communities,
    is_quick=lambda study, own: (
        node_count(study, own.graphs) <= _QUICK_NODES.get(own.clustering, 0)
    ),
    tables=_community_table,
)

NICHES = Analysis(
    id="niches",
    title="Niches",
    page="niches",
    step=find_niches,
    is_quick=always_quick,
    needs=lambda settings: [COMMUNITIES] * (settings.clustering in COMMUNITY_METHODS),
    tables=lambda niches: {
        "niches": niches.cells,
        "proportions": niches.proportions,
        "niche_interactions": niches.interactions,
        "niche_composition": niches.composition,
        "niche_comparison": niches.comparison.tests,
    },
    summary=lambda niches: (
        f"{len(niches.cells):,} cells ({listing(niches.types, most=12)}) in "
        f"{len(niches.labels)} niches.\n{' '.join([*niches.notes, niches.comparison.summary()])}"
    ),
    features=niche_features,
    families=NICHE_FAMILIES,
    figures=find_niches_figures,
    methods=lambda niches: " ".join([find_niches_methods(niches), *niches.tiling]),
    in_report="is quick",
)
