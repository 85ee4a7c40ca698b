"""All features against one question, ranked, with one error rate."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.analyses.discover.folding import fold
from cellecm_core.analyses.discover.outcome import compare_outcome
from cellecm_core.analyses.discover.settings import DiscoverSettings
from cellecm_core.analyses.features.comparison import Comparison, compare_conditions, ranked
from cellecm_core.analyses.features.gather import all_features, families, reading
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.progress import stage
from cellecm_core.engine.steps import Step, step
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study, reads
from cellecm_core.study.names import known_name

IDENTITY = ["family", "feature", "reference", "condition"]


@dataclass(frozen=True, eq=False)
class Discovery:
    """findings: the comparison's tests that have a p, the clearest first, numbered from 0. `row` is
        the feature's in `features`. `under` is the number of the finding that one with q < 0.05
        folds under, which is its own if it leads; and else -1.
    samples: by ROI, its subject and condition.
    names_key: under which the user's names of these niches are kept.
    niche_notes: where their fit sampled cells or cut tiles.
    """

    settings: DiscoverSettings
    features: Features
    comparison: Comparison
    findings: pd.DataFrame
    samples: pd.DataFrame
    names_key: str = ""
    niche_notes: tuple[str, ...] = ()

    @property
    def found(self) -> pd.DataFrame:
        return self.findings[self.findings["under"] >= 0]

    @property
    def leading(self) -> pd.DataFrame:
        return self.findings[self.findings["under"] == self.findings.index]

    def key_of(self, number: int) -> dict[str, Any]:
        return self.features.keys.iloc[self.findings.at[number, "row"]].to_dict()

    def identity(self, number: int) -> tuple[str, ...]:
        """Names a finding, whatever its rank."""
        return tuple(self.findings.loc[number, IDENTITY])

    def number_of(self, identity: Collection[str]) -> int | None:
        if len(identity) != len(IDENTITY):
            return None
        is_it = (self.findings[IDENTITY] == identity).all(axis=1)
        return int(is_it.argmax()) if is_it.any() else None

    @cached_property
    def by_subject(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Each subject in each of its conditions; and (feature, those) values and weights."""
        groups = self.samples.groupby(["subject", "condition"], sort=False)
        subjects = self.samples.drop_duplicates(ignore_index=True)
        return subjects, *self.features.pooled(groups.ngroup().to_numpy(), len(subjects))

    def subject_table(self) -> pd.DataFrame:
        """A row for each subject and a column for each feature, as Prism and R take them."""
        subjects, values, _ = self.by_subject
        if self.settings.is_outcome:
            follow_up = self.comparison.units.set_index("subject")[["time", "event"]]
            subjects = subjects[["subject"]].join(follow_up.astype(float), on="subject")
        table = pd.DataFrame(values.T, columns=self.features.keys["feature"].tolist())
        return pd.concat([subjects, table], axis=1)


def compare(
    study: Study, features: Features, settings: DiscoverSettings, without: Collection[str] = ()
) -> Comparison:
    if settings.is_outcome:
        return compare_outcome(study, features, read_outcomes(study, settings), without=without)
    return compare_conditions(study, features, without=without)


def _question_reads(study: Study, settings: DiscoverSettings) -> reads.Digests:
    if settings.is_outcome:
        return reads.sheet_columns(study, filter(None, [study.choices.batch]))
    return reads.comparison(study, settings)


def _needs(study: Study, settings: DiscoverSettings) -> list[Step[Any, Any]]:
    return [all_features, *[read_outcomes] * settings.is_outcome]


@step(version=1, reads=(_question_reads,), needs=_needs, on_disk=False)
def discover(study: Study, settings: DiscoverSettings) -> Discovery:
    """What differs between the conditions, follows a number, or goes with an outcome."""
    # A question that cannot be asked fails before the long part.
    column = None if settings.is_outcome else study.design.condition()
    if settings.is_outcome:
        read_outcomes(study, settings)
    wanted = [known_name(name, list(families()), "family") for name in settings.families]
    with stage("Measuring features"):
        features = all_features(study, settings)
    if wanted:
        present = features.keys["family"].unique()
        features = features.only(features.keys["family"].isin(wanted))
        if not len(features.keys):
            raise InputError(
                f"This study has no features of {listing(wanted)}. Its families are "
                f"{listing(present, 12)}."
            )
    comparison = compare(study, features, settings)
    samples = pd.DataFrame({"subject": study.design.subject})
    samples["condition"] = column.texts if column else ""
    result = Discovery(settings, features, comparison, _findings(features, comparison), samples)
    if not len(study.cells):
        return result
    fit = fit_niches(study, settings)
    return replace(result, names_key=fit.names_key, niche_notes=tuple(fit.notes))


def _findings(features: Features, comparison: Comparison) -> pd.DataFrame:
    tests = comparison.tests
    findings = ranked(tests.assign(row=np.arange(len(tests)) % len(features.keys)))
    findings = findings.reset_index(drop=True).assign(under=-1)
    found = findings[findings["q"] < ALPHA]
    for contrast, own in found.groupby(["reference", "condition"]):
        inside = comparison.units["condition"].isin(contrast) | (not comparison.conditions)
        keys = features.keys.take(own["row"]).to_dict("records")
        values = comparison.values[own["row"]][:, inside.to_numpy()]
        under = fold(values, [reading(key) for key in keys])
        findings.loc[own.index, "under"] = own.index[under]
    return findings
