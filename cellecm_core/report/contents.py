"""Choosing what goes into a report: the pins, or else everything that has been computed."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from cellecm_core.errors import InputError
from cellecm_core.figures.chart import Chart
from cellecm_core.figures.cohort import cohort_figures
from cellecm_core.figures.graph import graph_figures
from cellecm_core.figures.portable import portable
from cellecm_core.figures.style import Style
from cellecm_core.figures.tissue import TissueView
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.report.analyses import (
    ANALYSES,
    GRAPH_PAPER,
    HIGINE_PAPER,
    Analysis,
    study_style,
)
from cellecm_core.report.codes import name_coder
from cellecm_core.report.document import Report, Section
from cellecm_core.report.graph_methods import graph_methods
from cellecm_core.report.settings import FullReportSettings, ReportSettings
from cellecm_core.study import Study
from cellecm_core.workflow.pins import pinned_figure, pins_of
from cellecm_core.workflow.settings import Settings
from cellecm_core.workflow.stored_settings import LAST_SHOWN, stored_settings
from cellecm_core.workflow.workspace import SavedStudy

_QUICK = ("find_niches", "measure_interactions")
# An option that asks for an analysis which is otherwise too slow to run unasked.
_ASKED_BY = {"classify": "target", "predict_outcomes": "time"}


def build_report(study: Study, saved: SavedStudy | str | None = None, **options: Any) -> Report:
    """`saved` supplies pins, names, settings and finished runs; options given here win."""
    saved = SavedStudy(Path(saved)) if isinstance(saved, str) else saved
    return _Builder(study, FullReportSettings(**options), saved).report()


class _Builder:
    def __init__(self, study: Study, options: ReportSettings, saved: SavedStudy | None) -> None:
        self.study, self.options, self.saved = study, options, saved
        self.code: Callable[[str], str] = name_coder(study) if options.codes else str
        self.methods: dict[str, list[str]] = {}

    def report(self) -> Report:
        study, saved = self.study, self.saved
        cohort = self._section("Cohort", cohort_figures(self._style(GraphSettings())))
        pinned = saved and self.options.pins and pins_of(saved)
        sections = [cohort, *(self._pinned(saved) if saved and pinned else self._computed())]
        methods = self._methods()
        return Report(
            title=self.options.title or self.code(saved.name if saved else study.name),
            facts=self._facts(),
            sections=sections,
            notes=[self.code(note) for note in study.notes],
            methods=methods,
            citations=[GRAPH_PAPER, *[HIGINE_PAPER] * any("HiGINE" in text for text in methods)],
            synthetic=study.synthetic,
            coded=self.options.codes,
        )

    def _pinned(self, saved: SavedStudy) -> Iterator[Section]:
        items = []
        for number, pin in enumerate(pins_of(saved), start=1):
            item = pinned_figure(saved, pin, coded=self.options.codes)
            caption = self.code(pin.caption) or item["caption"]
            items.append({**item, "title": f"Figure {number}. {item['title']}", "caption": caption})
            self._add_methods(f"Figure {number}", pin.methods)
        yield Section("Findings", items)

    def _computed(self) -> Iterator[Section]:
        stored = stored_settings(self.saved, GraphSettings) if self.saved else GraphSettings()
        graph = stored.but(**self.options.given_for(GraphSettings))
        yield self._section("Graph", graph_figures(graph, self._style(graph)))
        self._add_methods("Graph", [graph_methods(self.study, graph)])
        for analysis in ANALYSES.values():
            try:
                result, settings = self._result(analysis, graph)
            except InputError as error:
                if self.options.given_for(analysis.step.settings_type).keys() - dict(graph).keys():
                    raise
                yield Section(analysis.title, [], self.code(f"Not run: {error}"))
                continue
            if result is not None:
                figures = analysis.figures(result, self._style(settings), self.saved)
                yield self._section(analysis.title, figures)
                self._add_methods(analysis.title, analysis.methods(self.study, result, settings))

    def _result(self, analysis: Analysis, graph: GraphSettings) -> tuple[Any, Settings]:
        model = analysis.step.settings_type
        shown = self.saved.read(LAST_SHOWN).get(analysis.name) if self.saved else None
        given = self.options.given_for(model)
        base = model.of(graph) if shown is None else model(**shown)
        asked = _ASKED_BY.get(analysis.name) in given
        quick = analysis.name in _QUICK
        settings = base.but(**given) if asked or quick else base
        result = analysis.stored_result(self.study, settings, self.saved)
        if result is None and (asked or (quick and self.options.run_quick)):
            result = analysis.step(self.study, settings)
        return result, settings

    def _style(self, settings: Settings) -> Style:
        return study_style(self.study, settings, self.saved, self.options.codes)

    def _section(self, title: str, figures: Iterable[Chart | TissueView]) -> Section:
        return Section(title, [portable(f, synthetic=self.study.synthetic) for f in figures])

    def _add_methods(self, user: str, paragraphs: Iterable[str]) -> None:
        for paragraph in paragraphs:
            self.methods.setdefault(paragraph, []).append(user)

    def _methods(self) -> list[str]:
        """Each paragraph once, with the parts of the report that it describes."""
        return [f"{', '.join(users)}: {text}" for text, users in self.methods.items()]

    def _facts(self) -> dict[str, str]:
        study = self.study
        counts = {
            "subjects": study.samples["subject"].nunique(),
            "ROIs": len(study.rois),
            "cells": len(study.cells),
            "cell types": len(study.cell_types),
            "ECM markers": len(study.ecm_markers) * study.has_ecm,
        }
        return {name: f"{count:,}" for name, count in counts.items() if count}
