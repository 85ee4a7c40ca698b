"""Whether findings survive nearby graph settings, changed one at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from cellecm_core.analyses.features.comparison import compare_conditions, subject_summary
from cellecm_core.analyses.interactions.contacts import PAIR, contacts_in
from cellecm_core.analyses.interactions.measure import (
    compare_contacts,
    measure_interactions,
    permutation_table,
    permuted_features,
)
from cellecm_core.analyses.niches.communities import (
    COMMUNITY_METHODS,
    check_niche_size,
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
from cellecm_core.stats.agreement import contingency
from cellecm_core.stats.enrichment import enrichment
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study

BASELINE = "Current settings"


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """Both tables have a `variant`, the first being `BASELINE`, and the comparison's columns.

    interactions: by from_label and to_label. Without conditions, enrichment is tested against 0.
    niches: by the baseline's niches, each followed into the refitted niche that has most
        `overlap` (Jaccard) with it. It is empty without conditions or enough cells.
    """

    settings: SensitivitySettings
    column: str
    variants: tuple[str, ...]
    interactions: pd.DataFrame
    niches: pd.DataFrame


def survives(rows: pd.DataFrame) -> pd.Series:
    """For the rows of one finding, baseline first: same direction, and still q < 0.05."""
    return (np.sign(rows["effect"]) == np.sign(rows["effect"].iloc[0])) & (rows["q"] < ALPHA)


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


@step(version=3, needs=(find_niches, measure_interactions))
def check_sensitivity(study: Study, settings: SensitivitySettings) -> Sensitivity:
    """Repeats interactions and niches under each variant, and keeps no graph in the cache."""
    check_niche_size(study, settings.niches)
    column = study.design.by if study.design.condition() else ""
    usual = RoiGraphs.of(study, settings.graphs).clusters
    variants = nearby_settings(settings.graphs, usual.k if usual else None)
    pairs, niches, first_niches, compartments = [], [], None, None
    with stage("Trying nearby settings", len(variants)) as advance:
        for variant, change in variants.items():
            own = settings.but(**({"k_ecm": usual.k} if usual else {}) | change)
            clusters = usual
            if usual and set(change) & set(ClusterSettings.model_fields):
                patches = ecm_patches.cached(study, own) or ecm_patches.function(study, own.graphs)
                clusters = relabelled(cluster_patches(patches, own.graphs), usual)
            cohort = RoiGraphs(study, clusters, own.graphs)
            contacts = contacts_in(cohort, compartments)
            features, compartments = contacts.features, contacts.compartments
            if own.interactions.chance != "compartments":
                tests = permutation_table(cohort, own.interactions)
                features = permuted_features(tests, contacts, own.interactions)
            comparison = compare_contacts(study, features)
            found = comparison.tests
            if not column:
                subjects = comparison.subjects
                subjects = subjects.assign(value=enrichment(subjects["value"]))
                found = subject_summary(subjects, ["family", *PAIR])
            found = found[found["family"] == "contact"]
            pairs.append(found.assign(variant=variant))
            if column and (refitted := _niches(cohort, own.niches)):
                first_niches = first_niches or refitted
                niches.append(_followed(study, first_niches, refitted).assign(variant=variant))
            advance()
    return Sensitivity(
        settings,
        column,
        tuple(variants),
        pd.concat(pairs, ignore_index=True),
        pd.concat(niches, ignore_index=True) if niches else pd.DataFrame(),
    )


def relabelled(clusters: EcmClusters, usual: EcmClusters) -> EcmClusters:
    """Gives each cluster the label of the usual one with the nearest marker profile.

    A cluster that split in two is thereby whole again, and one that was merged away is absent.
    """
    if not usual.labels:
        return usual
    nearest = cdist(clusters.profiles[1:], usual.profiles[1:]).argmin(axis=1)
    numbers = np.concatenate([[0], nearest + 1]).astype(np.uint8)
    maps = {roi: numbers[own] for roi, own in clusters.maps.items()}
    return replace(usual, lattices=clusters.lattices, maps=maps)


def _niches(cohort: RoiGraphs, settings: NicheSettings) -> NicheFit | None:
    by_community = settings.clustering in COMMUNITY_METHODS
    space = space_in(cohort, communities_in(cohort, settings) if by_community else {}, settings)
    enough = len(space.rows) >= settings.k
    return niches_in(cohort.study, space, settings) if enough else None


def _followed(study: Study, usual: NicheFit, refitted: NicheFit) -> pd.DataFrame:
    shared = contingency(*(one.cells["niche"].cat.codes.to_numpy() for one in (usual, refitted)))
    overlap = shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)
    matches = pd.DataFrame(
        {
            "niche": usual.labels,
            "match": np.array(refitted.labels)[overlap.argmax(axis=1)],
            "overlap": overlap.max(axis=1),
        }
    )
    tests = compare_conditions(study, refitted.features()).tests
    tests = tests.rename(columns={"niche": "match"}).astype({"match": str})
    return matches.merge(tests, on="match").drop(columns="match")
