"""What a chart of a comparison carries with it: its contrast, n and test, and its numbers."""

from dataclasses import replace

import pandas as pd

from cellecm_core.analyses.features.comparison import Comparison
from cellecm_core.analyses.features.family import Reading
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.engine.errors import counted
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import condition_name

_EFFECTS = {"log2": "log2_fold_change", "linear": "difference", "log hazard": "log_hazard_ratio"}
_OF_THE_TEST = ["p", "q", "n_reference", "n_condition", "mean_reference", "mean_condition"]


def contrast_name(column: str, contrast: Contrast) -> str:
    if not contrast[0]:
        return f"{column}, {contrast[1]}"
    return f"{condition_name(column, contrast[1])} against {contrast[0]}"


def subjects_text(comparison: Comparison) -> str:
    units = comparison.units
    if not comparison.conditions:
        return f"n = {counted(units['subject'].nunique(), 'subject')}"
    sizes = units.groupby("condition")["subject"].nunique()
    return sizes_text(comparison.column, sizes.reindex(comparison.conditions, fill_value=0))


def sizes_text(column: str, sizes: pd.Series) -> str:
    """Of the number of subjects at each level of a column."""
    return f"Subjects by {column}: " + ", ".join(f"{one} n = {size}" for one, size in sizes.items())


def test_name(*, by_ranks: bool) -> str:
    return "Rank test" if by_ranks else "Moderated linear model"


def test_text(comparison: Comparison) -> str:
    tests = comparison.tests
    name = test_name(by_ranks=comparison.by_ranks)
    name += ", matched subjects paired" * bool(tests["n_paired"].any())
    name += f", adjusted for {', '.join(comparison.adjusted_for)}" * bool(comparison.adjusted_for)
    tested = counted(int(tests.loc[tests["counted"], "p"].count()), "test")
    return f"{name}; q by Benjamini-Hochberg over {tested}"


def with_basis(chart: Chart, comparison: Comparison, contrast: Contrast) -> Chart:
    """With the comparison's subjects and cautions; and its contrast and test, if it has any."""
    if not comparison.column:
        return replace(chart, basis=f"{subjects_text(comparison)}.")
    compared = f"Compared: {contrast_name(comparison.column, contrast)}"
    basis = f"{compared}. {subjects_text(comparison)}. {test_text(comparison)}."
    return replace(chart, basis=basis, cautions=comparison.notes)


def with_subjects(chart: Chart, subjects: pd.DataFrame, column: str, measure: str) -> Chart:
    """Its table becomes the rows of `Comparison.subjects_of`, with `measure` heading the values."""
    table = subjects.drop(columns=["family", "feature"], errors="ignore")
    table = table.drop(columns=["condition"] * ("number" in table or not column))
    compared = "number" if "number" in table else "condition"
    name = column if column and column not in {*table, measure} else compared
    table = table.rename(columns={compared: name, "value": measure})
    return replace(chart, table=table, series=name if column else "")


def measure_header(read: Reading) -> str:
    """Of a column of the feature's values. A share is a fraction there, and % only in words."""
    unit = "fraction" if read.unit == "%" else read.unit
    return read.phrase.removeprefix("the ") + f" ({unit})" * bool(unit)


def tests_table(tests: pd.DataFrame) -> pd.DataFrame:
    """Rows of `Comparison.tests`, with the effect headed by what it is."""
    names = list(tests.columns[: tests.columns.get_loc("reference")])
    labels = [name for name in names if name not in ("family", "feature")]
    labels = labels + ["family"] * (tests["family"].nunique() > 1) if labels else names
    scales = set(tests["scale"][tests["effect"].notna()])
    effect = _EFFECTS.get(scales.pop(), "effect") if len(scales) == 1 else "effect"
    columns = [*labels, "reference", "condition", "effect", *["scale"] * (effect == "effect")]
    columns += ["low", "high", *_OF_THE_TEST, *["reason"] * bool(tests["p"].isna().any())]
    headers = {"effect": effect, "low": "low_95", "high": "high_95", "reason": "not_tested_because"}
    return tests[[name for name in columns if name in tests]].rename(columns=headers)
