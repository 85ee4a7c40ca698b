"""A real dashboard server, and Chromium to drive it. Benchmarks use these too."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

from cellecm_core.ui.gate import cookie_for
from cellecm_core.workspace.secret import kept_secret

ROOT = Path(__file__).parents[2]
PATIENCE_MS = 1000 * int(os.environ.get("CELLECM_TEST_PATIENCE_S", 120))


def chromium_path():
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("CELLECM_CHROMIUM") or next(filter(None, found), None)


def shared_secret():
    """One secret for all of this account's test servers, so that any tab can open any of them."""
    folder = Path(platformdirs.user_cache_dir("cellecm-tests"))
    with FileLock(folder / "secret.lock"):
        return kept_secret(folder / "secret")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(
    home, *words, command=(sys.executable, "-m", "cellecm_core"), cwd=ROOT, port=None, printed=None
):
    """Runs the dashboard on a workspace, and yields its address, which a `new_tab` can open.

    printed: a file for its output. It then makes a secret of its own, as for a user.
    """
    if not printed:
        Path(home).mkdir(0o700, parents=True, exist_ok=True)
        Path(home, "secret").touch(0o600)
        Path(home, "secret").write_text(shared_secret())
    port = port or free_port()
    server = subprocess.Popen(
        [*command, *(words or ["--no-browser"]), "--port", str(port)],
        cwd=cwd,
        env={"CELLECM_PREPARE": "0", **os.environ, "CELLECM_HOME": str(home)},
        stdout=printed or subprocess.DEVNULL,
    )
    address = f"http://127.0.0.1:{port}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while True:
            try:
                direct.open(f"{address}/_stcore/health", timeout=5).close()
                break
            except urllib.error.HTTPError:  # A refusal is an answer.
                break
            except OSError:
                assert server.poll() is None and time.monotonic() < deadline, "no server came up"
                time.sleep(0.05)
        yield address
    finally:
        server.kill()
        server.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium_path(), args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


def new_tab(browser, width=1440, height=900, **options):
    """A tab of its own user. `outside_requests` lists whatever it asked of other hosts."""
    context = browser.new_context(viewport={"width": width, "height": height}, **options)
    name, value = cookie_for(shared_secret())
    context.add_cookies([{"name": name, "value": value, "url": "http://127.0.0.1"}])
    tab = context.new_page()
    tab.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    tab.outside_requests, tab.script_errors = [], []

    def note(request):
        url = urlsplit(request.url)
        if url.scheme in ("http", "https") and url.hostname != "127.0.0.1":
            tab.outside_requests.append(request.url)

    tab.on("request", note)
    tab.on("pageerror", lambda error: tab.script_errors.append(str(error)))
    return tab


def settle(tab):
    """Waits until the page has stopped running, and checks that it raised nothing."""
    for _ in range(2):
        tab.wait_for_timeout(350)
        tab.wait_for_selector('[data-testid="stApp"][data-test-script-state="notRunning"]')
    assert not tab.get_by_test_id("stException").all_inner_texts()


def wait_until_sharp(tab):
    """Until every tissue on the page has been drawn with all that its zoom calls for."""
    tab.wait_for_function(
        """() => {
          const viewers = [...(window.cellecmViewers?.values() ?? [])];
          const shown = viewers.flatMap((one) => (one.root.isConnected ? one.canvases : []));
          return shown.length && shown.every(({ canvas }) => canvas.ariaBusy === "false");
        }"""
    )


def go_to(tab, page_title):
    tab.get_by_test_id("stTopNavLink").filter(has_text=page_title).first.click()
    settle(tab)


def nudge_slider(tab, label, key):
    """Moves a slider one step, and returns the seconds until the tissue is painted again."""
    settle(tab)
    canvas = tab.locator("canvas[data-paints]").first
    handle, painted = canvas.element_handle(), canvas.get_attribute("data-paints")
    slider = tab.get_by_test_id("stSlider").filter(has_text=label).get_by_role("slider")
    slider.focus()
    started = time.perf_counter()
    slider.press(key)
    repainted = "([canvas, before]) => canvas.dataset.paints !== before"
    tab.wait_for_function(repainted, arg=[handle, painted])
    return time.perf_counter() - started


def wait_until_shown(tab):
    """Until the page has run to its end, and shows no job in progress."""
    tab.wait_for_function(
        """() => document.querySelector('[data-test-script-state="notRunning"] h3')
            && !document.querySelector('[class*="st-key-cancel-"], [data-stale="true"]')"""
    )


def seconds_to_open(tab, page_title):
    settle(tab)
    before = tab.locator("h3").first.inner_text()
    started = time.perf_counter()
    tab.get_by_test_id("stTopNavLink").filter(has_text=page_title).first.dispatch_event("click")
    tab.wait_for_function("text => document.querySelector('h3')?.innerText != text", arg=before)
    wait_until_shown(tab)
    return time.perf_counter() - started
