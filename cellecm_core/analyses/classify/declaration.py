"""Classification, and its repetition under label noise, as analyses."""

from pathlib import Path

import pandas as pd

from cellecm_core.analyses.classify.classifier_model import classifier_model
from cellecm_core.analyses.classify.crossvalidation import classify
from cellecm_core.analyses.classify.figures import classify_figures, classify_methods
from cellecm_core.analyses.classify.noise_curve import noise_curve
from cellecm_core.analyses.classify.results import Classification
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.analyses.declaration import Analysis, Command
from cellecm_core.engine.settings import setting
from cellecm_core.io.results import write_tables
from cellecm_core.models.store import safe_name, save_model, write_model
from cellecm_core.study import Study


class ClassifyOptions(ClassifySettings):
    save_model: str = setting(
        "", "Save as", "Also add the model to the workspace under this name.", metavar="NAME"
    )


def _tables(result: Classification) -> dict[str, pd.DataFrame]:
    tables = {
        "metrics": result.metrics,
        "predictions": result.predictions,
        "edge_types": result.edge_types,
        "roi_edge_types": result.roi_edge_types,
        "explanation_checks": result.checks,
        "fold_agreement": result.agreement,
        "subject_metrics": result.subject_metrics,
        "subject_predictions": result.subject_predictions,
    }
    return {name: table for name, table in tables.items() if table is not None}


def _summary(result: Classification) -> str:
    return f"{result.verdict} {result.sampling_note}".strip()


def _write(study: Study, options: ClassifyOptions, out: Path) -> str:
    name = options.save_model and safe_name(options.save_model)
    result = classify(study, options)
    write_tables(out, _tables(result))
    model = classifier_model(result)
    write_model(model, out / "model.json")
    lines = [result.target.summary(len(study.rois)), _summary(result)]
    if name:
        lines.append(f"The model is saved as {save_model(model, name).stem}.")
    return "\n".join(lines)


CLASSIFY = Analysis(
    id="classify",
    title="Classification",
    page="classify",
    step=classify,
    tables=_tables,
    summary=_summary,
    figures=classify_figures,
    methods=classify_methods,
    in_report="target",
    command=Command(ClassifyOptions, _write),
)

NOISE_CURVE = Analysis(
    id="noise_curve",
    title="Classification under noise",
    page="validation",
    step=noise_curve,
    tables=lambda result: {"noise_curve": result.table},
)
