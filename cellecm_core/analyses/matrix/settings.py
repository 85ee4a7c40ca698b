"""Settings of the matrix measures, in the order in which the steps need them."""

from cellecm_core.analyses.niches.settings import NicheFitSettings
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.graph.settings import PatchSettings


class FibreSettings(Settings):
    section = "matrix"

    patch_size_um: float = PatchSettings.shared("patch_size_um")
    fibre_markers: tuple[str, ...] = setting(
        (),
        "Fibre markers",
        "The channels to find fibres in; else the ECM markers. As features, those that form "
        "sheets or gels are left out unless named.",
        metavar="A,B",
    )
    fibre_scale_um: float = setting(
        1.5,
        "Fibre scale",
        "The finest detail that counts. About half the thickness of the fibres suits best.",
        low=0.25,
        high=10,
        step=0.25,
        unit="µm",
    )


class BoundarySettings(Settings):
    section = "matrix"

    niches: NicheFitSettings = NicheFitSettings()
    to: str = setting(
        "",
        "Measure to",
        "An ECM cluster, a niche, a cell type or a group of types. Else the type that forms the "
        "clearest territory, or the first ECM cluster.",
        metavar="LABEL",
    )
    to_nearest: bool = setting(
        False, "Nearest cell", "Measure to the nearest such cell, and not to their territory."
    )
    territory_um: float = setting(
        15.0,
        "Territory smoothing",
        "A territory is where its cells outnumber the others, within about this distance.",
        low=5,
        high=60,
        step=2.5,
        unit="µm",
    )


class MatrixSettings(Settings):
    section = "matrix"

    boundaries: BoundarySettings = BoundarySettings()
    fibres: FibreSettings = FibreSettings()
    margin_um: float = setting(
        30.0,
        "Margin",
        "Fibres and cells this close to a boundary count as lying at it.",
        low=10,
        high=150,
        step=5,
        unit="µm",
    )
    band_um: float = setting(
        10.0, "Band", "Width of the profiles' bands.", low=5, high=100, step=5, unit="µm"
    )
