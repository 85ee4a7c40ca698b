"""Making class probabilities as confident as held-out answers were right: temperature scaling."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

_SHARPNESS_RANGE = (0.01, 30)


def sharpened(probabilities: np.ndarray, sharpness: float) -> np.ndarray:
    """(item, class) probabilities to that power, summing to 1. The likeliest class stays."""
    return softmax(sharpness * _logs(probabilities), axis=1)


def fit_sharpness(probabilities: np.ndarray, truth: np.ndarray, subject: np.ndarray) -> float:
    """The power of least class-balanced log loss, from held-out (item, class) probabilities.

    As in Platt's scaling, a class of n subjects aims at (n + 1) / (n + 2), so that a few subjects
    without an error do not make for certainty.
    """
    n_classes, logs = probabilities.shape[1], _logs(probabilities)
    subjects = np.array([len(set(subject[truth == one])) for one in range(n_classes)])
    doubt = 1 / (subjects[truth, None] + 2)
    wanted = np.where(np.eye(n_classes, dtype=bool)[truth], 1 - doubt, doubt / (n_classes - 1))
    wanted /= np.bincount(truth)[truth, None]

    def loss(log_sharpness: float) -> float:
        return -(wanted * log_softmax(np.exp(log_sharpness) * logs, axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_SHARPNESS_RANGE)).x))


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(1e-300))
