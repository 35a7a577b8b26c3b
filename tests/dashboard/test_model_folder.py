"""`cpll-dashboard FOLDER`: a user's own pictures, and verifying them in the browser."""

import base64
import csv
import io
import sys

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from cpll_core import InputError, Outputs, open_folder, uniform_candidates
from cpll_core.models.folder import write_folder
from cpll_core.models.folder_sheet import answers, folder_outputs, save_answer, verify_order
from cpll_core.trials.folder_sets import folder_calibration
from cpll_core.trials.narrowed import narrow_outputs, narrowed_table
from dashboard import MODEL_VARIABLE, cli
from dashboard.content.verifying import question
from dashboard.ui.views import verify
from tests.dashboard.looking import downloaded

CLASSES = ("robin", "wren", "<b>tit</b>", "Vögel", "7 spot", "wren babbler")
ROWS = 200


def thumbnail(row):
    buffer = io.BytesIO()
    Image.new("RGB", (60 + row, 80), (row, 120, 200)).save(buffer, "JPEG")
    return buffer.getvalue()


@pytest.fixture
def birds(simulate, tmp_path):
    probs, truth = simulate(ROWS)
    outputs = Outputs(
        probs=probs,
        labels=np.full(ROWS, -1),
        class_names=CLASSES,
        candidates=uniform_candidates(truth, len(CLASSES), 0.3),
        ids=tuple(f"img_{row:04}.jpg" for row in range(ROWS)),
    )
    return write_folder(tmp_path / "birds", outputs, thumbnails=map(thumbnail, range(ROWS))), truth


def assert_cards_have_their_rows_pictures(page):
    expect(page.locator(".card img").first).to_be_visible()
    shown = page.locator(".card").evaluate_all(
        "cards => cards.map(card => [Number(card.dataset.row), card.querySelector('img').src])"
    )
    assert all(base64.b64decode(uri.split(",")[1]) == thumbnail(row) for row, uri in shown)
    return [row for row, _ in shown]


def test_rows_verified_by_keyboard_outlive_a_killed_server(birds, serve, page, tmp_path):
    folder, truth = birds
    order = verify_order(folder)
    given = {}
    for row in order[:30]:
        save_answer(folder, row, truth[row])
        given[row] = truth[row]
    panel = page.locator(".verify")

    def wait_for(position):
        expect(panel).to_have_attribute("data-row", str(order[position]))
        expect(panel).to_have_attribute("aria-busy", "false")

    command = [sys.executable, "-m", "dashboard.cli", "birds"]
    with serve(command, tmp_path) as (address, pid):
        page.goto(address)
        expect(page.locator(".subject")).to_contain_text("Your model: birds")
        expect(page.locator(".notes")).to_contain_text("The rule 'auto' took 'assisted'")
        assert_cards_have_their_rows_pictures(page)
        page.goto(f"{address}/?page=images&show=calibration")
        assert_cards_have_their_rows_pictures(page)

        page.goto(f"{address}/?page=data&alpha=0.05")
        outputs = folder_outputs(folder)
        narrowed = narrowed_table(outputs, narrow_outputs(outputs, 0.05))
        assert assert_cards_have_their_rows_pictures(page) == narrowed.index[:10].tolist()
        with downloaded(page, "Download the narrowed sets").open(encoding="utf-8-sig") as file:
            assert [line["set"] for line in csv.DictReader(file)] == narrowed["set"].tolist()

        page.goto(f"{address}/?page=verify")
        wait_for(30)
        page.keyboard.press("1")
        given[order[30]] = np.flatnonzero(folder.held_out.candidates[order[30]])[0]
        wait_for(31)
        page.keyboard.press("2")
        wait_for(32)
        page.keyboard.press("Backspace")
        wait_for(31)
        assert answers(folder)[order[31]] == -1
        for position, (typed, label) in enumerate([("WREN", 1), ("vög", 3), ("/7", 4)], start=31):
            page.keyboard.type(typed)
            page.keyboard.press("Enter")
            given[order[position]] = label
            wait_for(position + 1)
        panel.get_by_role("button", name="<b>tit</b>").click()
        given[order[34]] = 2
        wait_for(35)
        low, high = folder_calibration(folder_outputs(folder)).expected_range(0.1)
        expect(page.locator(".cpll-text.lead")).to_contain_text(f"{low:.3f} to {high:.3f}")
        psutil.Process(pid).kill()

    kept = answers(open_folder(folder.path))
    assert {row: kept[row] for row in np.flatnonzero(kept >= 0)} == given


def test_the_question_is_the_same_whatever_the_model_believes(birds, tmp_path):
    folder, _ = birds
    reversed_beliefs = Outputs(
        **{name: getattr(folder.held_out, name) for name in ("labels", "class_names", "ids")},
        probs=folder.held_out.probs[:, ::-1],
        candidates=folder.held_out.candidates,
    )
    other = write_folder(tmp_path / "b", reversed_beliefs, thumbnails=map(thumbnail, range(ROWS)))
    assert question(other) | {"fit": ""} == question(folder) | {"fit": ""}


@pytest.mark.parametrize("address", [None, "", "0.0.0.0", "::", "192.0.2.7", "example.org"])
def test_no_answer_is_saved_unless_the_server_listens_on_loopback(birds, monkeypatch, address):
    folder, _ = birds
    monkeypatch.setenv(MODEL_VARIABLE, str(folder.path))
    monkeypatch.setattr(verify.st, "get_option", {"server.address": address}.__getitem__)
    with pytest.raises(InputError, match="saves no answers"):
        verify._save({"fit": folder.fit, "row": 0, "label": 1})
    assert not folder.sheet_path.exists()
    assert all(map(verify.is_loopback, ["127.0.0.1", "::1", "localhost"]))


def test_the_folder_may_stand_anywhere_among_streamlits_flags():
    arguments = ["--server.port", "8600", "--theme.base=dark", "birds", "--server.headless", "1"]
    assert cli.split_arguments(arguments) == (["birds"], [a for a in arguments if a != "birds"])


def test_a_folder_with_no_model_is_refused_before_the_server_starts(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["cpll-dashboard", str(tmp_path)])
    with pytest.raises(SystemExit, match="`cpll-train fit` makes one"):
        cli.main()
