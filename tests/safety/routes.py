"""Asking a test's own server for each kind of route, as a program without a browser would."""

import json
import os
import subprocess
import sys

import pytest

from cellecm_core.ui.windows import WINDOW_PATH
from tests.support.dashboard import settle

NOBODY = 65534
needs_root = pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="needs root")

# The interpreter may lie where `nobody` cannot read, so it changes account after its imports.
_ASK = """
import encodings.idna, http.client, json, os, sys
port, paths, headers, account = json.loads(sys.argv[1])
if account:
    os.setgroups([]); os.setgid(account); os.setuid(account)
socket = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
          "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
found = {}
for path in paths:
    server = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    method = "PUT" if "upload_file" in path else "POST" if "window" in path else "GET"
    server.request(method, path, headers=headers | (socket if "stream" in path else {}))
    found[path] = server.getresponse().status
print(json.dumps(found))
"""
SOCKET = "/_stcore/stream"
ROUTES = ("/", "/graph", SOCKET, "/_stcore/health", "/_stcore/metrics", "/_stcore/upload_file/a/b")
ROUTES += (WINDOW_PATH,)


def statuses(address, paths=ROUTES, headers=None, account=None):
    request = [int(address.rpartition(":")[2]), list(paths), headers or {}, account]
    command = [sys.executable, "-S", "-c", _ASK, json.dumps(request)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def refused(address, paths=ROUTES, **options):
    return set(statuses(address, paths, **options).values()) == {403}


def window_status(tab, of_tab):
    """The answer when one tab asks for the tissue that another has on its Graph page."""
    token = of_tab.wait_for_function("window.cellecmViewers?.get('graph')?.latest.source.token")
    request = {"method": "POST", "body": json.dumps({"token": token.json_value(), "kind": "whole"})}
    return tab.evaluate("async (ask) => (await fetch(...ask)).status", [WINDOW_PATH, request])


def download_path(tab, address):
    """Downloads the first figure's numbers, and returns where the server has them."""
    settle(tab)
    tab.get_by_role("button", name="Save").first.click()
    tab.get_by_role("button", name="PNG").wait_for()
    settle(tab)  # The menu runs again once it knows the zoom.
    with tab.expect_download() as download:
        tab.get_by_role("button", name="CSV", exact=True).click()
    assert download.value.path().stat().st_size
    tab.keyboard.press("Escape")
    return download.value.url.removeprefix(address)
