import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from cpll_core import load_run, save_run

PATIENCE_MS = 60_000  # for a busy machine
expect.set_options(timeout=PATIENCE_MS)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, folder, port=0, **environment):
    with socket.socket() as free:
        free.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        free.bind(("127.0.0.1", port))
        port = free.getsockname()[1]
    folders = {"CPLL_DATA": str(folder / "data"), "CPLL_RUNS": str(folder / "runs")}
    environment = os.environ | folders | {"STREAMLIT_SERVER_PORT": str(port)} | environment
    server = subprocess.Popen([*command, "--server.headless", "true"], env=environment, cwd=folder)
    try:
        while not listening(port):
            assert server.poll() is None, "the dashboard stopped"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", server.pid
    finally:
        server.kill()  # a graceful stop would wait for a page that is still loading
        server.wait()


@pytest.fixture(scope="session")
def serve():
    return serving


@pytest.fixture(scope="session")
def dashboard(tmp_path_factory):
    """A server with no data cache, and one run of the user's own on CIFAR-100."""
    folder = tmp_path_factory.mktemp("dashboard")
    logits = np.log(load_run("cifar100", "proden", 0.1, source="shipped").probs)
    save_run("cifar100", "mine", epsilon=0.1, logits=2 * logits, epochs=7, folder=folder / "runs")
    with serving([sys.executable, "-m", "dashboard.cli"], folder) as (address, _):
        yield address


@pytest.fixture(scope="session")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    no_other_host = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found, None), args=[no_other_host])


@pytest.fixture(scope="session")
def window(browser):
    """All pages share it, and so its cache of scripts. Each still has its own visit."""
    context = browser.new_context(viewport={"width": 1400, "height": 1100})
    context.set_default_timeout(PATIENCE_MS)
    return context


@pytest.fixture
def page(window):
    """A page that must end with no script error, no traceback and no request to another host."""
    page = window.new_page()
    errors = []
    hosts = set()
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    yield page
    tracebacks = page.get_by_test_id("stException").count()
    for opened in window.pages:
        opened.close()
    assert (errors, tracebacks, hosts - {"127.0.0.1", None}) == ([], 0, set())
