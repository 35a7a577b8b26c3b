"""`cpll-dashboard FOLDER`: a user's own pictures, and verifying them in the browser."""

import base64
import csv
import io
import re
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

from cpll_core import InputError, Outputs, open_folder, uniform_candidates
from cpll_core.models.answers import CANT_TELL, NONE_OF_THESE
from cpll_core.models.folder_sheet import folder_outputs, own_sheet, save_answer, verify_order
from cpll_core.models.folder_writing import write_folder
from cpll_core.trials.folder_sets import folder_calibration
from cpll_core.trials.narrowed import narrow_outputs, narrowed_table
from dashboard import MODEL_VARIABLE, cli
from dashboard.content.verifying import question
from dashboard.ui.views import verify
from tests.dashboard.looking import downloaded

CLASSES = ("robin", "wren", "<b>tit</b>", "Vögel", "7 spot", "wren babbler")
ROWS = 200
COMMAND = [sys.executable, "-m", "dashboard.cli", "birds"]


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


def filled(folder):
    return {row: answer for row, answer in enumerate(own_sheet(folder).answers) if answer != -1}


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

    with serve(COMMAND, tmp_path) as (address, pid):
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
        page.keyboard.type("wr")
        page.keyboard.press("Escape")
        page.keyboard.press("1")
        given[order[30]] = np.flatnonzero(folder.held_out.candidates[order[30]])[0]
        wait_for(31)
        page.keyboard.press("2")
        wait_for(32)
        page.keyboard.press("Backspace")
        wait_for(31)
        assert own_sheet(folder).answers[order[31]] == -1
        for position, (typed, label) in enumerate([("WREN", 1), ("vög", 3), ("/7", 4)], start=31):
            page.keyboard.type(typed)
            page.keyboard.press("Enter")
            given[order[position]] = label
            wait_for(position + 1)
        panel.get_by_role("button", name="<b>tit</b>").click()
        given[order[34]] = 2
        wait_for(35)
        for position, (key, answer) in enumerate([("?", CANT_TELL), ("!", NONE_OF_THESE)], 35):
            page.keyboard.press(key)
            given[order[position]] = answer
            wait_for(position + 1)
        expect(panel).to_contain_text("35 of 100 verified")
        expect(page.get_by_text("Of 37 checked rows, 2 got")).to_be_visible()
        low, high = folder_calibration(folder_outputs(folder)).expected_range(0.1)
        expect(page.locator(".cpll-text.lead")).to_contain_text(f"{low:.3f} to {high:.3f}")
        psutil.Process(pid).kill()

    assert filled(open_folder(folder.path)) == given


class Person:
    """Someone who works in one tab, and remembers what they answered."""

    def __init__(self, page, address):
        self.page = page
        self.panel = page.locator(".verify")
        self.given = {}
        page.goto(f"{address}/?page=verify")

    def row(self):
        expect(self.panel).to_have_attribute("aria-busy", "false")
        return int(self.panel.get_attribute("data-row"))

    def button(self, label):
        return self.panel.locator(".candidates, .others").get_by_text(
            re.compile(rf"^\d?{CLASSES[label]}$")
        )

    def answer(self, label):
        assert self.row() not in self.given
        self.given[self.row()] = label
        self.page.keyboard.type(f"/{CLASSES[label]}\n")

    def undo(self):
        self.row()
        row, _ = self.given.popitem()
        self.page.keyboard.press("Backspace")
        assert self.row() == row


def test_two_tabs_share_the_work_across_a_restart(birds, serve, page, window, tmp_path):
    folder, _ = birds
    with ExitStack() as servers:
        address, pid = servers.enter_context(serve(COMMAND, tmp_path))
        ann = Person(page, address)
        bo = Person(window.new_page(), address)
        for turn in range(20):
            assert ann.row() != bo.row()
            if turn == 4:
                ann.given[ann.row()] = 0
                ann.button(0).dblclick()
                ann.row()
                ann.button(0).dispatch_event("click", {"detail": 2})  # a slow second click
                bo.answer(0)
            elif turn == 10:
                psutil.Process(pid).kill()
                for person in (ann, bo):
                    row = person.row()
                    person.given[row] = folder.held_out.candidates[row].argmax()
                    person.page.keyboard.press("1")
                    expect(person.panel).to_contain_text("Your last answer is not saved yet")
                servers.enter_context(serve(COMMAND, tmp_path, port=urlsplit(address).port))
            else:
                ann.answer(turn % 3)
                bo.answer(3 + turn % 3)
            if turn in (2, 11):
                bo.undo()
                ann.undo()
                ann.undo()
            if turn == 15:
                row = bo.row()
                bo.page.reload()
                assert bo.row() == row
                bo.undo()
        ann.row()
        row = bo.row()
        assert len(ann.given) + len(bo.given) == 40 - 7
        assert filled(folder) == ann.given | bo.given

        save_answer(folder, row, 1)  # as if it were typed into the sheet
        bo.answer(0)
        expect(bo.panel).to_contain_text("was answered “wren” meanwhile")
        assert filled(folder)[row] == 1
        bo.row()
        bo.panel.get_by_role("button", name="Save mine instead").click()
        bo.row()
        assert filled(folder)[row] == 0
        save_answer(folder, row, 3, seen=0)
        bo.page.keyboard.press("Backspace")
        expect(bo.panel).to_contain_text("Nothing was undone")
        assert filled(folder) == ann.given | bo.given | {row: 3}


def test_the_pages_lead_to_100_labels_and_then_onward(birds, serve, page, tmp_path):
    folder, truth = birds
    button = page.get_by_role("button", name="Verify some pictures")
    with serve(COMMAND, tmp_path) as (address, _):
        page.goto(address)
        button.click()
        expect(page.locator(".verify")).to_contain_text("0 of 100 verified")

        lines = [f"img_{row:04}.jpg,{CLASSES[truth[row]]}\n" for row in verify_order(folder)]
        folder.sheet_path.write_text("id,label\n" + "".join(lines[:100]), "utf-8")
        page.reload()
        expect(page.locator(".next-step")).to_contain_text("Next, cpll-train predict")

        folder.sheet_path.write_text("id,label\nimg_0001.jpg,wern\n")
        page.goto(address)
        expect(page.get_by_text("Row 2 of verified.csv names 'wern'")).to_be_visible()
        expect(page.locator(".subject")).to_have_count(0)

        folder.sheet_path.write_text("id,label\n" + "".join(lines), "utf-8")
        page.goto(address)
        expect(page.locator(".subject")).to_contain_text("Your model: birds")
        expect(button).to_have_count(0)


def test_the_question_is_the_same_whatever_the_model_believes(birds, tmp_path):
    folder, _ = birds
    reversed_beliefs = Outputs(
        **{name: getattr(folder.held_out, name) for name in ("labels", "class_names", "ids")},
        probs=folder.held_out.probs[:, ::-1],
        candidates=folder.held_out.candidates,
    )
    other = write_folder(tmp_path / "b", reversed_beliefs, thumbnails=map(thumbnail, range(ROWS)))
    assert question(other, 7) | {"fit": ""} == question(folder, 7) | {"fit": ""}


@pytest.mark.parametrize("address", [None, "", "0.0.0.0", "::", "192.0.2.7", "example.org"])
def test_no_answer_is_saved_unless_the_server_listens_on_loopback(birds, monkeypatch, address):
    folder, _ = birds
    monkeypatch.setenv(MODEL_VARIABLE, str(folder.path))
    monkeypatch.setattr(verify.st, "get_option", {"server.address": address}.__getitem__)
    with pytest.raises(InputError, match="saves no answers"):
        verify._save("tab", {"fit": folder.fit, "serial": 1, "row": 0, "answer": 1, "seen": -1})
    assert not folder.sheet_path.exists()
    assert all(map(verify.is_loopback, ["127.0.0.1", "::1", "localhost"]))


def test_a_folder_with_no_model_is_refused_before_the_server_starts(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["cpll-dashboard", str(tmp_path)])
    with pytest.raises(SystemExit, match="`cpll-train fit` makes one"):
        cli.main()
