"""What the browser tests do with a page, and expect of it."""

import base64
import gzip
import json
import re
import warnings
from functools import cache
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

from cpll_core import CalibrationWarning, calibrate, draw_split, load_run, sweep
from cpll_core.conformal.options import PAPERS_PROCEDURE
from cpll_core.data.grid import METHOD_TITLES
from dashboard.model.caching import current_catalog
from dashboard.model.context import Context
from dashboard.model.state import ALPHAS, parse

ALPHA = ".cpll .sliders input[name=alpha]"
EPSILON = ".cpll .sliders input[name=epsilon]"
EPSILONS = (0.1, 0.3, 0.5, 0.7, 0.9)
CARDS = 12


def visitor(**parameters):
    catalog = current_catalog()
    return Context(parse({k: str(v) for k, v in parameters.items()}, catalog)[0], catalog)


def unpack(packed):
    """What the browser makes of a packed scene."""
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def painted(page, *parameters):
    for parameter in parameters:
        expect(page.locator(".cpll").first).to_have_attribute(
            "data-view", re.compile(re.escape(parameter))
        )


def at_rest(page):
    """The server has answered, and has sent all that it had to."""
    expect(page.locator(".cpll-text.loading")).to_have_count(0)
    expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()


@cache
def _run(method, epsilon):
    return load_run("fashion-mnist", method, epsilon)


def library_sets(method, epsilon, alpha, seed=0, **options):
    split = draw_split(_run(method, epsilon), seed)
    predictor = calibrate(split.probs, split.candidates, alpha, **PAPERS_PROCEDURE | options)
    return split, predictor.predict(split.test_probs)


@cache
def library_means(method, epsilon, seed=0, **options):
    """Coverage and size by α, over the ten splits from the seed on."""
    tables = []
    for split in (draw_split(_run(method, epsilon), seed + i) for i in range(10)):
        rows = (split.probs, split.candidates, split.test_probs, split.test_labels)
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):  # at small α
            table = sweep(*rows, ALPHAS, **PAPERS_PROCEDURE | options)
        tables.append(table[["coverage", "mean_size"]].to_numpy())
    return pd.DataFrame(sum(tables) / 10, ALPHAS, ["coverage", "mean_size"])


def assert_shows_the_librarys_numbers(page, epsilon, alpha, seed=0, **options):
    """The table and the verdict have means over splits, and the cards the first split's sets."""
    for method in METHOD_TITLES:
        expected = library_means(method, epsilon, seed, **options).loc[alpha]
        cells = page.locator(f'[data-method="{method}"] td')
        expect(cells.nth(0)).to_have_text(f"{expected['mean_size']:.2f}")
        expect(cells.nth(1)).to_contain_text(f"{expected['coverage']:.3f} ± ")
    coverage = f"{library_means('proden', epsilon, seed, **options)['coverage'][alpha]:.3f}"
    expect(page.locator(".verdict")).to_contain_text(
        f"Promised {1 - alpha:.0%}, got {float(coverage):.1%} on average"
    )
    split, sets = library_sets("proden", epsilon, alpha, seed, **options)
    expect(page.locator(".card")).to_have_count(CARDS)
    statuses = []
    for row in page.locator(".card").evaluate_all("cards => cards.map(c => Number(c.dataset.row))"):
        position = split.test_rows.tolist().index(row)
        kept, label = sets[position], split.test_labels[position]
        size = f"{kept.sum()} label" if kept.any() else "empty set"
        statuses.append(f"{'✓ hit' if kept[label] else '✗ miss'} · {size}")
    expect(page.locator(".card .status")).to_contain_text(statuses)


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


def shown_tables(page):
    """The page's tables as rows of text, without the methods' marks. Heat maps count as one."""
    tables = (
        page.get_by_test_id("stMain")
        .locator(".cpll-table table")
        .evaluate_all(
            """tables => tables.map(table => [...table.rows].map(row => [...row.cells].map(cell =>
            cell.textContent.slice(cell.querySelector(".swatch")?.textContent.length ?? 0))))"""
        )
    )
    return [pd.DataFrame(rows[1:], columns=rows[0]) for rows in tables]
