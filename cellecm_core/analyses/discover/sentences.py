"""Findings in plain words, with effects in the features' own units."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cellecm_core.analyses.discover.find import Discovery
from cellecm_core.analyses.discover.power import POWER, detectable_effects
from cellecm_core.analyses.features.family import Reading
from cellecm_core.analyses.features.gather import families, reading
from cellecm_core.analyses.features.legends import contrast_name
from cellecm_core.analyses.features.scales import FLOOR
from cellecm_core.engine.errors import counted, listing
from cellecm_core.plotting.style import Style, condition_name
from cellecm_core.stats.fdr import ALPHA

Test = Mapping[str, Any]


class Sentence(NamedTuple):
    claim: str
    evidence: str

    def __str__(self) -> str:
        return f"{self.claim} ({self.evidence})."


def number_text(value: float, digits: int = 2) -> str:
    """In significant digits, with no exponent, and all digits before the point."""
    if not np.isfinite(value) or value == 0:
        return f"{value:g}"
    places = digits - 1 - int(np.floor(np.log10(abs(float(f"{value:.{digits}g}")))))
    return f"{value:,.{max(places, 0)}f}"


def value_text(value: float, unit: str) -> str:
    return f"{number_text(100 * value)}%" if unit == "%" else f"{number_text(value)} {unit}".strip()


def ratio_text(ratio: float) -> str:
    """Two digits would turn 1.04 into 1.0."""
    return number_text(ratio, 3 if 1 <= ratio < 1.5 else 2)


def q_text(q: float) -> str:
    return "q < 0.0001" if q < 1e-4 else f"q = {number_text(q)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(result: Discovery, number: int, style: Style | None = None) -> Sentence:
    test = result.findings.loc[number].to_dict()
    return worded(result, test, reading(result.key_of(number), style))


def worded(result: Discovery, test: Test, read: Reading) -> Sentence:
    """A test without q < 0.05 claims no difference."""
    column, subject = result.comparison.column, capitalised(read.phrase)
    is_found, closing = test["q"] < ALPHA, [q_text(test["q"])]
    if adjusted_for := result.comparison.adjusted_for:
        closing.append(f"adjusted for {listing(adjusted_for)}")
    if result.settings.is_outcome:
        ratio, low, high = (ratio_text(np.exp(test[end])) for end in ("effect", "low", "high"))
        side = "earlier" if test["effect"] > 0 else "later"
        claim = f"Where {read.phrase} is higher, events come {side}"
        claim = claim if is_found else f"{subject} is not shown to go with outcome"
        parts = [f"hazard ratio {ratio} per SD", f"95% interval {low} to {high}", *closing]
        people = f"{counted(test['n'], 'patient')}, {counted(test['events'], 'event')}"
        return Sentence(claim, "; ".join([*parts, people]))
    size, interval = _effect(test, read.unit)
    if result.comparison.is_trend:
        step = f"{test['condition']} of {column}"
        claim, doubt = f"{subject} is {size} {step}", f"{subject} is not shown to follow {column}"
        parts, people, size = [], counted(test["n"], "subject"), f"{size} {step}"
    else:
        other, reference = (_side(column, test[s]) for s in ("condition", "reference"))
        claim = f"{subject} is {size} in {other} than in {reference}"
        doubt = f"{subject} is not shown to differ between {other} and {reference}"
        means = [value_text(test["mean_condition"], read.unit * (read.unit == "%"))]
        means.append(value_text(test["mean_reference"], read.unit))
        parts, size = ["means " + " against ".join(means)], f"{size} in {other}"
        people = f"{test['n_condition']} against {counted(test['n_reference'], 'subject')}"
        people += f", {test['n_paired']} paired" * bool(test["n_paired"])
    parts = [*[size] * (not is_found), f"95% interval {interval}", *parts, *closing, people]
    return Sentence(claim if is_found else doubt, "; ".join(parts))


def _side(column: str, level: str) -> str:
    """An abbreviation such as PBS can stand without its column."""
    return (
        level
        if level.isalpha() and level.isupper() and level[1:]
        else condition_name(column, level)
    )


def _effect(test: Test, unit: str) -> tuple[str, str]:
    """Its size with a direction, and its interval in that direction."""
    sign, side = (1, "higher") if test["effect"] >= 0 else (-1, "lower")
    effect, (low, high) = sign * test["effect"], sorted((sign * test["low"], sign * test["high"]))
    if test["scale"] == "log2":
        texts = [ratio_text(2**one) for one in (effect, low, high)]
        least, most = sorted([test["mean_reference"], test["mean_condition"]])
        # Against next to nothing, the model's floor sets the ratio, and the true one is larger.
        if least < FLOOR * (least + most) / 2 and low > 0:
            return f"at least {texts[0]}-fold {side}", f"from {texts[1]}-fold up"
        return f"{texts[0]}-fold {side}", f"{texts[1]} to {texts[2]}-fold"
    factor, unit = (100, "points") if unit == "%" else (1, unit)
    texts = [number_text(factor * one) for one in (effect, low, high)]
    return " ".join(
        filter(None, [texts[0], unit, side])
    ), f"{texts[1]} to {texts[2]} {unit}".strip()


def question(result: Discovery) -> str:
    comparison = result.comparison
    asked = f"the levels of {comparison.column}"
    if result.settings.is_outcome or comparison.is_trend:
        asked = comparison.column
    elif len(comparison.contrasts) == 1:
        asked = contrast_name(comparison.column, comparison.contrasts[0])
    return asked + f", adjusted for {listing(comparison.adjusted_for)}" * bool(
        comparison.adjusted_for
    )


def verdict(result: Discovery) -> str:
    """What was found; or that nothing was, and what could have been."""
    if not result.comparison.column:
        return (
            f"{counted(len(result.features.keys), 'feature')} were measured. No sample column "
            "holds conditions, so none were compared."
        )
    if result.findings.empty:
        reason = result.comparison.tests["reason"].mode().iloc[0]
        return f"For {question(result)}, no feature could be tested. The usual reason: {reason}."
    tests = counted(len(result.findings), "test")
    if len(result.found):
        return (
            f"{counted(len(result.leading), 'finding')} for {question(result)}. Of {tests}, "
            f"{len(result.found):,} reached q < {ALPHA}; those that say the same count as one."
        )
    return f"For {question(result)}, nothing was found in {tests}. {reach(result)}".strip()


def reach(result: Discovery) -> str:
    sizes = []
    for row in detectable_effects(result).itertuples():
        size = number_text(row.effect) + ("-fold" if row.is_ratio else " SD")
        size = number_text(row.effect) if result.settings.is_outcome else size
        sizes.append(f"{size} in {families()[row.family].title.lower()}")
    step = f" {result.comparison.contrasts[0][1]}" if not result.comparison.conditions else ""
    effect = "hazard ratio" if result.settings.is_outcome else "change"
    return (
        f"That does not show that there is no effect. To be found {POWER:.0%} of the time in this "
        f"cohort, a typical feature's {effect}{step} would have to be {listing(sizes, 12)}."
    ) * bool(sizes)
