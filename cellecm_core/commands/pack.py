"""`cellecm pack`."""

import argparse
from pathlib import Path

from cellecm_core.errors import InputError
from cellecm_core.workflow.analysis_command import TerminalProgress
from cellecm_core.workflow.progress import listening
from cellecm_core.workflow.workspace import SavedStudy, Workspace


class Pack:
    summary = "Pack a saved study with its files, results and models into one file."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY", type=Path, help="a saved study's folder")
        parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="a new file")

    def execute(self, arguments: argparse.Namespace) -> None:
        from cellecm_core.workflow.packing import models_of, pack_study
        from cellecm_core.workflow.studies import open_saved

        saved = SavedStudy(arguments.study.absolute())
        if not saved.exists:
            raise InputError(
                f"{arguments.study} is not a saved study. Open the data in the dashboard; "
                '"Reproduce this page" then shows the saved study\'s folder.'
            )
        if arguments.out.exists():
            raise InputError(f"{arguments.out} exists already. Choose another name.")
        models = models_of(open_saved(saved), Workspace(saved.folder.parents[1]))
        with listening(TerminalProgress()):
            pack_study(saved, models, arguments.out)
        print(f"Packed {saved.name} with {len(models)} models into {arguments.out}")


COMMAND = Pack()
