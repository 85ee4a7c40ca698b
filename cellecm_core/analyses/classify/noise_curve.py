"""How classification holds up as node labels are shuffled."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from cellecm_core.analyses.classify.crossvalidation import classify
from cellecm_core.analyses.classify.results import Classification
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.engine.progress import publish, stage
from cellecm_core.engine.steps import step
from cellecm_core.study import Study

NOISE_LEVELS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


@dataclass(frozen=True, eq=False)
class NoiseCurve:
    """table: noise, model, and macro F1 with its interval (f1, low, high)."""

    table: pd.DataFrame


def noise_table(results: Iterable[Classification]) -> pd.DataFrame:
    rows = [
        (result.settings.noise, row.model, row.pooled, row.low, row.high)
        for result in results
        for row in result.metrics.itertuples()
        if row.metric == "f1"
    ]
    return pd.DataFrame(rows, columns=["noise", "model", "f1", "low", "high"])


@step(version=1, needs=(classify,))
def noise_curve(study: Study, settings: ClassifySettings) -> NoiseCurve:
    """Cross-validates anew at each level of noise."""
    results = []
    with stage("Training at each level of noise", len(NOISE_LEVELS)) as advance:
        for noise in NOISE_LEVELS:
            results.append(classify(study, settings, noise=noise))
            publish("curve", noise_table(results).to_dict("list"))
            advance()
    return NoiseCurve(noise_table(results))
