"""The settings of the survival analysis, in the order in which its steps need them."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from cellecm_core.analyses.features.settings import FeatureSettings
from cellecm_core.analyses.interactions.settings import PermutationSettings
from cellecm_core.analyses.niches.settings import NicheFitSettings
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study.choices import DesignSettings

TISSUE_MODELS = ("logreg", "svc", "contacts", "gin", "higine")
FUSIONS = ("stage", "clinical")
MODELS = (
    "label",
    *FUSIONS,
    *(f"{model}{fused}" for model in TISSUE_MODELS for fused in ("", "+stage", "+clinical")),
)


class OutcomeSettings(Settings):
    section = "survival"

    time: str = setting(
        "",
        "Follow-up time",
        "The column of follow-up times, or of the dates on which follow-up ended.",
        metavar="COLUMN",
    )
    time_from: str = setting(
        "",
        "Counted from",
        "The column of dates on which follow-up began, such as the day of surgery.",
        metavar="COLUMN",
    )
    censored_time: str = setting(
        "",
        "Time without the event",
        "The column of times for patients without the event, where they have their own.",
        metavar="COLUMN",
    )
    censor_bounds: bool = setting(
        False, "Censor at bounds", "A time such as >60 means that there was no event up to 60."
    )
    time_unit: Literal["auto", "days", "weeks", "months", "years"] = setting(
        "auto",
        "Time unit",
        "Names the time axis; auto reads it from the column's name. Dates are counted in it.",
    )
    event: str = setting(
        "",
        "Event",
        "The status column, and its value or values that mean the event happened.",
        metavar="COLUMN=VALUE",
    )
    censored: tuple[str, ...] = setting(
        (),
        "Censored",
        "The status values that mean no event; needed only where there are several.",
        metavar="A,B",
    )
    threshold: Annotated[float, Field(gt=0)] | Literal["auto"] = setting(
        "auto",
        "Threshold",
        "Divides short from long survival, in the time column's unit; auto is the median time.",
        metavar="TIME|auto",
    )
    stage: str = setting(
        "",
        "Stage",
        "The stage column, and its values that count as early.",
        metavar="COLUMN=EARLY,VALUES",
    )
    covariates: tuple[str, ...] = DesignSettings.shared("covariates")
    skip_incomplete: bool = setting(
        False,
        "Leave out incomplete patients",
        "Leave out, and list, patients whose time or status is missing or impossible.",
    )


class WindowSettings(Settings):
    section = "survival"

    graphs: GraphSettings = GraphSettings()
    preset: Literal["default", "paper"] = setting(
        "default",
        "Preset",
        "default is a quick ensemble with a Cox loss; paper has the authors' settings.",
    )
    features: tuple[str, ...] = setting(
        (),
        "Cell features",
        "Columns of the cell table to use as node features; none means the cell type alone.",
        metavar="A,B",
    )
    ecm_nodes: Literal["auto", "yes", "no"] = setting(
        "auto",
        "ECM nodes",
        "Whether ECM nodes join the windows; auto adds them in the default preset if there is ECM.",
    )
    radius_um: float = setting(
        20.0, "Edge radius", "Longest edge within a window.", low=5, high=60, step=1, unit="µm"
    )


class SurvivalSettings(WindowSettings):
    outcomes: OutcomeSettings = OutcomeSettings()
    folds: Annotated[int, Field(ge=2, le=20)] | str = setting(
        5, "Folds", "A number of folds, or the column that holds them.", metavar="N|COLUMN"
    )
    models: tuple[str, ...] = setting(
        (),
        "Models",
        f"Any of label, {', '.join(FUSIONS + TISSUE_MODELS)}; a tissue model is also fused with "
        "the clinical data given, or alone as in higine+stage. Default: all but label.",
        metavar="A,B",
    )
    edge_weights: bool = setting(True, "Edge weights", "Weigh edges by closeness (GINE, not GIN).")
    hierarchy: bool = setting(True, "Core model", "Run the core model on the window embeddings.")
    ablations: bool = setting(
        False, "Ablations", "Also train HiGINE without edge weights and without the core model."
    )
    device: Literal["cpu", "cuda"] = setting("cpu", "Device", "Where the networks are trained.")

    @field_validator("folds", mode="before")
    @classmethod
    def _count_or_column(cls, value: object) -> object:
        return int(value) if isinstance(value, str) and value.lstrip("-").isdecimal() else value

    @field_validator("models")
    @classmethod
    def _known_models(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        given = {name.casefold().replace(" ", "") for name in names}
        if given - set(MODELS):
            raise ValueError(f"choose from {', '.join(MODELS)}")
        return tuple(name for name in MODELS if name in given)


class CurveSettings(Settings):
    section = "curves"

    outcomes: OutcomeSettings = OutcomeSettings()
    niches: NicheFitSettings = NicheFitSettings()
    interactions: PermutationSettings = PermutationSettings()
    measures: FeatureSettings = FeatureSettings()
    by: str = setting(
        "",
        "Group by",
        "Draws curves by a clinical column, share:TYPE, niche:NAME, interaction:A>B or "
        "feature:NAME; else by stage, if given.",
        metavar="COLUMN|KIND:NAME",
    )
    split: Literal["halves", "thirds", "quarters"] = setting(
        "halves", "Split into", "How a numeric value divides the patients."
    )


class SurvivalCommandSettings(Settings):
    section = "survival"

    survival: SurvivalSettings = SurvivalSettings()
    curves: CurveSettings = CurveSettings()
    train: bool = setting(True, "Train", "Whether to train models, or only draw the --by curves.")
