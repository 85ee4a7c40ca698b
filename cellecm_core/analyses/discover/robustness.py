"""Whether one finding survives nearby settings, and leaving out any one subject."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from cellecm_core.analyses.discover.find import IDENTITY, compare, discover
from cellecm_core.analyses.discover.settings import DiscoverSettings, RobustnessSettings
from cellecm_core.analyses.features.gather import reading, step_of
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.analyses.niches.settings import MOST_NICHES
from cellecm_core.analyses.sensitivity.check import BASELINE, nearby_settings
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.progress import stage
from cellecm_core.engine.settings import leaves
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.stats.agreement import contingency
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study

SETTING, SUBJECT = "setting", "subject"
_FITTED_LABEL = re.compile(r"\b(?:ECM|IDIN|Niche)-\d+\b")


@dataclass(frozen=True, eq=False)
class Robustness:
    """checks: `kind` (setting or subject), `change`, effect, low, high, p, and whether it
    `survives`: the same direction with p < 0.05. The first row is the finding itself.
    """

    settings: RobustnessSettings
    phrase: str
    scale: str
    checks: pd.DataFrame


@step(version=1, needs=(discover,))
def check_finding(study: Study, settings: RobustnessSettings) -> Robustness:
    """The search has been paid for once, in q, so each repeat is judged by its p."""
    own, result = settings.discover, discover(study, settings)
    number = result.number_of(settings.finding) if settings.finding else 0
    if number is None or result.findings.empty:
        raise InputError("This finding is not among the tests of these data and settings.")
    identity, key = result.identity(number), result.key_of(number)
    measure, usual = step_of(key), result.features
    variants = _variants(study, own, key["feature"], leaves(measure.settings_type).keys())
    values = result.comparison.values[result.findings.at[number, "row"]]
    subjects = result.comparison.units["subject"][np.isfinite(values)].unique()

    def test(features: Features, name: str, without: tuple[str, ...] = ()) -> dict[str, float]:
        # The linear model borrows variance within the family; a Cox model stands alone.
        is_needed = (features.keys["feature"] == name) | (not own.is_outcome)
        rows = (features.keys["family"] == key["family"]) & is_needed
        if not rows.any():
            return {}
        tests = compare(study, features.only(rows), own, without).tests
        found = tests[(tests[IDENTITY] == (identity[0], name, *identity[2:])).all(axis=1)]
        return next(iter(found[["effect", "low", "high", "p"]].to_dict("records")), {})

    checks = [{"kind": "", "change": BASELINE, **test(usual, key["feature"])}]
    with stage("Repeating the test", len(variants) + len(subjects)) as advance:
        for variant, change in variants.items():
            features, name = measure(study, own.but(**change)), key["feature"]
            name = _followed(name, study, own, own.but(**change))
            checks.append({"kind": SETTING, "change": variant, **test(features, name)})
            advance()
        for subject in subjects:
            found = test(usual, key["feature"], (subject,))
            checks.append({"kind": SUBJECT, "change": subject, **found})
            advance()
    table = pd.DataFrame(checks)
    table["survives"] = (table["effect"] * table["effect"][0] > 0) & (table["p"] < ALPHA)
    return Robustness(settings, reading(key).phrase, result.findings.at[number, "scale"], table)


def _variants(
    study: Study, settings: DiscoverSettings, feature: str, known: Any
) -> dict[str, dict[str, Any]]:
    """Those of the settings that the feature's step knows."""
    graphs, k = settings.measures.graphs, settings.measures.niches.k
    clusters = clusters_if_any(study, graphs)
    variants = nearby_settings(graphs, clusters.k if clusters else None)
    if re.search(r"\b(IDIN|Niche)-\d", feature):
        variants |= {f"K {one}": {"k": one} for one in (k - 1, k + 1) if 2 <= one <= MOST_NICHES}
    return {name: change for name, change in variants.items() if change and change.keys() <= known}


def _followed(feature: str, study: Study, usual: DiscoverSettings, other: DiscoverSettings) -> str:
    """The feature's name under other settings, where clusters and niches have other numbers."""

    def counterpart(match: re.Match[str]) -> str:
        label = match[0]
        if label.startswith("ECM"):
            then, now = (clusters_if_any(study, one.measures.graphs) for one in (usual, other))
            if not (then and now and now.labels and label in then.labels):
                return label
            profile = then.traits().iloc[[1 + then.labels.index(label)]]
            return now.labels[cdist(profile, now.traits()[1:]).argmin()]
        first, second = (fit_niches(study, one) for one in (usual, other))
        if label not in first.labels:
            return label
        shared = contingency(*(one.cells["niche"].cat.codes.to_numpy() for one in (first, second)))
        own = shared[first.labels.index(label)]
        return second.labels[(own / (own.sum() + shared.sum(axis=0) - own)).argmax()]

    return _FITTED_LABEL.sub(counterpart, feature)
