"""What all commands of the form `cellecm COMMAND DATA --out DIR` share."""

import argparse
import sys
import time
import tomllib
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from tqdm import tqdm

from cellecm_core.analyses.declaration import Analysis
from cellecm_core.analyses.staining.notes import matrix_notes
from cellecm_core.engine.atomic import write_json
from cellecm_core.engine.cluster import dask_cluster
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.flags import add_flags, given_values
from cellecm_core.engine.progress import Listener, listening, stage
from cellecm_core.engine.results_folder import filling
from cellecm_core.engine.settings import Settings, leaves
from cellecm_core.engine.versions import versions
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.io.options import ImportOptions
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.statement import how_read, reading_text
from cellecm_core.workspace.runs import keep_run
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.studies import load_study

S = TypeVar("S", bound=Settings)

RUN_FORMAT_VERSION = 1


class TerminalProgress(Listener):
    """Draws a bar where stderr is a terminal, and keeps each stage's time for `run.json`."""

    def __init__(self) -> None:
        self.started = time.perf_counter()
        self.seconds: dict[str, float] = {}
        self.bar: tqdm | None = None

    def advanced(self, stage: str, done: int, total: int) -> None:
        if total and not done:
            self.bar = tqdm(desc=stage, total=total, leave=False, disable=None)
        elif self.bar is not None:
            self.bar.update(done - self.bar.n)

    def finished(self, stage: str, seconds: float) -> None:
        self.seconds[stage] = round(self.seconds.get(stage, 0) + seconds, 3)
        if self.bar is not None:
            self.bar.close()
            self.bar = None


@dataclass(frozen=True)
class AnalysisCommand(Generic[S]):
    """`write(study, settings, out)` runs the steps, writes the files and returns a summary."""

    settings: type[S]
    write: Callable[[Study, S, Path], str]

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("data", metavar="DATA", help="a folder, a cell table or a saved study")
        parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="for results")
        parser.add_argument(
            "--settings", metavar="FILE", type=Path, help="a TOML file of settings; flags win"
        )
        parser.add_argument(
            "--scheduler", metavar="ADDRESS", help="a Dask scheduler to do the work"
        )
        add_flags(parser, ImportOptions, "reading the data")
        add_flags(parser, DesignSettings, "the cohort and its design", skip=leaves(self.settings))
        add_flags(parser, self.settings, "settings")

    def run(self, study: Study, settings: S, out: Path, saved: SavedStudy | None) -> str:
        return self.write(study, settings, out)

    def provenance(self, study: Study, settings: S) -> dict[str, object]:
        """What `run.json` says of this command beyond its settings."""
        return {}

    def execute(self, arguments: argparse.Namespace) -> None:
        stored = _read_settings_file(arguments.settings) if arguments.settings else {}
        options = {name: stored.pop(name) for name in ImportOptions.model_fields if name in stored}
        options |= given_values(arguments, ImportOptions)
        values = stored | given_values(arguments, self.settings)
        design_only = DesignSettings.model_fields.keys() - leaves(self.settings)
        design = {name: values.pop(name) for name in design_only if name in values}
        design |= {
            n: v for n, v in given_values(arguments, DesignSettings).items() if n in design_only
        }
        settings = self.settings(**values)
        saved = SavedStudy(Path(arguments.data).expanduser().absolute())
        terminal = TerminalProgress()
        cluster = dask_cluster(arguments.scheduler) if arguments.scheduler else nullcontext()
        # Any setting may name a file, as --model does.
        typed = [arguments.data, arguments.settings, *options.values(), *values.values()]
        inputs = [Path(one) for one in typed if isinstance(one, str | Path)]
        inputs += [Path(arguments.data).expanduser()]
        results = filling(arguments.out, arguments.command_name, inputs)
        with listening(terminal), cluster, results as out:
            with stage("Reading"):
                study = load_study(arguments.data, **options, **design)
                study, _ = study.bind(self.settings, settings, {})
            for note in study.notes:
                print(f"Note: {note}", file=sys.stderr)
            print(reading_text(study), file=sys.stderr)
            summary = self.run(study, settings, out, saved if saved.exists else None)
            # Only of clusters that the command made: some never look at the matrix.
            if (
                study.has_ecm
                and "scaling" in settings.flat()
                and ecm_clusters.cached(study, settings)
            ):
                notes = matrix_notes(study, settings)
                print(*(f"Note: {note}\n" for note in notes), sep="", end="", file=sys.stderr)
                study = replace(study, notes=(*study.notes, *notes))
            given = ImportOptions(**options).changed()
            more = self.provenance(study, settings)
            write_run_record(out, study, settings, terminal, import_options=given, **more)
        print(f"{summary}\nResults are in {arguments.out}")


@dataclass(frozen=True)
class DeclaredCommand(AnalysisCommand[Settings]):
    """The command of a declared analysis. On a saved study, a slow one also leaves a run."""

    analysis: Analysis[Any, Any]

    @classmethod
    def of(cls, analysis: Analysis[Any, Any]) -> "DeclaredCommand":
        settings = analysis.command.settings if analysis.command else analysis.settings_type
        return cls(settings, analysis.write, analysis)

    def run(self, study: Study, settings: Settings, out: Path, saved: SavedStudy | None) -> str:
        summary, analysis = self.write(study, settings, out), self.analysis
        if saved and not analysis.is_quick(study, analysis.settings_type.of(settings)):
            with suppress(InputError, OSError):  # The study may be someone else's.
                if (result := analysis.step.cached(study, settings)) is not None:
                    keep_run(saved, analysis, study, settings, result)
        return summary

    def provenance(self, study: Study, settings: Settings) -> dict[str, object]:
        steps = self.analysis.step.lineage(study, settings)
        methods = {step.__name__: step.version for step in steps}
        record: dict[str, object] = {"analysis": self.analysis.id, "methods": methods}
        # The settings may leave the time and the event to be found.
        for outcomes in (
            step(study, settings) for step in steps if step.__name__ == "read_outcomes"
        ):
            record["outcomes"] = outcomes.settings.as_json() | outcomes.stage_values
        return record


def write_run_record(
    out: Path, study: Study, settings: Settings, terminal: TerminalProgress, **more: object
) -> None:
    record = {
        "format": RUN_FORMAT_VERSION,
        "settings": settings.as_json(),
        **more,
        "ecm_markers": study.ecm_markers,
        "design": study.choices.as_json(),
        "seed": settings.flat().get("seed"),
        "versions": versions(),
        "input_digests": study.digests(),
        "reading": how_read(study),
        "notes": study.notes,
        "synthetic": study.synthetic,
        "seconds": terminal.seconds | {"Total": round(time.perf_counter() - terminal.started, 3)},
    }
    write_json(out / "run.json", record)


def _read_settings_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(
            f"{path} is not a UTF-8 TOML file ({error}). Write lines such as n_edge = 5."
        ) from error
