"""Whether findings survive nearby graph settings, changed one at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from cellecm_core.analyses.features.comparison import compare_conditions, subject_summary
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.features.units import units_of
from cellecm_core.analyses.interactions.contacts import PAIR, contacts_in
from cellecm_core.analyses.interactions.measure import (
    compare_contacts,
    measure_interactions,
    permutation_table,
    permuted_features,
)
from cellecm_core.analyses.niches.communities import (
    COMMUNITY_METHODS,
    communities_in,
)
from cellecm_core.analyses.niches.find import NicheFit, find_niches, niches_in
from cellecm_core.analyses.niches.settings import NicheSettings
from cellecm_core.analyses.niches.space import space_in
from cellecm_core.analyses.sensitivity.settings import SensitivitySettings
from cellecm_core.engine.progress import stage
from cellecm_core.engine.settings import limits
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import EcmClusters, cluster_patches
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import MOST_CLUSTERS, ClusterSettings, GraphSettings
from cellecm_core.stats.agreement import jaccard_overlaps
from cellecm_core.stats.enrichment import enrichment
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study
from cellecm_core.study.batches import staining_units

BASELINE = "Current settings"
# A refitted niche that shares less than this (Jaccard) is another niche.
LEAST_OVERLAP = 0.5
HOLDS, FAILS, UNCHANGED, UNTESTABLE, LOST = (
    *("holds", "does not hold", "changes nothing", "not testable", "niche not found again"),
)


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """Both tables have a `variant`, the first being `BASELINE`, the comparison's columns, and an
    `outcome`: one of the words above.

    interactions: by family, from_label and to_label. Without conditions, enrichment is tested
        against 0.
    niches: by the baseline's niches, each followed into the refitted niche that has most
        `overlap` (Jaccard) with it. It is empty without conditions or enough cells.
    """

    settings: SensitivitySettings
    column: str
    variants: tuple[str, ...]
    interactions: pd.DataFrame
    niches: pd.DataFrame


def with_outcomes(table: pd.DataFrame, unchanged: pd.Series | None = None) -> pd.DataFrame:
    """A finding holds where it keeps the baseline's direction, and q < 0.05.

    unchanged: the rows whose measure is the baseline's; else those with its very effect.
    """
    if table.empty:
        return table
    names = [name for name in ("family", *PAIR, "niche", "reference", "condition") if name in table]
    is_baseline = table["variant"] == BASELINE
    usual = table[names].merge(table[is_baseline], on=names, how="left")["effect"].to_numpy()
    cases = {
        LOST: table.get("overlap", pd.Series(1, table.index)) < LEAST_OVERLAP,
        UNTESTABLE: table["p"].isna(),
        UNCHANGED: (table["effect"] == usual if unchanged is None else unchanged) & ~is_baseline,
        HOLDS: (np.sign(table["effect"]) == np.sign(usual)) & (table["q"] < ALPHA),
    }
    table = table.assign(outcome=np.select(list(cases.values()), list(cases), FAILS))
    table.loc[cases[LOST], table.columns.intersection(["effect", "low", "high", "p", "q"])] = np.nan
    return table


def nearby_settings(settings: GraphSettings, k_ecm: int | None) -> dict[str, dict[str, Any]]:
    """The change behind each variant's name. `k_ecm` is the one in use; None without ECM."""
    values: dict[str, list[Any]] = {
        "n_edge": [round(settings.n_edge * factor) for factor in (0.6, 1.6)],
        "dmax_cc_um": [round(2 * settings.dmax_cc_um * factor) / 2 for factor in (0.7, 1.4)],
    }
    if k_ecm is not None:
        values |= {
            "dmax_ce_um": [round(2 * settings.dmax_ce_um * factor) / 2 for factor in (0.7, 1.4)],
            "patch_size_um": [round(2 * settings.patch_size_um * f) / 2 for f in (0.8, 1.4)],
            "k_ecm": [k for k in (k_ecm - 1, k_ecm + 1) if 2 <= k <= MOST_CLUSTERS],
        }
    variants: dict[str, dict[str, Any]] = {BASELINE: {}}
    for name, nearby in values.items():
        field = GraphSettings.model_fields[name]
        low, high = limits(field)
        for value in nearby:
            if value != getattr(settings, name) and (low is None or low <= value <= high):
                variants[f"{field.title} {value:g}{' µm' * name.endswith('_um')}"] = {name: value}
    return variants


@step(version=4, needs=(find_niches, measure_interactions))
def check_sensitivity(study: Study, settings: SensitivitySettings) -> Sensitivity:
    """Repeats interactions and niches under each variant, and keeps no graph in the cache."""
    column = units_of(study).column
    usual = RoiGraphs.of(study, settings.graphs).clusters
    variants = nearby_settings(settings.graphs, usual.k if usual else None)
    variants |= _nearby_neighbourhoods(settings.niches) if column else {}
    pairs, niches, first_niches, first_pairs, compartments = [], [], None, None, None
    with stage("Trying nearby settings", len(variants)) as advance:
        for variant, change in variants.items():
            own = settings.but(**({"k_ecm": usual.k} if usual else {}) | change)
            clusters = usual
            if usual and set(change) & set(ClusterSettings.model_fields):
                patches = ecm_patches.cached(study, own) or ecm_patches.function(study, own.graphs)
                clusters = relabelled(
                    cluster_patches(patches, own.graphs, staining_units(study)), usual
                )
            cohort = RoiGraphs(study, clusters, own.graphs)
            # The compartments stay, so that a finding means the same throughout.
            contacts = contacts_in(cohort, compartments)
            features, compartments = contacts.features, contacts.compartments
            if own.interactions.chance != "compartments":
                tests = permutation_table(cohort, own.interactions)
                features = permuted_features(tests, contacts, own.interactions)
            first_pairs = first_pairs or features
            pairs.append(_pair_tests(study, first_pairs, features).assign(variant=variant))
            if column and (refitted := _niches(cohort, own.niches)):
                first_niches = first_niches or refitted
                niches.append(_followed(study, first_niches, refitted).assign(variant=variant))
            advance()
    return Sensitivity(settings, column, tuple(variants), _joined(pairs), _joined(niches))


def _nearby_neighbourhoods(settings: NicheSettings) -> dict[str, dict[str, Any]]:
    if settings.neighbours != "nearest" or settings.clustering == "lisa":
        return {}
    field = NicheSettings.model_fields["n_nearest"]
    low, high = limits(field)
    counts = (round(settings.n_nearest * factor) for factor in (0.6, 1.6))
    return {f"{field.title} {n}": {"n_nearest": n} for n in counts if low <= n <= high}


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts, ignore_index=True)
    return with_outcomes(table.drop(columns="unchanged"), table["unchanged"])


def _pair_tests(study: Study, usual: Features, features: Features) -> pd.DataFrame:
    comparison, names = compare_contacts(study, features), ["family", *PAIR]
    tests = comparison.tests
    if not comparison.column:
        subjects = comparison.subjects
        tests = subject_summary(subjects.assign(value=enrichment(subjects["value"])), names)
    rows = pd.MultiIndex.from_frame(usual.keys[names]).get_indexer(
        pd.MultiIndex.from_frame(features.keys[names])
    )
    is_same = np.isclose(usual.value[rows], features.value, equal_nan=True).all(axis=1)
    return tests.merge(features.keys[names].assign(unchanged=is_same & (rows >= 0)), on=names)


def relabelled(clusters: EcmClusters, usual: EcmClusters) -> EcmClusters:
    """Gives each cluster the label of the usual one with the nearest marker profile.

    A cluster that split in two is thereby whole again, and one that was merged away is absent.
    """
    if not usual.labels:
        return usual
    nearest = cdist(clusters.traits()[1:], usual.traits()[1:]).argmin(axis=1)
    numbers = np.concatenate([[0], nearest + 1]).astype(np.uint8)
    maps = {roi: numbers[own] for roi, own in clusters.maps.items()}
    return replace(usual, lattices=clusters.lattices, maps=maps)


def _niches(cohort: RoiGraphs, settings: NicheSettings) -> NicheFit | None:
    by_community = settings.clustering in COMMUNITY_METHODS
    space = space_in(cohort, communities_in(cohort, settings) if by_community else {}, settings)
    enough = len(space.rows) >= settings.k
    return niches_in(cohort.study, space, settings) if enough else None


def _followed(study: Study, usual: NicheFit, refitted: NicheFit) -> pd.DataFrame:
    codes = (one.cells["niche"].cat.codes.to_numpy() for one in (usual, refitted))
    overlap = jaccard_overlaps(*codes)
    matches = pd.DataFrame(
        {
            "niche": usual.labels,
            "match": np.array(refitted.labels)[overlap.argmax(axis=1)],
            "overlap": overlap.max(axis=1),
            "unchanged": overlap.max(axis=1) == 1,
        }
    )
    tests = compare_conditions(study, refitted.features()).tests
    tests = tests.drop(columns="feature").rename(columns={"niche": "match"}).astype({"match": str})
    return matches.merge(tests, on="match").drop(columns="match")
