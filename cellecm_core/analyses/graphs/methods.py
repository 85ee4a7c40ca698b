"""The paragraph on how the graph was built."""

from cellecm_core.analyses.staining.notes import matrix_notes
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.clusters import AUTO_K, EcmClusters
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study import Study


def graph_methods(study: Study, settings: GraphSettings) -> str:
    k = settings.n_edge
    cells = f"Each cell was joined to its {k} nearest cells within {settings.dmax_cc_um:g} µm"
    ending = "The graph of each ROI is the undirected union of these edges [1]."
    clusters = clusters_if_any(study, settings)
    if clusters is None:
        return f"{cells}. {ending}"
    caps = {"auto": "within 1.5 patch sides", "none": "at any distance"}
    cap = settings.dmax_ee_um
    clustering = " ".join([_clustering(study, clusters, settings), *matrix_notes(study, settings)])
    return (
        f"{clustering} {cells} and its {k} nearest ECM nodes within "
        f"{settings.dmax_ce_um:g} µm, and each ECM node to its {k} nearest ECM nodes "
        f"{caps[cap] if isinstance(cap, str) else f'within {cap:g} µm'}. {ending}"
    )


def _clustering(study: Study, clusters: EcmClusters, settings: GraphSettings) -> str:
    sides = sorted({round(lattice.side_um, 2) for lattice in clusters.lattices.values()})
    side = f"{sides[0]:g}" if len(sides) == 1 else f"{sides[0]:g} to {sides[-1]:g}"
    unit = f"batch ({study.choices.batch})" if study.choices.batch else "ROI"
    light = " and for the shading that the fields share" * bool(
        clusters.staining and clusters.staining.light.any()
    )
    scaling = {
        "fitted": f"with hot pixels removed, corrected for each {unit}'s background and gain in "
        f"each marker{light} (the gains being fitted together with the clusters), divided by each "
        "marker's 99.5th percentile over the cohort and clipped to 1",
        "percentile": "divided by each marker's 99.5th percentile over the cohort and clipped to 1",
        "zscore": "standardised per marker within each ROI",
    }[settings.scaling]
    chosen = f", the best silhouette from {AUTO_K[0]} to {AUTO_K[-1]}" * (settings.k_ecm == "auto")
    dropped = "The dimmest cluster was" if clusters.has_background else "Only empty patches were"
    fibres = bool(clusters.alignments) * (
        " These clusters were found by a second k-means of the nodes, on their intensities and on "
        f"the local alignment of {', '.join(clusters.alignments)} fibres (structure tensor at a "
        f"scale of {settings.cluster_fibre_scale_um:g} µm)."
    )
    return (
        f"The ECM channels ({', '.join(clusters.model.markers)}) were averaged over square patches "
        f"of {side} µm, {scaling}, and clustered over the whole cohort by k-means "
        f"(K = {clusters.k}{chosen}; seed {settings.seed}). {dropped} dropped as background; the "
        f"other patches became ECM nodes in {len(clusters.labels)} clusters.{fibres}"
    )
