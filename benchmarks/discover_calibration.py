"""How often Discover finds something where nothing differs, and how well it finds what does.

`python -m benchmarks.discover_calibration [COHORTS]` prints the figures of
docs/methods/discover.md.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Bench
from benchmarks.scratch import scratch_home
from cellecm_core.analyses.discover.find import discover
from cellecm_core.analyses.discover.outcome import compare_outcome
from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.features.gather import all_features
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study.choices import DesignSettings
from cellecm_core.workspace.studies import load_study

OUTCOMES = {
    "crc_codex": {"time": "OS", "event": "OS_Censor=1"},
    "breast_imc": {"time": "time_months", "event": "event=1"},
    "lung_mif": {"time": "time_days", "event": "event=1"},
}
SIDES = (3, 5, 10)


def healthy_mice(seed, mice, rois_per_mouse=2):
    shape = (300, 340)
    return lung_cohort(
        seed, mice=(mice, 0), rois_per_mouse=rois_per_mouse, shape=shape, markers=True
    )


def with_columns(study, **by_subject):
    """Each new column maps subjects to values."""
    subject = study.design.subject
    columns = {name: subject.map(own).fillna("").astype(str) for name, own in by_subject.items()}
    return replace(study, samples=study.samples.assign(**columns))


def in_two_arms(study, subjects):
    """The first half of `subjects` against the second; any others are left out."""
    arms = pd.Series(np.repeat(["a", "b"], len(subjects) // 2), subjects)
    return replace(with_columns(study, arm=arms), choices=DesignSettings(by="arm"))


def with_random_outcome(study, seed):
    rng, subjects = np.random.default_rng(seed), study.design.subject.unique()
    time = pd.Series(rng.exponential(40, len(subjects)).round(1) + 0.1, subjects)
    return with_columns(
        study, time=time, event=pd.Series(1 * (rng.random(len(time)) < 0.6), subjects)
    )


def false_group_rate(study, a_side, cohorts, seed=0):
    """The share of random splits with any q under 0.05, over all families together."""
    rng, features = np.random.default_rng(seed), all_features(study)
    subjects = study.design.subject.unique()
    splits = (rng.choice(subjects, 2 * a_side, replace=False) for _ in range(cohorts))
    found = (compare_conditions(in_two_arms(study, own), features).tests["q"] for own in splits)
    return np.mean([(q < ALPHA).any() for q in found])


def false_outcome_rate(study, cohorts, seed=0, **outcome):
    """The same, with the outcomes and covariates dealt to the patients at random."""
    rng, features = np.random.default_rng(seed), all_features(study)
    outcomes, found = read_outcomes(study, **outcome), []
    for _ in range(cohorts):
        dealt = pd.Index(rng.permutation(outcomes.patients.index))
        tables = ("patients", "stages", "covariates")
        own = replace(outcomes, **{one: getattr(outcomes, one).set_axis(dealt) for one in tables})
        found.append((compare_outcome(study, features, own).tests["q"] < ALPHA).any())
    return np.mean(found)


def with_planted_marker(seed, a_side=4, fold=3):
    """Healthy mice, of which half have more Ki67 in fibroblasts on the true airway matrix."""
    study = healthy_mice(seed, 2 * a_side)
    study = in_two_arms(
        study, np.random.default_rng(seed).permutation(study.design.subject.unique())
    )
    raised = (study.cells["cell_type"] == "Fibroblast").to_numpy().copy()
    for roi in study.rois:
        column, row = study.cell_xy_um(roi).round().astype(int).T
        on_airway = study.images[roi].true_matrix()[row, column] == 1
        raised[study.cell_rows(roi)] &= on_airway & (study.samples.at[roi, "arm"] == "b")
    return replace(study, cells=study.cells.assign(Ki67=study.cells["Ki67"] * fold**raised))


def main(cohorts):
    real = Bench(0, Path()).real_data
    print("| Cohort | Tests | " + " | ".join(f"{n} a side" for n in SIDES) + " | Survival |")
    for name in ("simulated", "breast_mibi", *OUTCOMES):
        if name == "simulated":
            study = healthy_mice(1, 48)
        elif name == "breast_mibi":
            study = load_study(real / name, ecm=["COLI", "SMA", "VIM", "FAP"])
        else:
            study = load_study(real / name)
        rates = [false_group_rate(study, a_side, cohorts, a_side) for a_side in SIDES]
        study = study if name in OUTCOMES else with_random_outcome(study, 0)
        outcome = OUTCOMES.get(name, {"time": "time", "event": "event=1"})
        rates.append(false_outcome_rate(study, cohorts, **outcome))
        tests = len(discover(study, **outcome).findings)
        print(f"| {name} | {tests:,} | " + " | ".join(f"{r:.1%}" for r in rates) + " |", flush=True)
    places = []
    for seed in range(max(cohorts // 10, 1)):
        found = discover(with_planted_marker(seed)).found["feature"].tolist()
        wanted = "Ki67 in Fibroblast on ECM-1"
        places.append(found.index(wanted) + 1 if wanted in found else 0)
    print("Place of the threefold marker change, 4 mice a side (0 is not found):", places)


if __name__ == "__main__":
    with scratch_home():
        main(int(sys.argv[1]) if sys.argv[1:] else 200)
