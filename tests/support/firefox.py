"""Debian's Firefox, through Mozilla's own driver. Playwright drives only its patched build."""

import shutil
from contextlib import contextmanager

from marionette_driver import Wait
from marionette_driver.marionette import Marionette

from tests.support.dashboard import PATIENCE_MS, free_port


def firefox_path():
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def firefox(folder):
    """Its profile and downloads go into `folder`."""
    preferences = {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    browser = Marionette(
        bin=firefox_path(),
        port=free_port(),
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
        prefs=preferences | {"network.proxy.type": 0},
        startup_timeout=PATIENCE_MS // 1000,
    )
    try:
        browser.start_session()
        browser.timeout.script = PATIENCE_MS / 1000
        browser.set_window_rect(width=1440, height=1000)
        yield browser
    finally:
        browser.cleanup()


def value_of(browser, expression):
    """In the page's own scope."""
    return browser.execute_script(f"return {expression}", sandbox=None)


def until(browser, condition):
    """Waits for a function, or a JavaScript expression, to be true, and returns its value."""
    ask = condition if callable(condition) else lambda: value_of(browser, condition)
    return Wait(browser, timeout=PATIENCE_MS / 1000).until(lambda _: ask(), message=str(condition))
