"""How well each clustering, on each graph, recovers the four simulated regions."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from cellecm_core.analyses.niches.communities import COMMUNITY_METHODS, cell_communities
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.analyses.niches.settings import NicheSettings
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import step
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.stats.agreement import adjusted_rand_index, normalised_mutual_information
from cellecm_core.study import Study, reads

GRAPHS = ("cell-ecm", "cell")
CLUSTERINGS = ("neighbourhood", "lisa", "spectral", "leiden")


@dataclass(frozen=True, eq=False)
class RegionRecovery:
    """regions, niches: each cell's true region, and its niche for each row of `scores`, from 0.

    scores: graph, clustering, ari and nmi; ari_3_4 among the cells of regions 3 and 4 alone; and
        ari_communities of the communities as they are, which is how the paper scores them.
    """

    settings: GraphSettings
    regions: np.ndarray
    niches: list[np.ndarray]
    scores: pd.DataFrame


def _region_reads(study: Study, settings: GraphSettings) -> reads.Digests:
    return reads.cell_columns(study, ["region"])


@step(version=1, reads=(_region_reads,), needs=(fit_niches,))
def recover_regions(study: Study, settings: GraphSettings) -> RegionRecovery:
    """Fits niches, with their defaults, to the cells of the `four-regions` simulation."""
    regions = study.cells["region"].to_numpy().astype(int) - 1
    alike = regions >= 2

    def recover(choice: tuple[str, str]) -> tuple[np.ndarray, dict[str, object]]:
        graph, clustering = choice
        own = NicheSettings.of(settings, types=("all",), graph=graph, clustering=clustering)
        niche = fit_niches(study, own).cells["niche"].cat.codes.to_numpy()
        row: dict[str, object] = {
            "graph": graph,
            "clustering": clustering,
            "ari": adjusted_rand_index(regions, niche),
            "nmi": normalised_mutual_information(regions, niche),
            "ari_3_4": adjusted_rand_index(regions[alike], niche[alike]),
        }
        if clustering in COMMUNITY_METHODS:
            (community,) = cell_communities(study, own).values()
            row["ari_communities"] = adjusted_rand_index(regions, community)
        return niche, row

    niches, rows = zip(*map_tasks(recover, product(GRAPHS, CLUSTERINGS), "Clustering"), strict=True)
    return RegionRecovery(settings, regions, list(niches), pd.DataFrame(rows))
