"""Explore in Chromium, against the library's own numbers."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from cpll_core import Setup, load_run, repeat
from cpll_core.trials.verdict import VERDICTS
from tests.dashboard.looking import (
    ALPHA,
    CARDS,
    EPSILON,
    EPSILONS,
    assert_on_screen,
    assert_shows_the_librarys_numbers,
    at_rest,
    choose,
    downloaded,
    library_means,
    library_sets,
    painted,
    point_at,
)


def assert_charts_follow_the_theme(page, darken):
    texts = [page.locator(f".plot {part}").last for part in (".xtick text", ".ytitle")]
    light = page.locator(".cpll").evaluate("panel => getComputedStyle(panel).color")
    expect(texts[0]).to_have_css("fill", light)
    darken()
    expect(page.locator(".cpll")).not_to_have_css("color", light)
    dark = page.locator(".cpll").evaluate("panel => getComputedStyle(panel).color")
    for text in texts:
        expect(text).to_have_css("fill", dark)


@pytest.mark.parametrize(
    ("width", "height", "pictures", "charts"), [(1280, 720, 4, 2), (390, 844, 2, 0)]
)
def test_the_first_screen_holds_the_point(page, dashboard, width, height, pictures, charts):
    page.set_viewport_size({"width": width, "height": height})
    page.goto(dashboard)
    painted(page, "dataset=fashion-mnist")
    assert_on_screen(page, ".sliders input", 2)
    assert_on_screen(page, ".verdict", 1)
    expect(page.locator(".verdict b")).to_have_text("✓ inside")
    assert_on_screen(page, ".card:has(img):has(.chip):has-text('Set')", pictures)
    assert_on_screen(page, ".plot:has(.trace)", charts)
    size = page.locator('[data-method="proden"] td').first.bounding_box()
    assert size["x"] + size["width"] <= width


def test_pictures_and_the_verdict_need_no_plotly_and_its_absence_is_named(page, dashboard):
    page.route("**/plotly-*", lambda route: route.abort())
    page.goto(dashboard)
    expect(page.locator(".charts")).to_contain_text("plotly.js, which could not be loaded")
    assert_shows_the_librarys_numbers(page, 0.5, 0.1)


def test_both_sliders_show_the_librarys_numbers_mid_drag_with_no_server(page, dashboard):
    sent = []
    page.on("websocket", lambda link: link.on("framesent", lambda frame: sent.append(frame)))
    page.goto(dashboard)
    expect(page.locator(".cpll")).to_have_attribute("data-scenes", "5")
    expect(page.locator(".card img")).to_have_count(CARDS)
    assert_shows_the_librarys_numbers(page, 0.5, 0.1)

    point_at(page, EPSILON, 0.5)
    page.mouse.down()
    sent.clear()
    for share, epsilon in ((0.02, 0.1), (0.98, 0.9), (0.75, 0.7)):
        point_at(page, EPSILON, share)
        assert_shows_the_librarys_numbers(page, epsilon, 0.1)
    assert not [frame for frame in sent if b"epsilon" in frame]
    page.mouse.up()
    painted(page, "epsilon=0.7")

    point_at(page, ALPHA, 0.19)
    page.mouse.down()
    seen = set()
    for share in (0.05, 0.8):
        point_at(page, ALPHA, share)
        seen.add(alpha := (int(page.locator(ALPHA).input_value()) + 1) / 100)
        assert_shows_the_librarys_numbers(page, 0.7, alpha)
    assert len(seen) == 2
    assert "alpha=0.1&" in page.url
    page.mouse.up()
    painted(page, f"alpha={alpha}")

    page.get_by_role("button", name="New split").click()
    expect(page).not_to_have_url(re.compile("seed=0"))
    page.reload()
    assert_shows_the_librarys_numbers(page, 0.7, alpha, int(re.search(r"seed=(\d+)", page.url)[1]))


def test_a_story_shows_the_failure_and_the_debiased_rule_is_one_click_away(page, dashboard):
    page.goto(dashboard)
    page.get_by_role("button", name="Where it fails").click()
    painted(page, "score=lac", "epsilon=0.7", "chart=shortfall")
    expect(page.locator(".verdict")).to_contain_text("▼ below")
    coverage = library_means("proden", 0.7, score="lac")["coverage"][0.1]
    gaps = page.locator(".plot").last.evaluate("p => p.data.find((t) => t.name === 'PRODEN').y")
    assert gaps[9] == pytest.approx(coverage - 0.9, abs=1e-6)

    page.get_by_role("button", name="Use the debiased rule").press("Enter")
    painted(page, "rule=debiased")
    assert_shows_the_librarys_numbers(page, 0.7, 0.1, score="lac", rule="debiased")
    expect(page.locator(".verdict")).to_contain_text("✓ inside")
    assert page.locator(".cpll").evaluate("panel => panel.contains(document.activeElement)")
    page.go_back()
    expect(page.locator(".verdict")).to_contain_text("▼ below")


def test_back_three_times_in_haste_reaches_the_first_view(page, dashboard):
    page.goto(dashboard)
    painted(page, "seed=0")
    first = page.url
    choose(page, "Score", "lac")
    painted(page, "score=lac")
    choose(page, "Calibration rule", "debiased")
    painted(page, "rule=debiased")
    page.get_by_role("button", name="New split").click()
    expect(page.locator(".cpll")).not_to_have_attribute("data-view", re.compile("seed=0"))
    entries = page.evaluate("history.length")
    for alpha in (0.11, 0.12):
        page.locator(ALPHA).press("ArrowRight")
        painted(page, f"alpha={alpha}")
    for _ in range(3):
        page.evaluate("history.back()")
        page.wait_for_timeout(300)
    assert_shows_the_librarys_numbers(page, 0.5, 0.1)
    assert (page.url, page.evaluate("history.length")) == (first, entries)
    page.go_forward()
    assert_shows_the_librarys_numbers(page, 0.5, 0.1, score="lac")


def test_a_story_is_a_step_in_the_history_and_completing_a_link_is_none(page, dashboard):
    page.goto(f"{dashboard}/?dataset=fashion-mnist&epsilon=0.9&alpha=0.3")
    painted(page, "seed=0")
    expect(page).to_have_url(re.compile("seed=0"))
    page.get_by_role("button", name="The paper's procedure").click()
    painted(page, "epsilon=0.5", "alpha=0.1")
    page.go_back()
    assert_shows_the_librarys_numbers(page, 0.9, 0.3)
    page.go_back()
    assert page.url == "about:blank"


def test_back_just_after_moving_a_slider_leaves_the_address_and_the_page_agreed(page, dashboard):
    page.goto(dashboard)
    painted(page, "seed=0")
    first = page.url
    back = """wait => document.querySelector("input[name=alpha]").addEventListener(
        "change", () => setTimeout(() => history.back(), wait), { once: true })"""
    for wait in (0, 30, 100):
        choose(page, "Score", "lac")
        painted(page, "score=lac")
        at_rest(page)
        page.evaluate(back, wait)
        page.locator(ALPHA).press("ArrowRight")
        assert_shows_the_librarys_numbers(page, 0.5, 0.1)
        at_rest(page)
        expect(page).to_have_url(first)


def test_charts_on_screen_follow_the_menus_theme(page, dashboard):
    def darken():
        page.get_by_test_id("stMainMenu").get_by_role("button").click()
        page.get_by_role("menuitemradio", name="Dark").click()

    page.goto(dashboard)
    painted(page, "seed=0")
    try:
        assert_charts_follow_the_theme(page, darken)
    finally:
        page.evaluate("localStorage.clear()")  # the other tests share it


def test_a_hundred_classes_show_one_split_until_the_mean_is_there(page, dashboard):
    page.add_init_script(
        """window.badges = [];
        new MutationObserver(() => {
          const text = document.querySelector(".verdict b")?.textContent;
          if (text && text !== badges.at(-1)) badges.push(text);
        }).observe(document, { childList: true, subtree: true });"""
    )
    page.goto(f"{dashboard}/?dataset=cifar100&epsilon=0.1&methods=proden&seed=77")
    expect(page.locator(".verdict")).to_contain_text("over 10 splits")
    first, last = page.evaluate("badges")
    assert (first, last in VERDICTS.values()) == ("averaging 10 splits…", True)


def test_a_click_on_a_picture_opens_its_bars_against_the_threshold(page, dashboard):
    page.goto(f"{dashboard}/?score=lac&keep_top=1")
    expect(page.locator(".subject .unusual")).to_have_text("keep top")
    page.locator(".pictures .card").nth(1).click()
    split, sets = library_sets("proden", 0.5, 0.1, score="lac", keep_top=True)
    row = int(page.locator(".pictures .card").nth(1).get_attribute("data-row"))
    position = split.test_rows.tolist().index(row)
    painted(page, f"image={row}")
    expect(page.locator(".plot")).to_contain_text(f"the set: {sets[position].sum()}")
    heights = page.locator(".plot").evaluate("plot => plot.data[0].y")
    assert heights == pytest.approx(sorted(split.test_probs[position], reverse=True), abs=1e-6)
    page.locator(".pictures .card").nth(1).click()
    expect(page.locator(".plot")).to_have_count(2)


def test_lazy_tabs_follow_alpha_and_the_offline_file_works(page, dashboard, tmp_path):
    page.goto(dashboard)
    page.get_by_role("button", name="Against ε").click()
    painted(page, "chart=epsilon")
    page.locator(ALPHA).press("ArrowRight")
    painted(page, "alpha=0.11")
    sizes = [library_means("proden", epsilon)["mean_size"][0.11] for epsilon in EPSILONS]
    is_drawn = "size => Math.abs(document.querySelector('.plot').data[0].y[0] - size) < 1e-5"
    page.wait_for_function(is_drawn, arg=sizes[0])
    assert page.locator(".plot").first.evaluate("plot => plot.data[0].y") == pytest.approx(sizes)
    saved = re.sub("<[^>]*>", " ", downloaded(page, "SVG").read_text())
    assert re.search("PRODEN oracle.*epsilon 0.1, 0.3.*alpha +0.11;", saved)
    assert downloaded(page, "PNG").read_bytes().startswith(b"\x89PNG")
    assert r"\toprule" in downloaded(page, "LaTeX").read_text()
    assert pd.read_csv(downloaded(page, "CSV"))["mean_size"][0] == pytest.approx(sizes[2])

    page.goto(downloaded(page, "offline HTML").rename(tmp_path / "offline.html").as_uri())
    assert_charts_follow_the_theme(page, lambda: page.emulate_media(color_scheme="dark"))
    page.locator(ALPHA).fill("29")
    page.locator(EPSILON).fill("4")
    assert_shows_the_librarys_numbers(page, 0.9, 0.3)
    page.get_by_role("button", name="Scores and sizes").click()
    expect(page.locator(".chart").first).to_contain_text("Calibration scores of PRODEN")
    assert sum(page.locator(".plot").first.evaluate("plot => plot.data[0].y")) == 6000


def test_a_junk_link_falls_back_and_cifar_works_without_pictures(page, dashboard):
    page.goto(f"{dashboard}/?dataset=CIFAR10&epsilon=0.45&alpha=nan&rule=<b>x</b>")
    painted(page, "dataset=cifar10", "epsilon=0.5", "alpha=0.1")
    at_rest(page)
    expect(page.get_by_text("rule=<b>x</b> is not available, so this shows cp-pll")).to_be_visible()
    expect(page.locator(".card")).to_have_count(CARDS)
    expect(page.locator(".card img")).to_have_count(0)
    expect(page.get_by_role("button", name="Download the CIFAR-10 pictures")).to_be_visible()


def test_verified_labels_bring_coverage_back_where_flips_are_not_uniform(page, dashboard):
    page.goto(f"{dashboard}/?score=lac&flips=instance&methods=proden")
    expect(page.locator('[data-method="proden"]')).to_contain_text("▼ below")
    expect(page.get_by_role("button", name="Use the debiased rule")).to_have_count(0)
    page.get_by_role("button", name="Use verified labels").click()
    painted(page, "rule=assisted")
    expect(page.locator(".verdict")).to_contain_text("✓ inside")
    page.get_by_role("slider", name="Verified labels").press("ArrowRight")
    painted(page, "verified=200")
    run = load_run("fashion-mnist", "proden", 0.5)
    setup = Setup("lac", "assisted", flips="instance", verified=200)
    coverage = repeat(run, 0.1, setup, 10)["coverage"].mean()
    expect(page.locator("[data-method] td").nth(1)).to_contain_text(f"{coverage:.3f}")
