"""The features of all analyses, in one table."""

from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd

from cellecm_core.analyses import registry
from cellecm_core.analyses.features.family import Family, Key, Reading
from cellecm_core.analyses.features.settings import FeatureSettings
from cellecm_core.analyses.features.table import Features
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import Step, step
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study

if TYPE_CHECKING:
    from cellecm_core.analyses.declaration import Analysis


@cache
def owners() -> list["Analysis[Any, Any]"]:
    """The analyses that give features."""
    return [one for one in registry.analyses() if one.features]


@cache
def families() -> dict[str, Family]:
    return {family.name: family for one in owners() for family in one.families}


def family_of(key: Key) -> Family:
    """That which reads and draws a feature: its own, unless the key names another `shown_as`."""
    return families().get(key.get("shown_as", "")) or families()[key["family"]]


def step_of(key: Key) -> Step[Any, Features]:
    """The step that measures a feature."""
    return next(one.features for one in owners() if one.features and family_of(key) in one.families)


def reading(key: Key, style: Style | None = None) -> Reading:
    return family_of(key).read(key, style.name if style else str)


def _steps(study: Study, settings: Settings) -> list[Step[Any, Features]]:
    return [one.features for one in owners() if one.features]


@step(version=1, needs=_steps)
def all_features(study: Study, settings: FeatureSettings) -> Features:
    """No feature depends on what is compared, so a new comparison measures nothing again."""
    return Features.joined([measure(study, settings) for measure in _steps(study, settings)])


def feature_table(study: Study, settings: Settings | None = None, **changes: Any) -> pd.DataFrame:
    """family, feature, roi, value and weight. A subject's value is its ROIs' weighted mean."""
    return all_features(study, settings, **changes).table()
