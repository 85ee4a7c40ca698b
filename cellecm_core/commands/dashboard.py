"""`cellecm` alone: the dashboard, for whoever starts it."""

import argparse

from cellecm_core.commands.launcher import run_dashboard


class Dashboard:
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--port", type=int, help="default: the first free port from 8501")
        parser.add_argument("--no-browser", action="store_true", help="only print the address")

    def execute(self, arguments: argparse.Namespace) -> None:
        options = {"server.port": arguments.port, "server.headless": arguments.no_browser or None}
        run_dashboard({name: value for name, value in options.items() if value is not None})


COMMAND = Dashboard()
