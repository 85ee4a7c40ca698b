"""From the design to a model: which ROIs make a unit, which units are matched, and the terms."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.study import Study
from cellecm_core.study.columns import Column
from cellecm_core.study.design import Design

# The reference and the condition; for a trend, "" and its step, such as "per 10".
Contrast = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Stratum:
    """Units that one model is fitted to.

    terms: (unit, term), the compared one last. blocks: matched sets, where these are compared
        within.
    """

    units: np.ndarray
    terms: np.ndarray
    blocks: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Units:
    """A unit is one subject in one condition.

    of_roi: each ROI's unit, or -1. table: subject, condition and `matched`, its set's number.
    adjusters: by column, its (unit, term) values. step: of a trend; else 0.
    """

    column: str
    of_roi: np.ndarray
    table: pd.DataFrame
    contrasts: tuple[Contrast, ...]
    adjusters: dict[str, np.ndarray]
    step: float
    notes: tuple[str, ...]

    def exposure(self, contrast: Contrast) -> np.ndarray:
        """(unit,) 0 for the reference, 1 for the condition and else NaN; for a trend, its steps."""
        if self.step:
            return self.table["number"].to_numpy() / self.step
        return self.table["condition"].map({contrast[0]: 0, contrast[1]: 1}).to_numpy(float)

    def strata(self, contrast: Contrast) -> list[Stratum]:
        """Matched sets that span the contrast, and everyone else: each gives an estimate."""
        x, matched = self.exposure(contrast), self.table["matched"].to_numpy()
        spans = pd.Series(x).groupby(matched).transform("nunique").to_numpy() > 1
        inside = np.isfinite(x)
        terms = np.column_stack([*self.adjusters.values(), x])
        paired = np.flatnonzero(inside & spans)
        within = Stratum(paired, terms[paired], matched[paired])
        # Too few sets leave no variance to estimate. Ignoring their matching errs on the safe side.
        is_paired = len(paired) > _rank(within.terms, within.blocks)
        rest = np.flatnonzero(inside & ~(spans & is_paired))
        between = [Stratum(rest, terms[rest], None)] * (len(np.unique(x[rest])) > 1)
        return [within] * is_paired + between


def units_of(study: Study) -> Units:
    design, column = study.design, study.design.condition()
    rois = pd.DataFrame({"subject": design.subject, "condition": column.texts if column else ""})
    rois["matched"] = pd.factorize(design.matched_set)[0]
    if column is None:
        of_roi, table = _grouped(rois, np.ones(len(rois), bool), ["subject"])
        return Units("", of_roi, table, (), {}, 0, ())

    known, notes, terms = _known_rois(study, column)
    # Litter mates who all share one condition are no independent evidence on it.
    alike = rois[known].groupby("matched")["condition"].nunique() == 1
    shared = rois["matched"].map(alike).eq(True) & (design.matched_set != design.subject)
    rois["member"] = rois["subject"].where(~shared, "")
    rois["number"] = column.numbers
    of_roi, table = _grouped(rois, known, ["matched", "member", "condition"])
    adjusters = {
        name: pd.DataFrame(own[known]).groupby(of_roi[known]).mean().to_numpy()
        for name, own in terms.items()
    }
    step = _round_step(table["number"].std()) if design.is_trend else 0
    contrasts = [("", f"per {step:g}")] if step else combinations(column.levels, 2)
    units = Units(column.name, of_roi, table, tuple(contrasts), adjusters, step, tuple(notes))
    _refuse_confounders(units)
    return units


def _grouped(
    rois: pd.DataFrame, known: np.ndarray, by: list[str]
) -> tuple[np.ndarray, pd.DataFrame]:
    of_roi = np.full(len(rois), -1)
    of_roi[known] = rois[known].groupby(by, sort=False).ngroup()
    return of_roi, rois[known].drop_duplicates(by, ignore_index=True)


def _known_rois(study: Study, by: Column) -> tuple[np.ndarray, list[str], dict[str, np.ndarray]]:
    """Those with a value in every column that is used, notes on the rest, and the adjusters."""
    design, choices = study.design, study.choices
    known, notes, terms = (by.numbers.notna() if design.is_trend else by.texts != ""), [], {}
    if blank := int((~known).sum()):
        notes.append(f"ROIs with no {by.name} are left out of the comparison: {blank}.")
    batch = design.name(choices.batch) if choices.batch else ""
    names = list(dict.fromkeys(filter(None, [*map(design.name, choices.covariates), batch])))
    # Comparing the batches is a check of its own, and survival's covariates may be the default.
    if by.name in names and (by.name == batch or not choices.by):
        names.remove(by.name)
    if choices.rank_test:
        if design.is_trend:
            raise InputError(
                f"The rank test compares groups, and '{by.name}' holds numbers. Turn Rank test "
                "off, or compare by a column of conditions."
            )
        notes += [f"The rank test is not adjusted for {listing(names)}."] * bool(names)
        names = []
    for name in names:
        terms[name] = _terms(design, name, as_category=name == batch)
        lacking = known & np.isnan(terms[name]).any(axis=1)
        known = known & ~lacking
        if not known.any():
            raise InputError(f"No compared ROI has a value of '{name}'. Do not adjust for it.")
        if lacking.any():
            subjects = counted(design.subject[lacking].nunique(), "subject")
            notes.append(f"ROIs with no {name} are left out: {lacking.sum()}, of {subjects}.")
    return known.to_numpy(), notes, terms


def _terms(design: Design, name: str, *, as_category: bool) -> np.ndarray:
    """(ROI, term): a standardised number, or an indicator of each level. NaN where missing."""
    column = design.column(name)
    if column.kind == "category" or as_category:
        codes = column.codes[:, None]
        return np.where(codes < 0, np.nan, codes == np.arange(max(len(column.levels), 1)))
    is_date = column.kind == "date"
    numbers = (column.dates - column.dates.min()).dt.days if is_date else column.numbers
    return ((numbers - numbers.mean()) / (numbers.std(ddof=0) or 1)).to_numpy(float)[:, None]


def _refuse_confounders(units: Units) -> None:
    """A contrast with a lone subject on one side has no test, and so spoils no other."""
    for contrast in units.contrasts if units.adjusters else ():
        x = units.exposure(contrast)
        if not units.step and min((x == 0).sum(), (x == 1).sum()) < 2:
            continue
        strata = units.strata(contrast)

        def tells_apart(names: list[str], strata: list[Stratum] = strata) -> bool:
            for one in strata:
                own = [units.adjusters[name][one.units] for name in names]
                terms = np.column_stack([*own, one.terms[:, -1]])
                if _rank(terms, one.blocks) > _rank(terms[:, :-1], one.blocks):
                    return True
            return not strata

        if not tells_apart(names := list(units.adjusters)):
            guilty = [name for name in names if not tells_apart([name])] or names
            sides = "" if units.step else f" ({contrast[1]} against {contrast[0]})"
            raise InputError(
                f"The effect of '{units.column}'{sides} cannot be told from that of "
                f"{listing(f'{name!r}' for name in guilty)}: knowing the one gives the other. "
                "Remove it from the Covariates, or as the Batch; a difference may then be due to "
                "either."
            )


def _rank(terms: np.ndarray, blocks: np.ndarray | None) -> int:
    """Of the terms together with each block's intercept."""
    blocks = np.zeros(len(terms)) if blocks is None else blocks
    if not terms.size:
        return len(np.unique(blocks))
    centred = terms - pd.DataFrame(terms).groupby(blocks).transform("mean").to_numpy()
    return len(np.unique(blocks)) + int(np.linalg.matrix_rank(centred, tol=1e-7))


def _round_step(spread: float) -> float:
    """The 1, 2 or 5 times a power of ten that is nearest to a standard deviation."""
    if not spread > 0:
        return 1.0
    steps = 10 ** np.floor(np.log10(spread)) * np.array([1, 2, 5, 10])
    return float(steps[np.abs(np.log(steps / spread)).argmin()])
