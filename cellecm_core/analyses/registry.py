"""Every analysis, in the order of the report. Listing them imports none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from cellecm_core.analyses.declaration import Analysis


class Entry(NamedTuple):
    """folder: its `declaration` module holds the analysis, under the id in capitals.
    function: its name in `cellecm_core`, if it has one.
    command: the help of `cellecm ID`, if there is such a command.
    """

    folder: str
    function: str = ""
    command: str = ""


ENTRIES = {
    "graph": Entry("graphs", "build_graphs", "Build Cell-ECM graphs: nodes.csv and edges.csv."),
    "staining": Entry("staining", "check_staining", "Check how evenly the ROIs were stained."),
    "types": Entry("cell_types", "type_cells", "Type cells from a table of marker signatures."),
    "silhouettes": Entry("silhouettes", "map_silhouettes"),
    "tune": Entry("tuning", "tune_graph", "Search for the graph that best predicts cell types."),
    "matrix": Entry(
        "matrix", "measure_matrix", "Measure the matrix: amounts, fibres, boundaries and distances."
    ),
    "discover": Entry(
        "discover", "discover", "Test every feature between groups, or against an outcome."
    ),
    "robustness": Entry("discover", "check_finding"),
    "communities": Entry("niches"),
    "niches": Entry("niches", "find_niches", "Find niches over the cohort, and compare them."),
    "permutations": Entry("interactions"),
    "interactions": Entry(
        "interactions", "measure_interactions", "Test which labels attract or avoid each other."
    ),
    "markers": Entry("markers"),
    "sensitivity": Entry(
        "sensitivity", "check_sensitivity", "Repeat niches and interactions under nearby settings."
    ),
    "classify": Entry("classify", "classify", "Train and explain a GNN on a sample column."),
    "noise_curve": Entry("classify", "noise_curve"),
    "curves": Entry("survival", "survival_curves"),
    "survival": Entry(
        "survival",
        "predict_outcomes",
        "Draw Kaplan-Meier curves, and predict survival with HiGINE.",
    ),
    "predict": Entry("predict", "predict", "Apply a saved classifier or survival model."),
}


def analysis(analysis_id: str) -> "Analysis[Any, Any]":
    module = import_module(f"cellecm_core.analyses.{ENTRIES[analysis_id].folder}.declaration")
    return getattr(module, analysis_id.upper())


def analyses() -> list["Analysis[Any, Any]"]:
    return [analysis(analysis_id) for analysis_id in ENTRIES]
