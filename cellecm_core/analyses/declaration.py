"""An analysis, declared once. Its command, report section, recipe and runs derive from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import pandas as pd

from cellecm_core.analyses.features.family import Family
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.graphs.methods import graph_methods
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import R, S, Step
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.io.results import write_tables
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.study import Study

Figure = Chart | TissueView


@dataclass(frozen=True)
class Command:
    """For a command that takes more than its step's settings, or writes more than its tables.

    write: runs the analysis, writes into the folder, and returns what to print.
    """

    settings: type[Settings]
    write: Callable[[Study, Any, Path], str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis(Generic[S, R]):
    """id: names its stored runs, and so never changes.
    page: where its runs are offered.
    is_quick: whether a page computes it at once, and not as a job.
    needs: analyses under it that may be slow. Each is then a job, and a run, of its own.
    tables: what its command writes, by file name without .csv.
    features: its rows of the feature table; a step that does not read the comparison.
    families: how those features read, and look on the tissue.
    figures: those of the report. Any that lay the result over the tissue heed `same_tissue`.
    on_graph: whether the graph's methods go before its own.
    in_report: a full report runs it "always", or if it "is quick", or if the named option is given.
        Otherwise it is there once it has been run.
    function: what Python users call, where that is not the step.
    upgrades: each takes a stored result from one schema to the next, as `read_record` gives it.
    """

    id: str
    title: str
    page: str
    step: Step[S, R]
    is_quick: Callable[[Study, S], bool] = lambda study, settings: False
    needs: Callable[[S], Sequence["Analysis[Any, Any]"]] = lambda settings: ()
    tables: Callable[[R], Mapping[str, pd.DataFrame]] = lambda result: {}
    summary: Callable[[R], str] = lambda result: ""
    features: Step[Any, Features] | None = None
    families: Sequence[Family] = ()
    figures: Callable[[R, Style], Sequence[Figure]] | None = None
    methods: Callable[[R], str] = lambda result: ""
    on_graph: bool = True
    in_report: str = ""
    command: Command | None = None
    function: Callable[..., R] | None = None
    upgrades: Sequence[Callable[[Any], Any]] = ()

    @property
    def settings_type(self) -> type[S]:
        return self.step.settings_type

    @property
    def schema(self) -> int:
        return 1 + len(self.upgrades)

    def paragraphs(self, study: Study, result: R, settings: Settings) -> list[str]:
        """Of a report's methods."""
        graph = graph_methods(study, GraphSettings.of(settings)) if self.on_graph else ""
        return [text for text in (graph, self.methods(result)) if text]

    def write(self, study: Study, settings: Settings, out: Path) -> str:
        if self.command:
            return self.command.write(study, settings, out)
        result = self.step(study, settings)
        write_tables(out, self.tables(result))
        return self.summary(result)


def always_quick(study: Study, settings: Settings) -> bool:
    return True
