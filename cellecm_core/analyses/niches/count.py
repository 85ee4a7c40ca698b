"""How well each number of niches is supported: its silhouette and its stability."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.niches.find import fitted_sample
from cellecm_core.analyses.niches.settings import NicheCountSettings
from cellecm_core.analyses.niches.space import niche_space
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import step
from cellecm_core.stats.agreement import adjusted_rand_index
from cellecm_core.stats.kmeans import fit_centres, nearest_centre, silhouettes
from cellecm_core.study import Study, reads

REFITS = 4
_REFITTED_CELLS = 1500


@step(version=1, reads=(reads.subjects,), needs=(niche_space,))
def score_niche_counts(study: Study, settings: NicheCountSettings) -> pd.DataFrame:
    """k, silhouette and stability: the mean ARI with refits on random halves of the subjects."""
    space = niche_space(study, settings)
    sample = fitted_sample(len(space.rows), settings.graphs.seed)
    points = space.features[sample].astype(float)
    roi = study.cells["roi"].cat.codes.to_numpy()[space.rows[sample]]
    unit = np.unique(pd.factorize(study.design.subject)[0][roi], return_inverse=True)[1]
    if not unit.any():  # One subject: halves of its cells.
        unit = np.arange(len(points))
    rng = np.random.default_rng(settings.graphs.seed)
    count = unit.max(initial=0) + 1
    halves = [
        points[rng.permutation(count)[unit] < count / 2][:_REFITTED_CELLS] for _ in range(REFITS)
    ]

    def fit(k: int) -> tuple[np.ndarray, float]:
        niche, *refits = (
            nearest_centre(points, fit_centres(rows, k, settings.graphs.seed))
            for rows in (points, *halves)
        )
        return niche, float(np.mean([adjusted_rand_index(niche, refit) for refit in refits]))

    counts = range(2, min(settings.most_k, len(points)) + 1)
    fits = map_tasks(fit, counts, "Trying numbers of niches")
    scores = silhouettes(points, [niche for niche, _ in fits], settings.graphs.seed)
    return pd.DataFrame({"k": counts, "silhouette": scores, "stability": [s for _, s in fits]})
