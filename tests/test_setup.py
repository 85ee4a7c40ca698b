"""scripts/setup with stand-ins for Python and pip, and what a fresh installation does first."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from cellecm_core.commands import prepare
from cellecm_core.ui import preload
from cellecm_core.workspace import jobs
from tests.support.dashboard import ROOT

PYTHON = """#!/bin/sh
case $1 in
    scripts/check_python.py) {verdict} ;;
    -m) echo "venv by {name}" >> log
        rm -rf .venv && mkdir -p .venv/bin && ln -s {path} .venv/bin/python
        {{ cat tools/pip; echo "# $(pwd -P)/.venv/bin/python"; }} > .venv/bin/pip
        printf '#!/bin/sh\\necho cellecm "$@" >> log' > .venv/bin/cellecm
        chmod +x .venv/bin/pip .venv/bin/cellecm ;;
esac
"""
PIP = """#!/bin/sh
shift 3
echo pip "$@" >> log
case "$*" in $PIP_FAILS_ON) exit 1 ;; esac
"""
INSTALL, PREPARE = "pip -r requirements.txt -e .", "cellecm prepare"


class Checkout:
    """Its PATH holds the stand-ins and a few shell tools, so nothing real is installed."""

    def __init__(self, folder):
        self.folder, self.bin = folder / "a checkout", folder / "bin"
        for name in ("scripts", "tests"):
            (self.folder / name).mkdir(parents=True)
        for name in ("scripts/setup", "requirements.txt", "tests/requirements.txt"):
            shutil.copy(ROOT / name, self.folder / name)
        (self.folder / "pyproject.toml").touch()
        (self.folder / "tools").mkdir()
        (self.folder / "tools" / "pip").write_text(PIP)
        self.bin.mkdir()
        tools = "bash dirname cat cksum grep sed ls tail rm mkdir ln chmod"
        for name in tools.split():
            (self.bin / name).symlink_to(shutil.which(name))
        self.program("uname", "#!/bin/sh\necho Darwin")

    def program(self, name, text):
        (self.bin / name).write_text(text)
        (self.bin / name).chmod(0o755)

    def python(self, name, fits=True):
        verdict = f"echo {self.bin / name}" if fits else "echo It is too new. >&2; exit 1"
        self.program(name, PYTHON.format(name=name, path=self.bin / name, verdict=verdict))

    def setup(self, *words, status=0, **variables):
        """What the stand-ins were asked to do."""
        (self.folder / "log").write_text("")
        variables = {"PATH": str(self.bin), "PIP_FAILS_ON": "nothing", **variables}
        command = [self.folder / "scripts" / "setup", *words]
        self.last = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert self.last.returncode == status, self.last.stderr
        return (self.folder / "log").read_text().splitlines()


@pytest.fixture
def checkout(tmp_path):
    made = Checkout(tmp_path)
    made.python("python3")
    return made


def test_a_python_that_fits_is_found_or_the_reason_given(checkout):
    checkout.python("python3", fits=False)
    assert checkout.setup(status=1) == []
    assert "It is too new" in checkout.last.stderr
    checkout.python("python3.12")
    assert checkout.setup(status=1, PYTHON="python3") == []
    assert checkout.setup() == ["venv by python3.12", INSTALL, PREPARE]


def test_no_work_is_repeated_until_the_requirements_change(checkout):
    assert "pip -r tests/requirements.txt -e ." in checkout.setup("tests/requirements.txt")
    assert checkout.setup() == checkout.setup("tests/requirements.txt", PYTHON="python3") == []
    (checkout.folder / "pyproject.toml").write_text("changed")
    assert checkout.setup() == [INSTALL, PREPARE]


def test_a_failed_attempt_is_resumed_or_made_again_with_another_python(checkout):
    checkout.python("python3.13")
    for _ in range(2):
        assert checkout.setup(status=1, PIP_FAILS_ON="*")[-1] == INSTALL
    assert checkout.setup(PYTHON="python3.13") == ["venv by python3.13", INSTALL, PREPARE]
    assert checkout.setup() == []


@pytest.mark.parametrize("mishap", ["cut short", "moved", "its Python is gone"])
def test_a_broken_environment_is_made_again(checkout, mishap):
    checkout.setup()
    checkout.python("python3.11")
    if mishap == "moved":
        checkout.folder = checkout.folder.rename(checkout.folder.with_name("elsewhere"))
    else:
        (
            checkout.folder / ".venv/bin/pip" if mishap == "cut short" else checkout.bin / "python3"
        ).unlink()
    made, *rest = checkout.setup()
    assert made.startswith("venv by")
    assert rest == [INSTALL, PREPARE]


@pytest.mark.parametrize(
    ("has_gpu", "variables", "attempts"),
    [
        (False, {}, 1),
        (False, {"PIP_FAILS_ON": "*+cpu"}, 2),
        (False, {"PIP_FAILS_ON": "*+cpu*"}, 2),
        (False, {"CELLECM_GPU": "1"}, 0),
        (True, {}, 0),
    ],
)
def test_linux_without_a_gpu_tries_the_small_pytorch_first(checkout, has_gpu, variables, attempts):
    checkout.program("uname", "#!/bin/sh\necho Linux")
    checkout.program("nvidia-smi", f"#!/bin/sh\nexit {int(not has_gpu)}")
    _, *tried, install, _ = checkout.setup(**variables)
    assert install == INSTALL
    assert ["+cpu" in line for line in tried] == [True] * attempts
    assert not any("--index-url" in line for line in tried[:1])


@pytest.mark.parametrize(
    ("python", "system", "machine", "release", "fits"),
    [
        ("3.11.0", "Linux", "x86_64", "2.28", True),
        ("3.14.2", "Darwin", "arm64", "14.0", True),
        ("3.10.13", "Linux", "x86_64", "2.36", False),
        ("3.15.0", "Linux", "x86_64", "2.36", False),
        ("3.12.1", "Linux", "x86_64", "2.17", False),
        ("3.12.1", "Linux", "aarch64", "", False),
        ("3.12.1", "Darwin", "arm64", "13.6.1", False),
        ("3.12.1", "Darwin", "x86_64", "15.1", False),
    ],
)
def test_which_systems_fit(monkeypatch, capsys, python, system, machine, release, fits):
    facts = {"python_version": python, "system": system, "machine": machine, "platform": "this"}
    for name, value in (facts | {"libc_ver": ("", release), "mac_ver": (release,)}).items():
        monkeypatch.setattr(platform, name, lambda value=value: value)
    if fits:
        runpy.run_path(ROOT / "scripts" / "check_python.py")
        assert Path(capsys.readouterr().out.strip()).is_file()
    else:
        with pytest.raises(SystemExit, match="CellECM needs"):
            runpy.run_path(ROOT / "scripts" / "check_python.py")


def test_help_survives_a_code_page_without_mu():
    words = [sys.executable, "-m", "cellecm_core", "graph", "--help"]
    printed = subprocess.check_output(words, env=os.environ | {"PYTHONIOENCODING": "cp932"})
    assert " um" in printed.decode("cp932").replace("(", " ")


def test_on_windows_a_job_gets_a_console_of_its_own(monkeypatch):
    for name, flag in (("CREATE_NO_WINDOW", 0x8000000), ("CREATE_NEW_PROCESS_GROUP", 0x200)):
        monkeypatch.setattr(subprocess, name, flag, raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert jobs._apart_from_the_console() == {"creationflags": 0x8000200}


def test_preparing_happens_once_and_opens_no_study(workspace, monkeypatch, small_lung_folder):
    from cellecm_core.analyses.graphs.declaration import GRAPH
    from cellecm_core.analyses.recovery import recover
    from cellecm_core.cli import main
    from cellecm_core.graph.clusters import ecm_clusters
    from cellecm_core.workspace import demos
    from cellecm_core.workspace.studies import open_saved

    started = []
    monkeypatch.setattr(demos, "DEMOS", {"demo": "Demo"})
    monkeypatch.setattr(recover, "recover_regions", lambda study: None)
    shutil.copytree(small_lung_folder, workspace.root / "studies" / "demo" / "files")
    monkeypatch.setenv("CELLECM_PREPARE", "1")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", lambda words, **options: started.append(words))
        prepare.prepare_in_background()
    assert main(started.pop()[3:-1]) == 0
    assert prepare.is_prepared()
    assert workspace.recent_studies() == []
    assert ecm_clusters.cached(open_saved(demos.saved_demo(workspace)), GRAPH.settings_type())


def test_modules_are_preloaded_only_between_pages(monkeypatch):
    imported = threading.Event()
    monkeypatch.setenv("CELLECM_PREPARE", "1")
    monkeypatch.setattr(preload, "_MODULES", ["any"])
    monkeypatch.setattr(preload, "import_module", lambda name: imported.set())
    preloader = preload._Preloader()
    with preloader.paused():
        with preloader.paused():
            pass
        time.sleep(0.05)
        assert not imported.is_set()
    assert imported.wait(30)
