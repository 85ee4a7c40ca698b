"""The `cellecm` command. Each module of `commands` holds one subcommand."""

import argparse
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from cellecm_core import __version__, commands
from cellecm_core.errors import InputError


def build_parser(only: str = "") -> argparse.ArgumentParser:
    """`only` spares the imports of all other commands."""
    parser = argparse.ArgumentParser(
        prog="cellecm", description="Cell-ECM graphs. With no command, opens the dashboard."
    )
    parser.add_argument("--version", action="version", version=f"cellecm {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only in names else names:
        command = import_module(f"{commands.__name__}.{name}").COMMAND
        subparser = subparsers.add_parser(
            name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(command=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("--") and words[0] not in ("--help", "--version")):
        words.insert(0, "dashboard")
    arguments = build_parser(words[0]).parse_args(words)
    try:
        arguments.command.execute(arguments)
    except (InputError, OSError) as error:
        print(f"cellecm: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
