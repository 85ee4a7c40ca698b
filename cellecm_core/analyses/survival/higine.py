"""One member of HiGINE, or of the flat GIN: training it, and scoring tissue with it."""

from dataclasses import dataclass

import numpy as np
import torch

from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.plans import Member
from cellecm_core.analyses.survival.recipes import METHOD_VERSION, Recipe
from cellecm_core.analyses.survival.tissue import Tissue
from cellecm_core.analyses.survival.training import Examples, Weights, infer, restored, train
from cellecm_core.engine.cache import checkpoint
from cellecm_core.engine.torch_training import check_device
from cellecm_core.stats.scaling import standardised, standardiser

# About so many of a training patient's tiles are scored: they only set the scale of the risks.
_SCALING_TILES = 32


@dataclass(frozen=True, eq=False)
class Fit:
    """A trained network with its inputs' scales, and what it makes of each graph and patient."""

    weights: Weights
    graph_risk: np.ndarray
    embedding: np.ndarray
    patient_risk: np.ndarray


@dataclass(frozen=True, eq=False)
class Trainer:
    """Each finished network is a checkpoint."""

    tissue: Tissue
    outcomes: Outcomes
    member: Member
    device: str

    def window(self, edge_weights: bool) -> Fit:
        source = self.tissue.window_graphs
        scales = {"scale": source.scale(self.member.training)}
        recipe = self.tissue.preset.window.weighted(edge_weights)
        return self._fit(Examples(source, scales["scale"]), recipe, scales)

    def core(self, window: Fit, edge_weights: bool, clinical: np.ndarray | None = None) -> Fit:
        """`clinical` is (patient, value), and joins the features of the patient's windows."""
        training = self.member.training[self.tissue.window_graphs.patient]
        scales = {"scale": standardiser(_core_inputs(self.tissue, window, clinical)[training])}
        scales |= {} if clinical is None else self._clinical_start(clinical)
        examples = _core_examples(self.tissue, window, clinical, scales)
        recipe = self.tissue.preset.core.weighted(edge_weights)
        return self._fit(examples, recipe, scales, examples.source.features)

    def flat(self, clinical: np.ndarray | None = None) -> Fit:
        source, joined, base = self.tissue.flat_graphs, None, None
        if clinical is not None:
            start = self._clinical_start(clinical)
            joined = standardised(clinical, start["clinical_scale"])[source.patient]
            base = _clinical_log_odds(clinical, start)[source.patient]
        examples = Examples(source, source.scale(self.member.training), joined, base)
        stride = max(1, len(source.graphs) // (_SCALING_TILES * len(self.member.training)))
        scored = ~self.member.training[source.patient]
        scored[::stride] = scored[np.unique(source.patient, return_index=True)[1]] = True
        recipe = self.tissue.preset.flat
        return self._fit(examples, recipe, {}, joined, scored=np.flatnonzero(scored))

    def _clinical_start(self, clinical: np.ndarray) -> Weights:
        """A logistic regression of the label, which the network then corrects.

        Left to find the clinical data among its inputs, a network is still mostly noise when its
        few hundred steps end, and ranks patients worse than those data alone.
        """
        from sklearn.linear_model import LogisticRegression

        short = self.outcomes.short
        rows = self.member.training & ~np.isnan(short)
        scale, slopes = standardiser(clinical[self.member.training]), np.zeros(clinical.shape[1])
        if len(np.unique(short[rows])) == 2:
            regression = LogisticRegression(class_weight="balanced")
            slopes = regression.fit(standardised(clinical[rows], scale), short[rows]).coef_[0]
        return {"clinical_scale": scale, "clinical_slopes": slopes}

    def _fit(
        self,
        examples: Examples,
        recipe: Recipe,
        scales: Weights,
        *inputs: object,
        scored: np.ndarray | None = None,
    ) -> Fit:
        member, outcomes = self.member, self.outcomes

        def compute() -> Fit:
            _prepare(self.device)
            rng = np.random.default_rng(member.seed)
            weights = train(
                examples, recipe, outcomes, member.training, member.validation, rng, self.device
            )
            return _scored(examples, recipe, weights | scales, self.device, scored)

        targets = (outcomes.time, outcomes.event) if recipe.loss == "cox" else (outcomes.short,)
        split = member.training, member.validation, member.seed, self.device
        identity = *self.tissue.digest_inputs, recipe, *targets, *split, *inputs
        return checkpoint("survival_network", METHOD_VERSION, identity, compute)


def apply_window(tissue: Tissue, weights: Weights, recipe: Recipe) -> Fit:
    _prepare("cpu")
    examples = Examples(tissue.window_graphs, weights["scale"])
    return _scored(examples, recipe, weights, "cpu")


def apply_core(
    tissue: Tissue, weights: Weights, recipe: Recipe, window: Fit, clinical: np.ndarray | None
) -> Fit:
    examples = _core_examples(tissue, window, clinical, weights)
    return _scored(examples, recipe, weights, "cpu")


def _prepare(device: str) -> None:
    check_device(device)
    # Members run side by side, and sums then do not depend on the number of cores.
    torch.set_num_threads(1)


def _scored(
    examples: Examples,
    recipe: Recipe,
    weights: Weights,
    device: str,
    graphs: np.ndarray | None = None,
) -> Fit:
    graphs = np.arange(len(examples.source.graphs)) if graphs is None else graphs
    risk, embedding = infer(restored(examples, recipe, weights, device), examples, recipe, graphs)
    return Fit(weights, risk, embedding, examples.source.patient_means(risk, graphs))


def _core_inputs(tissue: Tissue, window: Fit, clinical: np.ndarray | None) -> np.ndarray:
    if clinical is None:
        return window.embedding
    return np.hstack([window.embedding, clinical[tissue.window_graphs.patient]], dtype=np.float32)


def _clinical_log_odds(clinical: np.ndarray, start: Weights) -> np.ndarray:
    return standardised(clinical, start["clinical_scale"]) @ start["clinical_slopes"]


def _core_examples(
    tissue: Tissue, window: Fit, clinical: np.ndarray | None, scales: Weights
) -> Examples:
    inputs = standardised(_core_inputs(tissue, window, clinical), scales["scale"])
    source = tissue.core_graphs(inputs)
    if clinical is not None and "clinical_slopes" in scales:  # Models of 0.1.0 have none.
        return Examples(source, base=_clinical_log_odds(clinical, scales)[source.patient])
    if tissue.preset.core.loss == "label":
        return Examples(source)
    # The core model corrects its windows' mean log hazard, and so need not learn it again.
    cells, first = tissue.window_graphs.share, source.graphs.starts[:-1]
    base = np.add.reduceat(cells * window.graph_risk, first) / np.add.reduceat(cells, first)
    return Examples(source, base=base)
