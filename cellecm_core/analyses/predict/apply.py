"""Applying a saved model, of either kind, to a cohort."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.models.matching import matching_names
from cellecm_core.models.store import ModelKind, find_model, load_model
from cellecm_core.study import Study, reads


class PredictSettings(Settings):
    section = "predict"

    model: str = setting(
        "",
        "Model",
        "The name of a saved or included model, or the path of its .json card.",
        metavar="NAME",
    )


class PinnedModel(PredictSettings):
    """A path may hold another model tomorrow, so cached results are keyed on the content too."""

    digest: str = setting("", "Digest", "Of the model's card and arrays.")


@dataclass(frozen=True, eq=False)
class Prediction:
    """table: a row per ROI for a classifier, and per subject for a survival model.
    notes: how the cohort differs from the one that the model was trained on.
    """

    kind: ModelKind
    description: str
    table: pd.DataFrame
    notes: tuple[str, ...]


def predict(study: Study, settings: PredictSettings | None = None, **changes: Any) -> Prediction:
    """Called as `predict(study, model="demo-classifier")`, with a model's name or path."""
    model = str(changes.pop("model", PredictSettings.of(settings).model))
    return apply_model(study, pinned(model), **changes)


def pinned(name_or_path: str) -> PinnedModel:
    card_path = find_model(name_or_path).absolute()
    return PinnedModel(model=str(card_path), digest=load_model(card_path).digest)


def _model_reads(study: Study, settings: PinnedModel) -> reads.Digests:
    """A model names its own channels and columns, which need not be the study's choices."""
    card = load_model(settings.model).card
    used, ecm = card.get("settings", {}), card.get("graph", card).get("ecm") or {}
    clinical = [study.design.split_choice(used.get("stage", ""))[0], *card.get("covariates", ())]
    return (
        reads.channels(study, matching_names(ecm.get("markers", ()), study.channels).values())
        | reads.cell_columns(study, matching_names(used.get("features", ()), study.cells).values())
        | reads.subject_columns(study, matching_names(clinical, study.design.names).values())
    )


@step(version=1, reads=(reads.subjects, _model_reads), needs=(build_graphs,), on_disk=False)
def apply_model(study: Study, settings: PinnedModel) -> Prediction:
    model = load_model(settings.model)
    try:
        if model.kind == "survival":
            from cellecm_core.analyses.survival.predict import predict_survival

            table = predict_survival(study, model)
        else:
            from cellecm_core.analyses.classify.classifier_model import predict_classes

            table = predict_classes(study, model)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{settings.model} does not describe a model that can be run ({error!r}). If it was "
            "edited, restore it."
        ) from error
    notes = tuple(table.attrs.pop("notes", ()))
    return Prediction(model.kind, str(model.card.get("description", "")), table, notes)
