"""Tumour cores whose arrangement, and nothing else, sets each patient's hazard.

Every core draws its cell-type shares from one distribution. What differs between patients is where
the CD8 T cells sit: inside the tumour nests (low risk) or shut out in the stroma (high risk).
Stage follows the risk loosely and adds nothing to it; age and sex are unrelated to it.

Two other effects can take its place: the share of macrophages, or the distance across a wide core
between a tumour nest and a B-cell follicle.
"""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cellecm_core.simulate.lung_anatomy import smooth_noise
from cellecm_core.study import Study

_SHARES = {
    "Tumour": 0.46,
    "CD8 T cell": 0.13,
    "B cell": 0.05,
    "Macrophage": 0.07,
    "Endothelial": 0.04,
    "Fibroblast": 0.25,
}
_SHARE_CONCENTRATION = 600
_SPACING_UM = 10.5
_NEST_UM = 75
_MEDIAN_SURVIVAL_MONTHS = 42
_FOLLOW_UP_MONTHS = (36, 120)
_LOG_SHARE_SD = 0.4
_WIDE_CORE_UM, _WIDE_SPACING_UM = 780, 14.0
_ISLAND_RADIUS_UM = 60
_DISTANCES_UM = (200, 600)


def survival_cohort(
    seed: int = 0,
    *,
    patients: int = 160,
    cores_per_patient: int = 2,
    diameter_um: float = 400,
    log_hazard_sd: float = 1.2,
    effect: Literal["contact", "share", "distance"] = "contact",
) -> Study:
    """The sample sheet's `true_risk` is the log hazard that drew each patient's survival."""
    rng = np.random.default_rng(seed)
    score = rng.standard_normal(patients)
    true_risk = log_hazard_sd * score
    death = rng.exponential(_MEDIAN_SURVIVAL_MONTHS / np.log(2) * np.exp(-true_risk))
    last_seen = rng.uniform(*_FOLLOW_UP_MONTHS, patients)
    spread = 0.45 * true_risk + rng.standard_normal(patients)
    clinic = pd.DataFrame(
        {
            "subject": [f"P{number + 1:03}" for number in range(patients)],
            "time_months": np.minimum(death, last_seen).round(1) + 0.1,
            "event": (death <= last_seen).astype(int),
            "stage": np.array(["I", "II", "III", "IV"])[np.digitize(spread, [0.1, 0.8, 1.6])],
            "age": rng.normal(66, 9, patients).round().astype(int),
            "sex": rng.choice(["F", "M"], patients),
            "true_risk": true_risk.round(4) + 0.0,
        }
    ).round({"time_months": 1})
    samples = clinic.loc[clinic.index.repeat(cores_per_patient)]
    samples["roi"] = samples["subject"] + "-" + (samples.groupby(level=0).cumcount() + 1).map(str)
    grow = {
        "contact": lambda score: _core(rng, diameter_um, 0.9 * ndtr(-score)),
        "share": lambda score: _core(rng, diameter_um, 0.45, np.exp(_LOG_SHARE_SD * score)),
        "distance": lambda score: _islands(rng, diameter_um, ndtr(score)),
    }[effect]
    cores = [grow(score[patient]).assign(roi=roi) for patient, roi in samples["roi"].items()]
    return Study.assemble(
        "Tumour survival",
        pd.concat(cores, ignore_index=True),
        samples.reset_index(drop=True),
        immune_types=("B cell", "CD8 T cell", "Macrophage"),
        synthetic=True,
    )


def null_survival_cohort(seed: int = 0) -> Study:
    """The same tissue, with survival that depends on nothing."""
    return survival_cohort(seed, log_hazard_sd=0)


def distant_survival_cohort(seed: int = 0) -> Study:
    """The hazard rises with a distance of 200 to 600 µm, which no cell's neighbourhood shows."""
    return survival_cohort(seed, cores_per_patient=1, diameter_um=_WIDE_CORE_UM, effect="distance")


def _islands(rng: np.random.Generator, diameter_um: float, apart: float) -> pd.DataFrame:
    """A nest and a follicle in stroma, both equally far from the rim however far `apart`."""
    xy_um = _packed_disc(rng, diameter_um, _WIDE_SPACING_UM)
    stroma = {"Fibroblast": 0.7, "Macrophage": 0.15, "CD8 T cell": 0.1, "Endothelial": 0.05}
    cell_type = rng.choice(list(stroma), len(xy_um), p=list(stroma.values())).astype(object)
    distance_um, ring_um = np.interp(apart, (0, 1), _DISTANCES_UM), _DISTANCES_UM[1] / 2
    angles = rng.uniform(0, 2 * np.pi) + np.array([-1, 1]) * np.arcsin(distance_um / 2 / ring_um)
    for name, angle in zip(("Tumour", "B cell"), rng.permutation(angles), strict=True):
        centre = diameter_um / 2 + ring_um * np.array([np.cos(angle), np.sin(angle)])
        cell_type[np.hypot(*(xy_um - centre).T) < _ISLAND_RADIUS_UM] = name
    x_um, y_um = xy_um.round(1).T
    return pd.DataFrame({"x_um": x_um, "y_um": y_um, "cell_type": cell_type})


def _core(
    rng: np.random.Generator, diameter_um: float, infiltrating_share: float, macrophages: float = 1
) -> pd.DataFrame:
    """`macrophages` multiplies their usual share."""
    xy_um = _packed_disc(rng, diameter_um)
    shape = (int(diameter_um / 4) + 4,) * 2
    column, row = (xy_um / 4).astype(int).T

    def field(scale_um: float) -> np.ndarray:
        return smooth_noise(rng, shape, scale_um / 4)[row, column]

    # Nests are packed tight and the stroma is loose.
    nest = field(_NEST_UM) + 0.25 * field(_NEST_UM / 3)
    kept = np.flatnonzero((nest > np.median(nest)) | (rng.random(len(nest)) < 0.7))
    usual = _SHARES | {"Macrophage": macrophages * _SHARES["Macrophage"]}
    shares = rng.dirichlet(_SHARE_CONCENTRATION * np.array(list(usual.values())))
    counts = dict(zip(_SHARES, (shares * len(kept)).astype(int), strict=True))
    infiltrating = rng.binomial(counts["CD8 T cell"], infiltrating_share)

    cell_type = np.full(len(xy_um), "Fibroblast", object)
    by_depth = kept[np.argsort(-nest[kept])]
    inside, stroma = np.split(by_depth, [counts["Tumour"] + infiltrating])
    cell_type[inside] = "Tumour"
    cell_type[rng.choice(inside, infiltrating, replace=False)] = "CD8 T cell"
    scattered = rng.random(len(xy_um))
    for name, count, preference in (
        ("B cell", counts["B cell"], field(120) - nest),
        ("Endothelial", counts["Endothelial"], -np.abs(field(90))),
        ("CD8 T cell", counts["CD8 T cell"] - infiltrating, 4 * scattered - nest),
        ("Macrophage", counts["Macrophage"], rng.random(len(xy_um))),
    ):
        chosen, stroma = np.split(stroma[np.argsort(-preference[stroma])], [count])
        cell_type[chosen] = name
    x_um, y_um = xy_um[kept].round(1).T
    return pd.DataFrame({"x_um": x_um, "y_um": y_um, "cell_type": cell_type[kept]})


def _packed_disc(
    rng: np.random.Generator, diameter_um: float, spacing_um: float = _SPACING_UM
) -> np.ndarray:
    """A jittered hexagonal lattice, cut to a disc as a tissue punch does."""
    row, column = np.indices((int(diameter_um / spacing_um * 1.2) + 1,) * 2).reshape(2, -1)
    xy_um = spacing_um * np.column_stack([column + row % 2 / 2, row * np.sqrt(3) / 2])
    xy_um += rng.uniform(-0.3, 0.3, xy_um.shape) * spacing_um
    return xy_um[np.hypot(*(xy_um - diameter_um / 2).T) < diameter_um / 2]
