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

expect.set_options(timeout=30_000)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, folder, **environment):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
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
        server.terminate()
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
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found, None))


@pytest.fixture
def page(browser):
    """A page that must end with no script error, no traceback and no request to another host."""
    context, problems = browser.new_context(viewport={"width": 1400, "height": 1100}), []

    def stay_local(route):
        problems.append(route.request.url)
        route.abort()

    context.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), stay_local)
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(str(error)))
    yield page
    assert page.get_by_test_id("stException").count() == 0
    context.close()
    assert not problems
