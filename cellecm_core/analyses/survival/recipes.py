"""What each preset means: its windows, its networks and how they are trained."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from cellecm_core.analyses.survival.settings import WindowSettings

CORE_RADIUS_UM = 330.0
EMBEDDING_SIZE = 5
_EPOCH_DECAY = 0.96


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

    linear_mlp: no ReLU between the MLP's layers, and no dropout of the readouts.
    removes_nodes: a dropped node leaves the graph, and does not only lose its edges.
    """

    widths: tuple[int, ...]
    graph_dropout: tuple[float, ...]
    pool_ratio: float
    max_readout: bool
    mlp: tuple[int, ...]
    dropout: float
    edge_weights: bool = True
    linear_mlp: bool = False
    removes_nodes: bool = False


@dataclass(frozen=True)
class Recipe:
    """With the `label` loss, `rounds` are epochs over graphs and `batch` counts graphs. With the
    `cox` loss they are steps, and `batch` counts patients, each with `graphs_per_patient`; fewer
    patients than that give more graphs each.

    first_kept, smoothing: the label loss keeps no earlier epoch than this one, and judges each by
        the mean validation AUROC of this many.
    """

    architecture: Architecture
    loss: Literal["label", "cox"]
    rounds: int
    batch: int
    rate: float
    decay: float
    noise: float
    schedule: Literal["exponential", "linear", "warm-up"] = "exponential"
    class_weights: bool = False
    graphs_per_patient: int = 1
    first_kept: int = 0
    smoothing: int = 1

    def rate_at(self, number: int) -> float:
        """The warm-up is torch's `LinearLR` as it comes: from a third, over five epochs."""
        if self.schedule == "warm-up":
            return self.rate * min(1, (1 + 2 * number / 5) / 3)
        linear = self.schedule == "linear"
        return self.rate * (1 - number / self.rounds if linear else _EPOCH_DECAY**number)

    def weighted(self, edge_weights: bool) -> "Recipe":
        return replace(self, architecture=replace(self.architecture, edge_weights=edge_weights))


@dataclass(frozen=True)
class Preset:
    tiling: Tiling
    window: Recipe
    core: Recipe
    flat: Recipe
    flat_tiling: Tiling


_FLAT = Architecture((20, 20, 20), (0, 0, 0), 1, False, (20,), 0.15, edge_weights=False)
_published = partial(Architecture, linear_mlp=True, removes_nodes=True)
_paper_window = partial(Recipe, first_kept=2)
_paper_core = partial(Recipe, first_kept=3, smoothing=3)
_WINDOW = _published((20, 20, 20), (0.3, 0.2, 0.1), 0.5, False, (30, EMBEDDING_SIZE), 0.15)
_IMC_CORE = _published((15, 40, 80), (0.3, 0.1, 0.1), 0.75, True, (30, 5), 0.3)
_MIF_CORE = _published((35,), (0.1,), 0.5, True, (5,), 0.15)

PAPER_IMC = Preset(
    Tiling(300, 1000, sliding=True),
    window=_paper_window(_WINDOW, "label", 15, 128, 8e-4, 0.04, 0.35),
    core=_paper_core(_IMC_CORE, "label", 50, 64, 8e-4, 0.01, 0.1, "warm-up", class_weights=True),
    flat=Recipe(_FLAT, "label", 15, 16, 3e-3, 0.01, 0),
    flat_tiling=Tiling(1700, 15_000, sliding=False),
)
PAPER_MIF = replace(
    PAPER_IMC,
    window=_paper_window(replace(_WINDOW, widths=(20, 20, 10)), "label", 15, 512, 8e-4, 0.04, 0.35),
    core=_paper_core(_MIF_CORE, "label", 15, 512, 8e-4, 0.04, 0.4),
)
DEFAULT = Preset(
    Tiling(130, 130, sliding=False),
    window=Recipe(
        Architecture((16, 16), (0, 0), 1, False, (EMBEDDING_SIZE,), 0),
        *("cox", 50, 96, 2e-2, 0.04, 0.1, "linear"),
        graphs_per_patient=2,
    ),
    core=Recipe(
        Architecture((8,), (0.1,), 1, False, (5,), 0),
        *("cox", 40, 256, 3e-3, 0.04, 0.3, "linear"),
        graphs_per_patient=3,
    ),
    flat=Recipe(replace(_FLAT, widths=(16, 16, 16)), "cox", 60, 24, 1e-2, 0.04, 0, "linear"),
    flat_tiling=Tiling(300, 600, sliding=False),
)


def preset_of(settings: WindowSettings) -> Preset:
    """The authors used one set of settings for cell types (IMC) and one for measurements (mIF)."""
    if settings.preset == "default":
        return DEFAULT
    return PAPER_MIF if set(settings.features) - {"cell_type"} else PAPER_IMC


# Of the survival step, and of the networks that it keeps as checkpoints.
METHOD_VERSION = 6
