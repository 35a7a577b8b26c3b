"""The dashboard in Chromium, beside an empty Streamlit app: python benchmarks/dashboard_speed.py

Times are taken inside the page, from the input to the frame after the change was drawn.
"""

import asyncio
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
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
OVERVIEW = "document.querySelectorAll('.plot .annotation').length > 0"
TABS = 30

# Resolves with the time from the next key press until `read` has changed and been painted.
WATCH = """() => { window.took = new Promise((done) => {
  const read = () => %s, before = read();
  addEventListener("keydown", ({ timeStamp }) => {
    const look = () => read() === before
      ? requestAnimationFrame(look) : setTimeout(() => done(performance.now() - timeStamp));
    requestAnimationFrame(look);
  }, { once: true, capture: true });
}); }"""
DRAG = """async () => {
  const input = document.querySelector(".cpll .slider input"), times = [];
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  let blanks = 0;
  for (let step = 1; step <= 50; step++) {
    const started = performance.now();
    input.value = step / 100;
    input.dispatchEvent(new Event("input"));
    await painted();
    times.push(performance.now() - started);
    const plots = [...document.querySelectorAll(".plot")];
    blanks += plots.some((plot) => !plot.querySelector(".trace path"));
    if (Number(document.querySelector(".cpll").dataset.alpha) !== step / 100) throw "not drawn";
    await painted();
  }
  return [times, blanks];
}"""


@contextmanager
def serving(*command: str) -> Iterator[tuple[str, psutil.Process]]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    arguments = [sys.executable, "-m", *command, *QUIET, "--server.port", str(port)]
    server = psutil.Popen(arguments, stdout=subprocess.DEVNULL)
    try:
        while not any(link.status == "LISTEN" for link in server.net_connections()):
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}/", server
    finally:
        server.terminate()
        server.wait()


async def opened(browser: Browser, address: str, view: str) -> tuple[Page, float]:
    page = await browser.new_page(viewport={"width": 1400, "height": 1000})
    started = time.perf_counter()
    await page.goto(address, wait_until="commit")
    await page.wait_for_function(view, timeout=120_000)
    return page, 1000 * (time.perf_counter() - started)


async def press(page: Page, key: str, view: str = VIEW) -> float:
    await page.evaluate(WATCH % view)
    await page.keyboard.press(key)
    return await page.evaluate("window.took")


async def move_epsilon(page: Page, keys: list[str], view: str = VIEW) -> list[float]:
    await page.get_by_role("slider", name="ε, the chance").focus()
    times = []
    for key in keys:
        await asyncio.sleep(0.4)
        times.append(await press(page, f"Arrow{key}", view))
    return times


async def choose_dataset(page: Page, title: str) -> float:
    await page.get_by_role("combobox", name="Data set").click()
    option = page.get_by_role("option", name=title, exact=True)
    await option.hover()
    await asyncio.sleep(0.4)
    await page.evaluate((WATCH % VIEW).replace("keydown", "pointerup"))
    await option.click()
    return await page.evaluate("window.took")


def show(name: str, times: list[float], baseline: float | None = None) -> float:
    median = statistics.median(times)
    ratio = f", {median / baseline:.1f}× the empty app" if baseline else ""
    print(f"{name}: median {median:.0f} ms, worst {max(times):.0f} ms{ratio}", flush=True)
    return median


async def first_paints(
    browser: Browser, query: str, view: str, *command: str
) -> tuple[list[float], list[float]]:
    """Milliseconds to the first content: from starting the server, and from opening a new tab."""
    from_launch = []
    from_tab = []
    for _ in range(3):
        started = time.perf_counter()
        with serving(*command) as (address, _):
            page, _ = await opened(browser, address + query, view)
            from_launch.append(1000 * (time.perf_counter() - started))
            await page.close()
            page, took = await opened(browser, address + query, view)
            from_tab.append(took)
            await page.close()
    return from_launch, from_tab


async def one_visitor(browser: Browser, empty_app: str) -> None:
    empty = ("streamlit", "run", empty_app)
    bare = await first_paints(browser, "", EMPTY_VIEW, *empty)
    ours = await first_paints(browser, START, VIEW, "dashboard.cli")
    for name, empty_times, times in zip(("launch", "a new tab"), bare, ours, strict=True):
        show(f"first chart, from {name}", times, show(f"empty app, from {name}", empty_times))
    with serving(*empty) as (address, _):
        page, _ = await opened(browser, address, EMPTY_VIEW)
        rerun = show(
            "empty app, rerun", await move_epsilon(page, ["Left", "Right"] * 5, EMPTY_VIEW)
        )
        await page.close()
    with serving("dashboard.cli") as (address, _):
        page, _ = await opened(browser, address + START, VIEW)
        show("ε, cold", await move_epsilon(page, ["Left"] * 3))
        show("ε, cached", await move_epsilon(page, ["Right"] * 3 + ["Left", "Right"] * 3), rerun)
        await choose_dataset(page, "CIFAR-10")
        await page.get_by_role("button", name="New split").click()
        await asyncio.sleep(2)
        show("data set, cold", [await choose_dataset(page, "CIFAR-100")])
        show(
            "data set, cached",
            [await choose_dataset(page, t) for t in ["CIFAR-10", "CIFAR-100"] * 3],
            rerun,
        )
        for chart in ("alpha", "epsilon", "scores"):
            await page.goto(f"{address}{START}&chart={chart}")
            await page.wait_for_function(VIEW)
            times, blanks = await page.evaluate(DRAG)
            show(f"α drag, charts '{chart}', {blanks} blank frames", times)
        await page.close()


async def overview(browser: Browser) -> None:
    """Opening Compare, beside a cold change of ε, each on a server that has computed neither."""
    cold = []
    opening = []
    for _ in range(3):
        with serving("dashboard.cli") as (address, _):
            page, _ = await opened(browser, address + START, VIEW)
            cold += await move_epsilon(page, ["Left"])
            await page.evaluate((WATCH % OVERVIEW).replace("keydown", "pointerup"))
            await page.get_by_text("Compare", exact=True).click()
            opening.append(await page.evaluate("window.took"))
            await page.close()
    ratio = show("the overview, cold", opening) / show("ε, cold", cold)
    print(f"the overview takes {ratio:.1f}× a cold change of ε")


async def a_class(browser: Browser) -> None:
    """The tabs share the machine with the server, so answers are timed on arrival and on paint."""
    with serving("dashboard.cli") as (address, _):
        pages = []
        arrivals = dict[int, float]()
        for tab in range(TABS):
            page = await browser.new_page(viewport={"width": 1400, "height": 1000})

            def note(frame: bytes | str, tab: int = tab) -> None:
                if isinstance(frame, bytes) and b"headline" in frame:
                    arrivals.setdefault(tab, time.perf_counter())

            page.on("websocket", lambda link, note=note: link.on("framereceived", note))
            await page.goto(address + START)
            await page.wait_for_function(VIEW)
            await page.get_by_role("slider", name="ε, the chance").focus()
            pages.append(page)
        for name, key in (("cold", "ArrowLeft"), ("cold", "ArrowLeft"), ("cached", "ArrowRight")):
            await asyncio.sleep(2)
            arrivals.clear()
            started = time.perf_counter()
            painted = await asyncio.gather(*(press(page, key) for page in pages))
            answered = 1000 * (np.array(list(arrivals.values()) or [np.nan]) - started)
            errors = sum([await page.get_by_test_id("stException").count() for page in pages])
            print(
                f"{TABS} tabs, {name}: 95% of {len(arrivals)} answered in "
                f"{np.percentile(answered, 95):.0f} ms "
                f"and painted in {np.percentile(painted, 95):.0f} ms, {errors} errors",
                flush=True,
            )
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
        for name, epsilon in (("opening", 0.1), ("cold", 0.05), ("cached", 0.1)):
            times = await asyncio.gather(
                *(ask(link, dataset="cifar100", epsilon=epsilon) for link in links)
            )
            print(f"{TABS} sessions, {name}: 95% answered in {np.percentile(times, 95):.0f} ms")
        for seed in range(5):  # a new seed each time, so that no cache can answer
            for cell in GRID:
                await ask(links[0], **asdict(cell), seed=seed)
            print(
                f"after walk {seed + 1} through the grid: {server.memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )


async def main(parts: list[str]) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with TemporaryDirectory() as folder:
            (empty_app := Path(folder) / "empty.py").write_text(EMPTY_APP, encoding="utf-8")
            if "visitor" in parts:
                await one_visitor(browser, str(empty_app))
        if "overview" in parts:
            await overview(browser)
        if "class" in parts:
            await a_class(browser)
        if "server" in parts:
            await server_alone()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["visitor", "overview", "class", "server"]))
