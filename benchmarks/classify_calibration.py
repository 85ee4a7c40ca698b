"""How often Classify credits the graph for what is only density.

`python -m benchmarks.classify_calibration density --cohorts 100`
"""

import argparse
import os
import tempfile

import pandas as pd

from cellecm_core import classify
from cellecm_core.simulate.scattered import scattered_cells


def said_to_add(difference, seed, **settings):
    result = classify(scattered_cells(seed, difference), **settings)
    return {
        "graph said to add": result.verdict.startswith("The graph added information"),
        **{model: result.score(model) for model in ("composition", "contacts", "gnn")},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("difference", choices=["density", "holes"], nargs="+")
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--repeats", default="auto")
    parser.add_argument("--epochs", default="auto")
    arguments = parser.parse_args()
    settings = {"repeats": arguments.repeats, "epochs": arguments.epochs}
    with tempfile.TemporaryDirectory() as home:
        os.environ["CELLECM_HOME"] = home
        for difference in arguments.difference:
            runs = [said_to_add(difference, seed, **settings) for seed in range(arguments.cohorts)]
            print(difference, pd.DataFrame(runs).astype(float).mean().round(3).to_dict())


if __name__ == "__main__":
    main()
