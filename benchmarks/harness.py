"""Timing our code and a peer's side by side."""

import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs
import psutil

from cellecm_core.engine import cache
from cellecm_core.simulate.catalogue import simulate_study
from cellecm_core.simulate.writer import write_simulation

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "benchmarks" / "peers"
RELEASED = "6dae0b7"


@dataclass(frozen=True)
class Row:
    """One line of the results. `target` is as we state it, such as "20x" or "under 2 s"."""

    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: str = ""
    unit: str = "s"

    def __str__(self):
        theirs = f"{self.peer}: {self.theirs:.3g} {self.unit}" if self.theirs else ""
        ratio = f"{self.theirs / self.ours:.1f}x" if self.theirs else ""
        return f"| {self.work} | {self.ours:.3g} {self.unit} | {theirs} | {ratio} | {self.target} |"


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_gb: float
    output: str


@dataclass
class Bench:
    """What a suite is given: a seed, a scratch folder and the cohorts."""

    seed: int
    scratch: Path

    @cached_property
    def paper_scale(self):
        return self.simulated("paper-scale")

    @cached_property
    def real_data(self):
        return Path(os.environ.get("CELLECM_TEST_DATA") or ROOT.parent / "shared" / "data")

    def simulated(self, name):
        folder = self.scratch / name
        if not folder.exists():
            write_simulation(simulate_study(name, self.seed), folder)
        return folder

    @contextmanager
    def cold(self):
        """An empty workspace and cache, for this process and the commands that it starts."""
        before = os.environ["CELLECM_HOME"]
        with tempfile.TemporaryDirectory(dir=self.scratch) as home:
            os.environ["CELLECM_HOME"] = home
            cache.forget_memory()
            try:
                yield Path(home)
            finally:
                os.environ["CELLECM_HOME"] = before

    def command(self, *words, source=ROOT):
        """Runs `cellecm WORDS --out SCRATCH` as a whole process."""
        shutil.rmtree(out := self.scratch / "out", ignore_errors=True)
        return run_process([sys.executable, "-m", "cellecm_core", *words, "--out", out], source)

    def released(self, *words):
        """The same command of release 0.1.0, cold. Its first call of a kernel compiles it."""
        with self.cold():
            return self.command(*words, source=released_source())

    def peer(self, script, *arguments):
        """Runs a script of `peers/` in the peers' own environment; its last line is JSON."""
        usage = run_process([_peer_python(), PEERS / script, *arguments])
        return json.loads(usage.output.splitlines()[-1]) | {"peak_gb": usage.peak_gb}


def seconds(work, repeats=1):
    """The median time of `work()`."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def run_process(words, folder=ROOT):
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in words], stdout=output, cwd=folder)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        elapsed = time.perf_counter() - started
        if process.returncode:
            raise RuntimeError(f"{words} ended with {process.returncode}")
        output.seek(0)
        return Usage(elapsed, peak / 1e9, output.read())


def released_source():
    """Kept between runs, with its compiled kernels. It uses this environment's libraries."""
    folder = Path(platformdirs.user_cache_dir("cellecm-benchmarks"), RELEASED)
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASED], cwd=ROOT)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder


def _peer_python():
    folder = Path(os.environ.get("CELLECM_PEERS_VENV") or ROOT / ".venv-peers")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
        install = [python, "-m", "pip", "install", "-q", "-r", PEERS / "requirements.txt"]
        subprocess.run(install, check=True)
    return python
