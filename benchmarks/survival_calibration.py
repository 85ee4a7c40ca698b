"""How the survival models behave where the truth is known.

`python -m benchmarks.survival_calibration verdict --cohorts 100 --models contacts`
"""

import argparse
import os
import tempfile
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from cellecm_core import load_study, predict_outcomes, simulate_study
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.stats.scores import c_index

CLINIC = {"stage": "stage=I", "covariates": ("age", "sex")}
LUNG = {"time": "time_days", "event": "event=1", "threshold": 1825, "stage": "stage=1"}
# The patients, the tissue's effect, and its hazard ratio per standard deviation.
CASES = {
    "no link": (160, "contact", 1),
    "no link, 40 patients": (40, "contact", 1),
    "tissue mirrors stage": (160, "contact", 1),
    "a contact": (160, "contact", 1.7),
    "a share": (160, "share", 1.7),
}
STAGE_LOG_HAZARDS = np.array([0, 0.2, 0.6, 1.6])
OUTCOMES_PER_TISSUE = 5


@lru_cache(maxsize=1)
def tissue(seed, patients, effect):
    sizes = {"patients": patients, "cores_per_patient": 1, "diameter_um": 280}
    return survival_cohort(seed, log_hazard_sd=1, effect=effect, **sizes)


def cohort(case, seed):
    """Stage always matters, in uneven steps, and one patient's is "Not reported"."""
    patients, effect, ratio = CASES[case]
    study = tissue(seed // OUTCOMES_PER_TISSUE, patients, effect)
    rng, score = np.random.default_rng([seed, 1]), study.samples["true_risk"].to_numpy(float)
    spread = rng.standard_normal(patients)
    spread = score + 0.3 * spread if case == "tissue mirrors stage" else spread
    stage = np.digitize(spread, [-0.4, 0.3, 1])
    death = rng.exponential(90 * np.exp(-STAGE_LOG_HAZARDS[stage] - np.log(ratio) * score))
    last_seen = rng.uniform(36, 120, patients)
    samples = study.samples.assign(
        time_months=np.minimum(death, last_seen).astype(str),
        event=np.where(death < last_seen, "1", "0"),
        stage=["Not reported", *np.array(["I", "II", "III", "IV"])[stage[1:]]],
    )
    return replace(study, samples=samples)


def verdict(case, seed, model):
    result = predict_outcomes(cohort(case, seed), models=[f"{model}+clinical"], **CLINIC)
    added = result.headline
    return {
        "events": result.outcomes.event.sum(),
        "said to add": result.verdict().startswith("The tissue adds to the clinical data"),
        "intervals agree with p": (added["p"] < 0.05)
        == (added["low"] > 0)
        == (added["hr_low"] > 1),
        "change in c-index": added["difference"],
    }


def planted(name, seed, models):
    """Each model's c-index beside that of the true risk, on the same folds."""
    study = simulate_study(name, seed)
    result = predict_outcomes(study, models=models)
    patients = result.outcomes.patients.assign(
        fold=result.predictions.groupby("subject")["fold"].first(),
        risk=study.samples.groupby("subject")["true_risk"].first().astype(float),
    )
    folds = (own for _, own in patients.groupby("fold"))
    truth = [
        c_index(*(own[name].to_numpy() for name in ("time", "event", "risk"))) for own in folds
    ]
    windows = _c_indices(predict_outcomes(study, models=["higine"], hierarchy=False))["higine"]
    return {"true risk": np.mean(truth), **_c_indices(result), "windows alone": windows}


def paper(folder, seed):
    study = load_study(folder)
    return _c_indices(
        predict_outcomes(study, preset="paper", models=["higine"], folds="fold", seed=seed, **LUNG)
    )


def _c_indices(result):
    return result.metrics.query("metric == 'c_index'").set_index("model")["mean"].to_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["verdict", "survival", "survival-distant", "paper"])
    parser.add_argument("--cohorts", type=int, default=3, help="or seeds, for paper")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", default="logreg,svc,contacts,gin,higine")
    parser.add_argument("--case", action="append", choices=CASES, help="for verdict; default all")
    parser.add_argument("--lung", default="../shared/data/lung_mif", help="the folder, for paper")
    arguments = parser.parse_args()
    models = tuple(arguments.models.split(","))
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.cohorts)
    with tempfile.TemporaryDirectory() as home:
        os.environ["CELLECM_HOME"] = home
        if arguments.study == "verdict":
            rows = {
                (case, model): pd.DataFrame([verdict(case, seed, model) for seed in seeds]).mean()
                for case in arguments.case or CASES
                for model in models
            }
        elif arguments.study == "paper":
            rows = {seed: paper(arguments.lung, seed) for seed in seeds}
        else:
            rows = {seed: planted(arguments.study, seed, models) for seed in seeds}
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
