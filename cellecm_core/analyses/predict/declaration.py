"""Applying a saved model as an analysis."""

import sys
from pathlib import Path

from cellecm_core.analyses.declaration import Analysis, Command
from cellecm_core.analyses.predict.apply import Prediction, PredictSettings, apply_model, predict
from cellecm_core.engine.atomic import write_json
from cellecm_core.io.results import write_csv
from cellecm_core.study import Study


def _summary(prediction: Prediction) -> str:
    return f"{prediction.description}\n{len(prediction.table)} predictions."


def _write(study: Study, settings: PredictSettings, out: Path) -> str:
    prediction = predict(study, settings)
    for note in prediction.notes:
        print(f"Note: {note}", file=sys.stderr)
    write_csv(out / "predictions.csv", prediction.table)
    write_json(out / "notes.json", {"model": prediction.description, "notes": prediction.notes})
    return _summary(prediction)


PREDICT = Analysis(
    id="predict",
    title="Saved model",
    page="classify",
    step=apply_model,
    tables=lambda prediction: {"predictions": prediction.table},
    summary=_summary,
    on_graph=False,
    command=Command(PredictSettings, _write),
    function=predict,
)
