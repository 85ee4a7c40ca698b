"""A naive Bayes classifier that starts from what each type has and lacks, and learns the rest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

# The chance that a cell shows a positive marker of its type, a negative one, and at most any other.
_HAS, _LACKS, _MOST_OPEN = 0.9, 0.02, 0.5
# A type is out with less evidence for its positive markers, or more for a negative one.
_TOO_LITTLE, _TOO_MUCH = 0.25, 0.85
_ROUNDS = 3
_PRIOR_CELLS = 20
_SURE = 0.8
_FEWEST_CONTROLS = 30
_CONTROL_SPREADS = 4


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
        """From (cell, marker) values, with NaN for none, and first estimates of the limits."""

        def chances(otherwise: np.ndarray) -> np.ndarray:
            told = np.where(has, _HAS, np.where(lacks, _LACKS, otherwise.clip(_LACKS, _MOST_OPEN)))
            return np.vstack([told, np.full(has.shape[1], _LACKS)])

        shown, known = _evidence(values, limits)
        usual = shown.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        model = cls(has, lacks, chances(usual), limits)
        for _ in range(_ROUNDS):
            fits, (shown, _) = model.fits(values)[:, :-1], _evidence(values, model.limits)
            seen = (fits.T @ shown + _PRIOR_CELLS * usual) / (fits.T @ known + _PRIOR_CELLS)
            controls = (fits @ ~has > _SURE) & (known > 0)
            model = replace(model, chances=chances(seen), limits=_lowered(limits, values, controls))
        return model

    def fits(self, values: np.ndarray) -> np.ndarray:
        """(cell, type + 1) probabilities. A marker without a value counts for nothing."""
        shown, known = _evidence(values, self.limits)
        yes, no = (np.log(one).T.astype(np.float32) for one in (self.chances, 1 - self.chances))
        has, lacks = (one.T.astype(np.float32) for one in (self.has, self.lacks))
        scores = shown @ (yes - no) + known @ no
        is_out = shown @ has <= _TOO_LITTLE * (known @ has)
        is_out |= (shown > _TOO_MUCH).astype(np.float32) @ lacks > 0
        # Without a value of a positive marker, a subtype could not be told from its parent.
        is_out |= (1 - known) @ has > 0
        scores[:, :-1][is_out] = -np.inf
        return softmax(scores, axis=1)


def _evidence(values: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(cell, marker): how surely it is positive, a half at the threshold; and 1 where measured."""
    ratio = (values - limits[0]) / np.maximum(limits[1] - limits[0], 1e-20)
    known = ~np.isnan(ratio)
    ratio = np.square(np.minimum(np.fmax(ratio, 0), 1e3))
    return ratio / (1 + ratio), known.astype(np.float32)


def _lowered(first: np.ndarray, values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Cells of other types show what a marker's absence looks like, even where most have it."""
    limits = first.copy()
    for marker in np.flatnonzero(controls.sum(axis=0) >= _FEWEST_CONTROLS):
        middle, upper = np.percentile(values[controls[:, marker], marker], [50, 84])
        dim, highest = min(first[0, marker], middle), first[1, marker]
        clear = middle + _CONTROL_SPREADS * (upper - middle)
        limits[:, marker] = dim, np.clip(clear, dim + (highest - dim) / 6, highest)
    return limits
