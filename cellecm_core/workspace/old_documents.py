"""Documents of format 1, as this release reads them."""

from pathlib import Path
from typing import Any

# Format 1 named each setting after the class that declared it.
_SECTIONS = {
    "graph": "Patch Cluster Graph",
    "design": "Condition",
    "niches": "Community NicheSpace Niche",
    "interactions": "Permutation",
    "tune": "Search",
    "classify": "Classify",
    "survival": "Outcome Window Survival",
    "curves": "Curve",
    "cell_types": "Typing",
    "export": "Export",
    "report": "Report",
}
_SECTION_OF = {f"{one}Settings": new for new, old in _SECTIONS.items() for one in old.split()}
ANALYSIS_OF_STEP = {
    "map_silhouettes": "silhouettes",
    "tune_graph": "tune",
    "cell_communities": "communities",
    "find_niches": "niches",
    "permutation_tests": "permutations",
    "measure_interactions": "interactions",
    "check_sensitivity": "sensitivity",
    "classify": "classify",
    "noise_curve": "noise_curve",
    "survival_curves": "curves",
    "predict_outcomes": "survival",
    "apply_model": "predict",
}
# In a study's record: its settings for as long as it has no document of them.
FIRST_SETTINGS = "first_settings"
# The names that users gave belong to the clusters and niches of these.
_OLD_DEFAULTS = {"graph.scaling": "percentile", "niches.neighbours": "graph"}
_JOB_FILES = ("study.zip", "process.json", "progress.json", "failure.json", "log.txt", ".lock")


def upgraded_document(name: str, entries: dict[str, Any]) -> dict[str, Any]:
    if name == "study":
        # What 0.1.0 guessed, and now is asked, stays as the study's runs had it.
        options = entries.get("options", {})
        options = options | {"accept": [*options.get("accept", []), "guesses"]}
        return entries | {FIRST_SETTINGS: _OLD_DEFAULTS, "options": options}
    if name == "settings":
        return _settings(entries)
    if name == "analyses":
        return _analyses(entries)
    if name == "views":
        return {
            key: view
            | {"settings": _settings(view["settings"]), "analyses": _analyses(view["analyses"])}
            for key, view in entries.items()
        }
    return entries


def is_old_job_file(file: Path) -> bool:
    """Format 1 kept a job's working files beside its result."""
    return file.parents[1].name == "runs" and file.name in _JOB_FILES


def _settings(entries: dict[str, Any]) -> dict[str, Any]:
    def renamed(owner: str, name: str) -> str:
        return f"{'design' if name == 'covariates' else _SECTION_OF[owner]}.{name}"

    return _OLD_DEFAULTS | {renamed(*key.split(".")): value for key, value in entries.items()}


def _analyses(entries: dict[str, Any]) -> dict[str, Any]:
    return {ANALYSIS_OF_STEP[name]: settings for name, settings in entries.items()}
