"""How well each number of niches is supported: its silhouette and its stability."""

import numpy as np
import pandas as pd

from cellecm_core.analysis.agreement import adjusted_rand_index
from cellecm_core.analysis.niche_space import niche_space
from cellecm_core.analysis.niches import fitted_sample
from cellecm_core.analysis.settings import MOST_NICHES, NicheSpaceSettings
from cellecm_core.graph.kmeans import fit_centres, nearest_centre, silhouettes
from cellecm_core.study import Study
from cellecm_core.workflow.parallel import map_tasks
from cellecm_core.workflow.steps import step

REFITS = 4
_REFITTED_CELLS = 1500


@step(version=1)
def score_niche_counts(study: Study, settings: NicheSpaceSettings) -> pd.DataFrame:
    """k, silhouette and stability: the mean ARI with refits on random halves of the subjects."""
    space = niche_space(study, settings)
    sample = fitted_sample(len(space.rows), settings.seed)
    points = space.features[sample].astype(float)
    roi = study.cells["roi"].cat.codes.to_numpy()[space.rows[sample]]
    unit = np.unique(pd.factorize(study.samples["subject"])[0][roi], return_inverse=True)[1]
    if not unit.any():  # One subject: halves of its cells.
        unit = np.arange(len(points))
    rng = np.random.default_rng(settings.seed)
    count = unit.max(initial=0) + 1
    halves = [
        points[rng.permutation(count)[unit] < count / 2][:_REFITTED_CELLS] for _ in range(REFITS)
    ]

    def fit(k: int) -> tuple[np.ndarray, float]:
        niche, *refits = (
            nearest_centre(points, fit_centres(rows, k, settings.seed))
            for rows in (points, *halves)
        )
        return niche, float(np.mean([adjusted_rand_index(niche, refit) for refit in refits]))

    counts = range(2, min(MOST_NICHES, len(points)) + 1)
    fits = map_tasks(fit, counts, "Trying numbers of niches")
    scores = silhouettes(points, [niche for niche, _ in fits], settings.seed)
    return pd.DataFrame({"k": counts, "silhouette": scores, "stability": [s for _, s in fits]})
