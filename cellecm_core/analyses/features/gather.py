"""The features of all analyses, in one table."""

from typing import Any

import pandas as pd

from cellecm_core.analyses import registry
from cellecm_core.analyses.features.table import Features
from cellecm_core.engine.settings import Settings, leaves
from cellecm_core.study import Study


def all_features(study: Study, settings: Settings | None = None, **changes: Any) -> Features:
    """Each analysis takes what it shares with `settings`, and those `changes` that it knows."""
    declared = [one for one in registry.analyses() if one.features]
    known = {name for one in declared for name in leaves(one.settings_type)}
    study = study.choosing(**{name: changes[name] for name in changes.keys() - known})
    parts = []
    for one in declared:
        own = {name: value for name, value in changes.items() if name in leaves(one.settings_type)}
        assert one.features
        parts.append(one.features(study, one.settings_type.of(settings, **own)))
    return Features.joined(parts)


def feature_table(study: Study, settings: Settings | None = None, **changes: Any) -> pd.DataFrame:
    """family, feature, roi, value and weight. A subject's value is its ROIs' weighted mean."""
    return all_features(study, settings, **changes).table()
