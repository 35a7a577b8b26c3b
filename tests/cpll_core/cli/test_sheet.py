"""A sheet outlives changes to the votes, and a trip through a spreadsheet."""

import codecs
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cpll_core import InputError, draw_split, read_outputs
from cpll_core.cli import main

NAMES = np.array(["cat", "Vögel", "fox", "owl"])
VERIFY = "verify f.csv --annotations votes.csv --out s.csv --rows"


@pytest.fixture
def truth(simulate, rng, tmp_path, monkeypatch):
    """Writes f.csv, votes.csv on its first 180 rows, and more.csv with further votes on all."""
    monkeypatch.chdir(tmp_path)
    probs, labels = simulate(200, 4)
    pd.DataFrame(probs, columns=NAMES).to_csv("f.csv", index=False)
    rows = np.concatenate([np.repeat(np.arange(180), 3), np.arange(200)])
    chosen = np.where(rng.random(len(rows)) < 0.8, labels[rows], rng.integers(4, size=len(rows)))
    votes = pd.DataFrame({"id": rows, "label": NAMES[chosen]})
    votes[:540].to_csv("votes.csv", index=False)
    votes.to_csv("more.csv", index=False)
    return labels


def run(command):
    return main(command.split())


def filled(truth):
    sheet = pd.read_csv("s.csv")
    return sheet.assign(label=NAMES[truth[sheet["id"]]])


@pytest.mark.parametrize("votes", ["more.csv", "votes.csv --min-votes 2"])
def test_it_still_serves_once_the_votes_change(truth, capsys, votes):
    assert run(f"{VERIFY} 60") == 0
    filled(truth).to_csv("s.csv", index=False)
    assert run(f"evaluate f.csv --verified s.csv --json --annotations {votes}") == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["verified_rows"], report["labelled_test_rows"]) == (60, 0)


def test_a_newly_voted_row_moves_no_other(truth):
    before, after = (
        draw_split(read_outputs("f.csv", annotations=name)) for name in ("votes.csv", "more.csv")
    )
    assert set(before.calibration_rows) == set(after.calibration_rows) - set(range(180, 200))


@pytest.mark.parametrize("command", [f"{VERIFY} 5", "narrow f.csv --annotations more.csv -o s.csv"])
def test_excel_is_told_that_it_is_utf8(truth, command):
    assert run(command) == 0
    assert Path("s.csv").read_bytes().startswith(codecs.BOM_UTF8)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_extending_keeps_every_byte_and_goes_on_in_the_same_form(truth, encoding):
    run(f"{VERIFY} 10")
    table = filled(truth).rename(columns=str.title).assign(Notiz="geprüft")
    saved = (
        "Meine Liste;;;\r\n" + table.to_csv(index=False, sep=";", lineterminator="\r\n")
    ).encode(encoding)
    Path("s.csv").write_bytes(saved)
    assert run(f"{VERIFY} 40") == 0
    assert Path("s.csv").read_bytes().startswith(saved)
    longer = pd.read_csv("s.csv", sep=";", skiprows=1, encoding=encoding)
    assert len(longer) == 40
    assert set("|".join(longer["Candidates"]).split("|")) == set(NAMES)
    assert not list(Path().glob("*.replaced"))


def test_class_numbers_that_fit_both_bases_take_the_label_base(truth):
    Path("s.csv").write_text("id,label\n0,1\n1,3\n")
    with pytest.raises(InputError, match="--label-base"):
        read_outputs("f.csv", verified="s.csv")
    assert_array_equal(read_outputs("f.csv", 1, verified="s.csv").labels[:3], [0, 2, -1])
