"""The feature table: a number and a weight for each feature and ROI."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from cellecm_core.study import Study


@dataclass(frozen=True, eq=False)
class Features:
    """keys: a row per feature: `family`, `feature`, and any columns that name its labels.
    value, weight: (feature, ROI). A pair of counts is their ratio, weighted by the second. Where
        nothing was measured the value is NaN and the weight 0.
    """

    keys: pd.DataFrame
    rois: tuple[str, ...]
    value: np.ndarray
    weight: np.ndarray

    @classmethod
    def of_counts(
        cls, keys: pd.DataFrame, rois: Sequence[str], counts: np.ndarray, out_of: np.ndarray
    ) -> Self:
        """`counts` is (feature, ROI), and `out_of` that or (ROI,)."""
        weight = np.broadcast_to(out_of, counts.shape).astype(float)
        return cls(keys, tuple(rois), counts / np.where(weight > 0, weight, np.nan), weight)

    @classmethod
    def none(cls, rois: Sequence[str]) -> Self:
        return cls(feature_keys("", []).astype(str), tuple(rois), *np.empty((2, 0, len(rois))))

    @classmethod
    def joined(cls, parts: Sequence["Features"]) -> Self:
        """Of the same ROIs."""
        parts = [part for part in parts if len(part.keys)] or parts[:1]
        keys = pd.concat([part.keys for part in parts], ignore_index=True)
        value, weight = (
            np.vstack([getattr(p, name) for p in parts]) for name in ("value", "weight")
        )
        return cls(keys, parts[0].rois, value, weight)

    @property
    def counts(self) -> np.ndarray:
        """(feature, ROI) the first of each pair of counts."""
        return np.nan_to_num(self.value) * self.weight

    def only(self, rows: np.ndarray | pd.Series) -> Self:
        """The features that a mask selects."""
        rows = np.asarray(rows)
        keys = self.keys[rows].reset_index(drop=True)
        return replace(self, keys=keys, value=self.value[rows], weight=self.weight[rows])

    def pooled(self, unit: np.ndarray, n_units: int) -> tuple[np.ndarray, np.ndarray]:
        """The one rule that takes ROIs to subjects: the weighted mean, which pools counts.

        unit: each ROI's, or -1 to leave it out. Returns (feature, unit) values and weights.
        """
        rois = np.flatnonzero(unit >= 0)
        members = sparse.csr_array((np.ones(len(rois)), (rois, unit[rois])), (len(unit), n_units))
        weight = self.weight @ members
        return (self.counts @ members) / np.where(weight > 0, weight, np.nan), weight

    def by_subject(self, study: Study) -> pd.DataFrame:
        """Subjects by the features' names."""
        unit, subjects = pd.factorize(study.design.subject[list(self.rois)])
        values, _ = self.pooled(unit, len(subjects))
        return pd.DataFrame(values.T, subjects.rename("subject"), self.keys["feature"])

    def table(self) -> pd.DataFrame:
        """family, feature, roi, value and weight."""
        feature, roi = np.indices(self.value.shape).reshape(2, -1)
        names = self.keys[["family", "feature"]].astype("category").take(feature)
        return names.reset_index(drop=True).assign(
            roi=pd.Categorical.from_codes(roi, self.rois),
            value=self.value.ravel(),
            weight=self.weight.ravel(),
        )


def feature_keys(family: str, names: Sequence[str] | pd.Series, **labels: object) -> pd.DataFrame:
    return pd.DataFrame({"family": family, "feature": list(names), **labels})
