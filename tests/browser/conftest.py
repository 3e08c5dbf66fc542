"""The built book in Chromium. Set BLR_BOOK to the folder that derivations/build.py filled."""

import functools
import http.server
import os
import shutil
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

collect_ignore = ["stand_ins"]  # They run only inside Pyodide, and would replace the real ones.

# Chromium itself calls home unless told not to, and no name may resolve but this machine's.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site():
    """The folder of the book's web pages."""
    html = Path(os.environ.get("BLR_BOOK", "")).resolve() / "html"
    if "BLR_BOOK" not in os.environ or not (html / "index.html").exists():
        pytest.skip("BLR_BOOK does not name a built book")
    return html


@pytest.fixture(scope="session")
def serve():
    """A function that serves a folder on this machine and gives its URL, with no final slash."""
    servers = []

    def start(folder):
        handler = functools.partial(Quiet, directory=folder)
        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=servers[-1].serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def served(site, serve):
    """The site's URL, as in f"{served}/index.html"."""
    return serve(site)


@pytest.fixture(scope="session")
def browser(site):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


def outside(url):
    return urlsplit(url).hostname not in (None, "127.0.0.1")


@pytest.fixture
def new_page(browser):
    """A function that opens a page with Playwright's options. Outside requests are aborted."""
    contexts = []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].route(outside, lambda route: route.abort())
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(new_page):
    """A page on a desktop."""
    return new_page(viewport={"width": 1280, "height": 900})


@pytest.fixture
def phone(new_page):
    """A page on a phone, with touch."""
    return new_page(viewport={"width": 390, "height": 844}, is_mobile=True, has_touch=True)
