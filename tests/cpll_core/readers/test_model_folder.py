import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cpll_core import InputError, Outputs, draw_split
from cpll_core.cli import main
from cpll_core.models import tabs
from cpll_core.models.answers import CANT_TELL, NONE_OF_THESE
from cpll_core.models.folder import open_folder
from cpll_core.models.folder_sheet import (
    AnswerConflictError,
    extend_sheet,
    folder_outputs,
    own_sheet,
    save_answer,
    verify_order,
)
from cpll_core.models.folder_writing import write_folder

FIXTURES = Path(__file__).parents[2] / "fixtures"


def outputs_of(rows):
    ids = tuple(f"=sub/{row:03}.jpg" for row in rows)
    probs = np.random.default_rng(0).dirichlet(np.ones(3), len(ids))
    return Outputs(
        probs=probs,
        labels=np.full(len(ids), -1),
        class_names=("owl", "-jay", "Grünfink"),
        candidates=probs > 0.25,
        ids=ids,
    )


@pytest.fixture
def folder(tmp_path):
    thumbnails = [b"\xff\xd8" + bytes([row]) for row in range(30)]
    return write_folder(tmp_path / "birds", outputs_of(range(30)), thumbnails=thumbnails)


def test_a_moved_folder_has_its_outputs_and_only_its_own_pictures(folder, tmp_path):
    moved = open_folder(shutil.move(folder.path, tmp_path / "elsewhere"))
    assert np.allclose(moved.held_out.probs, outputs_of(range(30)).probs)
    assert [moved.picture(row) for row in (7, -1, 30)] == [b"\xff\xd8\x07", None, None]


def test_the_order_is_that_of_cpll_verify_and_answers_keep_it(folder):
    order = verify_order(folder)
    split = draw_split(folder.held_out)
    assert order.tolist() == [*split.calibration_rows, *split.test_rows]
    save_answer(folder, order[0], 1)
    save_answer(folder, order[3], 2)
    save_answer(folder, order[1], 0)
    assert own_sheet(folder).answers[order[:5]].tolist() == [1, 0, -1, 2, -1]
    assert "blank rows (1)" in " ".join(folder_outputs(folder).notes)
    for row in order[:4]:
        save_answer(folder, row, -1, seen=own_sheet(folder).answers[row])
    assert (folder_outputs(folder).labels == -1).all()
    assert verify_order(folder).tolist() == order.tolist()


def test_an_answer_keeps_whatever_else_the_sheet_holds(folder):
    folder.sheet_path.write_text("Note;Label;ID\nblurred;OWL;=sub/004.jpg\nold;dodo;gone.jpg\n")
    row = verify_order(folder)[1]
    save_answer(folder, row, 2)
    assert folder.sheet_path.read_text("utf-8-sig").splitlines() == [
        "Note;Label;ID",
        "blurred;OWL;=sub/004.jpg",
        "old;dodo;gone.jpg",
        f";Grünfink;'=sub/{row:03}.jpg",
    ]
    assert folder_outputs(folder).labels[[4, row]].tolist() == [0, 2]


@pytest.mark.parametrize("content", ["", "id,label\n", "id,label\n,\n"])
def test_files_that_a_person_has_emptied_hold_no_labels(folder, content):
    for name in ("verified.csv", "corrections.csv"):
        (folder.path / name).write_text(content)
    save_answer(folder, 4, 1)
    assert np.flatnonzero(folder_outputs(folder).labels >= 0).tolist() == [4]


def test_answers_given_at_once_are_all_kept(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: save_answer(folder, row, row % 3), range(8)))
    assert own_sheet(folder).answers[:8].tolist() == [row % 3 for row in range(8)]


def test_a_refit_with_other_rows_and_candidates_keeps_the_sheet_and_the_roles(folder):
    for row in range(10):
        save_answer(folder, row, 1)
    (folder.path / "notes.txt").write_text("mine")
    again = write_folder(folder.path, outputs_of(range(5, 50)))
    assert np.flatnonzero(folder_outputs(again).labels == 1).tolist() == [0, 1, 2, 3, 4]
    assert again.held_out.roles[:25].tolist() == folder.held_out.roles[5:].tolist()
    kept = {path.name for path in folder.path.glob("[!.]*")}
    assert kept == {"model.json", "verified.csv", "notes.txt", again.part("outputs").name}


def test_an_answer_is_saved_only_over_what_its_giver_saw(folder):
    extend_sheet(folder, np.arange(3))
    folder.sheet_path.write_bytes(folder.sheet_path.read_bytes().replace(b",,", b",owl,", 1))
    before = folder.sheet_path.read_bytes()
    for answer, seen in ((1, -1), (-1, 1)):
        with pytest.raises(AnswerConflictError, match=r"000\.jpg was answered “owl”"):
            save_answer(folder, 0, answer, seen)
    assert folder.sheet_path.read_bytes() == before
    save_answer(folder, 0, CANT_TELL, seen=0)
    save_answer(folder, 1, NONE_OF_THESE)
    assert pd.read_csv(folder.sheet_path)["label"][:2].tolist() == ["can't tell", "none of these"]


def test_tabs_get_different_rows_and_a_row_that_was_left_is_offered_again(folder, monkeypatch):
    order = verify_order(folder).tolist()
    assert [tabs.row_to_show(folder, tab) for tab in "aba"] == [order[0], order[1], order[0]]
    tabs.save_from_tab(folder, "a", 1, order[0], 2, -1)
    assert tabs.row_to_show(folder, "a") == order[2]
    monkeypatch.setattr(tabs, "HOLD_SECONDS", 0)
    tabs.save_from_tab(folder, "a", 2, order[2], 2, -1)
    assert tabs.row_to_show(folder, "a") == order[1]


def test_an_undo_that_is_sent_again_does_not_erase_anothers_answer(folder):
    row = tabs.row_to_show(folder, "a")
    tabs.save_from_tab(folder, "a", 1, row, 2, -1)
    tabs.save_from_tab(folder, "a", 2, row, -1, 2)
    assert tabs.row_to_show(folder, "a") == row
    tabs.save_from_tab(folder, "b", 1, row, 2, -1)
    tabs.save_from_tab(folder, "a", 2, row, -1, 2)
    assert own_sheet(folder).answers[row] == 2


def test_answers_go_on_counting_past_a_row_whose_label_trained(folder):
    order = verify_order(folder)
    for row in order[:6]:
        save_answer(folder, row, 0)
    outputs = folder_outputs(replace(folder, used_in_training=np.arange(30) == order[4]))
    assert set(np.flatnonzero(outputs.labels == 0)) == set(order[:6])
    assert not outputs.warnings


def test_the_labels_that_trained_are_refused_as_a_further_sheet(folder, tmp_path):
    lines = [f"'{name},owl\n" for name in folder.held_out.ids[:8]]
    (tmp_path / "s.csv").write_text("id,label\n" + "".join(lines))
    assert np.sum(folder_outputs(folder, tmp_path / "s.csv").labels == 0) == 8
    with pytest.raises(InputError, match=r"8 of the 8 labels in s\.csv trained"):
        folder_outputs(replace(folder, used_in_training=np.arange(30) < 8), tmp_path / "s.csv")


def test_a_sheet_does_not_pass_to_other_pictures_of_the_same_names(tmp_path):
    first = write_folder(tmp_path / "a", outputs_of(range(30)), digests=map(str, range(30)))
    second = write_folder(tmp_path / "b", outputs_of(range(30)), digests=map(str, range(1, 31)))
    save_answer(first, 3, 1)
    assert main(["verify", str(first.path), "--rows", "2", "--out", str(tmp_path / "s.csv")]) == 0
    pd.read_csv(tmp_path / "s.csv").assign(label="owl").to_csv(tmp_path / "s.csv", index=False)
    assert np.sum(folder_outputs(first, tmp_path / "s.csv").labels == 0) == 2
    for sheet in (first.sheet_path, tmp_path / "s.csv"):
        with pytest.raises(InputError, match="whose content has changed"):
            folder_outputs(second, sheet)


def test_near_copies_share_a_role_also_when_they_are_added_later(tmp_path):
    first = write_folder(tmp_path, outputs_of(range(30)), groups=np.arange(30) % 10)
    again = write_folder(tmp_path, outputs_of(range(60)), groups=np.arange(60) % 10)
    assert (again.held_out.roles.reshape(6, 10) == first.held_out.roles[:10]).all()
    assert again.held_out.roles.mean() == 0.4
    for row in verify_order(again)[:12]:
        save_answer(again, row, 0)
    assert "Apart from near copies, the 12 verified" in folder_outputs(again).warnings[0]


def test_a_write_that_fails_leaves_the_earlier_fit_whole(folder):
    def thumbnails():
        yield b"\xff\xd8"
        raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        write_folder(folder.path, outputs_of(range(9)), thumbnails=thumbnails())
    assert open_folder(folder.path).picture(29) == b"\xff\xd8\x1d"


def test_only_our_own_leftovers_are_deleted(folder):
    mine = ["pictures-20240131.zip", "outputs-20240131.npz"]
    shutil.copy(folder.part("pictures"), folder.path / mine[0])
    np.savez(folder.path / mine[1], probs=folder.held_out.probs)
    for part, name in (("outputs", "outputs-0123abcd.npz"), ("pictures", "pictures-0123abcd.zip")):
        shutil.copy(folder.part(part), folder.path / name)
    folder.part("outputs").write_bytes(b"damaged")
    again = write_folder(folder.path, outputs_of(range(9)))
    kept = {path.name for path in folder.path.glob("[!.]*")}
    assert kept == {*mine, "model.json", again.part("outputs").name}


@pytest.mark.parametrize(("version", "labels", "corrected"), [(1, 30, 0), (2, 30, 2)])
def test_each_stored_version_opens_whole(version, labels, corrected):
    stored = open_folder(FIXTURES / f"model-v{version}")
    outputs = folder_outputs(stored)
    assert json.loads((stored.path / "model.json").read_text())["version"] == version
    assert (np.sum(outputs.labels >= 0), np.sum(outputs.other_labels >= 0)) == (labels, corrected)
    assert stored.used_in_training.sum() == corrected
    assert len(set(stored.groups)) == len(outputs.labels) == 60


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 3}, "upgrade"), ({"fit": "../other"}, "hexadecimal"), ({"format": "x"}, "'x'")],
)
def test_a_strange_record_is_neither_read_nor_replaced(folder, change, message):
    record = folder.path / "model.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(InputError, match=message):
        open_folder(folder.path)
    with pytest.raises(InputError, match=message):
        write_folder(folder.path, outputs_of(range(9)))
