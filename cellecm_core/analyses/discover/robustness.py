"""Whether one finding survives nearby settings, and leaving out any one subject."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from cellecm_core.analyses.discover.find import IDENTITY, compare, discover
from cellecm_core.analyses.discover.settings import DiscoverSettings, RobustnessSettings
from cellecm_core.analyses.features.family import Key
from cellecm_core.analyses.features.gather import reading, step_of
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.analyses.sensitivity.check import BASELINE, nearby_settings
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.progress import stage
from cellecm_core.engine.settings import leaves, limits
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.stats.agreement import jaccard_overlaps
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study

SETTING, SUBJECT = "setting", "subject"
_FACTORS = (0.7, 1.4)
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
    variants = _variants(study, own, key)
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
            other = own.but(**change)
            features, name = measure(study, other), _followed(key["feature"], study, own, other)
            # To survive a setting that has no bearing on the feature proves nothing.
            if not np.array_equal(_values(usual, key["feature"]), _values(features, name), True):
                checks.append({"kind": SETTING, "change": variant, **test(features, name)})
            advance()
        for subject in subjects:
            found = test(usual, key["feature"], (subject,))
            checks.append({"kind": SUBJECT, "change": subject, **found})
            advance()
    table = pd.DataFrame(checks)
    table["survives"] = (table["effect"] * table["effect"][0] > 0) & (table["p"] < ALPHA)
    return Robustness(settings, reading(key).phrase, result.findings.at[number, "scale"], table)


def _values(features: Features, name: str) -> np.ndarray:
    return features.value[(features.keys["feature"] == name).to_numpy()]


def _variants(study: Study, settings: DiscoverSettings, key: Key) -> dict[str, dict[str, Any]]:
    """Changes to those settings that the feature's step knows."""
    graphs, known = settings.measures.graphs, leaves(step_of(key).settings_type)
    clusters = clusters_if_any(study, graphs)
    variants, now = nearby_settings(graphs, clusters.k if clusters else None), settings.flat()
    nearby: dict[str, list[float]] = {}
    if re.search(r"\b(IDIN|Niche)-\d", key["feature"]):
        nearby["k"] = [now["k"] - 1, now["k"] + 1]
        nearby["n_nearest"] = [round(now["n_nearest"] * factor) for factor in _FACTORS]
    if key["family"] == "fibre":
        nearby["fibre_scale_um"] = [round(now["fibre_scale_um"] * one, 1) for one in _FACTORS]
    for name, values in nearby.items():
        field = leaves(DiscoverSettings)[name].field
        low, high = limits(field)
        variants |= {f"{field.title} {one:g}": {name: one} for one in values if low <= one <= high}
    return {name: own for name, own in variants.items() if own and own.keys() <= known.keys()}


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
        codes = (one.cells["niche"].cat.codes.to_numpy() for one in (first, second))
        return second.labels[jaccard_overlaps(*codes)[first.labels.index(label)].argmax()]

    return _FITTED_LABEL.sub(counterpart, feature)
