"""What a set of curves says, in words: for captions, commands and reports."""

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import listing
from cellecm_core.stats.kaplan_meier import RATIO, RMST_GAIN, UNADJUSTED, Curves

_PROPORTIONAL_LEVEL = 0.05


def time_text(number: str, unit: str) -> str:
    return f"{number} {unit}" if unit else f"a follow-up of {number}"


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.3g}"


def ratio_text(row: pd.Series, columns: list[str] = RATIO) -> str:
    if np.isnan(row[columns[0]]):
        return "not estimable"
    return "{:.2f} ({:.2f} to {:.2f})".format(*row[columns])


def headline_lines(curves: Curves) -> list[str]:
    """Short enough to stand inside the figure."""
    groups, from_model = curves.groups, curves.p != curves.logrank_p
    if not np.isfinite(curves.p):
        return []
    name = "Adjusted HR" if curves.adjusted_for else "HR"
    if from_model and len(groups) == 2:
        lines = [f"{name} {ratio_text(groups.iloc[1])}, {p_text(curves.p)}"]
    else:
        lines = [f"{'Adjusted' if from_model else 'Log-rank'} {p_text(curves.p)}"]
        lines += [f"{name} {ratio_text(groups.iloc[1])}"] * (len(groups) == 2)
    return lines + ["The ratio changes over time"] * is_drifting(curves)


def is_drifting(curves: Curves) -> bool:
    return curves.proportional_p < _PROPORTIONAL_LEVEL


def curve_notes(curves: Curves, unit: str) -> list[str]:
    """On the adjustment, proportional hazards and restricted mean survival."""
    notes = [_adjustment(curves), _proportionality(curves), _restricted_means(curves, unit)]
    if curves.confounded:
        names = listing(curves.confounded)
        notes.insert(1, f"Not adjusted for {names}, which cannot be told from the groups.")
    return [note for note in notes if note]


def _adjustment(curves: Curves) -> str:
    if not curves.adjusted_for:
        return ""
    two = len(curves.groups) == 2
    plain = f"HR {ratio_text(curves.groups.iloc[1], UNADJUSTED)}, " * two
    return (
        f"The hazard ratio{' is' if two else 's are'} adjusted for "
        f"{', '.join(curves.adjusted_for)}; the curves are not. Unadjusted: {plain}log-rank "
        f"{p_text(curves.logrank_p)}."
    )


def _proportionality(curves: Curves) -> str:
    if np.isnan(curves.proportional_p):
        return ""
    if is_drifting(curves):
        return (
            f"Hazards are not proportional ({p_text(curves.proportional_p)}), so one ratio "
            "misleads: go by the curves and the restricted means."
        )
    return f"No clear sign that the ratio changes over time ({p_text(curves.proportional_p)})."


def _restricted_means(curves: Curves, unit: str) -> str:
    if not curves.horizon > 0:
        return ""
    groups, digits = curves.groups, max(0, 2 - int(np.floor(np.log10(curves.horizon))))
    means = [f"{own.rmst:.{digits}f} ({own.group})" for own in groups.itertuples()]
    text = f"Restricted mean survival, up to {time_text(f'{curves.horizon:.{digits}f}', unit)}"
    text += f": {', '.join(means)}"
    if len(groups) == 2:
        gain, low, high = (f"{own:+.{digits}f}" for own in groups.iloc[1][RMST_GAIN])
        text += f"; difference {gain} ({low} to {high})"
    return text + "."
