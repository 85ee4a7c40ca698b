"""Applying a saved model, of either kind, to a cohort."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cellecm_core.errors import InputError
from cellecm_core.learning.model_store import ModelKind, find_model, load_model
from cellecm_core.learning.settings import PredictSettings
from cellecm_core.study import Study
from cellecm_core.workflow.settings import setting
from cellecm_core.workflow.steps import step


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
    if "model" in changes:
        changes["model"] = str(changes["model"])
    return apply_model(study, pinned(PredictSettings.of(settings, **changes).model))


def pinned(name_or_path: str) -> PinnedModel:
    card_path = find_model(name_or_path).absolute()
    return PinnedModel(model=str(card_path), digest=load_model(card_path).digest)


@step(version=1, on_disk=False)
def apply_model(study: Study, settings: PinnedModel) -> Prediction:
    model = load_model(settings.model)
    try:
        if model.kind == "survival":
            from cellecm_core.survival.predict import predict_survival

            table = predict_survival(study, model)
        else:
            from cellecm_core.learning.classifier_model import predict_classes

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
