"""What the two presets' training has in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Self

import numpy as np

from cellecm_core.analyses.classify.pieces import PiecedGraph
from cellecm_core.engine.progress import publish


@dataclass(frozen=True, eq=False)
class Examples:
    """ROIs with their subject and their class, as an index."""

    graphs: Sequence[PiecedGraph]
    subject: np.ndarray
    truth: np.ndarray
    n_classes: int

    @property
    def n_labels(self) -> int:
        return self.graphs[0].n_labels

    def where(self, mask: np.ndarray) -> Self:
        graphs = list(compress(self.graphs, mask))
        return type(self)(graphs, self.subject[mask], self.truth[mask], self.n_classes)

    def balancing_weights(self) -> np.ndarray:
        """By ROI, summing to 1, with an equal total for every class."""
        weights = 1 / np.bincount(self.truth)[self.truth]
        return weights / weights.sum()


@dataclass
class LossCurve:
    """The losses of one fold's network by epoch, published as they arrive."""

    fold: int
    note: str = ""
    training: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)

    def restart(self, note: str) -> None:
        self.note, self.training, self.held_out = note, [], []

    def add(self, training: float, held_out: float) -> None:
        self.training = [*self.training, training]
        self.held_out = [*self.held_out, held_out]
        publish(f"fold {self.fold}", dict(vars(self)))
