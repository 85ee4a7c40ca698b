"""Building a new cohort's graphs with the labels and ECM clusters that a model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.graph.build import clusters_if_any, graphs_from_clusters
from cellecm_core.graph.clusters import EcmClusters, EcmModel, ecm_clusters
from cellecm_core.graph.model import CohortGraph
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.graph.staining import Survey
from cellecm_core.study import Study
from cellecm_core.study.batches import staining_units
from cellecm_core.study.names import find_name

MOST_UNKNOWN_SHARE = 0.1
# A marker this many times brighter or dimmer than in training gets a note; ten times, a refusal.
_NOTED_RATIO, _REFUSED_RATIO = 2, 10


def graph_card(study: Study, settings: GraphSettings) -> dict[str, Any]:
    """JSON values: the graph settings, the labels, and the ECM scaling and cluster centres."""
    card: dict[str, Any] = {
        "settings": GraphSettings.of(settings).as_json(),
        "cell_types": list(study.cell_types),
        "ecm": None,
    }
    if clusters := clusters_if_any(study, settings):
        card["ecm"] = {
            "labels": list(clusters.labels),
            "markers": list(clusters.model.markers),
            "scaling": clusters.model.scaling,
            "ceilings": clusters.model.ceilings.tolist(),
            "centres": clusters.model.centres.tolist(),
        }
        if (centres := clusters.model.fibre_centres) is not None:
            card["ecm"]["fibre_centres"] = centres.tolist()
    return card


def graphs_for_card(
    study: Study, card: Mapping[str, Any], *, cells: bool = True, ecm: bool = True
) -> tuple[CohortGraph, list[str]]:
    """The graphs, with the card's labels, and notes on how the cohort differs from the card's.

    `cells` or `ecm` is False for a model that never looks at them, so that they need not match.
    """
    settings = GraphSettings.recorded(card["settings"])
    notes: list[str] = []
    study = _with_cell_types(study, card["cell_types"], notes if cells else None)
    clusters = None
    if card["ecm"] and ecm:
        clusters = stored_clusters(study, card["ecm"], settings, notes)
    return graphs_from_clusters(study, clusters, settings), notes


def matching_names(names: Sequence[str], among: Sequence[str]) -> dict[str, str]:
    """Each name's equal in `among`, where it has one."""
    return {name: match for name in names if (match := find_name(name, among)) is not None}


def _with_cell_types(study: Study, known: list[str], notes: list[str] | None) -> Study:
    matches = matching_names(study.cell_types, known)
    codes = np.array([known.index(matches[t]) if t in matches else -1 for t in study.cell_types])
    cell_codes = codes.astype(int)[study.cells["cell_type"].cat.codes]
    unknown = [name for name in study.cell_types if name not in matches]
    if notes is not None:
        share = np.mean(cell_codes < 0) if unknown else 0
        if share > MOST_UNKNOWN_SHARE:
            raise InputError(
                f"{share:.0%} of the cells have a type that the model does not know: "
                f"{listing(unknown)}. It knows {listing(known, 30)}. Rename the types to match, or "
                "train a model on this cohort."
            )
        if unknown:
            notes.append(
                f"The model does not know {listing(unknown)}, so those cells ({share:.1%} of all) "
                "were left out."
            )
        if absent := [name for name in known if name not in matches.values()]:
            notes.append(
                f"The model was trained with {listing(absent)}, and this cohort has none. If such "
                "cells go by another name here, the predictions are unreliable."
            )
    cells = study.cells.assign(cell_type=pd.Categorical.from_codes(cell_codes, known))
    return replace(study, cells=cells[cell_codes >= 0].reset_index(drop=True))


def stored_clusters(
    study: Study, stored: Mapping[str, Any], settings: GraphSettings, notes: list[str]
) -> EcmClusters:
    markers = tuple(stored["markers"])
    channels = matching_names(markers, study.channels)
    if missing := [name for name in markers if name not in channels]:
        has = f"The channels here are {listing(study.channels, 30)}"
        raise InputError(
            f"The model needs images of {listing(missing, 30)} to find its ECM clusters. "
            f"{has if study.channels else 'This cohort has no images'}. Rename the channels to "
            "match, or train a model on this cohort."
        )
    if extra := [name for name in study.ecm_markers if name not in channels.values()]:
        notes.append(f"The model's ECM clusters do not use {listing(extra)}.")
    if bare := [roi for roi in study.rois if roi not in study.images]:
        notes.append(f"There is no image for {listing(bare)}, so the model saw no ECM there.")
    ceilings = np.array(stored["ceilings"], np.float32).reshape(len(markers))
    centres = np.array(stored["centres"], np.float32).reshape(-1, len(markers))
    model = EcmModel(markers, stored["scaling"], ceilings, centres)
    if settings.cluster_fibres:
        fibrous = np.array(stored["fibre_centres"], np.float32).reshape(len(centres) - 1, -1)
        model = replace(model, fibre_centres=fibrous)
    study = replace(study, ecm_markers=tuple(channels.values()))
    own = ecm_clusters(study, settings, cluster_fibres=())
    patches, staining = ecm_patches(study, settings), None
    if model.scaling == "percentile":
        notes += _brightness_notes(markers, own.model.ceilings / ceilings)
    elif model.scaling == "fitted":
        survey = Survey(patches, staining_units(study), settings.seed)
        staining = survey.aligned(ceilings, centres)
        if odd := _odd_markers(markers, np.median(list(staining.gains.values()), axis=0)):
            notes.append(
                f"Intensities differ from those that the model was trained on, and were corrected: "
                f"{listing(odd)}. That may be staining or biology."
            )
    maps = model.label_cohort(patches, staining)
    return replace(own, model=model, maps=maps, profiles=centres, staining=staining)


def _odd_markers(markers: tuple[str, ...], ratios: np.ndarray) -> list[str]:
    odd = np.flatnonzero(np.maximum(ratios, 1 / ratios) > _NOTED_RATIO)
    return [f"{markers[n]} ({ratios[n]:.2g}×)" for n in odd]


def _brightness_notes(markers: tuple[str, ...], ratios: np.ndarray) -> list[str]:
    distance, odd = np.maximum(ratios, 1 / ratios), _odd_markers(markers, ratios)
    text = f"Intensities differ from those that the model was trained on: {listing(odd)}."
    if np.median(distance) > _REFUSED_RATIO:
        raise InputError(
            f"{text} Its ECM clusters cannot be found in these images. Export them in the same "
            "units, or train a model on this cohort."
        )
    return [f"{text} Patches may fall in the wrong ECM cluster."] if odd else []
