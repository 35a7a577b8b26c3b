"""The dashboard in Chromium, beside an empty Streamlit app: python benchmarks/dashboard_speed.py

Name any of start, drags, overview, class and server to run only those. With --against and
a checkout of another version, start and drags take turns with that one.
Times are taken inside the page, from the input to the frame after the change was drawn.
"""

import argparse
import asyncio
import os
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
import psutil
from playwright.async_api import Browser, Page, async_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect

from cpll_core.data.grid import GRID

EMPTY_APP = """import streamlit as st
st.text(f"value {st.select_slider('ε, the chance', [0.01, 0.03, 0.05, 0.1, 0.5], 0.1)}")
"""
QUIET = [
    "--server.headless",
    "true",
    "--browser.gatherUsageStats",
    "false",
    "--server.address",
    "127.0.0.1",
]
START = "?dataset=cifar100&epsilon=0.1"
VIEW = "document.querySelector('.cpll')?.dataset.view"
EMPTY_VIEW = "document.querySelector('[data-testid=stText]')?.textContent"
PICTURES = "document.querySelector('.verdict strong') && document.querySelector('.card img')"
EPSILON = "document.querySelector('.cpll')?.dataset.epsilon"
SUPPLIED = (
    "document.querySelector('.cpll')?.dataset.scenes === '5' && window.Plotly"
    " && !document.querySelector('[data-test-script-state=running]')"
)
OVERVIEW = "Boolean(document.querySelector('.cpll:not(.explore) .plot .trace'))"
TABS = 30
ROUNDS = 3
HERE = Path(__file__).parents[1]
DRAGGED = {
    **{
        f"tab '{tab}'": f"{START}&chart={tab}"
        for tab in ("alpha", "shortfall", "epsilon", "scores")
    },
    "tab 'verified'": "?dataset=cifar10&flips=instance&rule=assisted&chart=verified",
}
SITE = ["--dataset", "cifar100", "--rho", "1", "--score", "aps", "--rule", "cp-pll"]

# Resolves with the time from the next key press until `read` has changed and been painted.
WATCH = """() => { window.took = new Promise((done) => {
  const read = () => %s, before = read();
  addEventListener("keydown", ({ timeStamp }) => {
    const look = () => read() === before
      ? requestAnimationFrame(look) : setTimeout(() => done(performance.now() - timeStamp));
    requestAnimationFrame(look);
  }, { once: true, capture: true });
}); }"""
DRAG = """async (name) => {
  const input = document.querySelector(`.cpll input[name=${name}]`), times = [];
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const shown = () => document.querySelector(".cpll").dataset[name], last = Number(input.max);
  let blanks = 0;
  for (let step = 0; step < 48; step++) {
    const started = performance.now(), before = shown();
    input.value = last - Math.abs(last - (step % (2 * last)));  // there and back
    input.dispatchEvent(new Event("input"));
    await painted();
    times.push(performance.now() - started);
    const plots = [...document.querySelectorAll(".plot")];
    blanks += plots.some((plot) => !plot.querySelector(".trace path"));
    if (shown() === before) throw "not drawn";
    await painted();
  }
  return [times, blanks];
}"""


@contextmanager
def serving(*command: str, checkout: Path = HERE) -> Iterator[tuple[str, psutil.Process]]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    arguments = [sys.executable, "-m", *command, *QUIET, "--server.port", str(port)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    server = psutil.Popen(arguments, stdout=subprocess.DEVNULL, cwd=checkout, env=environment)
    try:
        while not any(link.status == "LISTEN" for link in server.net_connections()):
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}/", server
    finally:
        server.kill()
        server.wait()


async def opened(browser: Browser, address: str, view: str) -> tuple[Page, float]:
    page = await browser.new_page(viewport={"width": 1400, "height": 1000})
    started = time.perf_counter()
    await page.goto(address, wait_until="commit")
    await page.wait_for_function(view, timeout=300_000)
    return page, 1000 * (time.perf_counter() - started)


async def press(page: Page, key: str, view: str) -> float:
    await page.evaluate(WATCH % view)
    await page.keyboard.press(key)
    return await page.evaluate("window.took")


async def choose(page: Page, label: str, title: str) -> float:
    await page.get_by_role("combobox", name=label).click()
    option = page.get_by_role("option", name=title, exact=True)
    await option.hover()
    await asyncio.sleep(2)  # for the scenes at the other ε
    await page.evaluate((WATCH % VIEW).replace("keydown", "pointerup"))
    await option.click()
    return await page.evaluate("window.took")


def show(
    name: str, times: list[float], baseline: float | None = None, of: str = "the empty app"
) -> float:
    median = statistics.median(times)
    spread = f"95% {np.percentile(times, 95):.0f} ms, worst {max(times):.0f} ms"
    ratio = f"; the median is {median / baseline:.2f}× {of}" if baseline else ""
    print(f"{name}: median {median:.0f} ms, {spread}{ratio}", flush=True)
    return median


async def first_paints(
    browser: Browser, view: str, checkout: Path, *command: str
) -> tuple[float, float]:
    """Milliseconds to the first content: from starting the server, and from opening a new tab."""
    started = time.perf_counter()
    with serving(*command, checkout=checkout) as (address, _):
        page, _ = await opened(browser, address, view)
        from_launch = 1000 * (time.perf_counter() - started)
        await page.wait_for_selector("[data-test-script-state=notRunning]", timeout=120_000)
        await page.close()
        page, from_tab = await opened(browser, address, view)
        await page.close()
    return from_launch, from_tab


async def start(browser: Browser, other: Path | None) -> None:
    """The apps take turns, so that a slow minute slows them all."""
    with TemporaryDirectory() as folder:
        (empty_app := Path(folder) / "empty.py").write_text(EMPTY_APP, encoding="utf-8")
        contents = {
            "empty app": (EMPTY_VIEW, HERE, "streamlit", "run", str(empty_app)),
            "first pictures and verdict": (PICTURES, HERE, "dashboard.cli"),
            "first chart": (VIEW, HERE, "dashboard.cli"),
        }
        if other:
            contents["the other's first chart"] = (VIEW, other, "dashboard.cli")
        rounds = [
            [await first_paints(browser, *content) for content in contents.values()]
            for _ in range(ROUNDS)
        ]
    for origin, times in zip(("launch", "a new tab"), np.transpose(rounds), strict=True):
        for name, taken in zip(contents, times, strict=True):
            show(f"{name}, from {origin}", taken.tolist(), statistics.median(times[0]))


async def dragged(page: Page, slider: str) -> list[float]:
    await page.bring_to_front()
    times, blanks = await page.evaluate(DRAG, slider)
    assert not blanks, "a chart was blank during the drag"
    return times


async def drags(browser: Browser, other: Path | None) -> None:
    """Each view's drags follow one of ε in the other version, on its tab 'alpha'."""
    with ExitStack() as stack:
        site = Path(stack.enter_context(TemporaryDirectory()))
        export = [sys.executable, "-m", "dashboard.cli", "export", str(site), *SITE]
        subprocess.run(export, check=True, capture_output=True, cwd=HERE)
        address, _ = stack.enter_context(serving("dashboard.cli"))
        views = {name: address + query for name, query in DRAGGED.items()}
        for name, query in DRAGGED.items():
            if query.startswith(START):
                views[f"site, {name}"] = (site / "index.html").as_uri() + query
        if other:
            address, _ = stack.enter_context(serving("dashboard.cli", checkout=other))
            reference, _ = await opened(browser, address + START, SUPPLIED)
        for name, link in views.items():
            page, _ = await opened(browser, link, SUPPLIED)
            await asyncio.sleep(1)
            slow = show("the other's ε", await dragged(reference, "epsilon")) if other else None
            for slider in ("alpha", "epsilon"):
                show(f"{name}, {slider}", await dragged(page, slider), slow, "the other's ε")
            await page.close()


async def overview(browser: Browser) -> None:
    """Opening Compare, beside a change of cell, each on a server that has computed neither."""
    cold = []
    cached = []
    opening = []
    for _ in range(3):
        with serving("dashboard.cli") as (address, _):
            page, _ = await opened(browser, address + START, SUPPLIED)
            cold.append(await choose(page, "ρ", "10"))
            cached.append(await choose(page, "ρ", "1 (even)"))
            await asyncio.sleep(1)
            await page.evaluate((WATCH % OVERVIEW).replace("keydown", "pointerup"))
            await page.get_by_text("Compare", exact=True).click()
            opening.append(await page.evaluate("window.took"))
            await page.close()
    show("another cell, cached", cached)
    ratio = show("the overview, cold", opening) / show("another cell, cold", cold)
    print(f"the overview takes {ratio:.1f}× a cold change of cell")


async def a_class(browser: Browser) -> None:
    """All tabs move ε at once, on the same cores as the server."""
    with serving("dashboard.cli") as (address, _):
        pages = [(await opened(browser, address + START, SUPPLIED))[0] for _ in range(TABS)]
        for page in pages:
            await page.get_by_role("slider", name="ε, the chance").focus()
        painted = await asyncio.gather(*(press(page, "ArrowLeft", EPSILON) for page in pages))
        errors = sum([await page.get_by_test_id("stException").count() for page in pages])
        print(f"{TABS} tabs: 95% painted in {np.percentile(painted, 95):.0f} ms, {errors} errors")
        await asyncio.gather(*(page.close() for page in pages))


async def ask(link: ClientConnection, **parameters: object) -> float:
    """One rerun over Streamlit's own protocol, with no browser to compete for the cores."""
    request = BackMsg()
    started = time.perf_counter()
    request.rerun_script.query_string = urlencode(parameters)
    await link.send(request.SerializeToString())
    drawn = False
    while (reply := ForwardMsg.FromString(await link.recv())).WhichOneof(
        "type"
    ) != "script_finished":
        drawn |= reply.delta.new_element.WhichOneof("type") == "bidi_component"
    assert drawn
    return 1000 * (time.perf_counter() - started)


async def server_alone() -> None:
    with serving("dashboard.cli") as (address, server):
        stream = address.replace("http", "ws") + "_stcore/stream"
        links = [
            await connect(stream, subprotocols=["streamlit"], max_size=None) for _ in range(TABS)
        ]
        for name, rho in (("opening", 1), ("cold", 10), ("cached", 1)):
            times = await asyncio.gather(
                *(ask(link, dataset="cifar100", epsilon=0.1, rho=rho) for link in links)
            )
            print(f"{TABS} sessions, {name}: 95% answered in {np.percentile(times, 95):.0f} ms")
        for seed in range(3):  # a new seed each time, so that no cache can answer
            for cell in GRID:
                await ask(links[0], **asdict(cell), seed=seed)
            print(
                f"after walk {seed + 1} through the grid: {server.memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )


async def main(parts: list[str], other: Path | None) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = {
            "start": lambda: start(browser, other),
            "drags": lambda: drags(browser, other),
            "overview": lambda: overview(browser),
            "class": lambda: a_class(browser),
            "server": server_alone,
        }
        for part in parts or runs:
            await runs[part]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.parts, arguments.against))
