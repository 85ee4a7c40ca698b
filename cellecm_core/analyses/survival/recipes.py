"""What each preset means: its windows, its networks and how they are trained."""

from dataclasses import dataclass, replace
from typing import Literal

from cellecm_core.analyses.survival.settings import WindowSettings

CORE_RADIUS_UM = 330.0
EMBEDDING_SIZE = 5


@dataclass(frozen=True)
class Tiling:
    """Columns of about `width_um`, cut downward into windows of `cells`.

    Sliding windows advance by a quarter of their size; the others cover each cell once.
    """

    width_um: float
    cells: int
    sliding: bool


@dataclass(frozen=True)
class Architecture:
    """`graph_dropout` is each block's rate of node and of edge dropout. A `pool_ratio` of 1 leaves
    SAG pooling out.
    """

    widths: tuple[int, ...]
    graph_dropout: tuple[float, ...]
    pool_ratio: float
    max_readout: bool
    mlp: tuple[int, ...]
    dropout: float
    edge_weights: bool = True


@dataclass(frozen=True)
class Recipe:
    """With the `label` loss, `rounds` are epochs over graphs and `batch` counts graphs. With the
    `cox` loss they are steps, and `batch` counts patients, each with `graphs_per_patient`.
    """

    architecture: Architecture
    loss: Literal["label", "cox"]
    rounds: int
    batch: int
    rate: float
    decay: float
    noise: float
    schedule: Literal["exponential", "linear"] = "exponential"
    class_weights: bool = False
    graphs_per_patient: int = 1

    def weighted(self, edge_weights: bool) -> "Recipe":
        return replace(self, architecture=replace(self.architecture, edge_weights=edge_weights))


@dataclass(frozen=True)
class Preset:
    tiling: Tiling
    window: Recipe
    core: Recipe
    flat: Recipe


_FLAT = Architecture((20, 20, 20), (0, 0, 0), 1, False, (20,), 0.15, edge_weights=False)
_PAPER_WINDOW = Architecture((20, 20, 20), (0.3, 0.2, 0.1), 0.5, False, (30, EMBEDDING_SIZE), 0.15)
_PAPER_IMC_CORE = Architecture((15, 40, 80), (0.3, 0.1, 0.1), 0.75, True, (30, 5), 0.3)

PAPER_IMC = Preset(
    Tiling(300, 1000, sliding=True),
    window=Recipe(_PAPER_WINDOW, "label", 15, 128, 8e-4, 0.04, 0.35),
    core=Recipe(_PAPER_IMC_CORE, "label", 50, 64, 8e-4, 0.01, 0.1, "linear", class_weights=True),
    flat=Recipe(_FLAT, "label", 15, 16, 3e-3, 0.01, 0),
)
PAPER_MIF = replace(
    PAPER_IMC,
    window=Recipe(replace(_PAPER_WINDOW, widths=(20, 20, 10)), "label", 15, 512, 8e-4, 0.04, 0.35),
    core=Recipe(
        Architecture((35,), (0.1,), 0.5, True, (5,), 0.15), "label", 15, 512, 8e-4, 0.04, 0.4
    ),
)
DEFAULT = Preset(
    Tiling(130, 130, sliding=False),
    window=Recipe(
        Architecture((16, 16), (0, 0), 1, False, (EMBEDDING_SIZE,), 0),
        *("cox", 120, 64, 1e-2, 0.04, 0.1, "linear"),
        graphs_per_patient=3,
    ),
    core=Recipe(
        Architecture((8,), (0.1,), 1, False, (5,), 0),
        *("cox", 40, 256, 3e-3, 0.04, 0.3, "linear"),
        graphs_per_patient=3,
    ),
    flat=Recipe(_FLAT, "cox", 60, 24, 1e-2, 0.04, 0, "linear"),
)


def preset_of(settings: WindowSettings) -> Preset:
    """The authors used one set of settings for cell types (IMC) and one for measurements (mIF)."""
    if settings.preset == "default":
        return DEFAULT
    return PAPER_MIF if set(settings.features) - {"cell_type"} else PAPER_IMC


# Of the survival step, and of the networks that it keeps as checkpoints.
METHOD_VERSION = 3
