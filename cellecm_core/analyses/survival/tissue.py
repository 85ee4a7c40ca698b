"""A cohort's tissue in the forms that the models take. Each form is built on first use."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.node_features import CellFeatures
from cellecm_core.analyses.survival.recipes import Preset, preset_of
from cellecm_core.analyses.survival.settings import WindowSettings
from cellecm_core.analyses.survival.subgraphs import Subgraphs
from cellecm_core.analyses.survival.windows import (
    Windows,
    build_windows,
    flat_graphs,
    rois_with_cells,
)
from cellecm_core.engine.digests import array_digest
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.stats.scaling import standardiser
from cellecm_core.study import Study


@dataclass(frozen=True, eq=False)
class PatientGraphs:
    """patient, share: by graph: whose it is, and its weight in that patient's average.
    measured: by feature, whether it needs scaling.
    """

    graphs: Subgraphs
    features: np.ndarray
    measured: np.ndarray
    patient: np.ndarray
    share: np.ndarray

    def scale(self, training: np.ndarray) -> np.ndarray:
        """Fitted on the nodes of training patients."""
        if not self.measured.any():
            return standardiser(self.features[:1], self.measured)
        used = np.zeros(len(self.features), bool)
        used[self.graphs.members[np.repeat(training[self.patient], self.graphs.sizes)]] = True
        return standardiser(self.features[used], self.measured)

    def patient_means(
        self, values: np.ndarray, graphs: np.ndarray | slice = np.s_[:]
    ) -> np.ndarray:
        """NaN for a patient with none of `graphs`."""
        patient, share, size = self.patient[graphs], self.share[graphs], self.patient.max() + 1
        total = np.bincount(patient, share, size)
        return np.bincount(patient, share * values, size) / np.where(total, total, np.nan)


@dataclass(frozen=True, eq=False)
class Tissue:
    """Patients are numbered as in `subjects`, and each has a cell.

    most_nodes: a larger ROI is sampled.
    sampled_shares: by network, as in `Windows`, once its graphs are built.
    """

    study: Study
    subjects: pd.Index
    settings: WindowSettings
    features: CellFeatures
    clusters: EcmClusters | None
    most_nodes: float = math.inf
    sampled_shares: dict[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def preset(self) -> Preset:
        return preset_of(self.settings)

    @cached_property
    def rois(self) -> list[str]:
        included = self.study.design.subject.isin(self.subjects)
        return [roi for roi in rois_with_cells(self.study) if included[roi]]

    def patients_of(self, rois: list[str] | pd.Series) -> np.ndarray:
        return self.subjects.get_indexer(self.study.design.subject.loc[rois])

    @cached_property
    def windows(self) -> Windows:
        own = build_windows(self.study, self.settings, self.rois, self.clusters, self.most_nodes)
        self.sampled_shares["higine"] = own.sampled_shares
        return own

    @cached_property
    def window_graphs(self) -> PatientGraphs:
        windows, cells = self.windows, self.features
        own, is_ecm = cells.values[windows.cell], windows.cell < 0
        own[is_ecm] = np.where(cells.measured, np.nan, 0)
        ecm = windows.label[:, None] == np.arange(len(self.study.cell_types), len(windows.labels))
        measured = np.r_[cells.measured, np.zeros(ecm.shape[1], bool)]
        patient = self.patients_of(windows.table["roi"])
        share = self._shares(windows.table["cells"].to_numpy())
        return PatientGraphs(windows.graphs, np.hstack([own, ecm]), measured, patient, share)

    def core_graphs(self, features: np.ndarray) -> PatientGraphs:
        """With (window, feature) values, already scaled."""
        cores, table = self.windows.cores, self.windows.table
        first = cores.starts[:-1]
        share = self._shares(np.add.reduceat(table["cells"].to_numpy(), first))
        measured = np.zeros(features.shape[1], bool)
        return PatientGraphs(cores, features, measured, self.window_graphs.patient[first], share)

    @cached_property
    def flat_graphs(self) -> PatientGraphs:
        built = flat_graphs(self.study, self.settings, self.rois, self.most_nodes)
        (graphs, rows, self.sampled_shares["gin"]), cells = built, self.features
        rois = self.study.cells["roi"].iloc[rows[graphs.members[graphs.starts[:-1]]]].tolist()
        patient, share = self.patients_of(rois), self._shares(graphs.sizes)
        return PatientGraphs(graphs, cells.values[rows], cells.measured, patient, share)

    @cached_property
    def digest_inputs(self) -> tuple[object, ...]:
        """All that the graphs depend on, for checkpoints."""
        ecm = self.clusters and [array_digest(own) for own in self.clusters.maps.values()]
        patch_um = self.clusters and self.settings.graphs.patch_size_um
        owners = self.patients_of(self.rois)
        own = (
            self.features.names,
            array_digest(self.features.values),
            self.settings.radius_um,
            self.preset.tiling,
            self.preset.flat_tiling,
            self.most_nodes,
        )
        return self.study.tissue_digest, ecm, patch_um, self.rois, owners, own

    def _shares(self, cells: np.ndarray) -> np.ndarray:
        """The paper takes plain averages; by default a small field counts for less."""
        return np.ones(len(cells)) if self.settings.preset == "paper" else cells.astype(float)
