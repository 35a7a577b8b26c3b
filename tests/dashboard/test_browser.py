"""Compare, Images and Paper in Chromium, and the ways to serve the app."""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import expect

import dashboard as package
from cpll_core import Setup, calibrate, draw_split, load_run, repeat
from cpll_core.cli import main
from tests.dashboard.looking import (
    assert_shows_the_librarys_numbers,
    downloaded,
    library_sets,
    painted,
)


def test_compare_ranks_each_profile_apart(page, dashboard):
    page.goto(
        f"{dashboard}/?page=compare&dataset=cifar100&epsilon=0.1&score=lac&methods=proden,pico,mine@custom"
    )
    boards = page.locator(".cpll-table:visible")
    expect(boards).to_have_count(2)
    expected = repeat(load_run("cifar100", "proden", 0.1), 0.1, Setup("lac", "cp-pll"), 10)[
        "coverage"
    ]
    row = boards.first.get_by_role("row", name="PRODEN")
    expect(row).to_contain_text(f"{expected.mean():.3f} ± {expected.std():.3f}")
    expect(row).to_contain_text("▼ below")
    expect(boards.last).to_contain_text("mine (custom)")
    for tab, title in (
        ("ε × ρ", "purple is under 0.90"),
        ("Head to tail", "class frequency"),
        ("Rules", "Set size of PRODEN"),
        ("Reliability", "Reliability at the fitted temperature"),
    ):
        page.get_by_test_id("stMain").get_by_text(tab, exact=True).click()
        expect(page.locator("figure", has_text=title).locator(".main-svg").first).to_be_visible()
        if tab == "ε × ρ":
            expect(page.locator(".bartext").first).to_be_attached()


def test_the_leaderboard_its_csv_and_the_command_agree_over_three_seeds(page, dashboard, capsys):
    page.goto(f"{dashboard}/?page=compare&dataset=cifar10&epsilon=0.9&methods=solar,cwe")
    board = pd.read_csv(downloaded(page, "CSV"), index_col="method")
    metrics = ["fair_size", "accuracy", "mean_size", "coverage"]
    command = "table --dataset cifar10 --rho 1 --epsilon 0.9 --method solar cwe --metric"
    main([*command.split(), *metrics, "--format", "csv"])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="method")
    assert table["seeds"].tolist() == [3, 3]
    assert len(table.filter(like="_sd").columns) == 12
    pd.testing.assert_frame_equal(
        board.loc[table.index, table.columns], table, check_exact=True, check_dtype=False
    )
    main([*command.split(), *metrics])
    for line, method in zip(capsys.readouterr().out.splitlines()[1:3], table.index, strict=True):
        cells = page.get_by_role("row", name=method).get_by_role("cell").all_inner_texts()
        assert re.findall(r"[\d.]+ ± [\d.]+", " ".join(cells)) == re.split(" {2,}", line)[-5:-1]


def test_compare_opens_with_the_answer_of_cpll_compare(page, dashboard, capsys):
    page.goto(f"{dashboard}/?page=compare&slice=long-tailed")
    main(["compare", "--slice", "long-tailed", "--profile", "frozen"])
    expect(page.locator(".lead").first).to_have_text(capsys.readouterr().out.splitlines()[0])
    expect(page.locator(".plot .ytick")).to_have_count(10)  # as trained, and with offsets
    with page.expect_download() as download:
        page.get_by_role("button", name="PNG").first.click()
    assert re.fullmatch(
        r"mean-ranks-by-fair-size_cifar10\+cifar100_.*alpha=0.1.*\.png",
        download.value.suggested_filename,
    )


def test_images_filter_and_open(page, dashboard):
    page.goto(f"{dashboard}/?page=images")
    page.get_by_text("Misses", exact=True).click()
    split, sets = library_sets("proden", 0.5, 0.1)
    missed = split.test_rows[~sets[np.arange(4000), split.test_labels]]
    expect(page.get_by_text(f"{len(missed)} sets that miss")).to_be_visible()
    expect(page.locator(".card.miss")).to_have_count(32)
    page.locator(".card").first.press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"Test row {missed[0]}:")
    expect(dialog.locator(".barlayer .bars")).to_have_count(5)
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("image="))
    page.get_by_text("Calibration", exact=True).click()
    expect(page.locator(".card").first).to_contain_text("ŷ =")


def test_the_detail_marks_the_true_label_however_far_down_it_is(page, dashboard):
    page.goto(f"{dashboard}/?page=images&dataset=cifar100&rho=50&epsilon=0.1&show=miss&image=6442")
    plots = page.get_by_role("dialog").locator(".plot")
    expect(plots.filter(has_text="true label: possum").filter(has_text="92 more")).to_have_count(5)


def test_paper_tables(page, dashboard):
    page.goto(f"{dashboard}/?page=paper")
    split = draw_split(load_run("cifar10", "proden", 0.1))
    size = (
        calibrate(split.probs, split.candidates, 0.1, "aps", "cp-pll")
        .predict(split.test_probs)
        .sum(1)
        .mean()
    )
    expect(page.locator(".lead").first).to_contain_text("against the published 1.57")
    rows = page.locator(".cpll-table tbody tr")
    expect(rows.nth(0).locator("td").nth(1)).to_have_text("2.96")
    expect(rows.nth(1).locator("td").nth(1)).to_have_text(f"{size:.2f}")
    page.get_by_text("Cut sets as the authors").click()
    expect(page.get_by_text("NOT the paper's Eq. 6")).to_be_visible()
    expect(rows.nth(1)).to_contain_text("script cut")
    assert float(rows.nth(1).locator("td").nth(1).inner_text()) < size


def test_streamlit_run_draws_the_charts(page, serve, tmp_path):
    app = Path(package.__file__).with_name("app.py")
    with serve([sys.executable, "-m", "streamlit", "run", app], tmp_path) as (address, _):
        page.goto(address)
        expect(page.locator(".plot:has(.trace)")).to_have_count(2)


def test_an_installed_wheel_shows_the_runs_on_loopback_only(page, serve, tmp_path):
    root, site = Path(__file__).parents[2], tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", tmp_path, root], check=True, capture_output=True
    )
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)
    command = [site / "bin" / "cpll-dashboard", "--server.baseUrlPath", "course"]
    with serve(command, tmp_path, PYTHONPATH=str(site)) as (address, pid):
        sockets = psutil.Process(pid).net_connections()
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
        page.goto(f"{address}/course/")
        painted(page, "dataset=fashion-mnist")
        assert_shows_the_librarys_numbers(page, 0.5, 0.1)
