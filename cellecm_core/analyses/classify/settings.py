"""What to classify, and how."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from cellecm_core.engine.settings import Settings, setting
from cellecm_core.graph.settings import GraphSettings

GraphPart = Literal["joint", "cell", "ecm", "cell-ecm"]
PART_NAMES = {
    "joint": "Joint graph",
    "cell": "Cell graph",
    "ecm": "ECM graph",
    "cell-ecm": "Cell-ECM edges alone",
}


class ClassifySettings(Settings):
    section = "classify"

    graphs: GraphSettings = GraphSettings()
    target: str = setting(
        "",
        "Column to predict",
        "A column of the sample sheet; the compared one if left out. ROIs where it is "
        "blank are left out.",
        metavar="COLUMN",
    )
    graph: GraphPart = setting(
        "joint",
        "Graph",
        "What the models see: the joint graph, the cell graph, the ECM graph, or cell-ECM edges "
        "alone.",
    )
    preset: Literal["quick", "paper"] = setting(
        "quick",
        "Preset",
        "quick trains one fixed network per fold. paper is the paper's network with nested "
        "cross-validation and Bayesian search, and can take hours.",
    )
    folds: int = setting(
        5, "Folds", "Folds by subject; fewer where a class has fewer subjects.", low=2, high=10
    )
    repeats: Annotated[int, Field(ge=1, le=20)] | Literal["auto"] = setting(
        "auto",
        "Repeats",
        "How often the subjects are dealt into folds anew. auto is 3 for quick, and 1 for paper.",
        metavar="N|auto",
        before=1,
    )
    epochs: Annotated[int, Field(ge=1, le=1000)] | Literal["auto"] = setting(
        "auto",
        "Epochs",
        "Passes over the training ROIs. auto is 20 for quick, and at most 100 for paper.",
        metavar="N|auto",
    )
    trials: int = setting(
        10, "Search trials", "Networks tried per fold by the paper preset.", low=1, high=200
    )
    device: Literal["cpu", "cuda"] = setting(
        "cpu", "Device", "Where the networks are trained: cuda is an NVIDIA GPU."
    )
    noise: float = setting(
        0.0,
        "Label noise",
        "For validation: the share of each ROI's nodes whose labels are shuffled first.",
        low=0,
        high=1,
        step=0.1,
    )

    @property
    def epoch_limit(self) -> int:
        return {"quick": 20, "paper": 100}[self.preset] if self.epochs == "auto" else self.epochs

    @property
    def most_layers(self) -> int:
        return {"quick": Architecture().layers, "paper": 4}[self.preset]

    @property
    def n_repeats(self) -> int:
        return {"quick": 3, "paper": 1}[self.preset] if self.repeats == "auto" else self.repeats

    @field_validator("graph", "preset", "device", mode="before")
    @classmethod
    def _in_any_letter_case(cls, value: Any) -> Any:
        return value.strip().casefold() if isinstance(value, str) else value


class Architecture(Settings):
    """One network's shape."""

    readout: Literal["labels", "neighbours", "mean", "max"] = setting(
        "labels",
        "Readout",
        "labels sums each label's nodes, and neighbours only what their edges add to that. mean "
        "and max are the paper's global pooling.",
    )
    layers: int = setting(3, "Layers", "Graph convolutions.", low=1, high=8)
    width: int = setting(16, "Width", "Features per node.", low=1, high=512)
    dropout: float = setting(0.0, "Dropout", "In the paper's head.", low=0, high=0.9)
    learning_rate: float = setting(0.02, "Learning rate", "Adam's step size.", low=0, high=1)

    @property
    def is_quick(self) -> bool:
        return self.readout in ("labels", "neighbours")
