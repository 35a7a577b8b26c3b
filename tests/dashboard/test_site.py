"""The static site, from disk and from a host, against the library's own numbers."""

import shutil
import subprocess
import sys
from dataclasses import fields, replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qsl, urlencode

import pytest
from playwright.sync_api import expect

from cpll_core.cli import main as cpll
from cpll_core.runs.catalog import list_runs
from dashboard.model.caching import current_catalog
from dashboard.model.state import View, parse
from dashboard.site import cli
from dashboard.site.cli import main
from dashboard.site.installing import install
from dashboard.site.pages import site_page
from dashboard.web.assets import PLOTLY_PATH
from tests.dashboard.looking import (
    ALPHA,
    EPSILON,
    assert_on_screen,
    assert_shows_the_librarys_numbers,
    painted,
    visitor,
)

NARROW = ["--dataset", "fashion-mnist", "--epsilon", "0.5", "0.7", "--profile", "frozen"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host") / "course" / "week 3"
    command = [sys.executable, "-m", "dashboard.cli", "export", folder, *NARROW]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "Exporting: 100%" in done.stderr
    return folder


@pytest.fixture(params=["disk", "host"])
def address(request, site):
    handler = partial(SimpleHTTPRequestHandler, directory=site.parents[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        hosted = f"http://127.0.0.1:{server.server_port}/course/week%203/"
        yield hosted if request.param == "host" else (site / "index.html").as_uri()
        server.shutdown()


def test_explore_shows_the_librarys_numbers_and_its_links_can_be_shared(page, address):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(address)
    assert_shows_the_librarys_numbers(page, 0.5, 0.1)
    assert_on_screen(page, ".plot:has(.trace)", 2)
    page.get_by_label("Score").select_option("lac")
    page.get_by_label("Rule").select_option("debiased")
    page.locator(EPSILON).fill("1")
    page.locator(ALPHA).fill("24")
    painted(page, "alpha=0.25")
    page.goto(page.url)
    assert_shows_the_librarys_numbers(page, 0.7, 0.25, score="lac", rule="debiased")
    for name in ("Compare", "Learn", "Explore"):
        page.get_by_role("button", name=name, exact=True).click()
        expect(page.locator("nav [aria-pressed=true]").first).to_have_text(name)
        expect(page.locator(".messages")).to_be_empty()
    assert_shows_the_librarys_numbers(page, 0.7, 0.25, score="lac", rule="debiased")
    page.evaluate("history.go(-4)")
    assert_shows_the_librarys_numbers(page, 0.5, 0.1, score="lac")


# For each parameter, values that the dashboard takes, beyond its default
TRIED = {
    "page": "learn images", "dataset": "cifar10", "rho": "10", "epsilon": "0.7 0.9",
    "training_seed": "1", "methods": "pico", "focus": "pico", "alpha": "0.25 0.255",
    "score": "lac raps", "rule": "debiased mean", "seed": "1",
    "calibration_size": "100", "calibration_epsilon": "0.2",
    "flips": "noisy instance human", "keep_top": "true 0", "class_conditional": "1",
    "chart": "scores verified", "compare": "rules", "show": "miss", "label": "1", "sheet": "2",
    "image": "99999", "step": "4", "table": "2", "script_cut": "true", "candidates": "instance",
    "people": "3", "verified": "50", "confidence": "0.9", "temperature": "fitted 2",
    "slice": "moderate", "splits": "1", "lesson_epsilon": "0.2", "profile": "paper",
    "offsets": "true", "baselines": "true",
}  # fmt: skip
OPEN = """async (query) => {
  history.replaceState({}, "", query);
  await site.open();
  const [messages, root] = document.querySelectorAll(".messages, .cpll");
  return [messages.textContent, root.panel.view];
}"""


def test_every_parameter_gives_the_dashboards_view_or_a_notice(page, site):
    assert set(TRIED) == {field.name for field in fields(View)}
    page.goto((site / "index.html").as_uri())
    first = visitor().view.parameters()
    cases = [(name, text) for name, texts in TRIED.items() for text in [*texts.split(), "junk"]]
    met = set()
    for name, text in [*cases, *first.items()]:
        notice, link = page.evaluate(OPEN, f"?{urlencode({name: text})}")
        if f"{name}={text}," in notice:
            continue
        met.add(name)
        view, refused = parse({name: text}, current_catalog())
        shown = visitor(**dict(parse_qsl(link[1:]))).view
        assert (shown, refused) == (replace(view, focus=view.focus or "proden"), []), (name, text)
    assert met >= {"page", "dataset", "epsilon", "focus", "alpha", "score", "rule", "chart", "step"}


def test_it_has_the_lesson_and_the_overview_and_names_what_it_lacks(page, site, capsys):
    page.goto(f"{(site / 'index.html').as_uri()}?page=learn&step=5&seed=<b>4</b>")
    expect(page.locator(".messages")).to_contain_text("does not have seed=<b>4</b>")
    page.get_by_role("button", name="Next:").click()
    expect(page.locator(".lesson h2")).to_have_text("6. The failure")
    page.get_by_role("button", name="Compare").click()
    cpll(["compare", *NARROW])
    expect(page.locator(".lead").first).to_have_text(capsys.readouterr().out.splitlines()[0])
    expect(page.locator(".plot .ytick")).to_have_count(5)


def test_cifars_pictures_and_the_votes_go_in_only_when_asked_for(tmp_path, made_up_votes, capsys):
    cell = ["--dataset", "cifar10", "--rho", "1", "--method", "cwe", "--score", "lac"]
    assert main([str(tmp_path / "out"), *cell, "--pictures"]) == 1
    assert "cpll data download cifar10" in capsys.readouterr().err
    cpll(["data", "import", "cifar10h", str(made_up_votes)])
    assert main([str(tmp_path / "out"), *cell, "--candidates", "human"]) == 1
    assert "need --votes" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_baselines_go_in_only_when_named(tmp_path, monkeypatch):
    runs = list_runs().query("source == 'shipped' and method in ('proden', 'pico')")
    monkeypatch.setattr(cli, "list_runs", lambda: runs.replace({"method": {"pico": "cc"}}))
    exported = []
    monkeypatch.setattr(cli, "export_site", lambda contents, *_: exported.append(contents))
    (tmp_path / "cpll").mkdir()
    for more in ([], ["--method", "proden", "cc"]):
        assert main([str(tmp_path), *NARROW, *more]) == 0
    found = [({run.method for run in c.catalog.entries}, c.has_baselines) for c in exported]
    assert found == [({"proden"}, False), ({"proden", "cc"}, True)]


def test_it_overwrites_no_page_but_its_own(tmp_path, capsys):
    (tmp_path / "index.html").write_text("my course")
    assert main([str(tmp_path), *NARROW]) == 1
    assert "not an earlier result of this kind" in capsys.readouterr().err
    assert (tmp_path / "index.html").read_text() == "my course"


def test_a_second_export_deletes_its_own_stale_scripts_and_nothing_else(site, tmp_path):
    target = shutil.copytree(site, tmp_path / "site")
    earlier = set((target / "cpll").iterdir())
    mine = [target / "cpll" / name for name in ("notes.txt", "0123456789ab.js", "plotly-1.min.js")]
    for path in mine:
        path.write_text("mine")
    edited = (target / "index.html").read_text("utf-8") + "<p>Week 3</p>"
    (target / "index.html").write_text(edited, "utf-8")
    (scene := tmp_path / "abcdefabcdef.js").write_text("new")
    with pytest.warns(UserWarning, match="kept as"):
        install(site_page({"rows": [["explore", scene.stem]]}), [scene], target)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert [path.read_text("utf-8") for path in target.glob("index.html.*")] == [edited]
    install(site_page({"rows": []}), [], target)  # an unedited page is simply replaced
    assert len(list(target.glob("index.html.*"))) == 1
    left = {path.name for path in earlier if path.exists()}
    assert left == {Path(PLOTLY_PATH).name, "fashion-mnist-licence.txt"}

    (target / "index.html").write_text("my course")
    assert main([str(target), *NARROW]) == 1
    assert (target / "index.html").read_text() == "my course"
