"""Each marker's level in each ROI, before and after correction, and what looks wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import cell_markers, stains
from cellecm_core.analyses.staining.channels import channel_flags, channel_signals, sampling_note
from cellecm_core.analyses.staining.notes import batch_notes, following_condition, matrix_notes
from cellecm_core.engine.errors import counted
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.shelf import are_large
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import EcmClusters, ecm_clusters
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.study import Study, reads

MATRIX, CELLS = "matrix", "cells"
LEVEL_COLUMNS = ("source", "roi", "batch", "marker", "before", "after", "gain", "background")
_FEWEST_PATCHES = 10
_MEASURED_PATCHES = 50_000
_OUTLYING_FOLD = 2.5


@dataclass(frozen=True, eq=False)
class StainingCheck:
    """levels: `LEVEL_COLUMNS`. `before` and `after` are over background, as a multiple of the
        marker's median ROI; NaN where the ROI has nothing that is rich in the marker.
    flags: roi, marker, problem and detail. A blank ROI or marker stands for all.
    corner_light: what the fields' dimmest corner gets of the middle's light; 1 if not corrected.
    sampling: says where only a part of an image was looked at.
    """

    levels: pd.DataFrame
    flags: pd.DataFrame
    notes: tuple[str, ...]
    corner_light: float = 1.0
    sampling: str = ""

    @property
    def sources(self) -> list[str]:
        return list(self.levels["source"].unique())

    def summary(self) -> str:
        if self.levels.empty and self.flags.empty:
            return "There is no staining to measure: that needs ECM markers, or the cells' markers."
        problems = self.flags["problem"].value_counts()
        listed = ", ".join(f"{problem.lower()} {count}" for problem, count in problems.items())
        head = f"{counted(len(self.flags), 'flag')}: {listed}." if listed else "Nothing is flagged."
        return " ".join([head, *self.notes, self.sampling]).strip()


def can_check(study: Study) -> bool:
    return bool(study.images or (len(study.cells) and stains(study)))


def _design_reads(study: Study, settings: ClusterSettings) -> reads.Digests:
    return reads.comparison(study, settings) | reads.sheet_columns(study, study.design.names)


@step(
    version=1,
    reads=(_design_reads,),
    needs=(ecm_clusters, cell_markers, channel_signals),
    on_disk=False,
)
def check_staining(study: Study, settings: ClusterSettings) -> StainingCheck:
    """Of the ECM markers in the matrix, and of all markers in the cells."""
    parts, notes, light = [], [], 1.0
    if study.has_ecm:
        clusters = ecm_clusters(study, settings)
        parts.append(matrix := _matrix_levels(study, clusters, settings))
        notes += matrix_notes(study, settings)
        if clusters.staining:
            light = clusters.staining.corner_light
        elif settings.scaling == "percentile":
            notes.append("Marker scaling is percentile, which corrects no staining; fitted does.")
        # With batches, or without a correction, a difference may remain.
        if left := following_condition(study, _wide(matrix, "after")):
            notes.append(
                f"Staining or biology: the matrix's brightness follows {study.design.by} ({left}), "
                "and no gain removed that."
            )
    if len(study.cells) and (markers := cell_markers(study)).markers:
        values = markers.before, markers.gains, markers.backgrounds
        parts.append(cells := _levels(study, CELLS, study.rois, markers.markers, *values))
        if found := following_condition(study, _wide(cells, "gain")):
            notes.append(
                f"Staining or biology: the cells' brightness follows {study.design.by} ({found}). "
                "Their marker values are corrected for it."
            )
    levels = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=LEVEL_COLUMNS)
    flags = channel_flags(study) if study.images else _valueless(levels)
    flags += _outlying(parts[0]) if parts else []
    table = pd.DataFrame(flags, columns=["roi", "marker", "problem", "detail"])
    all_notes = tuple(dict.fromkeys(notes + batch_notes(study)))
    return StainingCheck(levels, table, all_notes, light, sampling_note(study))


def _matrix_levels(study: Study, clusters: EcmClusters, settings: ClusterSettings) -> pd.DataFrame:
    """A marker is measured in the clusters that are rich in it, against their cohort means."""
    patches, staining, markers = ecm_patches(study, settings), clusters.staining, study.ecm_markers
    rois, centres = list(patches.means), np.maximum(clusters.profiles[1:], 1e-9)
    weights = (centres / centres.max(axis=0, initial=1e-9)) ** 4
    gains, backgrounds = np.ones((len(rois), len(markers))), np.zeros((len(rois), len(markers)))
    if staining:
        gains, backgrounds = (
            np.array([one[roi] for roi in rois]) for one in (staining.gains, staining.backgrounds)
        )

    def level(number: int) -> np.ndarray:
        labels = clusters.maps[rois[number]].ravel()
        step = -(-len(labels) // _MEASURED_PATCHES)
        members = labels[::step] == np.arange(1, len(centres) + 1)[:, None]
        rows = patches.means[rois[number]].reshape(len(markers), -1)[:, ::step].T
        sums = members.astype(np.float32) @ (rows - backgrounds[number])
        evidence = members.sum(axis=1) @ weights
        evidence[evidence < _FEWEST_PATCHES] = np.nan
        return (sums * weights / centres).sum(axis=0) / evidence

    before = np.array(map_tasks(level, range(len(rois)), alone=are_large(patches.means)))
    return _levels(study, MATRIX, rois, markers, before, gains, backgrounds)


def _levels(
    study: Study,
    source: str,
    rois: list[str] | tuple[str, ...],
    markers: tuple[str, ...],
    before: np.ndarray,
    gains: np.ndarray,
    backgrounds: np.ndarray,
) -> pd.DataFrame:
    """From (ROI, marker) arrays."""
    values = {"before": before, "after": before / gains, "gain": gains, "background": backgrounds}
    table = pd.DataFrame({name: own.ravel().astype(float) for name, own in values.items()})
    table["roi"] = np.repeat(np.array(rois, object), len(markers))
    table["marker"] = np.tile(np.array(markers, object), len(rois))
    for name in ("before", "after", "gain"):
        usual = table[name].where(table[name] > 0).groupby(table["marker"]).transform("median")
        table[name] /= usual
    column = study.choices.batch
    batch = table["roi"].map(study.design.column(column).texts) if column else ""
    return table.assign(source=source, batch=batch)[list(LEVEL_COLUMNS)].round(4)


def _wide(levels: pd.DataFrame, values: str) -> pd.DataFrame:
    return levels.pivot(index="roi", columns="marker", values=values)[levels["marker"].unique()]


def _outlying(levels: pd.DataFrame) -> list[tuple[str, str, str, str]]:
    folds = levels.groupby("roi", sort=False)["before"].median()
    odd = folds[(folds > _OUTLYING_FOLD) | (folds < 1 / _OUTLYING_FOLD)]
    return [(roi, "", "Outlying", f"{fold:.2g}× the usual brightness") for roi, fold in odd.items()]


def _valueless(levels: pd.DataFrame) -> list[tuple[str, str, str, str]]:
    """Without images, a failed channel shows as cells that all have one value, or none."""
    flags = []
    for roi, own in levels.groupby("roi", sort=False):
        blank = own.loc[~(own["before"] > 0), "marker"]
        for marker in [""] if len(blank) == len(own) else blank:
            flags.append((str(roi), marker, "No signal", "No cell has a value above background"))
    return flags
