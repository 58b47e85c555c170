"""A Chromium page for the tests of the web applications.

With GAZEFOLD_SHOTS set to a directory, the tests save their screenshots there.
"""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
TIMEOUT_MS = 180_000
SCREENSHOT_DIRECTORY = os.environ.get("GAZEFOLD_SHOTS")


@contextmanager
def open_browser_page(address, flags=(), allowed_errors=(), **page_options):
    """Yield a page, and then assert that it requested only `address` and logged no other errors."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*CHROMIUM_FLAGS, *flags])
        page = browser.new_page(**page_options)
        page.set_default_timeout(TIMEOUT_MS)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        assert [url for url in requests if not url.startswith((address, "data:"))] == []
        assert [error for error in errors if not any(text in error for text in allowed_errors)] == []
