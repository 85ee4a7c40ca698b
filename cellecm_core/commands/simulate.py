"""`cellecm simulate`."""

import argparse
from pathlib import Path

from cellecm_core.engine.flags import add_flags, given_values
from cellecm_core.simulate.catalogue import SIMULATIONS, SimulationSettings, simulate_study


class Simulate:
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "name", metavar="NAME", choices=SIMULATIONS, help=", ".join(SIMULATIONS)
        )
        parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new folder")
        add_flags(parser, SimulationSettings, "settings")

    def execute(self, arguments: argparse.Namespace) -> None:
        from cellecm_core.commands.analysis import TerminalProgress, write_run_record
        from cellecm_core.engine.progress import listening
        from cellecm_core.simulate.writer import write_simulation

        settings = SimulationSettings(**given_values(arguments, SimulationSettings))
        terminal = TerminalProgress()
        with listening(terminal):
            study = simulate_study(arguments.name, settings.seed)
            write_simulation(study, arguments.out)
        write_run_record(arguments.out, study, settings, terminal, simulation=arguments.name)
        print(f"{len(study.rois)} ROIs with {len(study.cells):,} cells are in {arguments.out}")


COMMAND = Simulate()
