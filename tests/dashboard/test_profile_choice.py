"""A profile as a choice of its own, on the shipped `small` runs and on real `paper` ones."""

import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from cpll_core import Setup, calibrate, draw_split, load_run, repeat, set_metrics
from cpll_core.comparison.across_profiles import against_usual_profile
from cpll_core.data.registry import DATASETS
from cpll_core.data.store import canonical_order, digest, import_dataset, load_pictures
from cpll_core.runs.catalog import scan_runs
from dashboard.model.context import Context
from dashboard.model.state import parse
from dashboard.site.cli import main as export
from tests.dashboard.looking import ALPHA, EPSILON, choose, painted, point_at
from training.cli.parser import main as train
from training.data import problems

DATASET = "fashion-mnist"
FIVE = ("proden", "pico", "solar", "records", "cwe")
HEADINGS = {"Compare": "Mean rank", "Leaderboard": "Fair size"}
PAPER_KEYS = [f"{method}@paper" for method in FIVE]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """All five methods at two ε. With no download, 250 shipped pictures are the training set."""
    folder = tmp_path_factory.mktemp("profiles")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CPLL_DATA", str(folder / "training-data"))
        pictures = load_pictures(DATASET)
        labels = np.repeat(np.arange(10), 1000)
        few = {"x_train": pictures[::40], "y_train": labels[::40]}
        np.savez(folder / "few.npz", **few, x_test=pictures, y_test=labels)
        spec = DATASETS[DATASET]
        digests = spec.digests | {"train": digest(few["x_train"][canonical_order(*few.values())])}
        patch.setitem(
            DATASETS, DATASET, replace(spec, digests=digests, rows=spec.rows | {"train": 250})
        )
        import_dataset(DATASET, folder / "few.npz")
        problems._pools.cache_clear()
        flags = f"--dataset {DATASET} --profile paper --epsilon 0.1 0.5 --epochs 2"
        narrow = "--set batch_size=50 widths=4 blocks=1 --workers 1 --device cpu"
        assert train(["grid", *f"{flags} {narrow}".split(), "--out", str(folder / "runs")]) == 0
        problems._pools.cache_clear()
    return folder


@pytest.fixture
def catalog(trained, monkeypatch):
    monkeypatch.setenv("CPLL_RUNS", str(trained / "runs"))
    return scan_runs()


def assert_shows_the_runs(page, profile, epsilon, alpha):
    """Of one split."""
    expect(page.locator("[data-method]")).to_have_count(5)
    for method in FIVE:
        split = draw_split(load_run(DATASET, method, epsilon, profile=profile))
        sets = calibrate(split.probs, split.candidates, alpha, "aps", "cp-pll").predict(
            split.test_probs
        )
        expected = set_metrics(sets, split.test_labels)
        cells = page.locator(f'[data-method="{method}@{profile}"] td')
        expect(cells.nth(0)).to_have_text(f"{expected['mean_size']:.2f}")
        expect(cells.nth(1)).to_contain_text(f"{expected['coverage']:.3f} ± ")


@pytest.mark.parametrize(("profile", "epsilons"), [("paper", 2), ("small", 5)])
def test_a_profile_has_its_own_methods_numbers_and_ranking(
    trained, catalog, serve, page, profile, epsilons
):
    with serve([sys.executable, "-m", "dashboard.cli"], trained) as (address, _):
        page.goto(f"{address}/?splits=1")
        expect(page.locator("[data-method]")).to_have_count(5)
        expect(page.locator('[data-method="proden"]')).to_be_visible()
        choose(page, "Profile", profile)
        painted(page, f"profile={profile}")
        expect(page.locator(".cpll")).to_have_attribute("data-scenes", str(epsilons))
        assert_shows_the_runs(page, profile, 0.5, 0.1)

        point_at(page, EPSILON, 0.98 if epsilons == 2 else 0.5)
        page.mouse.down()
        point_at(page, EPSILON, 0.02)
        assert_shows_the_runs(page, profile, 0.1, 0.1)
        page.mouse.up()
        painted(page, "epsilon=0.1")
        point_at(page, ALPHA, 0.19)
        page.mouse.down()
        point_at(page, ALPHA, 0.7)
        alpha = (int(page.locator(ALPHA).input_value()) + 1) / 100
        assert alpha > 0.3
        assert_shows_the_runs(page, profile, 0.1, alpha)
        page.mouse.up()

        for tab in ("Compare", "Leaderboard"):
            page.get_by_role("radio", name=tab, exact=True).click()
            expect(page.get_by_role("columnheader", name=HEADINGS[tab], exact=True)).to_be_visible()
            names = page.locator(".cpll-table:visible").first.locator("tbody th")
            expect(names).to_have_text([re.compile(rf"\w+ \({profile}\)$")] * 5)


def test_the_site_offers_the_profile(catalog, page, tmp_path):
    flags = f"--my-runs --dataset {DATASET} --epsilon 0.5 --score aps --rule cp-pll --workers 1"
    assert export([str(tmp_path / "site"), *flags.split(), "--method", "proden", "cwe"]) == 0
    page.goto((tmp_path / "site" / "index.html").as_uri())
    expect(page.locator("[data-method]")).to_have_count(2)
    page.get_by_label("Profile").select_option("paper")
    sizes = repeat(load_run(DATASET, "cwe", 0.5, profile="paper"), 0.1, Setup("aps", "cp-pll"), 10)[
        "mean_size"
    ]
    expect(page.locator('[data-method="cwe@paper"] td').first).to_have_text(f"{sizes.mean():.2f}")
    page.get_by_label("Profile").select_option("small")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Does the ranking change?")).to_be_visible()


@pytest.mark.parametrize(
    ("link", "profile", "keys"),
    [
        ({}, "frozen", list(FIVE)),
        ({"profile": "paper"}, "paper", PAPER_KEYS),
        ({"profile": "paper", "methods": "cwe"}, "paper", ["cwe@paper"]),
        ({"methods": "pico@paper,cwe@paper"}, "paper", ["pico@paper", "cwe@paper"]),
        ({"focus": "cwe@paper"}, "paper", PAPER_KEYS),
        ({"methods": "cwe,cwe@paper", "focus": "cwe@paper"}, "frozen", ["cwe", "cwe@paper"]),
    ],
)
def test_links_name_a_profile_or_its_methods(catalog, link, profile, keys):
    view, refused = parse(link, catalog)
    assert (view.profile, refused) == (profile, [])
    assert [entry.key for entry in Context(view, catalog).entries] == keys
    assert parse(view.parameters(), catalog) == (view, [])


def test_a_profile_has_its_own_values_of_epsilon_and_a_data_set_may_lack_it(catalog):
    view, _ = parse({"profile": "paper"}, catalog)
    assert Context(view, catalog).epsilons == [0.1, 0.5]
    view, refused = parse({"profile": "paper", "dataset": "cifar100"}, catalog)
    assert view.dataset == "cifar100"
    assert refused == ["The link's profile=paper is not available, so this shows frozen."]


def test_learn_paper_and_compare_offer_the_small_profile(page, dashboard):
    page.goto(f"{dashboard}/?page=learn")
    choose(page, "Profile", "small")
    wrong = 1 - load_run(DATASET, "proden", 0.5, profile="small").accuracy
    expect(page.locator(".cpll .small")).to_contain_text("PRODEN (small)")
    expect(page.locator(".verdict")).to_contain_text(f"wrong for {wrong:.0%}")

    page.get_by_role("radio", name="Paper", exact=True).click()
    split = draw_split(load_run("cifar10", "proden", 0.5, profile="small"))
    sets = calibrate(split.probs, split.candidates, 0.1, "aps", "cp-pll").predict(split.test_probs)
    row = page.locator(".cpll-table tbody tr", has_text="small, ")
    expect(row.locator("td").nth(1)).to_have_text(f"{sets.sum(axis=1).mean():.2f}")
    expect(page.get_by_text("“frozen” is shown")).to_be_visible()

    page.goto(f"{dashboard}/?page=compare&profile=small&slice=long-tailed")
    entries = [entry for entry in scan_runs().entries if entry.rho > 1]
    found = against_usual_profile(entries, "small")
    for answer in (found.coverage_answer, found.ranking_answer):
        expect(page.get_by_text(answer)).to_be_visible()
