"""The dashboard answers only to whoever started it."""

import os
import re
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cellecm_core.engine.places import cache_folder, home_folder
from cellecm_core.ui.gate import cookie_for
from cellecm_core.workspace.secret import owner_secret
from tests.report.test_lab import expect_edges, row_of_cells
from tests.safety.routes import NOBODY, ROUTES, SOCKET, download_path, needs_root, refused, statuses
from tests.support import dashboard


@contextmanager
def tunnel(port):
    """Another local port that leads to this one, as `ssh -L` gives."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def forward(near, *_):
        with socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=copy, args=(near, far), daemon=True).start()
            copy(far, near)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), forward)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_address[1]}"
    server.shutdown()


@pytest.mark.browser
def test_the_printed_address_opens_it_and_a_bookmark_outlasts_a_restart(save, tmp_path, tab):
    saved, port = save(row_of_cells(tmp_path / "data", 9)), dashboard.free_port()
    with (
        (tmp_path / "printed").open("w") as printed,
        dashboard.serving(home_folder(), port=port, printed=printed) as address,
    ):
        bookmark = f"{address}/graph?study={saved.id}"
        tab.goto(bookmark)
        expect(tab.get_by_text("only to whoever started it")).to_be_visible()
        secret = re.search(r"secret=(\w+)", (tmp_path / "printed").read_text())[1]
        tab.goto(f"{bookmark}&secret={secret}")
        expect_edges(tab, 8)
        assert secret not in tab.url

        paths = [*ROUTES, download := download_path(tab, address)]
        cookie = {"Cookie": "=".join(cookie_for(secret))}
        assert statuses(address, [download, SOCKET], cookie) == {download: 200, SOCKET: 101}
        assert refused(address, [*paths, "/?secret=", "/?secret=wrong", "/?secret=%C2%B5"])
        assert refused(address, paths, headers={"Cookie": f"{cookie_for(secret)[0]}=wrong"})
        assert refused(address, paths, headers=cookie | {"Origin": "http://127.0.0.1:1"})
    with (
        (tmp_path / "printed").open("w") as printed,
        dashboard.serving(home_folder(), port=port, printed=printed),
        tunnel(port) as near,
    ):
        assert tab.goto(bookmark).ok
        tab.context.clear_cookies()
        tab.goto(f"{near}/graph?secret={secret}")
        expect_edges(tab, 8)


@needs_root
def test_a_second_account_gets_nothing_even_from_the_browsers_command_line(tmp_path, monkeypatch):
    opened = tmp_path / "opened"
    (tmp_path / "browser").write_text(
        f'#!/bin/sh\necho "$1" > {opened}.new; mv {opened}.new {opened}'
    )
    (tmp_path / "browser").chmod(0o700)
    monkeypatch.setenv("DISPLAY", ":99")
    monkeypatch.setenv("BROWSER", str(tmp_path / "browser"))
    with dashboard.serving(tmp_path / "home", "dashboard") as address:
        for _ in range(600):
            time.sleep(0 if opened.exists() else 0.05)
        ticket = opened.read_text().strip().removeprefix(address)
        assert dashboard.shared_secret() not in ticket
        assert refused(address, [*ROUTES, ticket], account=NOBODY)
        assert refused(address, [ticket], account=NOBODY, headers={"X-Forwarded-For": "127.0.0.1"})
        assert statuses(address, [ticket]) == {ticket: 303}
        assert refused(address, [ticket])


@needs_root
@pytest.mark.parametrize("before", ["absent", "world-readable", "holds other things", "default"])
def test_a_second_account_cannot_read_the_workspace_or_cache(before, monkeypatch):
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        monkeypatch.setenv("CELLECM_HOME", "" if before == "default" else f"{parent}/home")
        monkeypatch.setenv("XDG_DATA_HOME", f"{parent}/data")
        monkeypatch.setenv("XDG_CACHE_HOME", f"{parent}/cache")
        public = Path(parent, "home" * (before == "holds other things"), "notes.txt")
        if before in ("world-readable", "holds other things"):
            Path(parent, "home", "studies").mkdir(parents=True)
        public.write_text("x")
        owner_secret()
        files = [home_folder() / "studies" / "study.json", cache_folder() / "result.zip"]
        for file in files:
            file.parent.mkdir(exist_ok=True)
            file.write_text("x")
        script = (
            f"import os, sys; os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY})\n"
            "print(*(path for path in sys.argv[1:] if os.access(path, os.R_OK)))"
        )
        words = [sys.executable, "-S", "-c", script, public, home_folder() / "secret", *files]
        assert subprocess.check_output(words).strip() == os.fsencode(public)


def test_deleting_the_secret_makes_a_new_one(workspace):
    first = owner_secret()
    assert owner_secret() == first and len(first) >= 32
    (workspace.root / "secret").unlink()
    assert owner_secret() != first
