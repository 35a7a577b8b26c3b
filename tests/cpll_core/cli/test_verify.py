"""From a file with real candidates to sets with a promise: the sheet, and people's votes."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cpll_core import (
    InputError,
    calibrate,
    draw_split,
    instance_dependent_candidates,
    labels_needed,
    read_outputs,
)
from cpll_core.cli import main

NAMES = np.array(["cat", "Dog", "=fox", "sea lion"])
IDS = [f"{row:04}" if row % 2 else f"-r{row}" for row in range(1000)]


@pytest.fixture
def truth(simulate, tmp_path, monkeypatch):
    """Writes f.csv, with candidates that resemble the image, and returns its labels by id."""
    monkeypatch.chdir(tmp_path)
    probs, labels = simulate(1000, 4)
    cells = ["|".join(NAMES[row]) for row in instance_dependent_candidates(labels, probs, 0.4)]
    pd.DataFrame(probs, columns=NAMES).assign(candidates=cells, id=IDS).to_csv("f.csv", index=False)
    return pd.Series(NAMES[labels], IDS)


def run(capsys, command):
    status = main(command.split())
    return status, *capsys.readouterr()


def table(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def fill(truth):
    sheet = table("s.csv")
    sheet["label"] = truth[sheet["id"].str.lstrip("'")].to_numpy()
    sheet.to_csv("s.csv", index=False)
    return sheet


def test_without_labels_it_leads_with_what_cannot_be_known(truth, capsys):
    _, text, _ = run(capsys, "evaluate f.csv --rule debiased")
    report = json.loads(run(capsys, "evaluate f.csv --rule debiased --json")[1])
    low, high = report["audit"]["bounds"]
    assert text.startswith("Coverage cannot be known from these candidates.")
    assert f"between {low:.3f} and {high:.3f}. Verify about 100" in text
    assert f"{report['audit']['estimate']:.4f}" not in text
    assert report["coverage"] is report["coverage_source"] is None
    assert "warning: Coverage cannot be known" in run(capsys, "predict f.csv --rule debiased")[2]
    assert "warning" not in run(capsys, "predict f.csv")[2]
    assert run(capsys, "evaluate f.csv")[1].startswith("Coverage is promised, but")


def test_a_filled_sheet_gives_the_librarys_sets(truth, capsys):
    status, _, advice = run(capsys, "verify f.csv --rows 100 --seed 3 --out s.csv")
    assert status == 0
    assert "between 0.836 and 0.951" in advice
    assert "--verified s.csv --seed 3" in advice
    assert set(table("s.csv")["label"]) == {""}
    fill(truth)

    split = draw_split(read_outputs("f.csv"), seed=3)
    codes = truth.map(NAMES.tolist().index).to_numpy()[split.calibration_rows]
    labels = np.where(np.arange(600) < 100, codes, -1)
    for flags, rule, confidence in (
        ("", "assisted", None),
        ("--confidence 0.95", "verified", 0.95),
    ):
        options = {"rule": rule, "labels": labels, "confidence": confidence}
        expected = calibrate(split.probs, split.candidates, **options).predict(split.outputs.probs)
        _, sets, notes = run(capsys, f"predict f.csv --verified s.csv --seed 3 {flags}")
        assert_array_equal(table(io.StringIO(sets))["size"].astype(int), expected.sum(axis=1))
        assert "warning" not in notes
    _, text, _ = run(capsys, "evaluate f.csv --verified s.csv --seed 3 --rule verified")
    assert "100 verified calibration rows put it between 0.836 and 0.951" in text


def test_extending_a_sheet_keeps_all_that_was_written_on_it(truth, capsys):
    run(capsys, "verify f.csv --rows 30 --out s.csv")
    filled = fill(truth).assign(remark="sure")
    filled.to_csv("s.csv", index=False, sep=";")
    assert run(capsys, "verify f.csv --rows 80 --test-rows 60 --out s.csv")[0] == 0
    longer = pd.read_csv("s.csv", dtype=str, keep_default_na=False, sep=";")
    assert longer[:30].equals(filled)
    longer.to_csv("s.csv", index=False)
    assert set(longer["label"][30:]) == {""}
    fresh = run(capsys, "verify f.csv --rows 80 --test-rows 60")[1]
    assert longer["id"].equals(table(io.StringIO(fresh))["id"])
    fill(truth)
    report = json.loads(run(capsys, "evaluate f.csv --verified s.csv --json")[1])
    assert (report["verified_rows"], report["labelled_test_rows"]) == (80, 60)
    assert report["verified_audit"]["low"] < report["coverage"] < report["verified_audit"]["high"]


def test_a_precision_sets_the_number_of_rows(truth, capsys):
    sheet = run(capsys, "verify f.csv --precision 0.03")[1]
    assert len(table(io.StringIO(sheet))) == labels_needed(0.03)
    assert "Only 600 rows calibrate" in run(capsys, "verify f.csv --precision 0.01")[2]


def test_a_sheet_as_a_spreadsheet_saves_it(truth, capsys):
    run(capsys, "verify f.csv --out s.csv")
    sheet = fill(truth)
    expected = read_outputs("f.csv", verified="s.csv").labels
    sheet["id"] = [int(name) if name.isdigit() else name[1:] for name in sheet["id"]]
    sheet["label"] = " " + sheet["label"].str.upper()
    sheet = sheet.drop(columns="candidates").rename(columns=str.title)
    sheet.sample(frac=1, random_state=0).to_excel("s.xlsx", index=False, startrow=2)
    assert_array_equal(read_outputs("f.csv", verified="s.xlsx").labels, expected)
    assert np.sum(expected >= 0) == 100


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,label\n0001,\n", "no label yet"),
        ("id,label\n0001,cat\n77777,cat\n", "Row 3 of s.csv has the id '77777'"),
        ("id,label\n0001,cow\n", "Row 2 of s.csv names 'cow'"),
        ("id,label\n0001,cat\n0001,cat\n0001,dog\n", "Row 4 of s.csv gives an id a second"),
        ("name,label\n0001,cat\n", "needs a column 'id'"),
    ],
)
def test_a_wrong_sheet_is_refused_with_its_cause(truth, tmp_path, content, cause):
    (tmp_path / "s.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_outputs("f.csv", verified="s.csv")


def test_skipped_and_picked_rows_are_pointed_out(truth, capsys):
    run(capsys, "verify f.csv --rows 400 --out s.csv")
    sheet = fill(truth)
    sheet.loc[sheet["candidates"].str.contains("|", regex=False), "label"] = ""
    sheet.to_csv("s.csv", index=False)
    _, text, warnings = run(capsys, "evaluate f.csv --verified s.csv")
    assert "between filled ones. If they were skipped" in text
    assert "do not look like a random sample" in warnings


@pytest.mark.parametrize(
    "command",
    [
        "verify f.csv --out f.csv",
        "verify f.csv --verified s.csv --out p.json",
        "verify f.csv --out p.json",
        "predict f.csv --verified s.csv --out s.csv",
        "predict f.csv --predictor p.json --out p.json",
        "predict f.csv --save p.json --out p.json",
    ],
)
def test_no_command_writes_over_what_it_uses(truth, capsys, tmp_path, command):
    run(capsys, "verify f.csv --out s.csv")
    fill(truth)
    run(capsys, "evaluate f.csv --save p.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(capsys, command)[0] == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_rows_that_share_an_id_cannot_be_verified(truth, capsys):
    table("f.csv").assign(id="x").to_csv("f.csv", index=False)
    assert "1000 rows of the outputs have the id 'x'" in run(capsys, "verify f.csv")[2]


VOTES = """Votes of May

ID;Annotator;Label
a;1;cat
a;2;CAT
a;3;dog
b;1;dog
b;1;dog
b;2;fox
c;1;
elsewhere;1;cat
"""


@pytest.mark.parametrize(
    ("min_votes", "expected"),
    [(1, [[1, 1, 0], [0, 1, 1], [0, 0, 0]]), (2, [[1, 0, 0], [0, 1, 1], [0, 0, 0]])],
)
def test_votes_become_candidates(tmp_path, capsys, monkeypatch, min_votes, expected):
    """One person's repeated vote counts once, so no label of b has two, and both stand."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.csv").write_text("id,cat,dog,fox\na,.5,.3,.2\nb,.1,.6,.3\nc,.2,.2,.6\n")
    (tmp_path / "v.csv").write_text(VOTES)
    outputs = read_outputs("f.csv", annotations="v.csv", min_votes=min_votes)
    assert_array_equal(outputs.candidates, expected)
    _, text, _ = run(capsys, f"evaluate f.csv --annotations v.csv --min-votes {min_votes}")
    assert "v.csv has 5 votes on 2 rows" in text
    assert "1 for ids that the outputs do not have" in text
    assert ("In 1 rows no label has that many" in text) == (min_votes == 2)
