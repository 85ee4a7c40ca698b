"""The synthetic cohorts by name."""

from importlib import import_module
from typing import TYPE_CHECKING

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings, setting

if TYPE_CHECKING:
    from cellecm_core.study import Study

# Each is a module of this package and its function from a seed to a study.
SIMULATIONS = {
    "demo": ("lung", "demo_cohort"),
    "paper-scale": ("lung", "paper_scale_cohort"),
    "four-regions": ("four_regions", "four_regions_cohort"),
    "ecm-ecm": ("paper_studies", "ecm_ecm_cohort"),
    "cell-ecm": ("paper_studies", "cell_ecm_cohort"),
    "cell-ecm-equal": ("paper_studies", "equal_composition_cohort"),
    "tumour-edge": ("tumour_edge", "tumour_edge_cohort"),
    "survival": ("survival", "survival_cohort"),
    "survival-null": ("survival", "null_survival_cohort"),
    "survival-distant": ("survival", "distant_survival_cohort"),
}


class SimulationSettings(Settings):
    seed: int = setting(0, "Seed", "The same seed gives the same cohort.", low=0, high=2**31 - 1)


def simulate_study(name: str, seed: int = 0) -> "Study":
    if name not in SIMULATIONS:
        raise InputError(f"There is no simulation '{name}'. Choose from {', '.join(SIMULATIONS)}.")
    module, function = SIMULATIONS[name]
    return getattr(import_module(f"{__package__}.{module}"), function)(seed)
