"""The static site, from disk and from a host, against the library's own numbers."""

import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect

from cpll_core.cli import main as cpll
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
)

NARROW = ["--dataset", "fashion-mnist", "--epsilon", "0.5", "0.7"]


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
    page.go_back()
    assert_shows_the_librarys_numbers(page, 0.5, 0.1, score="lac")


def test_it_has_the_lesson_and_the_overview_and_names_what_it_lacks(page, site, capsys):
    page.goto(f"{(site / 'index.html').as_uri()}?page=learn&step=5&seed=<b>4</b>")
    expect(page.locator(".messages")).to_contain_text("does not have seed=<b>4</b>")
    page.get_by_role("button", name="Next:").click()
    expect(page.locator(".lesson h2")).to_have_text("6. The failure")
    page.get_by_role("button", name="Compare").click()
    cpll(["compare", *NARROW])
    expect(page.locator(".lead").first).to_have_text(capsys.readouterr().out.splitlines()[0])
    expect(page.locator(".plot .annotation")).to_have_count(5)


def test_cifars_pictures_and_the_votes_go_in_only_when_asked_for(tmp_path, made_up_votes, capsys):
    cell = ["--dataset", "cifar10", "--rho", "1", "--method", "cwe", "--score", "lac"]
    assert main([str(tmp_path / "out"), *cell, "--pictures"]) == 1
    assert "cpll data download cifar10" in capsys.readouterr().err
    cpll(["data", "import", "cifar10h", str(made_up_votes)])
    assert main([str(tmp_path / "out"), *cell, "--candidates", "human"]) == 1
    assert "need --votes" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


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
    left = {path.name for path in earlier if path.exists()}
    assert left == {Path(PLOTLY_PATH).name, "fashion-mnist-licence.txt"}

    (target / "index.html").write_text("my course")
    assert main([str(target), *NARROW]) == 1
    assert (target / "index.html").read_text() == "my course"
