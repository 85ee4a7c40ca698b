"""Which models a run holds, and what their names mean."""

from dataclasses import dataclass, replace

from cellecm_core.analyses.survival.settings import FUSIONS, TISSUE_MODELS, SurvivalSettings
from cellecm_core.engine.errors import InputError

# The rows of the paper's Table 2, as edge weights, hierarchy and stage.
ABLATIONS = (
    *((False, False, False), (True, False, False), (False, True, False), (True, True, False)),
    *((False, True, True), (True, True, True)),
)
_MODEL_NAMES = {
    "label": "Label (upper bound)",
    "stage": "Stage",
    "clinical": "Clinical",
    "logreg": "Logistic regression",
    "svc": "SVC",
    "contacts": "Contacts",
    "gin": "Flat GIN",
    "higine": "HiGINE",
    "higine-unweighted": "HiGINE, no edge weights",
    "higine-windows": "HiGINE, no core model",
    "higine-unweighted-windows": "HiGINE, neither",
}


def model_name(model: str) -> str:
    own, plus, fusion = model.partition("+")
    return _MODEL_NAMES[own] + f" + {fusion}" * bool(plus)


@dataclass(frozen=True)
class Variant:
    """A tissue model, and the clinical model that it is fused with; either may be ""."""

    tissue: str
    fusion: str = ""
    edge_weights: bool = True
    hierarchy: bool = True

    @property
    def alone(self) -> "Variant":
        return replace(self, fusion="")


def _fusions(settings: SurvivalSettings) -> list[str]:
    """What a tissue model is fused with unasked. The paper's procedure trains anew for each."""
    fuller = settings.outcomes.covariates or (
        settings.outcomes.stage and settings.preset == "default"
    )
    return ["stage"] * bool(settings.outcomes.stage) + ["clinical"] * bool(fuller)


def roster(settings: SurvivalSettings) -> dict[str, Variant]:
    """By name, in the order of the comparison table."""
    available = _fusions(settings)
    names = {*available, "clinical"} if available else set()
    if settings.preset == "paper" and not settings.models:
        names.add("label")
    for name in settings.models or TISSUE_MODELS:
        needs = name.rpartition("+")[2]
        if needs in FUSIONS and not (settings.outcomes.stage or needs in available):
            wanted = "--stage" if needs == "stage" else "--stage or --covariates"
            raise InputError(f"The model {name} needs {wanted}.")
        names |= {name, needs} if needs in FUSIONS else {name}
        names |= {f"{name}+{fusion}" for fusion in available if name in TISSUE_MODELS}
    chosen = {name: Variant("", name) for name in ("label", *FUSIONS) if name in names}
    for fusion in ("", *FUSIONS):
        for model in TISSUE_MODELS:
            if (name := f"{model}+{fusion}".rstrip("+")) in names:
                switches = (settings.edge_weights, settings.hierarchy) if model == "higine" else ()
                chosen[name] = Variant(model, fusion, *switches)
    return chosen | ablation_roster(settings)


def ablation_roster(settings: SurvivalSettings) -> dict[str, Variant]:
    if not settings.ablations:
        return {}
    if not (settings.edge_weights and settings.hierarchy):
        raise InputError(
            "--ablations runs both switches itself: drop --no-edge-weights and --no-hierarchy."
        )
    return {
        "higine"
        + "-unweighted" * (not edges)
        + "-windows" * (not core)
        + "+stage" * stage: Variant("higine", "stage" * stage, edges, core)
        for edges, core, stage in ABLATIONS
        if settings.outcomes.stage or not stage
    }
