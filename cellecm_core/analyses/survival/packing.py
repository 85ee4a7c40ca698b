"""HiGINE as a model that can be saved: all cross-validation members, as one ensemble.

Fusion weights and cut-offs come from the out-of-fold risks. The card names no patient.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from cellecm_core.analyses.survival.clinical import coding_of, stage_risk
from cellecm_core.analyses.survival.crossvalidation import CrossValidation, fuses_early
from cellecm_core.analyses.survival.fusion import fit_fusion, halving_cutoff
from cellecm_core.analyses.survival.roster import Variant
from cellecm_core.analyses.survival.settings import SurvivalSettings
from cellecm_core.analyses.survival.staging import stage_coding
from cellecm_core.models.matching import graph_card
from cellecm_core.models.overlap import fingerprints
from cellecm_core.models.store import StoredModel

CARD_VERSION = 2


def pack_model(run: CrossValidation, variants: dict[str, Variant]) -> StoredModel:
    """`variants` are HiGINE with and without clinical data. The tissue-only one is always kept."""
    tissue, outcomes = run.tissue, run.outcomes
    alone = next(iter(variants.values())).alone
    tissue_risk = run.risks(alone).risk
    arrays: dict[str, np.ndarray] = {}
    outputs: dict[str, dict[str, Any]] = {}
    for variant in dict.fromkeys([alone, *variants.values()]):
        name = variant.fusion or "tissue"
        if variant.fusion and not fuses_early(variant, run.settings):
            clinical = _clinical_risk(run, variant.fusion, arrays)
            fusion = fit_fusion(clinical, tissue_risk, outcomes.time, outcomes.event)
            cutoff = halving_cutoff(fusion.risk(clinical, tissue_risk))
            outputs[name] = {"cutoff": cutoff, "fusion": asdict(fusion)}
            continue
        members = run.scored(variant)
        outputs[name] = {"cutoff": halving_cutoff(run.risks(variant).risk), "members": len(members)}
        for number, member in enumerate(members):
            arrays |= {f"{name}/{number}/{key}": own for key, own in (member.arrays or {}).items()}
    settings = SurvivalSettings.of(run.settings, **outcomes.settings.flat())
    card = {
        "description": (
            f"HiGINE ({settings.preset} preset), trained on {len(outcomes.patients)} "
            f"{'synthetic ' * tissue.study.synthetic}patients with {outcomes.event.sum()} events. "
            "For research only."
        ),
        "survival_format": CARD_VERSION,
        "data_digest": tissue.study.digests(),
        "training_rois": fingerprints(tissue.study, tissue.rois),
        "synthetic": tissue.study.synthetic,
        "settings": settings.as_json(),
        "features": list(tissue.features.names),
        "measured": tissue.features.measured.tolist(),
        "ecm": graph_card(tissue.study, settings.graphs)["ecm"] if tissue.clusters else None,
        "stages": stage_coding(outcomes.stage_values),
        "covariates": coding_of(outcomes),
        "outputs": outputs,
    }
    return StoredModel("survival", card, arrays)


def _clinical_risk(run: CrossValidation, fusion: str, arrays: dict[str, np.ndarray]) -> np.ndarray:
    if fusion == "stage":
        return stage_risk(run.clinical)
    model = run.clinical_model(np.ones(len(run.clinical), bool))
    arrays |= {"cox/scale": model.scale, "cox/coefficients": model.coefficients}
    return model.risk(run.cox_inputs)
