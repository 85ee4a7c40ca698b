"""A threshold on one marker, which makes a type or marks a state."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import all_measures, cell_markers, values_of
from cellecm_core.engine.errors import listing
from cellecm_core.io.cells import UNASSIGNED
from cellecm_core.stats.levels import otsu_threshold
from cellecm_core.study import UNTYPED, Study
from cellecm_core.study.names import relabelled


class Gate(NamedTuple):
    """Passes the values at or above the threshold, or else below it, as corrected for staining."""

    marker: str
    threshold: float
    above: bool = True

    def __str__(self) -> str:
        return f"{self.marker} {'≥' if self.above else '<'} {self.threshold:.4g}"

    def passing(self, study: Study, among: Collection[str] = ()) -> np.ndarray:
        """Which cells of those types or groups pass; of all, if none is named."""
        values = values_of(study, self.marker)
        passes = values >= self.threshold if self.above else values < self.threshold
        return passes & of_types(study, among)


def of_types(study: Study, among: Collection[str]) -> np.ndarray:
    """A name that no cell has any more selects none, and never all."""
    types = [one for name in among for one in study.type_groups.get(name, (name,))]
    return study.cells["cell_type"].isin(types if among else study.cell_types).to_numpy()


def suggest_threshold(study: Study, marker: str) -> float:
    if marker in (markers := cell_markers(study)).markers:
        return float(markers.thresholds[markers.markers.index(marker)])
    return otsu_threshold(values_of(study, marker))


def gated_types(study: Study, passing: np.ndarray, name: str) -> pd.Series:
    """The study's types, with `name` for the cells that pass."""
    types = relabelled(study.cells["cell_type"], lambda old: UNASSIGNED if old == UNTYPED else old)
    if name not in types.cat.categories:
        types = types.cat.add_categories(name)
    return types.mask(passing, name)


def with_states(study: Study, states: Mapping[str, Gate]) -> Study:
    """Each state as a column of the cells: true where the cell passes its gate."""
    if not states:
        return study
    known = {name: gate for name, gate in states.items() if gate.marker in all_measures(study)}
    cells = study.cells.copy(deep=False)
    for name, gate in known.items():
        cells[name] = gate.passing(study)
    marked = "; ".join(f"{name} as {gate}" for name, gate in known.items())
    notes = [f"States were marked in CellECM: {marked}."] * bool(known)
    if lost := [name for name in states if name not in known]:
        notes.append(f"The files no longer have the marker of the state {listing(lost)}.")
    return replace(study, cells=cells, notes=(*study.notes, *notes))
