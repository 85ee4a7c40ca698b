"""A report's own options, and those that it passes on to the analyses."""

from typing import Any

from pydantic import create_model

from cellecm_core.analyses import registry
from cellecm_core.engine.settings import Settings, leaves, setting

# The classifier and survival each have their own; one flag sets both.
_FOR_ALL = ("preset", "folds")


class ReportSettings(Settings):
    section = "report"

    title: str = setting("", "Title", "Else the study's name.", metavar="TEXT")
    codes: bool = setting(False, "Replace names by codes", "Of subjects and ROIs, in the data too.")
    pins: bool = setting(True, "Pinned figures", "Of a saved study, instead of a full report.")
    run_quick: bool = setting(
        True, "Run quick analyses", "Discover, niches and interactions, if not run yet."
    )
    preset: str = setting("", "Preset", "Of the classifier and of survival.", metavar="NAME")
    folds: str = setting("", "Folds", "Of the classifier and of survival.", metavar="N|COLUMN")

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}

    def given_for(self, model: type[Settings]) -> dict[str, Any]:
        own, theirs = leaves(type(self)), leaves(model)
        return {
            name: value
            for name, value in self.given().items()
            if name in theirs and (name in _FOR_ALL or own[name].id == theirs[name].id)
        }


# Of two settings with one name, the earlier analysis's is offered.
_passed_on: dict[str, Any] = {
    name: (leaf.field.annotation, analysis.settings_type.shared(name))
    for analysis in reversed(registry.analyses())
    for name, leaf in leaves(analysis.settings_type).items()
    if analysis.in_report and name not in ReportSettings.model_fields
}
FullReportSettings = create_model("FullReportSettings", __base__=ReportSettings, **_passed_on)
