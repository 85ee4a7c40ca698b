"""`cellecm runs`."""

import argparse
import sys
from pathlib import Path

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import value_text
from cellecm_core.study import Study
from cellecm_core.workspace.runs import Run, runs_of
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.studies import open_saved


class Runs:
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY", type=Path, help="a saved study's folder")

    def execute(self, arguments: argparse.Namespace) -> None:
        saved = SavedStudy.at(arguments.study)
        try:
            whole = open_saved(saved)
        except InputError as error:
            whole = None
            print(f"Note: {error}", file=sys.stderr)
        for run in (runs := runs_of(saved)):
            values = run.cohort_choices.changed() | run.settings.changed()
            settings = "; ".join(f"{name}={value_text(value)}" for name, value in values.items())
            parts = (
                run.record.analysis,
                run.when,
                settings or "default settings",
                _state(run, whole),
            )
            print("\t".join(parts))
        if not runs:
            print(f"{saved.name} has no runs.", file=sys.stderr)


def _state(run: Run, whole: Study | None) -> str:
    if run.record.about or whole is None:
        return f"on the simulation {run.record.about}" if run.record.about else "data unreadable"
    standing = run.standing(whole, run.settings, run.cohort_choices)
    return "current" if standing.is_current else f"outdated. {' '.join(standing.sentences())}"


COMMAND = Runs()
