"""Every page in Chromium, against the library's own numbers."""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from cpll_core import (
    Setup,
    Trial,
    calibrate,
    draw_split,
    instance_dependent_candidates,
    load_run,
    read_outputs,
    repeat,
    set_metrics,
)
from cpll_core.cli import main
from cpll_core.data.grid import METHOD_TITLES
from cpll_core.experiments.verification import over_draws

SLIDER = ".cpll .slider input"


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
        expected, cells = (
            set_metrics(sets, split.test_labels),
            page.locator(f'[data-method="{method}"] td'),
        )
        expect(cells.nth(0)).to_have_text(f"{expected['coverage']:.3f}")
        expect(cells.nth(2)).to_have_text(f"{expected['mean_size']:.2f}")
    split, sets = library_sets("proden", epsilon, alpha, seed, **options)
    expect(page.locator(".card")).to_have_count(16)
    for card, kept, label in zip(
        page.locator(".card").all(), sets, split.test_labels, strict=False
    ):
        size = f"{kept.sum()} label" if kept.any() else "empty set"
        expect(card).to_contain_text(f"{'✓ hit' if kept[label] else '✗ miss'} · {size}")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).first.click()
    return Path(download.value.path())


def test_both_sliders_show_the_librarys_numbers_even_mid_drag(page, dashboard):
    page.goto(dashboard)
    painted(page, "dataset=fashion-mnist")
    expect(page.locator(".card img")).to_have_count(16)
    assert_shows_the_librarys_numbers(page, 0.5, 0.1)

    box, seen = page.locator(SLIDER).bounding_box(), set()
    page.mouse.move(box["x"] + 0.19 * box["width"], box["y"] + box["height"] / 2)
    page.mouse.down()
    for share in (0.05, 0.4, 0.8):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        seen.add(alpha := float(page.locator(SLIDER).input_value()))
        assert_shows_the_librarys_numbers(page, 0.5, alpha)
        assert page.locator(".plot").first.evaluate("plot => plot.layout.shapes[0].x0") == alpha
    assert len(seen) == 3
    assert "alpha=0.1&" in page.url
    page.mouse.up()
    painted(page, f"alpha={alpha}")

    page.get_by_role("slider", name="ε, the chance").press("ArrowRight")
    painted(page, "epsilon=0.7")
    assert_shows_the_librarys_numbers(page, 0.7, alpha)

    page.get_by_role("button", name="New split").click()
    expect(page).not_to_have_url(re.compile("seed=0"))
    page.reload()
    assert_shows_the_librarys_numbers(page, 0.7, alpha, int(re.search(r"seed=(\d+)", page.url)[1]))


def test_below_the_band_the_debiased_rule_is_one_click_away(page, dashboard):
    page.goto(f"{dashboard}/?score=lac&epsilon=0.7")
    expect(page.locator('[data-method="proden"]')).to_contain_text("▼ below")
    page.get_by_role("button", name="Use the debiased rule").click()
    painted(page, "rule=debiased")
    assert_shows_the_librarys_numbers(page, 0.7, 0.1, score="lac", rule="debiased")
    expect(page.locator('[data-method="proden"]')).to_contain_text("✓ inside")
    page.go_back()
    expect(page.locator('[data-method="proden"]')).to_contain_text("▼ below")


def test_lazy_tabs_follow_alpha_and_the_offline_file_works(page, dashboard, tmp_path):
    page.goto(dashboard)
    page.get_by_role("button", name="Against ε").click()
    painted(page, "chart=epsilon")
    page.locator(SLIDER).press("ArrowRight")
    painted(page, "alpha=0.11")
    sizes = [library_sets("proden", e, 0.11)[1].sum(1).mean() for e in (0.1, 0.3, 0.5, 0.7, 0.9)]
    assert page.locator(".plot").first.evaluate("plot => plot.data[0].y") == pytest.approx(sizes)
    saved = re.sub("<[^>]*>", " ", downloaded(page, "SVG").read_text())
    assert re.search("PRODEN oracle.*epsilon 0.1, 0.3.*alpha +0.11;", saved)
    assert downloaded(page, "PNG").read_bytes().startswith(b"\x89PNG")
    assert r"\toprule" in downloaded(page, "LaTeX").read_text()
    assert pd.read_csv(downloaded(page, "CSV"))["mean_size"][0] == pytest.approx(sizes[2])

    page.get_by_text("Get the code").click()
    code = page.get_by_test_id("stCode").locator("code").inner_text()
    assert str(sizes[2]) in subprocess.check_output([sys.executable, "-c", code], text=True)

    page.goto(downloaded(page, "offline HTML").rename(tmp_path / "offline.html").as_uri())
    page.locator(SLIDER).fill("0.3")
    assert_shows_the_librarys_numbers(page, 0.5, 0.3)
    page.get_by_role("button", name="Scores and sizes").click()
    expect(page.locator(".plot").first.locator(".bars .point")).to_have_count(40)


def test_a_junk_link_falls_back_and_cifar_works_without_pictures(page, dashboard):
    page.goto(f"{dashboard}/?dataset=CIFAR10&epsilon=0.45&alpha=nan&rule=<b>x</b>")
    painted(page, "dataset=cifar10", "epsilon=0.5", "alpha=0.1")
    expect(page.get_by_text("rule=<b>x</b> is not available, so this shows cp-pll")).to_be_visible()
    expect(page.locator(".card")).to_have_count(16)
    expect(page.locator(".card img")).to_have_count(0)
    expect(page.get_by_role("button", name="Download the CIFAR-10 pictures")).to_be_visible()


def test_compare_ranks_each_profile_apart(page, dashboard):
    page.goto(
        f"{dashboard}/?page=compare&dataset=cifar100&epsilon=0.1&score=lac&methods=proden,pico,mine@custom"
    )
    boards = page.locator(".cpll-table")
    expect(boards).to_have_count(2)
    expected = repeat(load_run("cifar100", "proden", 0.1), 0.1, Setup("lac"), 10)["coverage"]
    row = boards.first.get_by_role("row", name="PRODEN")
    expect(row).to_contain_text(f"{expected.mean():.3f} ± {expected.std():.3f}")
    expect(row).to_contain_text("undercovers")
    expect(boards.last).to_contain_text("mine (custom)")
    for tab, title in (
        ("ε × ρ", "purple is under 0.90"),
        ("Head to tail", "class frequency"),
        ("Rules", "Set size of PRODEN"),
        ("Reliability", "At the fitted temperature"),
    ):
        page.get_by_test_id("stMain").get_by_text(tab, exact=True).click()
        expect(page.locator("figure", has_text=title).locator(".main-svg").first).to_be_visible()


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
    main(["compare", "--slice", "long-tailed"])
    expect(page.locator(".lead").first).to_have_text(capsys.readouterr().out.splitlines()[0])
    expect(page.locator(".plot .annotation")).to_have_count(5)
    with page.expect_download() as download:
        page.get_by_role("button", name="PNG").click()
    assert re.fullmatch(
        r"mean-ranks_cifar10\+cifar100_.*alpha=0.1.*\.png", download.value.suggested_filename
    )
    assert downloaded(page, "LaTeX").read_text().count(r"\textbf") >= 18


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


def test_the_lesson_leads_to_a_ready_made_view_on_a_phone(page, dashboard):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{dashboard}/?page=learn")
    for step in range(2, 7):
        page.get_by_role("button", name="Next:").click()
        painted(page, f"step={step}")
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390
    page.get_by_role("link", name="Watch it fail").click()
    painted(page, "chart=epsilon", "score=lac")


def test_paper_tables(page, dashboard):
    page.goto(f"{dashboard}/?page=paper")
    split = draw_split(load_run("cifar10", "proden", 0.1))
    size = calibrate(split.probs, split.candidates).predict(split.test_probs).sum(1).mean()
    expect(page.locator(".lead")).to_contain_text("against the published 1.57")
    rows = page.locator(".cpll-table tbody tr")
    expect(rows.nth(0).locator("td").nth(1)).to_have_text("2.96")
    expect(rows.nth(1).locator("td").nth(1)).to_have_text(f"{size:.2f}")
    page.get_by_text("Cut sets as the authors").click()
    expect(page.get_by_text("NOT the paper's Eq. 6")).to_be_visible()
    expect(rows.nth(1)).to_contain_text("script cut")
    assert float(rows.nth(1).locator("td").nth(1).inner_text()) < size


def test_an_upload_without_labels_gives_sets_and_stays_private(
    page, browser, dashboard, simulate, tmp_path
):
    probs, labels = simulate(1000, 4)
    names = np.array(["<b>x</b>", "$a_1$", "*a*", "=1+1"])
    cells = ["|".join(names[row]) for row in instance_dependent_candidates(labels, probs, 0.4)]
    path = tmp_path / "my <model>.csv"
    pd.DataFrame(probs, columns=names).assign(candidates=cells).to_csv(path)
    page.goto(f"{dashboard}/?page=data")
    assert read_outputs(downloaded(page, "Download a template")).class_names == (
        "cat",
        "dog",
        "bird",
    )
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text("4 classes: <b>x</b>, $a_1$, *a*, =1+1.")).to_be_visible()
    expect(page.get_by_text("do not look like uniform flips")).to_be_visible()

    split = draw_split(read_outputs(path))
    expected = calibrate(split.probs, split.candidates).predict(probs)
    sets = pd.read_csv(
        io.BytesIO(downloaded(page, "Download the sets").read_bytes()), keep_default_na=False
    )
    assert [set(filter(None, text.lstrip("'").split("|"))) for text in sets["set"]] == [
        set(names[row]) for row in expected
    ]

    page.get_by_role("button", name="Open in Explore").click()
    expect(page.locator(".headline")).to_contain_text("my <model>.csv")
    expect(page.get_by_text("Coverage cannot be known")).to_be_visible()
    stranger = browser.new_page()
    stranger.goto(page.url)
    painted(stranger, "dataset=fashion-mnist")
    stranger.close()
    page.get_by_text("Compare", exact=True).click()
    expect(page.get_by_role("row", name="my <model>.csv")).to_contain_text("±")
    page.get_by_text("Images", exact=True).click()
    page.locator("button.card").first.click()
    ticks = page.get_by_role("dialog").locator(".xtick")
    expect(ticks).to_have_count(4)
    assert set(ticks.all_text_contents()) == set(names)


def test_votes_and_a_filled_sheet_give_the_sets_of_cpll_predict(
    page, dashboard, simulate, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    probs, labels = simulate(1000, 4)
    names, ids = np.array(list("abcd")), np.array([f"r{row}" for row in range(1000)])
    rows, voted = np.nonzero(instance_dependent_candidates(labels, probs, 0.4))
    pd.DataFrame(probs, ids, names).to_csv("f.csv")
    pd.DataFrame({"id": ids[rows], "annotator": voted, "label": names[voted]}).to_csv("v.csv")
    page.goto(f"{dashboard}/?page=data&score=raps&seed=5")
    files = page.locator("input[type=file]")
    files.first.set_input_files("f.csv")
    expect(files).to_have_count(2)
    files.nth(1).set_input_files("v.csv")
    expect(page.locator(".cpll-note").first).to_contain_text("Coverage cannot be known")

    sheet = pd.read_csv(downloaded(page, "Download the sheet"))
    main(["verify", "f.csv", "--annotations", "v.csv", "--seed", "5", "--out", "s.csv"])
    assert sheet.equals(pd.read_csv("s.csv"))
    files.nth(2).set_input_files("s.csv")
    expect(page.get_by_text("s.csv has no label yet")).to_be_visible()
    sheet["label"] = pd.Series(names[labels], ids)[sheet["id"]].to_numpy()
    sheet.to_excel("filled.xlsx", index=False)
    files.nth(2).set_input_files("filled.xlsx")
    expect(page.get_by_role("row", name="raps, assisted")).to_be_visible()
    expect(page.get_by_text("Coverage cannot be known")).to_have_count(0)

    flags = "--annotations v.csv --verified filled.xlsx --score raps --seed 5"
    assert main(f"predict f.csv {flags} --out sets.csv".split()) == 0
    assert downloaded(page, "Download the sets").read_text() == Path("sets.csv").read_text()


def test_verified_labels_bring_coverage_back_where_flips_are_not_uniform(page, dashboard):
    page.goto(f"{dashboard}/?score=lac&flips=instance&methods=proden")
    expect(page.locator('[data-method="proden"]')).to_contain_text("▼ below")
    expect(page.get_by_role("button", name="Use the debiased rule")).to_have_count(0)
    page.get_by_role("button", name="Use verified labels").click()
    painted(page, "rule=assisted")
    page.get_by_role("slider", name="Verified labels").press("ArrowRight")
    painted(page, "verified=200")
    run = load_run("fashion-mnist", "proden", 0.5)
    trial = Trial(run, Setup("lac", "assisted", flips="instance", verified=200))
    draws = over_draws(trial, 200, [0.1]).iloc[0]
    expect(page.locator("[data-method] td").first).to_have_text(
        f"{trial.measures(0.1)['coverage']:.3f}"
    )
    expect(page.locator(".notes")).to_contain_text(f"{draws['low']:.3f} and {draws['high']:.3f}")
    page.get_by_role("button", name="Against verified labels").click()
    painted(page, "chart=verified")
    means = page.locator(".plot").last.evaluate("plot => plot.data.at(-1).y")
    assert means[3] == pytest.approx(draws["coverage"], abs=1e-6)


def test_an_ambiguous_upload_asks(page, dashboard):
    page.goto(f"{dashboard}/?page=data")
    content = b"a,b,c,label\n" + b".5,.3,.2,1\n.2,.7,.1,2\n" * 20
    page.locator("input[type=file]").set_input_files(
        {"name": "f.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.get_by_role("radiogroup", name="Which number is the first class").get_by_text("1").click()
    expect(page.get_by_text("positions, from 1: 1 is 'a'")).to_be_visible()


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
