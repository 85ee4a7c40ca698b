"""Niches fitted once over the cohort, so that IDIN-2 means the same in every ROI."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.comparison import Comparison, compare_conditions, with_samples
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.analyses.features.units import units_of
from cellecm_core.analyses.niches.communities import COMMUNITY_TILE_UM, tiled_rois
from cellecm_core.analyses.niches.settings import NicheFitSettings, NicheSettings
from cellecm_core.analyses.niches.space import NicheSpace, group_sums, immune_types, niche_space
from cellecm_core.engine.digests import array_digest
from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.engine.progress import stage
from cellecm_core.engine.steps import step
from cellecm_core.stats.agreement import contingency
from cellecm_core.stats.kmeans import fit_centres, largest_first, nearest_centre
from cellecm_core.study import Study, reads

FITTED_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class NicheFit:
    """Niches are numbered from the largest. There are fewer than K where cells are too alike.

    cells: roi, node, label, x_um, y_um and niche of each cell of the chosen `types`.
    interactions: niche, label and `neighbours`, the mean number of that label per cell.
    composition: niche, cell_type, cells, and their `share` of the niche.
    tiled: the ROIs whose communities were found tile by tile.
    """

    types: tuple[str, ...]
    labels: tuple[str, ...]
    cells: pd.DataFrame
    interactions: pd.DataFrame
    composition: pd.DataFrame
    tiled: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def notes(self) -> list[str]:
        """Of what was tiled or sampled."""
        sampled = (
            f"The niches were fitted on {FITTED_CELLS:,} random cells, and all "
            f"{len(self.cells):,} were then assigned to them."
        )
        return [*self.tiling, *[sampled] * (len(self.cells) > FITTED_CELLS)]

    @property
    def tiling(self) -> list[str]:
        note = (
            f"In {counted(len(self.tiled), 'large ROI')}, communities were found in each tile of "
            f"up to {COMMUNITY_TILE_UM:,} µm a side, as if that were an ROI."
        )
        return [note] * bool(self.tiled)

    @property
    def names_key(self) -> str:
        """Names belong to one sorting of the cells: in another, IDIN-2 may be another niche."""
        return f"niches-{array_digest(self.cells['niche'].cat.codes.to_numpy())}"

    def features(self) -> Features:
        """Each niche's share of the chosen cells."""
        niche, roi = (self.cells[name].cat for name in ("niche", "roi"))
        shape = len(self.labels), len(roi.categories)
        counts = contingency(niche.codes.to_numpy(), roi.codes.to_numpy(), shape)
        keys = feature_keys("niche", self.labels, niche=pd.Categorical(self.labels, self.labels))
        return Features.of_counts(keys, roi.categories, counts, counts.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Niches(NicheFit):
    """proportions: roi, niche, cells, proportion, subject and condition. `proportion` is of the
    ROI's chosen cells, and NaN where it has none.
    """

    settings: NicheSettings
    proportions: pd.DataFrame
    comparison: Comparison


@step(version=1, needs=(niche_space,))
def fit_niches(study: Study, settings: NicheFitSettings) -> NicheFit:
    space = niche_space(study, settings)
    with stage("Clustering neighbourhoods"):
        return niches_in(study, space, settings)


@step(version=3, reads=(reads.comparison,), needs=(fit_niches,), on_disk=False)
def find_niches(study: Study, settings: NicheSettings) -> Niches:
    """Interaction-Defined Immune Niches, or the niches of any other `types`."""
    units_of(study)  # A design that cannot be compared fails before the long part.
    fit = fit_niches(study, settings)
    proportions = with_samples(_shares(fit.cells, "roi", "niche", "proportion"), study)
    comparison = compare_conditions(study, fit.features())
    return Niches(**vars(fit), settings=settings, proportions=proportions, comparison=comparison)


def fitted_sample(n_cells: int, seed: int) -> np.ndarray:
    """The cells that centres are fitted on, in random order."""
    return np.random.default_rng(seed).choice(n_cells, min(n_cells, FITTED_CELLS), replace=False)


def niches_in(study: Study, space: NicheSpace, settings: NicheFitSettings) -> NicheFit:
    if len(space.rows) < settings.k:
        raise InputError(
            f"Too few cells for {settings.k} niches: the chosen types ({listing(space.types)}) "
            f"have {len(space.rows)}. Choose more --types or a lower --k."
        )
    sample = space.features[fitted_sample(len(space.rows), settings.graphs.seed)]
    centres = fit_centres(sample, settings.k, settings.graphs.seed)
    blocks = np.split(space.features, range(FITTED_CELLS, len(space.rows), FITTED_CELLS))
    niche = np.concatenate([nearest_centre(block.astype(float), centres) for block in blocks])
    niche = largest_first(niche)
    prefix = "IDIN" if set(space.types) <= set(immune_types(study)) else "Niche"
    labels = tuple(f"{prefix}-{number + 1}" for number in range(niche.max() + 1))

    chosen = study.cells[["roi", "cell_type", "x_um", "y_um"]].take(space.rows)
    roi = chosen["roi"].cat.codes.to_numpy()
    first_rows = np.array([study.cell_rows(name).start for name in study.rois])
    cells = chosen.rename(columns={"cell_type": "label"}).reset_index(drop=True)
    cells.insert(1, "node", space.rows - first_rows[roi])
    cells["niche"] = pd.Categorical.from_codes(niche, labels)

    composition = _shares(cells, "niche", "label", "share").rename(columns={"label": "cell_type"})
    composition = composition[composition["cell_type"].isin(space.types)].reset_index(drop=True)
    means = group_sums(space.neighbours, niche, len(labels)) / np.bincount(niche)[:, None]
    pairs = pd.MultiIndex.from_product([labels, space.labels], names=["niche", "label"])
    interactions = pairs.to_frame(index=False).assign(neighbours=means.ravel())
    tiled = tiled_rois(study, settings)
    return NicheFit(space.types, labels, cells, interactions, composition, tiled=tiled)


def _shares(cells: pd.DataFrame, whole: str, part: str, name: str) -> pd.DataFrame:
    wholes, parts = cells[whole].cat, cells[part].cat
    shape = len(wholes.categories), len(parts.categories)
    counts = contingency(wholes.codes.to_numpy(), parts.codes.to_numpy(), shape)
    totals = counts.sum(axis=1, keepdims=True)
    rows, columns = np.indices(shape).reshape(2, -1)
    return pd.DataFrame(
        {
            whole: pd.Categorical.from_codes(rows, wholes.categories),
            part: pd.Categorical.from_codes(columns, parts.categories),
            "cells": counts.ravel(),
            name: (counts / np.where(totals > 0, totals, np.nan)).ravel(),
        }
    )
