"""`cellecm predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.learning.settings import PredictSettings
from cellecm_core.workflow.analysis_command import AnalysisCommand

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(study: "Study", settings: PredictSettings, out: Path) -> str:
    from cellecm_core.io.results import write_csv
    from cellecm_core.learning.predict import predict
    from cellecm_core.workflow.atomic import write_json

    prediction = predict(study, settings)
    for note in prediction.notes:
        print(f"Note: {note}", file=sys.stderr)
    write_csv(out / "predictions.csv", prediction.table)
    write_json(out / "notes.json", {"model": prediction.description, "notes": prediction.notes})
    return f"{prediction.description}\n{len(prediction.table)} predictions."


COMMAND = AnalysisCommand(
    "Apply a saved classifier or survival model: predictions.csv.", PredictSettings, write
)
