"""Our FDR, ARI and AUROC beside the libraries', as a fresh process pays for them."""

import sys

from benchmarks.harness import Row, run_process

_SETUP = """
import time, numpy as np, pandas, scipy.sparse, scipy.spatial
rng = np.random.default_rng(0)
p, labels = rng.uniform(size=5000), rng.integers(8, size=(2, 20_000))
truth, score = np.arange(100) % 2 == 0, rng.normal(size=100)
weights = rng.exponential(size=(2000, 100))
started = time.perf_counter()
"""
# The work, then our code, the library's name and its code.
_WORK = [
    (
        "FDR of 5,000 tests",
        "from cellecm_core.stats.fdr import *; benjamini_hochberg(p)",
        "SciPy",
        "from scipy.stats import false_discovery_control as f; f(p)",
    ),
    (
        "44 ARIs of 20,000 cells, as for the niches' stability",
        "from cellecm_core.stats.agreement import *\nfor _ in range(44): "
        "adjusted_rand_index(*labels)",
        "scikit-learn",
        "from sklearn.metrics import adjusted_rand_score as f\nfor _ in range(44): f(*labels)",
    ),
    (
        "AUROC of 100 ROIs under 2,000 bootstrap weights",
        "from cellecm_core.stats.class_scores import *; auroc(truth, score, weights)",
        "scikit-learn",
        "from sklearn.metrics import roc_auc_score as f\nfor w in weights: f(truth, score, "
        "sample_weight=w)",
    ),
]


def _seconds(code):
    script = f"{_SETUP}{code}\nprint(time.perf_counter() - started)"
    return float(run_process([sys.executable, "-c", script]).output.split()[-1])


def measure(bench):
    for work, ours, library, theirs in _WORK:
        yield Row(f"{work}, with its import", _seconds(ours), library, _seconds(theirs))
