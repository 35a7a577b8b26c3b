"""Uploads in Chromium, against the library and the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from cpll_core import calibrate, draw_split, instance_dependent_candidates, read_outputs
from cpll_core.cli import main
from tests.dashboard.looking import downloaded, painted


def upload(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator("input[type=file]").first.set_input_files(file)


def test_an_upload_without_labels_gives_sets_and_stays_private(
    page, window, dashboard, simulate, tmp_path
):
    probs, labels = simulate(1000, 4)
    names = np.array(["<b>x</b>", "$a_1$", "*a*", "=1+1"])
    cells = ["|".join(names[row]) for row in instance_dependent_candidates(labels, probs, 0.4)]
    path = tmp_path / "my <model>.csv"
    pd.DataFrame(probs, columns=names).assign(candidates=cells).to_csv(path)
    page.goto(f"{dashboard}/?page=data")
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text("4 classes: <b>x</b>, $a_1$, *a*, =1+1.")).to_be_visible()
    expect(page.get_by_text("The sets are large because")).to_be_visible()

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
    expect(page.locator(".verdict")).to_contain_text("Coverage is promised, but")
    stranger = window.new_page()
    stranger.goto(f"{page.url}&splits=1")
    painted(stranger, "dataset=fashion-mnist")
    stranger.close()
    page.get_by_text("Compare", exact=True).click()
    expect(page.get_by_role("row", name="my <model>.csv")).to_contain_text("±")
    page.get_by_text("Images", exact=True).click()
    page.get_by_text("Misses", exact=True).click()
    expect(page.get_by_text("misses cannot be known")).to_be_visible()
    page.get_by_text("All", exact=True).click()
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
    expect(page.locator(".cpll-note").first).to_contain_text("took 'worst-case'")

    sheet = pd.read_csv(downloaded(page, "Download the sheet"))
    main(["verify", "f.csv", "--annotations", "v.csv", "--seed", "5", "--out", "s.csv"])
    assert sheet.equals(pd.read_csv("s.csv"))
    files.nth(2).set_input_files("s.csv")
    expect(page.get_by_text("s.csv has no label yet")).to_be_visible()
    sheet["label"] = pd.Series(names[labels], ids)[sheet["id"]].to_numpy()
    sheet.to_excel("filled.xlsx", index=False)
    files.nth(2).set_input_files("filled.xlsx")
    expect(page.get_by_text("raps, assisted")).to_be_visible()
    expect(page.get_by_text("The sets are large")).to_have_count(0)

    flags = "--annotations v.csv --verified filled.xlsx --score raps --seed 5"
    assert main(f"predict f.csv {flags} --out sets.csv".split()) == 0
    assert downloaded(page, "Download the sets").read_text() == Path("sets.csv").read_text()


def test_files_are_replaced_listed_and_removed_and_a_sheet_has_the_rows_just_typed(page, dashboard):
    def outputs(first):
        return b"id,a,b\n" + b"".join(b"r%d,%b\n" % (row, first) for row in range(600))

    def add(position, name, text):
        files = page.locator("input[type=file]")
        expect(files).to_have_count(position + 1)
        file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        files.nth(position).set_input_files(file)

    page.goto(f"{dashboard}/?page=data")
    upload(page, "old.xls", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    expect(page.locator(".cpll-note.error")).to_contain_text("xlsx")
    upload(page, "f.csv", outputs(b".6,.4"))
    votes = "".join(f"r{row},ann,a\nr{row},bo,{'b' if row else 'Skip'}\n" for row in range(600))
    add(1, "v.csv", f"id,worker,label\n{votes}")
    expect(page.locator(".cpll-note.error").first).to_contain_text("“Values to leave out”")
    page.get_by_role("combobox", name="Values to leave out").click()
    page.keyboard.type("Skip")
    page.get_by_role("option", name="Skip").click()
    expect(page.get_by_text("v.csv is in use.")).to_be_visible()
    page.keyboard.press("Escape")

    page.get_by_role("spinbutton", name="Test rows").fill("200")
    sheet = pd.read_csv(downloaded(page, "Download the sheet"))
    assert len(sheet) == 300
    add(2, "s.csv", sheet.assign(label="a").to_csv(index=False))
    expect(page.get_by_text("s.csv is in use.")).to_be_visible()

    page.get_by_text("Images", exact=True).click()
    expect(page.get_by_text("test examples. Click one")).to_be_visible()
    page.get_by_text("Your data", exact=True).click()
    listed = page.get_by_text(" is in use.")
    expect(listed).to_have_text([f"{name}.csv is in use." for name in "fvs"])
    page.get_by_role("button", name="Remove it").last.click()
    expect(listed).to_have_count(2)

    upload(page, "g.csv", outputs(b".7,.3"))
    expect(listed).to_have_text(["g.csv is in use."])
    expect(page.get_by_text("could not be read")).to_have_count(0)
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_text("g.csv")).to_have_count(0)


def test_with_nothing_chosen_the_page_gives_the_librarys_sets(
    page, dashboard, own_outputs, tmp_path
):
    rule, outputs = own_outputs
    path = tmp_path / "f.npz"
    arrays = ("probs", "candidates", "labels", "class_names")
    np.savez(path, **{name: getattr(outputs, name) for name in arrays})
    split = draw_split(read_outputs(path))
    expected = calibrate(split.probs, split.candidates, labels=split.verified_labels())
    assert expected.rule == rule
    page.goto(f"{dashboard}/?page=images&methods=cwe&score=raps&rule=mean")
    page.get_by_text("Your data", exact=True).click()
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text(expected.explanation)).to_be_visible()
    sets = pd.read_csv(downloaded(page, "Download the sets"))["set"].str.get_dummies("|")
    assert (sets[list(outputs.class_names)] == expected.predict(outputs.probs)).all(axis=None)
