"""The paper's preset: Adam with early stopping, inside a Bayesian search over inner folds."""

import math
from typing import Any

import numpy as np
import optuna
import torch
from torch.nn.functional import nll_loss

from cellecm_core.analyses.classify.batch import GraphBatch
from cellecm_core.analyses.classify.network import Network, new_network
from cellecm_core.analyses.classify.settings import Architecture, ClassifySettings
from cellecm_core.analyses.classify.training import Examples, LossCurve
from cellecm_core.engine.torch_training import AdamW
from cellecm_core.stats.splits import subject_folds

FIRST_TRIAL: dict[str, Any] = {
    "readout": "mean",
    "layers": 3,
    "width": 64,
    "dropout": 0.2,
    "learning_rate": 0.005,
}
INNER_FOLDS = 5
PATIENCE_EPOCHS = 15
ROIS_PER_STEP = 4


def train_paper(
    examples: Examples, settings: ClassifySettings, seed: int, curve: LossCurve
) -> Network:
    """The best architecture by mean validation loss, as trained on the first inner split."""
    batches = [GraphBatch([graph], settings.device) for graph in examples.graphs]
    by_class = [set(examples.subject[examples.truth == one]) for one in set(examples.truth)]
    n_folds = int(np.clip(min(map(len, by_class)), 2, INNER_FOLDS))
    inner = subject_folds(examples.subject, n_folds, seed, examples.truth)

    def fit(architecture: Architecture, fold: int, note: str) -> tuple[Network, float]:
        curve.restart(note)
        sizes = examples.n_labels, examples.n_classes
        network = new_network(architecture, *sizes, seed, settings.device)
        loss = _fit(network, batches, examples.truth, inner == fold, settings.epoch_limit, curve)
        return network, loss

    def objective(trial: optuna.Trial) -> float:
        architecture = Architecture(
            readout=trial.suggest_categorical("readout", ["mean", "max"]),
            layers=trial.suggest_int("layers", 2, settings.most_layers),
            width=trial.suggest_categorical("width", [16, 32, 64]),
            dropout=trial.suggest_float("dropout", 0, 0.5),
            learning_rate=trial.suggest_float("learning_rate", 1e-3, 3e-2, log=True),
        )
        note = f"trial {trial.number + 1} of {settings.trials}"
        return float(np.mean([fit(architecture, fold, note)[1] for fold in range(n_folds)]))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=4, seed=seed))
    search.enqueue_trial(FIRST_TRIAL)
    search.optimize(objective, n_trials=settings.trials)
    return fit(Architecture(**search.best_params), 0, "")[0]


def _fit(
    network: Network,
    batches: list[GraphBatch],
    classes: np.ndarray,
    validating: np.ndarray,
    epochs: int,
    curve: LossCurve,
) -> float:
    """Leaves the network at the epoch of lowest validation loss, and returns that loss."""
    optimiser = AdamW(network.parameters())
    truth = torch.tensor(classes, device=network.device)
    training, validation = np.flatnonzero(~validating), np.flatnonzero(validating).tolist()
    best_loss, best_epoch, best_arrays = math.inf, 0, network.arrays()
    for epoch in range(epochs):
        network.train()
        order = training[torch.randperm(len(training), generator=network.generator).numpy()]
        total = 0.0
        for rows in np.array_split(order, math.ceil(len(order) / ROIS_PER_STEP)):
            for row in rows:
                loss = nll_loss(network(batches[row]), truth[row : row + 1])
                (loss / len(rows)).backward()
                total += loss.item()
            optimiser.step(network.architecture.learning_rate)
        outputs = network.log_probabilities([batches[row] for row in validation])
        validation_loss = nll_loss(outputs, truth[validation]).item()
        curve.add(total / len(order), validation_loss)
        if validation_loss < best_loss:
            best_loss, best_epoch, best_arrays = validation_loss, epoch, network.arrays()
        elif epoch - best_epoch >= PATIENCE_EPOCHS:
            break
    network.load_arrays(best_arrays)
    return best_loss
