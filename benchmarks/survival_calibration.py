"""How the survival models behave where the truth is known.

`python -m benchmarks.survival_calibration null --cohorts 200 --models logreg,svc,contacts`
"""

import argparse
import os
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core import predict_outcomes
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.stats.scores import c_index

LATE_STAGE_LOG_HAZARD = 0.8


def planted(seed, models):
    """Each model's c-index beside that of the true risk, on the same folds."""
    study = survival_cohort(seed)
    result = predict_outcomes(study, models=models)
    patients = result.outcomes.patients.assign(
        fold=result.predictions.groupby("subject")["fold"].first(),
        risk=study.samples.groupby("subject")["true_risk"].first().astype(float),
    )
    folds = (own for _, own in patients.groupby("fold"))
    truth = [
        c_index(*(own[name].to_numpy() for name in ("time", "event", "risk"))) for own in folds
    ]
    return pd.concat([pd.Series({"true risk": np.mean(truth)}), _c_indices(result)]).rename(seed)


def null(seed, models, stage_log_hazard):
    """Tissue has no effect. Stage has one only if `stage_log_hazard` is not 0."""
    study = survival_cohort(seed, patients=120, cores_per_patient=1, diameter_um=220)
    rng, n = np.random.default_rng([seed, 1]), len(study.samples)
    late = rng.random(n) < 0.4
    death, last_seen = (
        rng.exponential(60 * np.exp(-stage_log_hazard * late)),
        rng.uniform(36, 120, n),
    )
    columns = {"time_months": np.minimum(death, last_seen), "event": 1 * (death < last_seen)}
    samples = study.samples.assign(
        **{k: v.astype(str) for k, v in columns.items()}, stage=(1 + late).astype(str)
    )
    result = predict_outcomes(replace(study, samples=samples), models=models, stage="stage=1")
    added, scores = result.added_value.set_index("model"), _c_indices(result)
    return pd.DataFrame(
        {
            "c-index": scores[list(models)],
            "p < 0.05": {name: result.curves[name].p < 0.05 for name in models},
            "plain p < 0.05": {name: result.curves[name].logrank_p < 0.05 for name in models},
            "beats chance": {name: added.at[name, "low"] > 0 for name in models},
            "adds to stage": {name: added.at[f"{name}+stage", "low"] > 0 for name in models},
            "fused less stage": {name: added.at[f"{name}+stage", "difference"] for name in models},
        }
    ).astype(float)


def _c_indices(result):
    return result.metrics.query("metric == 'c_index'").set_index("model")["mean"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["planted", "null"])
    parser.add_argument("--cohorts", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--models", default="logreg,svc,contacts,gin,higine")
    parser.add_argument("--stage-log-hazard", type=float, default=LATE_STAGE_LOG_HAZARD)
    arguments = parser.parse_args()
    models = tuple(arguments.models.split(","))
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.cohorts)
    with tempfile.TemporaryDirectory() as home:
        os.environ["CELLECM_HOME"] = home
        if arguments.study == "planted":
            table = pd.concat([planted(seed, models) for seed in seeds], axis=1)
        else:
            runs = [null(seed, models, arguments.stage_log_hazard) for seed in seeds]
            table = pd.concat(runs).groupby(level=0, sort=False).mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
