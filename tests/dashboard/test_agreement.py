"""A figure that is shown twice is the same in both places."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import dashboard as package
from dashboard.model.state import CHARTS, COMPARISONS
from tests.dashboard.looking import at_rest, downloaded, painted, shown_tables

LINK = (
    "dataset=cifar10&rho=100&epsilon=0.3&methods=proden,cwe&alpha=0.2&score=lac&rule=assisted"
    "&verified=200&calibration_size=1500&temperature=2&offsets=true"
)
TRACE = "(plot, name) => plot.data.find((trace) => trace.name === name)"


def height(page, chart, x):
    """PRODEN's value at x, once Plotly has drawn it."""
    plot = page.locator(".plot").nth(chart)
    expect(plot.locator(".trace").first).to_be_attached()
    trace = plot.evaluate(TRACE, "PRODEN")
    return trace["y"][trace["x"].index(x)]


def table_row(page, name):
    table = shown_tables(page)[0]
    return table.set_index(table.columns[0]).loc[name]


def open_tab(page, field, tab):
    title = (CHARTS | COMPARISONS)[tab]
    page.get_by_test_id("stMain").get_by_text(title, exact=True).click()
    painted(page, f"{field}={tab}")
    at_rest(page)


def test_every_figure_that_is_shown_twice_agrees(page, dashboard):
    seen = defaultdict(dict)

    def note(place, size, coverage):
        seen["size"][place] = f"{float(str(size).split()[0]):.2f}"
        seen["coverage"][place] = f"{float(str(coverage).split()[0]):.3f}"

    def note_row(place, row, size):
        note(place, row[size], row["Coverage"])
        seen["spread"][place] = row["Coverage"].split()[-1]
        seen["verdict"][place] = row["Verdict"]

    page.goto(f"{dashboard}/?{LINK}")
    painted(page, "offsets=true")
    at_rest(page)
    verdict = page.locator(".verdict").inner_text()
    note(
        "verdict",
        re.search(r"([\d.]+) labels", verdict)[1],
        re.search(r"splits: (\S+)", verdict)[1],
    )
    seen["verdict"]["badge"] = page.locator(".verdict b").inner_text()
    note_row("table", table_row(page, "PRODEN"), "Set size")
    note("CSV", *pd.read_csv(downloaded(page, "CSV")).loc[0, ["mean_size", "coverage"]])
    note("alpha", height(page, 0, 0.2), height(page, 1, 0.2))
    for tab, x, target in (("shortfall", 0.2, 0.8), ("epsilon", 0.3, 0), ("verified", 200, 0)):
        open_tab(page, "chart", tab)
        page.wait_for_timeout(400)  # Plotly redraws a moment after the marks have moved
        note(tab, height(page, 0, x), height(page, 1, x) + target)
    card = page.locator(".pictures .card").last
    row = card.get_attribute("data-row")
    seen["outcome"]["card"] = card.locator(".status").inner_text()
    chips = card.locator(".line").last.locator(".chip").all_inner_texts()
    seen["first of the set"]["card"] = chips[0]

    page.goto(f"{dashboard}/?{LINK}&page=compare")
    painted(page, "compare=leaderboard")
    at_rest(page)
    note_row("leaderboard", table_row(page, "PRODEN"), "Size with lac")
    open_tab(page, "compare", "rules")
    note_row("rules", table_row(page, "assisted"), "Set size")
    note("rules' charts", height(page, 0, "assisted"), height(page, 1, "assisted"))
    open_tab(page, "compare", "groups")
    seen["tail"]["table"] = table_row(page, "PRODEN")["tail"].split()[0]
    seen["tail"]["chart"] = f"{height(page, 0, 'tail'):.3f}"
    open_tab(page, "compare", "grid")
    plot = page.locator(".plot").last
    cells, layout = plot.evaluate("plot => [plot.data[0], plot.layout]")
    place = (layout["xaxis"]["ticktext"].index("0.3"), layout["yaxis"]["ticktext"].index("100"))
    texts = dict(
        zip(zip(cells["x"], np.round(cells["base"]), strict=True), cells["text"], strict=True)
    )
    seen["one split"]["heat map"] = texts[place]
    page.goto(f"{dashboard}/?{LINK}&page=compare&compare=profiles")
    painted(page, "compare=profiles")
    at_rest(page)
    note_row("profiles", table_row(page, "frozen"), "Size with lac")
    note("profiles' charts", height(page, 0, 0.2), height(page, 1, 0.2))

    page.goto(f"{dashboard}/?{LINK}&page=images&show=miss&image={row}")
    misses = int(page.locator(".gallery h2").inner_text().split()[0].replace(",", ""))
    seen["one split"]["misses"] = f"{(4000 - misses) / 4000:.3f}"
    cells = page.get_by_role("dialog").get_by_role("row", name="PRODEN").get_by_role("cell")
    seen["outcome"]["dialog"] = cells.nth(1).inner_text()
    seen["first of the set"]["dialog"] = cells.nth(2).inner_text().split(",")[0] or "empty"

    assert {name: found for name, found in seen.items() if len(set(found.values())) != 1} == {}
    assert min(map(len, seen.values())) == 2


def test_a_card_and_its_dialog_give_the_top_labels_after_offsets(page, dashboard):
    page.goto(f"{dashboard}/?page=images&dataset=cifar10&rho=200&show=disagree&offsets=true")
    expect(page.locator(".gallery h2")).to_contain_text("1,807 examples")
    card = page.locator(".card").first
    on_card = card.locator(".chip").all_inner_texts()
    card.click()
    expect(page.get_by_role("dialog").locator("tbody td:nth-child(2)")).to_contain_text(on_card)
    assert len(np.unique(on_card)) > 1


def test_no_page_reads_the_probabilities_from_before_temperature_and_offsets():
    stored = re.compile(r"\b(outputs|as_read|held_out|split)\.probs\b|\btest_probs\b")
    root = Path(package.__file__).parent
    paths = [path for folder in ("content", "ui", "site") for path in (root / folder).rglob("*.py")]
    assert [path.name for path in paths if stored.search(path.read_text("utf-8"))] == []
