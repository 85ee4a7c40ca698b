"""What Discover asks of the features."""

from cellecm_core.analyses.features.settings import FeatureSettings
from cellecm_core.analyses.survival.settings import OutcomeSettings
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.study.choices import DesignSettings


class DiscoverSettings(Settings):
    section = "discover"

    by: str = DesignSettings.shared("by")
    outcomes: OutcomeSettings = OutcomeSettings()
    families: tuple[str, ...] = setting(
        (),
        "Families",
        "The families of features to test; else all. Choose before you look, or q is too small.",
        metavar="A,B",
    )
    measures: FeatureSettings = FeatureSettings()

    @property
    def is_outcome(self) -> bool:
        return bool(self.outcomes.time or self.outcomes.event)


class RobustnessSettings(Settings):
    section = "robustness"

    discover: DiscoverSettings = DiscoverSettings()
    finding: tuple[str, ...] = setting(
        (),
        "Finding",
        "Its family, feature, reference and condition; else the strongest.",
        repeated=True,
    )
