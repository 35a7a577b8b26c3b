import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from cpll_core import InputError, Outputs, draw_split
from cpll_core.models.folder import open_folder, write_folder
from cpll_core.models.folder_sheet import (
    answers,
    extend_sheet,
    folder_outputs,
    save_answer,
    verify_order,
)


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
    assert answers(folder)[order[:5]].tolist() == [1, 0, -1, 2, -1]
    assert "1 rows blank" in " ".join(folder_outputs(folder).notes)
    for row in order[:4]:
        save_answer(folder, row, None)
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


def test_answers_given_at_once_are_all_kept(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: save_answer(folder, row, row % 3), range(8)))
    assert answers(folder)[:8].tolist() == [row % 3 for row in range(8)]


def test_a_refit_with_other_rows_and_candidates_keeps_the_sheet_and_the_roles(folder):
    for row in range(10):
        save_answer(folder, row, 1)
    (folder.path / "notes.txt").write_text("mine")
    again = write_folder(folder.path, outputs_of(range(5, 50)))
    assert np.flatnonzero(folder_outputs(again).labels == 1).tolist() == [0, 1, 2, 3, 4]
    assert again.held_out.roles[:25].tolist() == folder.held_out.roles[5:].tolist()
    kept = {path.name for path in folder.path.glob("[!.]*")}
    assert kept == {"model.json", "verified.csv", "notes.txt", again.part("outputs").name}


def test_a_label_that_trained_ends_the_sample(folder):
    order = verify_order(folder)
    extend_sheet(folder, order[:6])
    for row in order[:6]:
        save_answer(folder, row, 0)
    outputs = folder_outputs(replace(folder, used_in_training=np.arange(30) == order[4]))
    assert set(np.flatnonzero(outputs.labels == 0)) == set(order[:4])
    assert "the 2 labels from there down do not calibrate" in outputs.warnings[0]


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
