"""Accuracy on real tissue, on meaningless labels and on the simulations. Takes some minutes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness import Row
from cellecm_core import classify, load_study, simulate_study
from cellecm_core.analyses.classify.noise_curve import NOISE_LEVELS
from cellecm_core.analyses.classify.results import MODELS
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.paper_studies import PLANTED

BREAST_SEEDS, NULL_COHORTS = 10, 20
SIMULATION_SEEDS = {"ecm-ecm": 2, "cell-ecm": 1, "cell-ecm-equal": 2}
OWN_GRAPH = {"ecm-ecm": "ecm", "cell-ecm": "cell-ecm", "cell-ecm-equal": "cell-ecm"}


def measure(bench):
    if (breast := bench.real_data / "breast_mibi").exists():
        yield from real_tissue(load_study(breast), bench.seed)
    yield from meaningless_labels(bench.seed)
    for name in PLANTED:
        yield from simulation(name, bench.seed)


def real_tissue(study, first_seed):
    seeds = range(first_seed, first_seed + BREAST_SEEDS)
    results = [classify(study, target="diseased", seed=seed, repeats=1) for seed in seeds]
    means = pd.concat([one.metrics for one in results]).groupby(["metric", "model"]).mean()
    for (metric, model), row in means.iterrows():
        target = "0.85 or more" if (metric, model) == ("f1", "gnn") else ""
        yield Row(f"Breast, {model}, {metric}", row["pooled"], target=target, unit="")
    yield Row("Breast, gnn, f1 as a mean over folds", means.at[("f1", "gnn"), "mean"], unit="")
    agreement = np.mean([one.agreement["correlation"].mean() for one in results])
    yield Row("Breast, agreement between folds", agreement, unit="")


def meaningless_labels(first_seed):
    """Each mouse leans to its own cell types, so its ROIs resemble each other."""
    results = []
    for seed in range(first_seed, first_seed + NULL_COHORTS):
        study = lung_cohort(seed, mice=(12, 0), shape=(300, 340))
        coin = np.random.default_rng(seed).permutation(["heads", "tails"] * 6).repeat(3)
        results.append(
            classify(replace(study, samples=study.samples.assign(condition=coin)), repeats=1)
        )
    for metric in ("f1", "auroc"):
        mean = np.mean([one.score("gnn", metric) for one in results])
        yield Row(f"Meaningless labels, gnn, {metric}", mean, target="0.5 or less", unit="")
    claims = sum(one.informative for one in results)
    yield Row("Meaningless labels, GNN said to beat chance", claims, unit=f"of {NULL_COHORTS}")


def simulation(name, first_seed):
    studies = {
        seed: simulate_study(name, seed)
        for seed in range(first_seed, first_seed + SIMULATION_SEEDS[name])
    }
    runs = [(OWN_GRAPH[name], 0.0), *(("joint", noise) for noise in NOISE_LEVELS)]
    for graph, noise in runs:
        results = [
            classify(study, graph=graph, noise=noise, seed=seed, repeats=1)
            for seed, study in studies.items()
        ]
        title = f"{name}, {graph} graph, noise {noise:g}"
        for model in MODELS:
            yield Row(f"{title}, {model}, f1", np.mean([r.score(model) for r in results]), unit="")
        if not noise:
            ranks = [r.edge_types.set_index(["condition", "label_a", "label_b"]) for r in results]
            planted = [(condition, *ends) for condition, ends in PLANTED[name].items()]
            worst = max(table.loc[planted, "rank"].max() for table in ranks)
            yield Row(f"{title}, worst rank of the planted type", worst, target="1", unit="")
