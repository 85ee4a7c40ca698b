"""`cellecm classify`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.learning.settings import ClassifySettings
from cellecm_core.workflow.analysis_command import AnalysisCommand
from cellecm_core.workflow.settings import setting

if TYPE_CHECKING:
    from cellecm_core.study import Study


class ClassifyOptions(ClassifySettings):
    save_model: str = setting(
        "", "Save as", "Also add the model to the workspace under this name.", metavar="NAME"
    )


def write(study: "Study", options: ClassifyOptions, out: Path) -> str:
    from cellecm_core.io.results import write_csv
    from cellecm_core.learning.classifier_model import classifier_model
    from cellecm_core.learning.classify import classify
    from cellecm_core.learning.model_store import safe_name, save_model, write_model

    name = options.save_model and safe_name(options.save_model)
    result = classify(study, options)
    tables = {
        "metrics": result.metrics,
        "predictions": result.predictions,
        "edge_types": result.edge_types,
        "roi_edge_types": result.roi_edge_types,
        "explanation_checks": result.checks,
        "fold_agreement": result.agreement,
    }
    for stem, table in tables.items():
        write_csv(out / f"{stem}.csv", table)
    model = classifier_model(result)
    write_model(model, out / "model.json")
    lines = [result.target.summary(len(study.rois)), result.verdict]
    if name:
        lines.append(f"The model is saved as {save_model(model, name).stem}.")
    return "\n".join(lines)


COMMAND = AnalysisCommand(
    "Train and explain a GNN that predicts a sample column: metrics.csv, predictions.csv, "
    "edge_types.csv and the model.",
    ClassifyOptions,
    write,
)
