"""How often the family `distance` finds something, with and without a change in preference.

python -m benchmarks.matrix_calibration [COHORTS]
"""

import sys

from benchmarks.scratch import scratch_home
from cellecm_core.stats.fdr import ALPHA
from tests.matrix.tissues import distance_tests, matrix_cohort

CASES = {
    "More matrix, which T cells ignore": {},
    "More matrix, on which T cells are always 4 times as common": {"liking": (4, 4)},
    "The same, with T cells up to 20 µm from it too": {"liking": (4, 4), "near_um": 20},
    "Equal matrix, T cells twice as common on it in one group": {
        "cover": (0.3, 0.3),
        "liking": (1, 2),
    },
}


def main(cohorts):
    print("| Cohort | Any finding | T cell in ECM-1 found, and first |\n|---|---|---|")
    for name, options in CASES.items():
        tests = [distance_tests(matrix_cohort(seed, **options)) for seed in range(cohorts)]
        found = [one["feature"].iloc[0] for one in tests if one["q"].iloc[0] < ALPHA]
        print(f"| {name} | {len(found)} | {found.count('T cell in ECM-1')} |", flush=True)


if __name__ == "__main__":
    with scratch_home():
        main(int(sys.argv[1]) if sys.argv[1:] else 100)
