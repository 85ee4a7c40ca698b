"""A naive Bayes classifier that starts from what each type has and lacks, and learns the rest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

# The chance that a cell shows a positive marker of its type, a negative one, and at most any other.
_HAS, _LACKS, _MOST_OPEN = 0.9, 0.02, 0.5
# A type is out with less evidence for a positive marker, or more for a negative one.
_TOO_LITTLE, _TOO_MUCH = 0.25, 0.85
_ROUNDS = 3
_PRIOR_CELLS = 20


@dataclass(frozen=True, eq=False)
class SignatureModel:
    """has, lacks: (type, marker) as the table says.
    chances: (type + 1, marker) of showing each marker. The last row is for cells that fit nothing.
    limits: (2, marker) the value of a negative cell, and the threshold.
    """

    has: np.ndarray
    lacks: np.ndarray
    chances: np.ndarray
    limits: np.ndarray

    @classmethod
    def learned(
        cls, values: np.ndarray, limits: np.ndarray, has: np.ndarray, lacks: np.ndarray
    ) -> Self:
        """From (cell, marker) values, with NaN for none."""

        def chances(otherwise: np.ndarray) -> np.ndarray:
            told = np.where(has, _HAS, np.where(lacks, _LACKS, otherwise.clip(_LACKS, _MOST_OPEN)))
            return np.vstack([told, np.full(has.shape[1], _LACKS)])

        shown, known = _evidence(values, limits)
        usual = shown.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        model = cls(has, lacks, chances(usual), limits)
        for _ in range(_ROUNDS):
            fits = model.fits(values)[:, :-1]
            seen = (fits.T @ shown + _PRIOR_CELLS * usual) / (fits.T @ known + _PRIOR_CELLS)
            model = replace(model, chances=chances(seen))
        return model

    def fits(self, values: np.ndarray) -> np.ndarray:
        """(cell, type + 1) probabilities. A marker without a value counts for nothing."""
        shown, known = _evidence(values, self.limits)
        yes, no = (np.log(one).T.astype(np.float32) for one in (self.chances, 1 - self.chances))
        has, lacks = (one.T.astype(np.float32) for one in (self.has, self.lacks))
        scores = shown @ (yes - no) + known @ no
        # A marker without a value is not shown: a subtype could not be told from its parent.
        is_out = (shown <= _TOO_LITTLE).astype(np.float32) @ has > 0
        is_out |= (shown > _TOO_MUCH).astype(np.float32) @ lacks > 0
        scores[:, :-1][is_out] = -np.inf
        return softmax(scores, axis=1)


def _evidence(values: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(cell, marker): how surely it is positive, a half at the threshold; and 1 where measured."""
    ratio = (values - limits[0]) / np.maximum(limits[1] - limits[0], 1e-20)
    known = ~np.isnan(ratio)
    ratio = np.square(np.minimum(np.fmax(ratio, 0), 1e3))
    return ratio / (1 + ratio), known.astype(np.float32)
