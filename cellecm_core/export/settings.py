"""What an export can be."""

from typing import Literal

from cellecm_core.analyses.niches.settings import NicheSettings
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.graph.settings import GraphSettings


class ExportSettings(Settings):
    section = "export"

    graphs: GraphSettings = GraphSettings()
    niche_fit: NicheSettings = NicheSettings()
    format: Literal["h5ad", "graphml", "pyg"] = setting(
        "h5ad", "Format", "h5ad for scanpy and squidpy; GraphML; or PyTorch Geometric."
    )
    niches: bool = setting(True, "Include niches", "Adds each cell's niche to h5ad and GraphML.")
