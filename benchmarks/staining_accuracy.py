"""`python -m benchmarks.staining_accuracy [PART ...]`: the figures of docs/methods/staining.md and
docs/methods/cell-types.md, on fresh seeds.
"""

import argparse
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import adjusted_rand_score, f1_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import cellecm_core as ce
from benchmarks.calibration import PLANTED
from benchmarks.harness import Bench
from benchmarks.scratch import scratch_home
from cellecm_core.analyses.cell_types.markers import cell_markers
from cellecm_core.analyses.cell_types.proposals import Signature, propose_signatures
from cellecm_core.analyses.cell_types.signatures import types_from
from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.graphs.declaration import GRAPH
from cellecm_core.simulate.lung import LungImage, demo_cohort
from cellecm_core.simulate.staining import FAULTS, VIGNETTING, faulty_lung, restained

SCALINGS = ("fitted", "percentile", "zscore")
# The proposed types under the names of each data set.
MIBI_NAMES = {"Basal epithelial": "Myoepithelial", "Macrophage": "Myeloid", "Mast cell": "Mast"} | {
    **dict.fromkeys(["CD4 T cell", "CD8 T cell"], "T cell"),
    **{"Smooth muscle": "Fibroblast", "Unassigned": "Other"},
}
IMC_NAMES = {"Myoepithelial": "Epithelial", "Smooth muscle": "Fibroblast"}
IMC_LINEAGES = {"tumor": "Epithelial", "stromal": "Fibroblast", "T cells": "T cell"} | {
    "macrophages": "Macrophage",
    "endothelial": "Endothelial",
}
# Its channels are named after dyes, so no table can be proposed.
INFORM_TABLE = [
    Signature("B", ("Cy5",)),
    Signature("Cytotoxic T", ("Alexa 594",)),
    Signature("Helper T", ("FITC",)),
]


@dataclass(frozen=True, eq=False)
class DoubledCuffs(LungImage):
    """The vascular matrix, grown into the background around it until its area has doubled."""

    def true_matrix(self):
        matrix = super().true_matrix()
        distance = np.where(matrix == 0, distance_transform_edt(matrix != 3), np.inf)
        matrix.flat[np.argsort(distance, axis=None, kind="stable")[: (matrix == 3).sum()]] = 3
        return matrix


def faults(bench):
    for own in [(), *zip(FAULTS), FAULTS, (VIGNETTING,), (*FAULTS, VIGNETTING)]:
        scores = []
        for seed in range(bench.seed, bench.seed + 5):
            study, truth = faulty_lung(seed, own, (300, 340))
            maps = (ce.ecm_clusters(study, scaling=scaling).maps for scaling in SCALINGS)
            true = np.ravel(list(truth.values()))
            scores.append(
                [adjusted_rand_score(true, np.ravel([m[r] for r in truth])) for m in maps]
            )
        pairs = zip(np.mean(scores, axis=0), np.min(scores, axis=0), strict=True)
        print(f"| {', '.join(own) or 'none'} |", *(f"{a:.2f} ({b:.2f}) |" for a, b in pairs))


def halved(bench):
    demo = demo_cohort(bench.seed)
    # Five mice of ten: two of one condition and three of the other.
    mice = np.random.default_rng(bench.seed).permutation(5) + 1
    dim_mice = [f"C{n}" for n in mice[:2]] + [f"A{n}" for n in mice[:3]]
    is_dim = demo.samples["subject"].isin(dim_mice)
    demo = replace(demo, samples=demo.samples.assign(run=np.where(is_dim, "dim", "bright")))
    study = restained(restained(demo, demo.rois, 1), demo.samples.index[is_dim], 0.5)
    grown = {roi: DoubledCuffs(**vars(demo.images[roi])) for roi in demo.samples.index[is_dim]}
    doubled = restained(replace(study, images=study.images | grown), grown, 0.5)
    for scaling in SCALINGS:
        tests = [
            _matrix_tests(study, scaling),
            ce.find_niches(study, by="run", scaling=scaling).comparison.tests,
            ce.measure_interactions(study, by="run", scaling=scaling).comparison.tests,
        ]
        gnn = ce.classify(study, target="run", scaling=scaling)
        print(scaling, "by run, in matrix, niches and contacts:", [_found(one) for one in tests])
        print(f"  GNN macro F1 {gnn.score():.2f}; beats chance: {gnn.informative}")
        planted = ce.measure_interactions(study, by="condition", scaling=scaling).comparison.tests
        pairs = planted[planted["feature"].isin(map(">".join, PLANTED))]
        print("  planted:", pairs[["feature", "effect", "q"]].round(4).to_numpy().tolist())
        niches = ce.find_niches(study, by="condition", scaling=scaling).comparison.tests
        print(f"  by condition: {_found(planted)} contacts and {_found(niches)} niches differ")
        area = _matrix_tests(doubled, scaling)
        area = area[area["feature"].str.endswith("area")]
        print("  doubled:", area[["feature", "effect", "q"]].round(4).to_numpy().tolist())


def _matrix_tests(study, scaling):
    features = GRAPH.features(study, ce.GraphSettings(scaling=scaling))
    matrix = features.only(features.keys["family"] == "matrix")
    return compare_conditions(study.choosing(by="run"), matrix).tests


def _found(tests):
    return int(((tests["q"] < 0.05) & tests["counted"]).sum())


def mibi(bench):
    study = ce.load_study(bench.real_data / "breast_mibi")
    dimmed = restained(study, study.rois[::2], 0.5)
    rounded = {
        roi: replace(dimmed.images[roi], pixels=dimmed.images[roi].pixels.round().astype("u1"))
        for roi in study.rois[::2]
    }
    for scaling in SCALINGS:
        usual = ce.ecm_clusters(study, scaling=scaling)
        print(scaling, [usual.model.markers[row.argmax()] for row in usual.profiles[1:]], end=" ")
        for other in (dimmed, replace(study, images=study.images | rounded)):
            maps = ce.ecm_clusters(other, scaling=scaling).maps
            print(f"{np.mean([(maps[r] != usual.maps[r]).mean() for r in maps]):.1%}", end=" ")
        print("changed by halving, and by halving to whole counts")


def types(bench):
    study = ce.load_study(bench.real_data / "breast_mibi")
    truth = study.cells["cell_type"].astype(str)
    _typing("breast_mibi", study, truth, MIBI_NAMES)
    forest = RandomForestClassifier(30, min_samples_leaf=3, class_weight="balanced", random_state=0)
    values, fields = np.nan_to_num(cell_markers(study).values), study.cells["roi"].cat.codes
    taught = cross_val_predict(forest, values, truth, groups=fields, cv=GroupKFold(3))
    print(f"  a forest taught on the other fields' labels: {_f1(truth, taught):.2f}")

    formats = bench.real_data / "formats"
    study = ce.load_study(formats / "h5ad" / "imc.h5ad", pixel_size_um=1)
    lineage = {t: v for t in study.cell_types for word, v in IMC_LINEAGES.items() if word in t}
    _typing("imc.h5ad", study, study.cells["cell_type"].astype(str).map(lineage), IMC_NAMES)
    table = next(Path(formats / "inform").glob("*2_cell_seg_data.txt"))
    study = ce.load_study(table, pixel_size_um=0.5)
    _typing("inForm", study, study.cells["cell_type"].astype(str), {}, INFORM_TABLE)


def _typing(name, study, truth, names, table=None):
    table = table or propose_signatures(cell_markers(study).markers)
    found = types_from(study, table, 0.5).cells["cell_type"].astype(str)
    print(f"{name}: signatures {_f1(truth, found.replace(names)):.2f}", end="")
    print(
        f", {(found == 'Unassigned').mean():.0%} unassigned; clustering with the best names", end=""
    )
    for count in (8, 12, 20):
        cluster = ce.cluster_cells(study, clusters=count).cluster
        best = pd.Series(truth).groupby(cluster).transform(lambda own: own.mode()[0])
        print(f", {count}: {_f1(truth, best):.2f}", end="")
    print()


def _f1(truth, found):
    return f1_score(truth, found, labels=sorted(set(truth)), average="macro")


def main():
    parts = {part.__name__: part for part in (faults, halved, mibi, types)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.staining_accuracy")
    parser.add_argument("parts", nargs="*", help=f"default: all of {', '.join(parts)}")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: fresh")
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}")
    with scratch_home() as scratch:
        for name in arguments.parts or parts:
            parts[name](Bench(arguments.seed, scratch))


if __name__ == "__main__":
    main()
