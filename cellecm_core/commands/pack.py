"""`cellecm pack`."""

import argparse
from pathlib import Path

from cellecm_core.commands.analysis import TerminalProgress
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.progress import listening
from cellecm_core.workspace.store import SavedStudy


class Pack:
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("study", metavar="STUDY", type=Path, help="a saved study's folder")
        parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="a new file")

    def execute(self, arguments: argparse.Namespace) -> None:
        from cellecm_core.workspace.handover import models_of
        from cellecm_core.workspace.packing import pack_study
        from cellecm_core.workspace.studies import open_saved

        saved = SavedStudy.at(arguments.study)
        if arguments.out.exists():
            raise InputError(f"{arguments.out} exists already. Choose another name.")
        models = models_of(open_saved(saved), saved.workspace)
        with listening(TerminalProgress()):
            pack_study(saved, models, arguments.out)
        print(f"Packed {saved.name} with {len(models)} models into {arguments.out}")


COMMAND = Pack()
