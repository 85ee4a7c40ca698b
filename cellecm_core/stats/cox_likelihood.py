"""Cox's partial likelihood with Efron's ties, for many models of the same patients at once."""

import numpy as np


class RiskSets:
    """Of patients sorted by time. By event, `first` is the first event at its time."""

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self.rows, event_time = np.flatnonzero(event), time[event]
        self.at_risk_from = np.searchsorted(time, event_time)
        self.first = np.searchsorted(event_time, event_time)
        self._tie_starts, self._tie = np.unique(self.first, return_inverse=True)
        self.events_until = np.searchsorted(event_time, time, "right")
        self.has_ties = len(self._tie_starts) < len(self.rows)

    def gone(self, counted: np.ndarray) -> np.ndarray:
        """Efron's share of its ties that has left before each (model, event) that is `counted`."""
        before = _running(counted)
        return (before[:, :-1] - before[:, self.first]) / self._tied_sums(counted).clip(1) * counted

    def derivatives(
        self,
        coefficients: np.ndarray,
        terms: np.ndarray,
        present: np.ndarray,
        weights: np.ndarray,
        gone: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By model: the log-likelihood, its gradient and its negative Hessian.

        terms, present: (model, term, patient) values, and (model, patient) who takes part.
        weights: (model, event) of each event's part in all three; 0 for a patient who takes none.
        """
        log_hazard = (coefficients[:, None] @ terms)[:, 0]
        log_hazard -= log_hazard.max(axis=1, keepdims=True)
        hazard = np.exp(log_hazard) * present
        at_risk = self._sums(hazard, gone).clip(1e-300)
        inverse = weights / at_risk
        means = self._sums(terms * hazard[:, None], gone[:, None])
        means *= 1 / at_risk[:, None]
        exposure = _running(inverse)[:, self.events_until]
        if self.has_ties:
            exposure[:, self.rows] -= self._tied_sums(gone * inverse)
        expected = hazard * exposure
        excess = -expected
        excess[:, self.rows] += weights
        gradient = (terms @ excess[..., None])[..., 0]
        information = (terms * expected[:, None]) @ terms.mT - (means * weights[:, None]) @ means.mT
        likelihood = ((log_hazard[:, self.rows] - np.log(at_risk)) * weights).sum(axis=1)
        return likelihood, gradient, information

    def _tied_sums(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of the (..., event) values at its time."""
        if not self.has_ties:
            return values
        return np.add.reduceat(values, self._tie_starts, axis=-1)[..., self._tie]

    def _sums(self, values: np.ndarray, gone: np.ndarray) -> np.ndarray:
        """Of (..., patient) values over each risk set, less the `gone` share of its ties."""
        at_risk = np.cumsum(values[..., ::-1], axis=-1)[..., -1 - self.at_risk_from]
        return (
            at_risk - gone * self._tied_sums(values[..., self.rows]) if self.has_ties else at_risk
        )


def _running(values: np.ndarray) -> np.ndarray:
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums
