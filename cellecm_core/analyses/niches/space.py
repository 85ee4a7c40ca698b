"""The chosen cells of a cohort, and the features in which their niches are found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellecm_core.analyses.niches.communities import (
    COMMUNITY_METHODS,
    cell_communities,
)
from cellecm_core.analyses.niches.lisa import local_l
from cellecm_core.analyses.niches.settings import NicheSpaceSettings
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.steps import step
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.neighbours import nearest
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.study import Study, reads
from cellecm_core.study.names import find_name
from cellecm_core.study.suggestions import suggest_immune_types


@dataclass(frozen=True, eq=False)
class NicheSpace:
    """rows: the chosen cells' places in `study.cells`.
    neighbours: (cell, label) counts of `labels`. features: (cell, feature) to cluster.
    """

    types: tuple[str, ...]
    labels: tuple[str, ...]
    rows: np.ndarray
    neighbours: np.ndarray
    features: np.ndarray


def immune_types(study: Study) -> tuple[str, ...]:
    """Those that the user marked, else those whose names look immune."""
    marked = set(study.immune_types or suggest_immune_types(study.cell_types))
    return tuple(name for name in study.cell_types if name in marked)


def chosen_types(study: Study, names: Sequence[str]) -> tuple[str, ...]:
    """The study's spelling and order. No names means the immune types, or else all."""
    if not names:
        return immune_types(study) or study.cell_types
    chosen: set[str] = set()
    for name in names:
        is_all = name.strip().casefold() == "all" and not find_name(name, study.cell_types)
        chosen.update(study.cell_types if is_all else study.types_named(name))
    return tuple(name for name in study.cell_types if name in chosen)


def chosen_reads(study: Study, settings: NicheSpaceSettings) -> reads.Digests:
    """Immune marks and groups count only through the types that they choose."""
    types = chosen_types(study, settings.types)
    return {"chosen cell types": digest_of(types, set(types) <= set(immune_types(study)))}


@step(version=2, reads=(chosen_reads,), needs=(cell_communities,), on_disk=False)
def niche_space(study: Study, settings: NicheSpaceSettings) -> NicheSpace:
    cohort, by_community = (
        RoiGraphs.of(study, settings.graphs),
        settings.clustering in COMMUNITY_METHODS,
    )
    return space_in(cohort, cell_communities(study, settings) if by_community else {}, settings)


def space_in(
    cohort: RoiGraphs, communities: dict[str, np.ndarray], settings: NicheSpaceSettings
) -> NicheSpace:
    study = cohort.study
    types = chosen_types(study, settings.types)
    if settings.clustering == "lisa" and not settings.radii_um:
        raise InputError("LISA needs at least one radius. Give --radii, such as 10,20,50.")
    labels = study.cell_types if settings.graph == "cell" else cohort.labels
    is_chosen = np.isin(study.cell_types, types)

    def describe(graph: RoiGraph) -> tuple[np.ndarray, ...]:
        cells = np.flatnonzero(is_chosen[graph.label[: graph.n_cells]])
        rows = cells + study.cell_rows(graph.roi).start
        neighbours = neighbour_counts(graph)[cells, : len(labels)].clip(max=255).astype(np.uint8)
        if settings.clustering == "lisa":
            return rows, neighbours, local_l(graph, cells, len(labels), settings.radii_um)
        own: np.ndarray = neighbours
        if settings.neighbours == "nearest":
            shares = nearest_shares(graph, len(study.cell_types), settings.n_nearest)[cells]
            matrix = neighbours[:, len(study.cell_types) :] / np.float32(settings.graphs.n_edge)
            own = np.hstack([shares, matrix])
        if not communities:
            return rows, neighbours, own
        community = np.unique(communities[graph.roi][cells], return_inverse=True)[1]
        sizes = np.bincount(community)
        means = group_sums(own, community, len(sizes)) / sizes[:, None]
        return rows, neighbours, means.astype(np.float32)[community]

    parts = cohort.sparing("dmax_ee_um").map(describe, "Describing neighbourhoods")
    arrays = [np.concatenate(column) for column in zip(*parts, strict=True)]
    return NicheSpace(types, labels, arrays[0], arrays[1], features=arrays[-1])


def neighbour_counts(graph: RoiGraph) -> np.ndarray:
    """(cell, label) neighbours of each cell type and ECM cluster."""
    counts, pairs = np.zeros((graph.n_cells, len(graph.labels)), np.int32), graph.edges["cell-cell"]
    for cell, other in (pairs.T, pairs.T[::-1], graph.edges["cell-ecm"].T):
        slots = cell.astype(np.int64) * len(graph.labels) + graph.label[other]
        np.add.at(counts.ravel(), slots, np.int32(1))
    return counts


def nearest_shares(graph: RoiGraph, n_types: int, count: int) -> np.ndarray:
    """(cell, type) shares among the nearest cells at any distance, which density cannot change."""
    found = nearest(graph.xy_um[: graph.n_cells], None, count)
    shares, firsts = np.zeros((graph.n_cells, n_types), np.float32), n_types * np.arange(len(found))
    for others in found.T:
        shares.ravel()[firsts + graph.label[others]] += others >= 0
    shares /= shares.sum(axis=1, keepdims=True).clip(1)
    return shares


def group_sums(values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """(group, column) sums of (row, column) values."""
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])
