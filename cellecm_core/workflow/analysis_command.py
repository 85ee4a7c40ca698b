"""What all commands of the form `cellecm COMMAND DATA --out DIR` share."""

import argparse
import platform
import sys
import time
import tomllib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tqdm import tqdm

from cellecm_core import __version__
from cellecm_core.errors import InputError
from cellecm_core.io.options import ImportOptions
from cellecm_core.workflow.atomic import filling, write_json
from cellecm_core.workflow.cluster import dask_cluster
from cellecm_core.workflow.flags import add_flags, given_values
from cellecm_core.workflow.progress import Listener, listening, stage
from cellecm_core.workflow.settings import Settings

if TYPE_CHECKING:
    from cellecm_core.study import Study

S = TypeVar("S", bound=Settings)

RUN_FORMAT_VERSION = 1
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "torch", "torch-geometric", "lifelines")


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

    summary: str
    settings: type[S]
    write: Callable[["Study", S, Path], str]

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
        add_flags(parser, self.settings, "settings")

    def run(self, study: "Study", settings: S, out: Path, data: Path) -> str:
        return self.write(study, settings, out)

    def execute(self, arguments: argparse.Namespace) -> None:
        from cellecm_core.workflow.studies import load_study

        stored = _read_settings_file(arguments.settings) if arguments.settings else {}
        options = {name: stored.pop(name) for name in ImportOptions.model_fields if name in stored}
        options |= given_values(arguments, ImportOptions)
        settings = self.settings(**stored | given_values(arguments, self.settings))
        terminal = TerminalProgress()
        cluster = dask_cluster(arguments.scheduler) if arguments.scheduler else nullcontext()
        with listening(terminal), cluster, filling(arguments.out) as out:
            with stage("Reading"):
                study = load_study(arguments.data, **options)
            for note in study.notes:
                print(f"Note: {note}", file=sys.stderr)
            summary = self.run(study, settings, out, Path(arguments.data))
            given = ImportOptions(**options).changed()
            write_run_record(out, study, settings, terminal, import_options=given)
        print(f"{summary}\nResults are in {arguments.out}")


def write_run_record(
    out: Path, study: "Study", settings: Settings, terminal: TerminalProgress, **more: object
) -> None:
    record = {
        "format": RUN_FORMAT_VERSION,
        "settings": settings.model_dump(mode="json"),
        **more,
        "ecm_markers": study.ecm_markers,
        "seed": getattr(settings, "seed", None),
        "versions": versions(),
        "input_digests": study.digests(),
        "notes": study.notes,
        "synthetic": study.synthetic,
        "seconds": terminal.seconds | {"Total": round(time.perf_counter() - terminal.started, 3)},
    }
    write_json(out / "run.json", record)


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"cellecm": __version__, "python": platform.python_version(), **libraries}


def _read_settings_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(
            f"{path} is not a UTF-8 TOML file ({error}). Write lines such as n_edge = 5."
        ) from error
