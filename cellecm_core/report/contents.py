"""Choosing what goes into a report: the pins, or else everything that has been computed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from cellecm_core.analyses import registry
from cellecm_core.analyses.cohort.figures import cohort_figures, design_summary
from cellecm_core.analyses.declaration import Analysis, Figure
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings, differences, leaves
from cellecm_core.engine.wording import naming_controls
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.portable import saved_figure
from cellecm_core.plotting.style import Style
from cellecm_core.report.coded_figures import with_lasting_codes
from cellecm_core.report.coded_report import coded_report
from cellecm_core.report.codes import NameCoder, Origin
from cellecm_core.report.document import Report, Section
from cellecm_core.report.settings import FullReportSettings, ReportSettings
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.statement import reading_text
from cellecm_core.workspace.code_book import code_book
from cellecm_core.workspace.pins import has_lasting_codes, pinned_figure, pins_of
from cellecm_core.workspace.results import ready_result
from cellecm_core.workspace.runs import Standing, runs_of
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import (
    CODED,
    LAST_SHOWN,
    SETTINGS,
    cohort_choices,
    following,
    named_for,
    study_style,
)

GRAPH_PAPER = (
    "Ghafoor, Parkinson, Pham, Sutherland and Rattray. Cell-ECM Graphs: A Graph-Based Method for "
    "Joint Analysis of Cells and the Extracellular Matrix. bioRxiv, 2025. "
    "doi:10.1101/2025.06.04.657781"
)
HIGINE_PAPER = (
    "Edgren Schüllerqvist et al. From cells to survival: Hierarchical analysis of cell "
    "inter-relations in multiplex microscopy for lung cancer prognosis. arXiv:2512.08572"
)


def build_report(study: Study, saved: SavedStudy | str | None = None, **options: Any) -> Report:
    """`saved` supplies pins, names, settings and finished runs; options given here win."""
    saved = SavedStudy(Path(saved)) if isinstance(saved, str) else saved
    if saved:
        stored = cohort_choices(saved.read(SETTINGS)).changed()
        study = study.choosing(**stored | study.choices.changed())
    design = {name: options.pop(name) for name in DesignSettings.model_fields if name in options}
    if saved and saved.read(SETTINGS).get(CODED):
        options.setdefault("codes", True)
    cohort, settings = study.choosing(**design), FullReportSettings(**options)
    if not settings.codes:
        return _Builder(cohort, settings, saved, None).report()
    with code_book(saved, cohort) as codes:
        coder = NameCoder(cohort, codes)
        report = _Builder(cohort, settings, saved, coder).report()
        return coded_report(report, coder, cohort, saved)


class _Builder:
    def __init__(
        self,
        study: Study,
        options: ReportSettings,
        saved: SavedStudy | None,
        coder: NameCoder | None,
    ) -> None:
        self.study, self.options, self.saved, self.coder = study, options, saved, coder
        self.methods: dict[str, list[str]] = {}

    def code(self, text: str, origin: Origin = "note") -> str:
        """`coded_report` passes every text; this is for those that need a closer look."""
        return self.coder(text, origin) if self.coder else text

    def report(self) -> Report:
        study, saved = self.study, self.saved
        style = self._coded(Style(study))
        cohort = self._section("Cohort", cohort_figures(style), style, self._design())
        self._add_methods("Data", filter(None, [self.code(reading_text(study))]))
        pinned = saved and self.options.pins and pins_of(saved)
        sections = [cohort, *(self._pinned(saved) if saved and pinned else self._computed())]
        methods = self._methods()
        return Report(
            title=self.code(self.options.title, "typed")
            or ("Report" if self.coder else (saved or study).name),
            facts=self._facts(),
            sections=sections,
            notes=[self.code(naming_controls(note)) for note in study.notes],
            methods=methods,
            citations=[GRAPH_PAPER, *[HIGINE_PAPER] * any("HiGINE" in text for text in methods)],
            synthetic=study.synthetic,
            coded=self.options.codes,
        )

    def _pinned(self, saved: SavedStudy) -> Iterator[Section]:
        items = []
        for number, pin in enumerate(pins_of(saved), start=1):
            item = pinned_figure(saved, pin, coded=self.options.codes)
            if self.coder and not has_lasting_codes(saved, pin):
                item = with_lasting_codes(item, pinned_figure(saved, pin), self.coder)
            title, caption = f"Figure {number}. {item['title']}", self.code(pin.caption, "typed")
            items.append({**item, "title": title, "users_caption": caption})
            self._add_methods(f"Figure {number}", pin.methods)
        yield Section("Findings", items)

    def _computed(self) -> Iterator[Section]:
        for analysis in registry.analyses():
            if analysis.figures is None:
                continue
            try:
                result, settings, remark = self._result(analysis)
            except InputError as error:
                own = self.options.given_for(analysis.settings_type).keys() - leaves(GraphSettings)
                if own or analysis.in_report == "always":
                    raise
                yield Section(analysis.title, [], self.code(naming_controls(f"Not run: {error}")))
                continue
            if result is not None:
                style = self._coded(named_for(result, self._style(settings), self.saved))
                if (figures := analysis.figures(result, style)) or remark:
                    yield self._section(analysis.title, figures, style, remark)
                self._add_methods(analysis.title, analysis.paragraphs(self.study, result, settings))
            elif remark:
                yield Section(analysis.title, [], self.code(remark))

    def _result(self, analysis: Analysis[Any, Any]) -> tuple[Any, Settings, str]:
        """The result or None, its settings, and what the reader should know about it."""
        study, saved, model = self.study, self.saved, analysis.settings_type
        stored, given = saved.read(SETTINGS) if saved else {}, self.options.given_for(model)
        shown = saved.read(LAST_SHOWN).get(analysis.id) if saved else None
        settings = following(model.recorded(shown) if shown else model(), stored)
        settings = settings.from_ids(settings.by_id() | study.choices.by_id())
        if analysis.in_report in ("always", "is quick", *given):
            settings = settings.but(**given)
        unasked = analysis.in_report == "is quick" and self.options.run_quick
        if unasked or analysis.in_report in ("always", *given):
            result = ready_result(saved, analysis, study, settings)
            return analysis.step(study, settings) if result is None else result, settings, ""
        if shown is None and analysis.in_report == "is quick":
            return None, settings, ""
        if shown is not None and analysis.is_quick(study, settings):
            return ready_result(saved, analysis, study, settings), settings, ""
        return self._finished(analysis, settings, shown is not None)

    def _finished(
        self, analysis: Analysis[Any, Any], settings: Settings, was_shown: bool
    ) -> tuple[Any, Settings, str]:
        """Of these settings if there is one, and else the newest run on these data."""
        study, saved = self.study, self.saved
        runs = [r for r in runs_of(saved) if r.record.analysis == analysis.id] if saved else []
        runs = [run for run in runs if not run.record.about]
        for run in sorted(runs, key=lambda run: run.settings != settings):
            changed, older = run.compared_with(study, run.settings)
            if not changed:
                graphs = (GraphSettings.of(own) for own in (run.settings, settings))
                standing = Standing([], differences(*graphs), older)
                return run.result(), run.settings, " ".join(standing.sentences())
        result = None
        with suppress(InputError):  # The study may lack what an analysis that nobody ran needs.
            result = analysis.step.cached(study, settings)
        stale = "Left out, as it was run on other data or another cohort. Run it again."
        return result, settings, stale * bool(runs and was_shown and result is None)

    def _style(self, settings: Settings) -> Style:
        return self._coded(study_style(self.study, settings, self.saved))

    def _coded(self, style: Style) -> Style:
        if not self.coder:
            return style
        names = {label: self.code(name, "typed") for label, name in style.names.items()}
        return replace(style, names=names, coded=True, codes=self.coder.codes)

    def _section(self, title: str, figures: Iterable[Figure], style: Style, remark: str) -> Section:
        return Section(title, [saved_figure(figure, style) for figure in figures], remark)

    def _add_methods(self, user: str, paragraphs: Iterable[str]) -> None:
        for paragraph in paragraphs:
            self.methods.setdefault(paragraph, []).append(user)

    def _methods(self) -> list[str]:
        """Each paragraph once, with the parts of the report that it describes."""
        return [f"{', '.join(users)}: {text}" for text, users in self.methods.items()]

    def _design(self) -> str:
        return self.code(design_summary(self.study))

    def _facts(self) -> dict[str, str]:
        study = self.study
        counts = {
            "subjects": study.design.subject.nunique(),
            "ROIs": len(study.rois),
            "cells": len(study.cells),
            "cell types": len(study.cell_types),
            "ECM markers": len(study.ecm_markers) * study.has_ecm,
        }
        return {name: f"{count:,}" for name, count in counts.items() if count}
