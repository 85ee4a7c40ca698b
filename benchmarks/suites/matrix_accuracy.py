"""Fibre measures against planted truth and against CurveAlign."""

import numpy as np
import tifffile

from cellecm_core import discover, ecm_clusters
from cellecm_core.analyses.matrix.fibres import find_fibres
from cellecm_core.simulate.tumour_edge import tumour_edge_cohort
from cellecm_core.stats.agreement import adjusted_rand_index
from cellecm_core.stats.orientation import angle_between
from tests.matrix.tissues import aligned_and_tangled, fibres_at
from tests.support.studies import study_of

HEADER = "| Check | Result | Target |"
CURVEALIGN = {
    "2B_D9_ROI1": (94.55, 0.448),
    "2B_D9_ROI2": (118.7, 0.592),
    "2B_H9_SHG1": (96.42, 0.356),
}


def _table(planes):
    return find_fibres(study_of({f"roi {n}": [plane] for n, plane in enumerate(planes)})).table


def measure(bench):
    seeds = range(bench.seed, bench.seed + 10)
    angles = np.array([0, 1, 179, *range(15, 180, 15)])
    planes = (fibres_at(angle, bench.seed + angle, 5, counts=8) for angle in angles)
    error = angle_between(_table(planes)["angle_deg"], angles).max()
    yield f"| Largest error of {len(angles)} angles | {error:.1f}° | 2° |"
    widths = np.array([2, 3, 4, 5, 6, 8])
    planes = (fibres_at(20, bench.seed, 25, thickness_px=one, cover=0.2) for one in widths)
    error = np.abs(_table(planes)["thickness_um"] / widths - 1).max()
    yield f"| Largest error of thickness, 2 to 8 µm | {error:.0%} | 20% |"
    noise = _table(np.random.default_rng(seed).poisson(5, (300, 340)) for seed in seeds)
    yield f"| Images of shot noise that get a number | {noise['alignment'].count()} of 10 | 0 |"
    for name, (angle, alignment) in CURVEALIGN.items() if bench.real_data.exists() else ():
        row = _table([tifffile.imread(bench.real_data / "curvealign" / f"{name}.tif")]).iloc[0]
        ours = f"{row['angle_deg']:.1f}° and {row['alignment']:.2f}"
        yield f"| {name} | {ours} | CurveAlign: {angle:.1f}° and {alignment:.2f} |"

    scores = []
    for seed in seeds:
        plane, aligned = aligned_and_tangled(seed)
        study = study_of({"a": [plane]})
        found = ecm_clusters(study, k_ecm=3, background="lowest", cluster_fibres=["M0"]).maps["a"]
        scores.append(adjusted_rand_index(found[found > 0], 1 * aligned[2::5, 2::5][found > 0]))
    yield f"| ARI of 10 images | {np.mean(scores):.2f}, at least {min(scores):.2f} | 0.85 |"
    cohorts = (tumour_edge_cohort(seed, patients=4, rois_per_patient=1) for seed in seeds)
    firsts = [discover(study).findings["feature"].iloc[0] for study in cohorts]
    count = sum(name.startswith("Collagen I p") and name.endswith("to Tumour") for name in firsts)
    yield f"| Discover ranks the angle to the tumour first | {count} of 10 | 10 |"
