"""A classifier as a stored model: the networks of all folds, whose probabilities are averaged."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.crossvalidation import probability_columns
from cellecm_core.analyses.classify.inputs import graph_part
from cellecm_core.analyses.classify.pieces import ROI_SAMPLE_NODES, in_pieces
from cellecm_core.analyses.classify.results import Classification
from cellecm_core.analyses.classify.settings import PART_NAMES, Architecture, ClassifySettings
from cellecm_core.graph.tiles import map_rois
from cellecm_core.models.matching import graphs_for_card
from cellecm_core.models.overlap import training_notes
from cellecm_core.models.store import StoredModel
from cellecm_core.stats.calibration import sharpened
from cellecm_core.study import Study


def classifier_model(result: Classification) -> StoredModel:
    """It holds no ROI or subject name."""
    target, settings, graph = result.target, result.settings, result.graph_card
    description = (
        f"Predicts {target.column} ({', '.join(target.classes)}). {PART_NAMES[settings.graph]}, "
        f"trained on {len(target.rois)} {'synthetic ' * result.synthetic}ROIs of "
        f"{len(set(target.subject))} subjects; cross-validated macro F1 {result.score():.2f}."
    )
    card = {
        "description": description,
        "classes": list(target.classes),
        "labels": graph["cell_types"] + (graph["ecm"]["labels"] if graph["ecm"] else []),
        "graph": graph,
        "settings": settings.as_json(),
        "networks": [fold.architecture.as_json() for fold in result.folds],
        "metrics": json.loads(result.metrics.to_json(orient="records", double_precision=4)),
        "beats_chance": result.informative,
        "synthetic": result.synthetic,
        "data_digest": result.data_digests,
        "training_rois": list(result.fingerprints),
        "sharpness": result.sharpness,
    }
    arrays = {
        f"{number}/{name}": array
        for number, fold in enumerate(result.folds)
        for name, array in fold.arrays.items()
    }
    return StoredModel("classifier", card, arrays)


def predict_classes(study: Study, model: StoredModel) -> pd.DataFrame:
    """roi, subject, predicted and each class's probability; `attrs["notes"]` holds warnings."""
    from cellecm_core.analyses.classify.network import stored_network
    from cellecm_core.engine.torch_training import one_thread_per_task

    card = model.card
    settings, classes = ClassifySettings.recorded(card["settings"]), tuple(card["classes"])
    part = settings.graph
    labels = tuple(card["labels"])
    cohort, notes = graphs_for_card(study, card["graph"], cells=part != "ecm", ecm=part != "cell")
    networks = [
        stored_network(Architecture.recorded(own), model.under(f"{n}/"), len(labels), len(classes))
        for n, own in enumerate(card["networks"])
    ]
    layers = max(network.architecture.layers for network in networks)
    sampled = 0 if settings.preset == "quick" else ROI_SAMPLE_NODES

    def averaged(roi: str) -> tuple[np.ndarray, int, bool]:
        whole = graph_part(replace(cohort.rois[roi], labels=labels), part)
        graph = in_pieces(whole, layers, sampled, settings.graphs.seed)
        mean = np.mean([network.probabilities(graph) for network in networks], axis=0)
        return mean, whole.n_nodes, graph.is_sample

    with one_thread_per_task():
        means, n_nodes, are_samples = zip(*map_rois(study, averaged, "Predicting"), strict=True)
    probabilities = sharpened(np.array(means), card.get("sharpness", 1))
    if any(are_samples):
        notes.append(
            f"{sum(are_samples)} large ROIs were judged on evenly spread tiles with about "
            f"{sampled:,} of their nodes."
        )

    known = {"roi": study.rois, "subject": study.design.subject.to_numpy()}
    table = pd.DataFrame(known | probability_columns(probabilities, classes))
    if empty := [roi for roi, count in zip(study.rois, n_nodes, strict=True) if not count]:
        table.loc[table["roi"].isin(empty), table.columns[2:]] = None
        notes.append(f"{len(empty)} ROIs have no nodes, and so no prediction.")
    notes += training_notes(study, card, "predictions")
    if not card["beats_chance"]:
        notes.append("In cross-validation this model did not clearly beat chance.")
    table.attrs["notes"] = notes
    return table
