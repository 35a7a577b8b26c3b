"""The lesson: its words against its results, and its way in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from cpll_core import Setup, load_run, repeat
from dashboard.content.lesson.steps import STEPS, lesson_context, packed_step
from tests.dashboard.looking import assert_on_screen, painted, unpack, visitor


@pytest.mark.parametrize("step", range(1, len(STEPS) + 1))
def test_choices_on_other_pages_do_not_reach_the_lesson(step):
    elsewhere = {"dataset": "cifar100", "rho": 50, "alpha": 0.5, "score": "raps", "seed": 3}
    assert lesson_context(visitor(step=step, **elsewhere)).view == (
        lesson_context(visitor(step=step)).view
    )


def test_the_failure_is_the_librarys_whatever_alpha_was_chosen():
    (line,) = unpack(packed_step(visitor(step=6, alpha=0.5)))["verdict"]
    coverage = repeat(load_run("fashion-mnist", "proden", 0.9), 0.1, Setup("lac", "cp-pll"), 10)[
        "coverage"
    ]
    said = f"{coverage.mean():.3f} ± {coverage.std():.3f} (under the target) at ε = 0.9"
    assert said in " ".join(line["text"].split())


def test_an_average_under_the_target_comes_with_its_own_noise():
    pattern = r"target is (\d+)%.* ([\d.]+)% on average.* up to ([\d.]+) points, so this agrees"
    lines = unpack(packed_step(visitor(step=3)))["verdict"]
    figures = [map(float, re.search(pattern, line["text"]).groups()) for line in lines]
    gaps = [(target - mean, noise) for target, mean, noise in figures]
    assert any(gap > 0 for gap, _ in gaps)
    assert all(gap <= noise + 0.1 for gap, noise in gaps)


def test_no_word_comes_before_its_meaning():
    explained_in = {"α": 2, "ε": 4, "ŷ": 4, "inside": 9, "band": 9, "score S": 9, "PRODEN": 9}
    explained_in |= {"paper's rule": 4, "APS": 5, "debiased": 7, "Q": 2}
    for word, first in explained_in.items():
        assert first > len(STEPS) or word in STEPS[first - 1].idea
    for step in range(1, len(STEPS) + 1):
        scene = unpack(packed_step(visitor(step=step)))
        charts = [*scene.get("charts", {}).get("only", [])]
        charts += [detail["chart"] for detail in scene.get("details", {}).values()]
        drawn = [[chart["title"], chart["key"], chart["layout"]] for chart in charts]
        small = scene["small"].replace("a method called PRODEN", "")
        text = json.dumps(
            [scene["lesson"]["idea"], scene["verdict"], drawn, small], ensure_ascii=False
        )
        assert [word for word, first in explained_in.items() if step < first and word in text] == []


def test_a_lecturer_turns_the_pages_with_the_arrow_keys(page, dashboard):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{dashboard}/?page=data")
    page.get_by_text("Learn", exact=True).click()
    for number, step in enumerate(STEPS, 1):
        expect(page.locator(".lesson h2")).to_have_text(f"{number}. {step.name}")
        assert_on_screen(page, ".verdict", 1)
        assert_on_screen(page, ".plot", page.locator(".plot").count())
        assert_on_screen(page, ".onward button", page.locator(".onward button").count())
        page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    painted(page, "step=7")


def test_the_lessons_links_keep_its_sliders_and_do_not_reload(page, dashboard):
    page.goto(f"{dashboard}/?page=learn&step=4")
    page.locator("input[name=lesson_epsilon]").fill("0")
    expect(page.locator(".verdict")).to_contain_text("candidates is 1.0, and ŷ is the true label")
    page.evaluate("window.isFirstLoad = true")
    page.get_by_role("button", name="Browse more candidates").click()
    painted(page, "page=images", "show=calibration")
    expect(page).to_have_url(re.compile("calibration_epsilon=0(&|$)"))
    expect(page.locator(".card .chip")).to_have_count(32)  # one candidate on each card
    page.get_by_text("Learn", exact=True).click()
    page.locator(".lesson nav").get_by_role("button", name="5").click()
    page.locator("input[name=alpha]").fill("29")
    page.get_by_role("button", name="See the sets of all methods").click()
    expect(page.locator(".explore .verdict")).to_contain_text("Promised 70%")
    assert page.evaluate("window.isFirstLoad")


def test_next_starts_at_the_top_and_fits_a_phone(page, dashboard):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{dashboard}/?page=learn")
    for step in range(2, 7):
        page.get_by_role("button", name="Next:").click()
        painted(page, f"step={step}")
        assert_on_screen(page, ".lesson h2", 1)
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390
    page.get_by_role("button", name="Try it on all methods").click()
    painted(page, "chart=shortfall", "score=lac")
