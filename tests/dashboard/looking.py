"""What the browser tests do with a page, and expect of it."""

import re
from pathlib import Path

from playwright.sync_api import expect

from cpll_core import calibrate, draw_split, load_run, set_metrics
from cpll_core.data.grid import METHOD_TITLES

ALPHA = ".cpll .sliders input[name=alpha]"
EPSILON = ".cpll .sliders input[name=epsilon]"
EPSILONS = (0.1, 0.3, 0.5, 0.7, 0.9)
CARDS = 12


def painted(page, *parameters):
    for parameter in parameters:
        expect(page.locator(".cpll").first).to_have_attribute(
            "data-view", re.compile(re.escape(parameter))
        )


def library_sets(method, epsilon, alpha, seed=0, **options):
    split = draw_split(load_run("fashion-mnist", method, epsilon), seed)
    return split, calibrate(split.probs, split.candidates, alpha, **options).predict(
        split.test_probs
    )


def assert_shows_the_librarys_numbers(page, epsilon, alpha, seed=0, **options):
    for method in METHOD_TITLES:
        split, sets = library_sets(method, epsilon, alpha, seed, **options)
        expected = set_metrics(sets, split.test_labels)
        cells = page.locator(f'[data-method="{method}"] td')
        expect(cells.nth(0)).to_have_text(f"{expected['mean_size']:.2f}")
        expect(cells.nth(1)).to_contain_text(f"{expected['coverage']:.3f} ± ")
    split, sets = library_sets("proden", epsilon, alpha, seed, **options)
    coverage = set_metrics(sets, split.test_labels)["coverage"]
    expect(page.locator(".verdict")).to_contain_text(
        f"Promised {1 - alpha:.0%}, got {coverage:.1%}"
    )
    expect(page.locator(".card")).to_have_count(CARDS)
    statuses = page.locator(".card .status").all_inner_texts()
    for status, kept, label in zip(statuses, sets, split.test_labels, strict=False):
        size = f"{kept.sum()} label" if kept.any() else "empty set"
        assert status.startswith(f"{'✓ hit' if kept[label] else '✗ miss'} · {size}")


def assert_on_screen(page, selector, count):
    """The first `count` matches are wholly in the window."""
    for index in range(count):
        expect(page.locator(selector).nth(index)).to_be_in_viewport(ratio=0.99)


def point_at(page, slider, share):
    box = page.locator(slider).bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).first.click()
    return Path(download.value.path())
