"""`python -m benchmarks [SUITE ...]`: each module of `suites` has a `measure(bench)` of rows."""

import argparse
import os
import pkgutil
import platform
import secrets
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Bench


def main():
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(names)}")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: fresh")
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}; {os.cpu_count()} cores; {platform.platform()}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CELLECM_HOME"] = str(Path(scratch) / "home")
        bench = Bench(arguments.seed, Path(scratch))
        for name in arguments.suites or names:
            suite = import_module(f"{suites.__name__}.{name}")
            header = getattr(suite, "HEADER", "| Work | CellECM | Beside | Ratio | Target |")
            print(f"\n## {name}\n\n{header}\n{'|---' * (header.count('|') - 1)}|")
            for row in suite.measure(bench):
                print(row, flush=True)


main()
