"""A classifier as a stored model: the networks of all folds, whose probabilities are averaged."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.crossvalidation import probability_columns
from cellecm_core.analyses.classify.inputs import check_size, graph_part
from cellecm_core.analyses.classify.results import Classification
from cellecm_core.analyses.classify.settings import PART_NAMES, Architecture, ClassifySettings
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.model import RoiGraph
from cellecm_core.models.matching import graphs_for_card
from cellecm_core.models.overlap import overlap_notes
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
    from cellecm_core.analyses.classify.batch import GraphBatch
    from cellecm_core.analyses.classify.network import new_network, one_thread_per_task

    card = model.card
    settings, classes = ClassifySettings.recorded(card["settings"]), tuple(card["classes"])
    part = settings.graph
    check_size(study, settings)
    labels = tuple(card["labels"])
    cohort, notes = graphs_for_card(study, card["graph"], cells=part != "ecm", ecm=part != "cell")
    graphs = [graph_part(replace(one, labels=labels), part) for one in cohort.rois.values()]
    networks = []
    for number, architecture in enumerate(card["networks"]):
        network = new_network(Architecture.recorded(architecture), len(labels), len(classes), 0)
        network.load_arrays({name: model.arrays[f"{number}/{name}"] for name in network.arrays()})
        networks.append(network)

    def averaged(graph: RoiGraph) -> np.ndarray:
        batch = [GraphBatch([graph])]
        logs = [network.log_probabilities(batch)[0].double().cpu().numpy() for network in networks]
        return np.exp(logs).mean(axis=0)

    with one_thread_per_task():
        probabilities = np.array(map_tasks(averaged, graphs, "Predicting"))
    probabilities = sharpened(probabilities, card.get("sharpness", 1))

    known = {"roi": study.rois, "subject": study.design.subject.to_numpy()}
    table = pd.DataFrame(known | probability_columns(probabilities, classes))
    if empty := [graph.roi for graph in graphs if not graph.n_nodes]:
        table.loc[table["roi"].isin(empty), table.columns[2:]] = None
        notes.append(f"{len(empty)} ROIs have no nodes, and so no prediction.")
    notes += overlap_notes(study, card, "predictions")
    if card["synthetic"] and not study.synthetic:
        notes.append("The model was trained on synthetic data, and says nothing about real tissue.")
    if not card["beats_chance"]:
        notes.append("In cross-validation this model did not clearly beat chance.")
    table.attrs["notes"] = notes
    return table
