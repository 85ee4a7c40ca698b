"""The installed package, away from the checkout. Its dependencies are borrowed from this venv."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.support import dashboard


def run(*words, cwd=None):
    return subprocess.run(
        [str(word) for word in words], cwd=cwd, check=True, capture_output=True, text=True
    )


@pytest.mark.browser
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_opens_the_app_on_loopback(source, tmp_path, tab):
    checkout = tmp_path / "checkout"
    for name in run(
        "git", "ls-files", "-co", "--exclude-standard", cwd=dashboard.ROOT
    ).stdout.splitlines():
        if (dashboard.ROOT / name).is_file():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(dashboard.ROOT / name, checkout / name)
    pip = sys.executable, "-m", "pip"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, checkout)
        (requirement,) = tmp_path.glob("cellecm-*.whl")
    else:
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.org"
        for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
            run("git", *identity, *words, cwd=checkout)
        requirement = f"git+{checkout.as_uri()}"
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    site = Path(run(python, "-c", "import site; print(site.getsitepackages()[0])").stdout.strip())
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        requirement,
    )
    shutil.rmtree(checkout)
    listing = "from cellecm_core.models.store import *; print(list_models()[-1].path)"
    assert Path(run(python, "-c", listing, cwd=tmp_path).stdout.strip()).is_relative_to(site)

    command = [python.with_name("cellecm")]
    with dashboard.serving(tmp_path / "home", command=command, cwd=tmp_path) as address:
        tab.goto(f"{address}/graph")
        expect(tab.locator("canvas[data-paints]")).to_be_visible()
        expect(tab.get_by_test_id("stTopNavLink").filter(has_text="Report").first).to_be_attached()
        (server,) = [
            child for child in psutil.Process().children() if str(command[0]) in child.cmdline()
        ]
        sockets = server.net_connections()
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        assert {socket.raddr.ip for socket in sockets if socket.raddr} <= {"127.0.0.1"}
