"""What an export can be."""

from typing import Literal

from cellecm_core.analysis.settings import NicheSettings
from cellecm_core.workflow.settings import setting


class ExportSettings(NicheSettings):
    format: Literal["h5ad", "graphml", "pyg"] = setting(
        "h5ad", "Format", "h5ad for scanpy and squidpy; GraphML; or PyTorch Geometric."
    )
    niches: bool = setting(True, "Include niches", "Adds each cell's niche to h5ad and GraphML.")
