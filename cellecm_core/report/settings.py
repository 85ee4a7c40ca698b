"""A report's own options, and those that it passes on to the analyses."""

from typing import Any

from pydantic import create_model

from cellecm_core.analysis.settings import InteractionSettings, NicheSettings
from cellecm_core.learning.settings import ClassifySettings
from cellecm_core.survival.settings import SurvivalSettings
from cellecm_core.workflow.settings import Settings, setting


class ReportSettings(NicheSettings, InteractionSettings):
    title: str = setting("", "Title", "Else the study's name.", metavar="TEXT")
    codes: bool = setting(False, "Replace names by codes", "Of subjects and ROIs, in the data too.")
    pins: bool = setting(True, "Pinned figures", "Of a saved study, instead of a full report.")
    run_quick: bool = setting(
        True, "Run quick analyses", "Niches and interactions, if not run yet."
    )
    preset: str = setting("", "Preset", "Of the classifier and of survival.", metavar="NAME")
    folds: str = setting("", "Folds", "Of the classifier and of survival.", metavar="N|COLUMN")

    def given_for(self, model: type[Settings]) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.model_fields_set}
        if model is ClassifySettings:
            given.pop("graph", None)  # Here it is the niches' graph, whose choices differ.
        return {name: value for name, value in given.items() if name in model.model_fields}


_passed_on: dict[str, Any] = {
    name: (field.annotation, field)
    for model in (ClassifySettings, SurvivalSettings)
    for name, field in model.model_fields.items()
    if name not in ReportSettings.model_fields
}
FullReportSettings = create_model("FullReportSettings", __base__=ReportSettings, **_passed_on)
