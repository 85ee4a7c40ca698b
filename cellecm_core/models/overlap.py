"""Recognising a model's training ROIs in another cohort, without storing their names."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.engine.digests import array_digest
from cellecm_core.engine.errors import listing
from cellecm_core.study import Study

_FEWEST_CELLS = 12


def fingerprints(study: Study, rois: Iterable[str]) -> list[str]:
    """Sorted, so that their order tells nothing."""
    return sorted({own for roi in rois if (own := _fingerprint(study, roi))})


def training_notes(study: Study, card: Mapping[str, Any], outputs: str) -> list[str]:
    """What a model's training data mean for this study. `outputs` names what the model gives."""
    notes = _overlap_notes(study, card, outputs)
    if card["synthetic"] and not study.synthetic:
        notes.append("The model was trained on synthetic data, and says nothing about real tissue.")
    return notes


def _overlap_notes(study: Study, card: Mapping[str, Any], outputs: str) -> list[str]:
    """Cards of 0.1.0 know only their cohort as a whole."""
    known = set(card.get("training_rois", ()))
    seen = [roi for roi in study.rois if known and _fingerprint(study, roi) in known]
    if 0 < len(seen) < len(study.rois):
        return [
            f"The model was trained on {len(seen)} of these {len(study.rois)} ROIs, so their "
            f"{outputs} flatter it: {listing(seen, 12)}."
        ]
    if seen or card["data_digest"]["cells"] == study.digest("cells"):
        return [f"The model was trained on these cells, so these {outputs} flatter it."]
    return []


def _fingerprint(study: Study, roi: str) -> str:
    """The cells' ranks along both axes, which outlast another name, order, unit or typing."""
    xy_um = study.cell_xy_um(roi)
    if len(xy_um) < _FEWEST_CELLS:
        return ""
    ranks = np.array([np.unique(axis, return_inverse=True)[1] for axis in xy_um.T], np.int64)
    order = np.lexsort(ranks)
    pattern = ranks[:, order]
    # Spots on a lattice lie alike in every ROI, and only their types tell ROIs apart.
    if (ranks.max(axis=1) + 1).prod() <= 4 * len(xy_um):
        pattern = np.vstack([pattern, pd.factorize(study.cell_type_codes(roi)[order])[0]])
    return array_digest(np.ascontiguousarray(pattern))
