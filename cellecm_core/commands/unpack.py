"""`cellecm unpack`."""

import argparse
from pathlib import Path

from cellecm_core.workspace.store import Workspace


class Unpack:
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path, help="a .cellecm file")

    def execute(self, arguments: argparse.Namespace) -> None:
        from cellecm_core.workspace.packing import unpack_study

        saved = unpack_study(arguments.file, Workspace.default())
        print(
            f"The dashboard now opens on {saved.name}. As DATA for commands it is\n{saved.folder}"
        )


COMMAND = Unpack()
