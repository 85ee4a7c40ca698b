"""What `cellecm discover` writes."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.discover.find import IDENTITY, Discovery
from cellecm_core.analyses.discover.outcome import normal_scores
from cellecm_core.analyses.discover.power import detectable_effects
from cellecm_core.analyses.discover.sentences import worded
from cellecm_core.analyses.features.gather import reading

_RESULTS = ["effect", "low", "high", "p", "q", "scale", "n", "events", "n_reference"]
_RESULTS += ["n_condition", "mean_reference", "mean_condition"]


def findings_table(result: Discovery) -> pd.DataFrame:
    """Every test, the clearest first. `under` is the feature that a finding folds under."""
    findings, found = result.findings, result.found
    table = findings[[*IDENTITY, *(name for name in _RESULTS if name in findings)]]
    keys = result.features.keys.take(found["row"]).to_dict("records")
    tests = zip(found.to_dict("records"), keys, strict=True)
    words = [str(worded(result, test, reading(key))) for test, key in tests]
    under = findings["feature"].take(found["under"]).set_axis(found.index)
    return table.assign(
        under=under[found["under"] != found.index].reindex(findings.index, fill_value=""),
        sentence=pd.Series(words, found.index, object).reindex(findings.index, fill_value=""),
    )


def features_table(result: Discovery) -> pd.DataFrame:
    """subject, family, feature and value; then the condition, or the `score` of the Cox models."""
    subjects, values, _ = result.by_subject
    feature, subject = np.nonzero(np.isfinite(values))
    who = subjects.astype("category").take(subject).reset_index(drop=True)
    names = result.features.keys[["family", "feature"]].astype("category").take(feature)
    table = who[["subject"]].join(names.reset_index(drop=True))
    table["value"] = values[feature, subject]
    if not result.settings.is_outcome:
        return table.assign(condition=who["condition"])
    scores = pd.DataFrame(
        normal_scores(result.comparison.values), None, result.comparison.units["subject"]
    )
    return table.assign(
        score=scores.reindex(columns=subjects["subject"]).to_numpy()[feature, subject]
    )


def discovery_tables(result: Discovery) -> dict[str, pd.DataFrame]:
    return {
        "findings": findings_table(result),
        "features": features_table(result),
        "features_by_subject": result.subject_table(),
        "detectable": detectable_effects(result),
    }
