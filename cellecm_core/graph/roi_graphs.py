"""Working through a cohort one ROI's graph at a time, so that memory does not grow with it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.build import TileGraph, build_graphs, clusters_if_any, roi_graph, tile_graph
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.patches import Lattice
from cellecm_core.graph.settings import GraphSettings, PatchSettings
from cellecm_core.graph.tiles import Tile, is_slide
from cellecm_core.study import Study

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class RoiGraphs:
    """A cohort's graphs. Unless already `built`, each is made when needed and then let go."""

    study: Study
    clusters: EcmClusters | None
    settings: GraphSettings
    built: Mapping[str, RoiGraph] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study, settings: GraphSettings) -> Self:
        cohort = build_graphs.cached(study, settings)
        built = cohort.rois if cohort and isinstance(cohort.rois, dict) else {}
        return cls(study, clusters_if_any(study, settings), settings, built)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.study.cell_types + (self.clusters.labels if self.clusters else ())

    def graph(self, roi: str) -> RoiGraph:
        return self.built.get(roi) or roi_graph(self.study, roi, self.clusters, self.settings)

    def tile(self, roi: str, tile: Tile, hops: int = 1) -> TileGraph:
        return tile_graph(self.study, roi, self.clusters, self.settings, tile, hops)

    def sparing(self, *distances: str) -> Self:
        """Saves time for work that ignores the edges which these Dmax settings bound."""
        return replace(self, settings=self.settings.but(**dict.fromkeys(distances, 0)))

    def map(
        self,
        work: Callable[[RoiGraph], R],
        stage_name: str,
        rois: Sequence[str] | None = None,
        **options: Any,
    ) -> list[R]:
        """Over `rois`, or else all. The options are those of `map_tasks`."""
        rois = self.study.rois if rois is None else rois
        options |= {"remote": True, "alone": [is_slide(self.study, roi) for roi in rois]}
        if self.built:
            return map_tasks(work, [self.built[roi] for roi in rois], stage_name, **options)
        return map_tasks(lambda roi: work(self.graph(roi)), rois, stage_name, **options)


def possible_nodes(study: Study, roi: str, settings: PatchSettings) -> int:
    """Cells and patches, any of which may turn out to be matrix. It reads no image."""
    has_patches = study.has_ecm and roi in study.images
    shape = Lattice.of(study, roi, settings.patch_size_um).shape if has_patches else [0]
    return len(study.cell_xy_um(roi)) + math.prod(shape)


def node_count(study: Study, settings: GraphSettings) -> int:
    clusters = clusters_if_any(study, settings)
    return len(study.cells) + (int(clusters.patch_counts()[1:].sum()) if clusters else 0)
