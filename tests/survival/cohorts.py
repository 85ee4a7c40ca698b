"""Small cohorts for the survival tests."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival import recipes
from cellecm_core.simulate.survival import survival_cohort
from cellecm_core.study import ArrayImage, Study

CLINIC = {"stage": "stage=I", "covariates": ("age", "sex")}


def small_cohort(seed=7, patients=40, **options):
    return survival_cohort(seed, patients=patients, cores_per_patient=1, diameter_um=150, **options)


def with_columns(study, **columns):
    return replace(study, samples=study.samples.assign(**columns))


def sheet_study(without_cells=(), **columns):
    """One cell for each row of a sample sheet; patients are A, B and so on unless given."""
    sheet = pd.DataFrame(columns)
    sheet["roi"] = [f"r{number}" for number in sheet.index]
    if "subject" not in sheet:
        sheet["subject"] = [chr(ord("A") + number) for number in sheet.index]
    rois = sheet["roi"][~sheet["subject"].isin(without_cells)]
    return Study.assemble("sheet", pd.DataFrame({"roi": rois, "x_um": 0.0, "y_um": 0.0}), sheet)


def matrix_cohort(seed, patients=50):
    """Cells lie at random. Only the share of collagen in the matrix sets the hazard."""
    rng = np.random.default_rng(seed)
    collagen, rois = rng.random(patients), [f"r{number}" for number in range(patients)]
    images = {}
    for roi, share in zip(rois, collagen, strict=True):
        kind = rng.choice(3, (24, 24), p=[0.7 * share, 0.7 * (1 - share), 0.3])
        pixels = np.array([kind == 0, kind == 1]) * rng.uniform(80, 100, (2, 24, 24))
        images[roi] = ArrayImage(("Collagen", "Laminin"), (24, 24), pixels.astype(np.float32))
    xy_um = rng.uniform(0, 115, (2, 60 * patients))
    cells = pd.DataFrame({"roi": np.repeat(rois, 60), "x_um": xy_um[0], "y_um": xy_um[1]})
    time = rng.exponential(np.exp(-6 * collagen))
    sheet = pd.DataFrame({"roi": rois, "time": time, "event": 1, "pixel_size_um": 5.0})
    markers = ("Collagen", "Laminin")
    return Study.assemble("matrix", cells, sheet, images=images, ecm_markers=markers)


def shorten_training(monkeypatch, rounds=3):
    """For tests of what surrounds the training."""
    for name in ("DEFAULT", "PAPER_IMC", "PAPER_MIF"):
        preset = getattr(recipes, name)
        short = {
            level: replace(getattr(preset, level), rounds=rounds)
            for level in ("window", "core", "flat")
        }
        monkeypatch.setattr(recipes, name, replace(preset, **short))
