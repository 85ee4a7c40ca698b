"""Small cohorts with a known truth."""

import numpy as np
import pandas as pd

from cellecm_core.study import Study


def paired_cells(seed=0, subjects=12, rois=1, partners=("B", "C"), planted=True):
    """Every ROI holds the same cells, in pairs. Class k puts the A cells beside partner k.

    With `planted=False` each subject has a partner of its own, which its class does not depend on.
    """
    rng = np.random.default_rng(seed)
    cells, samples = [], []
    sites = 40.0 * np.argwhere(np.ones((8, 8)))
    for subject in range(subjects):
        group = subject % len(partners)
        partner = partners[group if planted else rng.integers(len(partners))]
        for field in range(rois):
            roi = f"mouse{subject}-{field}"
            pairs = [("A" if one == partner else "D", one) for one in partners for _ in range(8)]
            pairs += [tuple(rng.choice(["D", "E"], 2)) for _ in range(len(sites) - len(pairs))]
            for (x, y), pair in zip(rng.permutation(sites), pairs, strict=True):
                cells += [(roi, x, y, pair[0]), (roi, x + 8, y, pair[1])]
            samples.append((roi, f"mouse{subject}", f"group {group}"))
    return Study.assemble(
        "Pairs",
        pd.DataFrame(cells, columns=["roi", "x_um", "y_um", "cell_type"]),
        pd.DataFrame(samples, columns=["roi", "subject", "condition"]),
    )


def with_column(study, **columns):
    samples = study.samples.assign(**columns).reset_index()
    return Study.assemble(
        study.name, study.cells, samples, images=study.images, ecm_markers=study.ecm_markers
    )
