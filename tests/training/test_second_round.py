"""Fitting again into a folder that has verified labels and corrections."""

import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from torch import nn

from cpll_core import InputError, open_folder, read_outputs
from cpll_core.cli import main as cpll
from cpll_core.models.answers import NONE_OF_THESE
from cpll_core.models.folder_sheet import own_sheet, save_answer, verify_order
from training.data.backbones import BACKBONES, Backbone
from training.fitting import fit

NAMES = np.array(["jay", "owl", "robin"])
ROWS = 60
TRUTH = np.arange(ROWS) % 3


def write_picture(row, seed):
    pixels = np.random.default_rng(seed).integers(0, 130, (12, 12, 3)) + 120 * np.eye(3)[TRUTH[row]]
    Image.fromarray(pixels.astype(np.uint8)).save(f"photos/{row}.png")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Pictures in their class's colour, each with one false candidate. We work beside them."""
    monkeypatch.chdir(tmp_path)
    network = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten())
    tiny = Backbone("Colours", "none", lambda weights: network, side=8, cache_name="colours")
    monkeypatch.setitem(BACKBONES, "dinov2-s", tiny)
    Path("photos").mkdir()
    for row in range(ROWS):
        write_picture(row, seed=row)
    false = (TRUTH + 1 + np.arange(ROWS) // 3 % 2) % 3
    listed = ["|".join(pair) for pair in zip(NAMES[TRUTH], NAMES[false], strict=True)]
    table = pd.DataFrame({"file": [f"{row}.png" for row in range(ROWS)], "candidates": listed})
    table.to_csv("photos/labels.csv", index=False)
    return table


def fit_birds(out="birds", **options):
    return fit("photos/labels.csv", out, settings={"epochs": 2}, **options).folder


def verify(folder, rows):
    for row in rows:
        save_answer(folder, row, TRUTH[row])


def corrections(rows, labels=TRUTH):
    table = pd.DataFrame({"id": [f"{row}.png" for row in rows], "correction": NAMES[labels[rows]]})
    table.to_csv("narrowed.csv", index=False)
    return "narrowed.csv"


def test_corrections_train_and_verified_labels_do_not(photos):
    before = fit_birds()
    order = verify_order(before)
    verify(before, order[:35])
    withheld = fit_birds(corrections=corrections(order[34:35]))
    assert np.array_equal(withheld.held_out.probs, before.held_out.probs)
    corrected = fit_birds(corrections=corrections(order[35:36]))
    assert not np.array_equal(corrected.held_out.probs, before.held_out.probs)
    again = fit_birds()  # which remembers the corrections
    assert np.array_equal(again.held_out.probs, corrected.held_out.probs)
    assert np.flatnonzero(again.used_in_training).tolist() == [order[35]]
    assert read_outputs("birds").labels[order[35]] == -1


def test_a_corrected_rows_probabilities_do_not_depend_on_its_label_so_its_answer_counts(photos):
    order = verify_order(fit_birds())
    row = order[32]
    wrongly = fit_birds(corrections=corrections([row], (TRUTH + 1) % 3)).held_out.probs
    folder = fit_birds(corrections=corrections([row]))
    assert np.array_equal(folder.held_out.probs[row], wrongly[row])
    assert not np.array_equal(folder.held_out.probs, wrongly)
    verify(folder, order[:40])
    assert np.sum(read_outputs("birds").labels >= 0) == 40


def test_copies_of_pictures_that_are_kept_for_verifying_are_not_trained_on(photos):
    for row in range(3, 30, 3):
        shutil.copy("photos/0.png", f"photos/{row}.png")
    first = verify_order(fit_birds())[:30]
    Path("birds/verified.csv").write_text("id,label\n0.png,jay\n")
    copies = np.arange(3, 30, 3)
    assert not np.isin(copies, first).all()
    folder = fit_birds(corrections=corrections(copies))
    assert not folder.used_in_training.any()


def test_corrected_rows_have_their_label_as_their_set_and_move_down(photos, capsys):
    folder = fit_birds()
    verify(folder, verify_order(folder)[:20])
    assert cpll(["narrow", "birds", "--out", "narrowed.csv"]) == 0
    first = pd.read_csv("narrowed.csv", keep_default_na=False)
    against_the_model = [NAMES[best != NAMES][0] for best in first["best"][:10]]
    first.loc[:10, "correction"] = [*against_the_model, "can't tell"]
    first.to_csv("narrowed.csv", index=False)
    fit_birds(corrections="narrowed.csv")
    assert cpll(["narrow", "birds", "--out", "again.csv"]) == 0
    again = pd.read_csv("again.csv", index_col="id")
    assert again["set"][first["id"][:10]].tolist() == against_the_model
    assert not set(again.index[:30]) & set(first["id"][:10])
    assert "30 rows have a known label" in capsys.readouterr().err


def test_a_tables_own_labels_are_known_labels_too(photos):
    photos.assign(label=np.where(np.arange(ROWS) < 7, "owl", "")).to_csv("photos/labels.csv")
    fit_birds()
    assert cpll(["narrow", "birds", "--out", "narrowed.csv"]) == 0
    last = pd.read_csv("narrowed.csv")[-7:]
    assert dict(zip(last["id"], last["set"], strict=True)) == {f"{n}.png": "owl" for n in range(7)}


def test_a_contradicted_label_is_reported_and_waits_until_the_two_agree(photos):
    folder = fit_birds()
    rows = verify_order(folder)[:20]
    verify(folder, rows)
    row = rows[3]
    other = (TRUTH + 1) % 3
    folder = fit_birds(corrections=corrections([row], other))
    outputs = read_outputs("birds")
    assert (outputs.labels[row], outputs.undecided[row]) == (-1, True)
    reported = f"{row}.png is verified as {NAMES[TRUTH[row]]} and corrected to {NAMES[other[row]]}"
    assert reported in outputs.warnings[0]
    save_answer(folder, row, other[row], seen=TRUTH[row])
    outputs = read_outputs("birds")
    assert (outputs.labels[row], outputs.warnings) == (other[row], ())


@pytest.mark.parametrize("kind", ["sheet", "sheet without fingerprints", "correction"])
def test_a_label_does_not_pass_to_another_picture_of_its_name(photos, kind):
    folder = fit_birds()
    row = verify_order(folder)[0]
    if kind != "correction":
        verify(folder, [row])
    if kind == "sheet without fingerprints":
        pd.read_csv(folder.sheet_path)[["id", "label"]].to_csv(folder.sheet_path, index=False)
    write_picture(row, seed=1000)
    with pytest.raises(InputError, match=f"content has changed since .* such as '{row}.png"):
        fit_birds(corrections=corrections([row]) if kind == "correction" else None)
    assert np.sum(own_sheet(open_folder("birds")).answers >= 0) == (kind != "correction")


def test_none_of_these_is_questioned_once_a_class_is_added(photos):
    save_answer(fit_birds(), 0, NONE_OF_THESE)
    photos.loc[:9, "candidates"] += "|wren"
    photos.to_csv("photos/labels.csv", index=False)
    with pytest.warns(UserWarning, match="before the class 'wren' was added"):
        fit_birds()


class Killed(BaseException):
    pass


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def fit_until(step, monkeypatch, **options):
    """Fit into "killed", and stop all renaming and deleting there from that step on."""
    steps = count()

    def stopping(real):
        def stopped(path, *arguments, **keywords):
            if Path(path).parent.name == "killed" and next(steps) >= step:
                raise Killed
            return real(path, *arguments, **keywords)

        return stopped

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", stopping(Path.replace))
        patched.setattr(Path, "unlink", stopping(Path.unlink))
        try:
            fit_birds("killed", **options)
        except Killed:
            return False
    return True


def test_a_fit_that_is_killed_at_any_rename_or_deletion_is_mended_by_the_next(photos, monkeypatch):
    earlier = fit_birds()
    order = verify_order(earlier)
    verify(earlier, order[:10])
    photos.drop(order[-1]).to_csv("photos/labels.csv", index=False)
    given = corrections(order[35:40])
    shutil.copytree("birds", "whole")
    fit_birds("whole", corrections=given)
    for step in count():
        shutil.rmtree("killed", ignore_errors=True)
        shutil.copytree("birds", "killed")
        if fit_until(step, monkeypatch, corrections=given):
            break
        folder = open_folder("killed")
        assert folder.part("weights").exists() and folder.picture(ROWS - 2)
        # Once the folder has the new model, the next fit must remember its corrections.
        fit_birds("killed", corrections=given if folder.fit == earlier.fit else None)
        assert contents("killed") == contents("whole"), step
    assert step > 10
