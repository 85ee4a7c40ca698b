"""How often Classify credits the graph for what is only density.

`python -m benchmarks.classify_calibration density holes --cohorts 100`
"""

import argparse
import os
import tempfile

import pandas as pd

from cellecm_core import classify
from cellecm_core.analyses.classify.baselines import baseline_probabilities
from cellecm_core.analyses.classify.crossvalidation import repeated_splits, training_inputs
from cellecm_core.analyses.classify.inputs import ModelGraphs
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.analyses.classify.target import read_target
from cellecm_core.simulate.scattered import scattered_cells

# The test that swaps answers cannot reach p < 0.05 with fewer subjects to win.
FEWEST_ERRORS = 4


def said_to_add(difference, seed):
    """With default settings. The GNN is trained only where it could change the verdict."""
    study, settings = scattered_cells(seed, difference), ClassifySettings()
    target = read_target(study, settings)
    inputs = training_inputs(ModelGraphs.of(study, settings), target)
    splits = repeated_splits(target, settings)
    answers = baseline_probabilities(*inputs, target, splits)["composition"]
    errors = (answers.mean(axis=0).argmax(axis=1) != target.truth).sum()
    trained = errors >= FEWEST_ERRORS
    added = trained and classify(study).verdict.startswith("The graph added information")
    return {"errors of composition": errors, "trained": trained, "graph said to add": added}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("difference", choices=["density", "holes"], nargs="+")
    parser.add_argument("--cohorts", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["CELLECM_HOME"] = home
        for difference in arguments.difference:
            runs = [said_to_add(difference, seed) for seed in range(arguments.cohorts)]
            print(difference, pd.DataFrame(runs).astype(float).mean().round(3).to_dict())


if __name__ == "__main__":
    main()
