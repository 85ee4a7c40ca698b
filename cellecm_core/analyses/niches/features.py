"""Niches as features: their shares of the cells, and the types within each."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.family import Family, Key, Reading
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.analyses.niches.figures import niche_colour
from cellecm_core.analyses.niches.find import NicheFit, fit_niches
from cellecm_core.analyses.niches.settings import NicheFitSettings
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import step
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.plotting.highlights import faded_tissue, node_marks
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import CELL_RADIUS_UM, TissueView, graph_panel
from cellecm_core.study import Study


def cell_niches(study: Study, fit: NicheFit) -> pd.Categorical:
    """For all the study's cells; missing for those of other types."""
    first_rows = np.array([study.cell_rows(roi).start for roi in study.rois])
    codes = np.full(len(study.cells), -1)
    codes[first_rows[fit.cells["roi"].cat.codes] + fit.cells["node"]] = fit.cells["niche"].cat.codes
    return pd.Categorical.from_codes(codes, fit.labels)


@step(version=1, needs=(fit_niches,), on_disk=False)
def niche_features(study: Study, settings: NicheFitSettings) -> Features:
    """The families `niche` and `type_in_niche`. With one label, niches would be densities."""
    if not len(study.cells) or not (len(study.cell_types) > 1 or study.has_ecm):
        return Features.none(study.rois)
    fit = fit_niches(study, settings)
    codes = [fit.cells[name].cat.codes.to_numpy() for name in ("niche", "label", "roi")]
    shape = len(fit.labels), len(study.cell_types), len(study.rois)
    counts = np.bincount(np.ravel_multi_index(codes, shape), None, np.prod(shape)).reshape(shape)
    totals = counts.sum(axis=2)
    niche, label = np.nonzero((totals > 0) & (totals < totals.sum(axis=1, keepdims=True)))
    niches, types = np.array(fit.labels, object)[niche], np.array(study.cell_types, object)[label]
    keys = feature_keys("type_in_niche", types + " in " + niches, label=types, niche=niches)
    within = Features.of_counts(keys, study.rois, counts[niche, label], counts.sum(axis=1)[niche])
    shares = fit.features()
    commonest = totals.argmax(axis=1)
    about = [
        f"{own[first] / own.sum():.0%} {study.cell_types[first]}"
        for own, first in zip(totals, commonest, strict=True)
    ]
    return Features.joined([replace(shares, keys=shares.keys.assign(about=about)), within])


def _niche_name(niche: str, name: Callable[[str], str], about: str = "") -> str:
    """A niche without a name is told by its commonest type."""
    return f"{niche} ({about})" if about and name(niche) == niche else name(niche)


def _read_niche(key: Key, name: Callable[[str], str]) -> Reading:
    niche = _niche_name(key["niche"], name, key["about"])
    return Reading(f"the share of the niche {niche}", "%", ("niches",))


def _read_type(key: Key, name: Callable[[str], str]) -> Reading:
    label, niche = key["label"], key["niche"]
    topics = (f"make-up of {niche}",), (f"amount of {label}", f"place of {label}")
    return Reading(f"the share of {name(label)} within {name(niche)}", "%", *topics)


def _draw(key: Key, style: Style, settings: Settings, rois: Sequence[str]) -> TissueView:
    study, own, niche = style.study, NicheFitSettings.of(settings), key["niche"]
    fit = fit_niches(study, own)
    inside, colour = cell_niches(study, fit) == niche, niche_colour(fit.labels.index(niche))
    cohort, panels = RoiGraphs.of(study, own.graphs).sparing("dmax_ee_um"), []
    for graph in map(cohort.graph, rois):
        cells = np.flatnonzero(inside[study.cell_rows(graph.roi)])
        marks = node_marks(graph, style.name(niche), colour, cells)
        if key["family"] == "type_in_niche":
            label = key["label"]
            of_type = cells[graph.label[cells] == graph.labels.index(label)]
            marks = [replace(layer, opacity=0.35, radius_um=CELL_RADIUS_UM) for layer in marks]
            marks += node_marks(graph, key["feature"], style.colour(label), of_type)
        details = {"Cell type": np.array(graph.labels)[graph.label[: graph.n_cells]]}
        panels.append(graph_panel(graph, style, faded_tissue(graph) + marks, details=details))
    return TissueView("", "The niche's cells are in colour, and the rest is grey.", panels)


NICHE_FAMILIES = (
    Family("niche", "Niches", _read_niche, _draw),
    Family("type_in_niche", "Types in niches", _read_type, _draw),
)
