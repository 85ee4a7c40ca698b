"""Error rates and power of the interaction test, on simulated lungs whose truth is known.

`python -m benchmarks.calibration` prints the figures of docs/methods/interactions.md and
docs/methods/niches.md.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.scratch import scratch_home
from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.interactions.contacts import PAIR
from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.analyses.recovery.recover import recover_regions
from cellecm_core.graph.neighbours import nearest
from cellecm_core.simulate.four_regions import four_regions_cohort
from cellecm_core.simulate.lung import demo_cohort, lung_cohort
from cellecm_core.stats.fdr import ALPHA

CLUMP_UM = 60
PLANTED = [("Monocyte", "ECM-1"), ("Eosinophil", "ECM-3"), ("B cell", "ECM-3")]


def with_random_types(study, seed):
    """Cells stay where they are, and their types are dealt at random."""
    types = np.random.default_rng(seed).permutation(study.cells["cell_type"].cat.codes)
    return _retyped(study, types)


def with_clumped_types(study, seed, clump_um=CLUMP_UM):
    """Types come in random territories about `clump_um` across, which ignore the matrix."""
    rng, types = np.random.default_rng(seed), []
    for roi in study.rois:
        left, top, right, bottom = study.bounds_um(roi)
        count = round((right - left) * (bottom - top) / clump_um**2)
        centres = rng.uniform((left, top), (right, bottom), (count, 2))
        territory = nearest(study.cell_xy_um(roi), centres, 1)[:, 0]
        types.append(rng.integers(len(study.cell_types), size=count)[territory])
    return _retyped(study, np.concatenate(types))


def in_two_groups(study):
    groups = pd.factorize(study.samples["subject"])[0] % 2
    return replace(
        study, samples=study.samples.assign(condition=np.array(["a", "b"])[groups].tolist())
    )


def with_other_abundances(study, seed):
    """Types are dealt at random, but each is up to ten times commoner in one condition."""
    rng, count = np.random.default_rng(seed), len(study.cell_types)
    condition = pd.factorize(study.samples["condition"])[0]
    weights = 10 ** rng.uniform(0, 1.5, count) * 10 ** rng.uniform(0, 1, (2, count))
    types = [
        rng.choice(count, len(study.cell_xy_um(roi)), p=own / own.sum())
        for roi, own in zip(study.rois, weights[condition], strict=True)
    ]
    return _retyped(study, np.concatenate(types))


def abundance_difference_rates(study, seeds):
    """As `false_difference_rates`, between conditions that differ in abundance alone."""
    studies = (with_other_abundances(study, seed) for seed in seeds)
    return _rates(measure_interactions(one, permutations=250).comparison.tests for one in studies)


def share_called(result):
    """Of the testable cell-ECM pairs of all ROIs."""
    sigval = result.table.loc[result.table["kind"] == "cell-ecm", "sigval"].dropna()
    return float((sigval != 0).mean())


def false_difference_rates(study, result, splits, seed):
    """Splits the subjects into two meaningless groups, many times.

    Returns the share of pairs with p < 0.05, and the share of splits with any q < 0.05.
    """
    rng, subjects = np.random.default_rng(seed), study.samples["subject"].unique()

    def compared():
        groups = dict(zip(rng.permutation(subjects), "ab" * len(subjects), strict=False))
        split = replace(study, samples=study.samples.assign(g=study.samples["subject"].map(groups)))
        return compare_conditions(split.choosing(by="g"), result.features).tests

    return _rates(compared() for _ in range(splits))


def _rates(comparisons):
    outcomes = [((t["p"].dropna() < ALPHA).mean(), (t["q"] < ALPHA).any()) for t in comparisons]
    return np.mean(outcomes, axis=0)


def _retyped(study, codes):
    types = pd.Categorical.from_codes(codes, study.cell_types)
    return replace(study, cells=study.cells.assign(cell_type=types))


def main():
    called, planted, alike = [], [], []
    for seed in range(3):
        demo = demo_cohort(seed)
        tissues = {
            "random": with_random_types(demo, seed),
            "clumped": with_clumped_types(demo, seed),
            "as simulated": demo,
        }
        for types, study in tissues.items():
            for method in ("classic", "histocat", "patch"):
                for null in ("shift", "shuffle"):
                    share = share_called(measure_interactions(study, method=method, null=null))
                    called.append({"method": method, "null": null, "types": types, "share": share})
        tests = measure_interactions(demo).comparison.tests.set_index(list(PAIR))
        planted.append(tests.loc[PLANTED, ["effect", "q"]])
        controls = lung_cohort(seed, mice=(20, 0), rois_per_mouse=2)
        alike.append(false_difference_rates(controls, measure_interactions(controls), 200, seed))
    print("Share of cell-ECM pairs called:")
    print(pd.DataFrame(called).pivot_table("share", ["method", "null"], "types").round(3))
    print("Planted changes:", pd.concat(planted).round(3), sep="\n")
    print("Groups that do not differ: p < 0.05, and any q < 0.05:", np.mean(alike, axis=0).round(3))
    rates = abundance_difference_rates(in_two_groups(controls), range(40))
    print("Groups that differ in abundance alone:", rates.round(3))
    scores = pd.concat(recover_regions(four_regions_cohort(seed)).scores for seed in range(10))
    print(scores.groupby(["graph", "clustering"]).agg(["mean", "min"]).round(2).to_string())


if __name__ == "__main__":
    with scratch_home():
        main()
