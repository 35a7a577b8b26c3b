"""Marks that are moved during a drag, against Plotly's own redraw."""

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.looking import at_rest, painted

# What a reader sees, in pixels: points along each path, the markers, and the texts' places.
SEEN = """() => [...document.querySelectorAll(".plot")].map((plot) => {
  const corner = plot.getBoundingClientRect();
  const isSeen = (node) => node.getClientRects().length &&
    !node.matches(".js-line[style*='stroke-width: 0']");
  const all = (selector) => [...plot.querySelectorAll(selector)].filter(isSeen);
  const box = (node) => {
    const { left, top, right, bottom } = node.getBoundingClientRect();
    return [left - corner.x, top - corner.y, right - corner.x, bottom - corner.y];
  };
  const along = (path) => Array.from({ length: 200 }, (_, i) => {
    const { x, y } = path.getPointAtLength((i * path.getTotalLength()) / 199);
    return [x, y];
  });
  return {
    lines: all(".js-line").map(along),
    boxes: all(".js-line, .js-fill, .point, .shape-group path, .xgrid, .ygrid").map(box),
    texts: all("text").map((node) => [node.textContent.trim(), box(node)]).sort(),
  };
})"""
DRAG = """async ([name, position]) => {
  const input = document.querySelector(`.cpll input[name=${name}]`);
  input.value = position;
  input.dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""
COUNT_REDRAWS = """() => {
  const react = (window.react ??= Plotly.react);
  window.redraws = 0;
  Plotly.react = (...values) => (window.redraws++, react(...values));
}"""
DRAW_ANEW = """() => document.querySelector(".cpll").panel.charts.forEach((chart) => {
  Plotly.purge(chart.plot);
  chart.redraw();
})"""
Y_RANGES = (
    "() => document.querySelector('.cpll').panel.charts.map((c) => c.figure.layout.yaxis.range)"
)


def assert_moves_as_plotly_draws(page, slider, position):
    before = page.evaluate(SEEN)
    page.evaluate(COUNT_REDRAWS)
    page.evaluate(DRAG, [slider, position])
    moved = page.evaluate(SEEN)
    assert page.evaluate("window.redraws") == 0
    assert moved != before
    page.evaluate(DRAW_ANEW)
    for ours, plotlys in zip(moved, page.evaluate(SEEN), strict=True):
        np.testing.assert_allclose(ours["lines"], plotlys["lines"], atol=1)
        np.testing.assert_allclose(ours["boxes"], plotlys["boxes"], atol=1)
        words, places = zip(*ours["texts"], strict=True)
        right_words, right_places = zip(*plotlys["texts"], strict=True)
        assert words == right_words
        np.testing.assert_allclose(places, right_places, atol=1)


def test_dragged_marks_lie_within_a_pixel_of_redrawn_ones_on_every_tab(page, dashboard):
    page.goto(dashboard)
    tabs = {
        "alpha": "Against α",
        "shortfall": "Shortfall",
        "scores": "Scores",
        "epsilon": "Against ε",
    }
    for chart, title in tabs.items():
        page.locator(".tabs").get_by_role("button", name=title).click()
        painted(page, "seed=0" if chart == "alpha" else f"chart={chart}")
        at_rest(page)
        expect(page.locator(".cpll")).to_have_attribute("data-scenes", "5")
        page.wait_for_timeout(400)  # for the redraw that the last scene may call for
        ranges = page.evaluate(Y_RANGES)
        for position in (4, 0):
            assert_moves_as_plotly_draws(page, "epsilon", position)
            assert page.evaluate(Y_RANGES) == ranges
        for position in (49, 0):
            assert_moves_as_plotly_draws(page, "alpha", position)
        sizes = page.evaluate(Y_RANGES)[0]
        page.evaluate(DRAG, ["epsilon", 2])
        page.evaluate(DRAG, ["alpha", 9])
    assert sizes[1] < 10.5  # on "Against ε", at α = 0.01, with ten classes


def test_the_lessons_marks_move_too_and_plotly_catches_up_on_release(page, dashboard):
    page.goto(f"{dashboard}/?page=learn")
    for step in (2, 3, 5):
        page.locator(".lesson nav").get_by_role("button", name=str(step)).click()
        painted(page, f"step={step}")
        assert_moves_as_plotly_draws(page, "alpha", 2)
    page.evaluate(COUNT_REDRAWS)
    page.locator("input[name=alpha]").fill("4")
    page.wait_for_function("window.redraws > 0")
