"""A sheet outlives new votes and a trip through a spreadsheet, and fits no other file."""

import codecs
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cpll_core import InputError, draw_split, read_outputs, uniform_candidates
from cpll_core.cli import main

FIXTURES = Path(__file__).parents[2] / "fixtures"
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


@pytest.mark.parametrize(
    "command", [f"{VERIFY} 5", "narrow f.csv --annotations more.csv --out s.csv"]
)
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


def test_a_sheet_whose_encoding_lacks_a_new_letter_is_kept_beside_the_new_one(truth):
    pd.read_csv("f.csv").rename(columns={"fox": "kůň"}).assign(candidates="kůň").to_csv(
        "f.csv", index=False
    )
    first = draw_split(read_outputs("f.csv")).calibration_rows[0]
    earlier = f"id,candidates,label\n{first},,Vögel\n".encode("cp1252")
    Path("s.csv").write_bytes(earlier)
    assert run("verify f.csv --rows 5 --out s.csv") == 0
    assert pd.read_csv("s.csv")["candidates"][1] == "kůň"
    assert [path.read_bytes() for path in Path().glob("s.csv.*.replaced")] == [earlier]


@pytest.fixture
def table(simulate, tmp_path, monkeypatch):
    """Writes f.csv without ids or labels, and returns it with its labels under `truth`."""
    monkeypatch.chdir(tmp_path)
    probs, labels = simulate(1000, 4)
    cells = ["|".join(NAMES[row]) for row in uniform_candidates(labels, 4, 0.6)]
    written = pd.DataFrame(probs, columns=NAMES).assign(candidates=cells)
    written.to_csv("f.csv", index=False)
    return written.assign(truth=labels)


def verify_and_fill(table, flags=""):
    assert run(f"verify f.csv --out s.csv {flags}") == 0
    sheet = filled(table.pop("truth").to_numpy())
    sheet.to_csv("s.csv", index=False)
    return sheet


def report(capsys):
    capsys.readouterr()
    assert run("evaluate f.csv --verified s.csv --json") == 0
    return json.loads(capsys.readouterr().out)


def test_labels_that_the_file_had_neither_calibrate_nor_measure(table, capsys):
    names = NAMES[table["truth"]]
    sheet = verify_and_fill(table)
    alone = report(capsys)
    is_confirmed = (table[NAMES].idxmax(axis=1) == names) & (table.index % 5 == 0)
    table.assign(label=np.where(is_confirmed, names, "")).to_csv("f.csv", index=False)
    pooled = report(capsys)
    assert "neither calibrate nor measure" in pooled["notes"][-1]
    assert pooled | {"notes": []} == alone | {"notes": []}
    assert run("verify f.csv --out new.csv") == 0
    assert pd.read_csv("new.csv")["label"].isna().all()
    assert pd.read_csv("new.csv")["id"].equals(sheet["id"])


def test_a_whole_labelled_test_split_still_measures(table, capsys):
    is_test = table.index >= 600
    table["label"] = np.where(is_test | (table.index < 50), NAMES[table["truth"]], "")
    table["split"] = np.where(is_test, "test", "calibration")
    table.loc[:9, "candidates"] = ""  # such rows are in the split for their label alone
    table.drop(columns="truth").to_csv("f.csv", index=False)
    verify_and_fill(table)
    counts = [
        report(capsys)[f"{name}_rows"] for name in ("calibration", "verified", "labelled_test")
    ]
    assert counts == [600, 100, 400]


@pytest.mark.parametrize("dropped", [[], ["fingerprint"]])
@pytest.mark.parametrize("has_index", [False, True])
def test_a_file_of_numbered_rows_that_was_sorted_anew_is_refused(table, has_index, dropped):
    verify_and_fill(table).drop(columns=dropped).to_csv("s.csv", index=False)
    table.sort_values("fox", ignore_index=True).to_csv("f.csv", index=has_index)
    with pytest.raises(InputError, match="sorted anew"):
        read_outputs("f.csv", verified="s.csv")


def test_two_swapped_rows_are_noticed_but_another_form_of_the_same_file_is_not(table, capsys):
    first, second = verify_and_fill(table)["id"][:2]
    table[table.columns[::-1]].round(8).to_csv("f.csv", index=False, sep=";")
    assert report(capsys)["verified_rows"] == 100
    table.loc[[first, second]] = table.loc[[second, first]].to_numpy()
    table.to_csv("f.csv", index=False)
    with pytest.raises(InputError, match="2 rows whose content has changed"):
        read_outputs("f.csv", verified="s.csv")


def test_named_rows_keep_their_sheet_under_a_new_model_but_not_in_another_batch(table, capsys):
    table.index = [f"img_{row}.jpg" for row in table.index]
    table.drop(columns="truth").to_csv("f.csv", index_label="id")
    run("verify f.csv --out s.csv")
    sheet = pd.read_csv("s.csv")
    sheet.assign(label=NAMES[table.pop("truth")[sheet["id"]]]).to_csv("s.csv", index=False)
    table[NAMES] = 0.8 * table[NAMES] + 0.05
    table[::-1].to_csv("f.csv", index_label="id")
    assert np.sum(read_outputs("f.csv", verified="s.csv").labels >= 0) == 100
    table[::-1].set_axis(table.index).to_csv("f.csv", index_label="id")
    with pytest.raises(InputError, match="sheet of another file"):
        read_outputs("f.csv", verified="s.csv")


@pytest.mark.parametrize(
    "columns", [[*NAMES, "candidates", "label"], ["candidates", "label"], ["label"]]
)
@pytest.mark.parametrize("rows", [40, 1000])
def test_a_table_that_is_no_sheet_is_never_extended(table, capsys, columns, rows):
    table.assign(label=NAMES[table["truth"]])[columns][:rows].to_csv("week.csv", index_label="id")
    before = Path("week.csv").read_bytes()
    assert run("verify f.csv --out week.csv") == 1
    assert "is not a sheet that `cpll verify` wrote" in capsys.readouterr().err
    assert Path("week.csv").read_bytes() == before


def test_a_sheet_without_fingerprints_opens_whole_and_is_extended(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "sheet-v1", tmp_path / "work"))
    earlier = Path("sheet.csv").read_bytes()
    sheet = pd.read_csv("sheet.csv")
    assert run("verify outputs.csv --rows 20 --test-rows 4 --out sheet.csv") == 0
    assert Path("sheet.csv").read_bytes().startswith(earlier)
    assert len(pd.read_csv("sheet.csv")) == 24
    outputs = read_outputs("outputs.csv", verified="sheet.csv")
    assert [outputs.class_names[k] for k in outputs.labels[sheet["id"]]] == sheet["label"].tolist()


@pytest.mark.parametrize("typed", ["can't tell", "Can’t  Tell", "?", "NONE OF THESE", "none"])
def test_an_answer_without_a_class_limits_the_stated_promise(table, capsys, typed):
    sheet = verify_and_fill(table)
    sheet.loc[::10, "label"] = typed
    sheet.to_csv("s.csv", index=False)
    found = report(capsys)
    assert (found["verified_rows"], found["rule"]) == (90, "verified")
    assert "among the rows to which a person can give one of the classes" in found["promise"]
    assert "multiply it by about 0.900" in found["warnings"][0]
    assert "blank" not in " ".join(found["notes"])


def test_a_sheet_takes_the_keys_of_the_verify_page_and_a_typo_lists_every_answer(tmp_path):
    (tmp_path / "f.csv").write_text("cat,dog,candidates\n" + ".6,.4,cat\n" * 3)
    (tmp_path / "s.csv").write_text("id,label\n0,?\n1,!\n2,cat\n")
    outputs = read_outputs(tmp_path / "f.csv", verified=tmp_path / "s.csv")
    assert outputs.undecided.tolist() == [True, True, False]
    (tmp_path / "s.csv").write_text("id,label\n0,unsure\n")
    with pytest.raises(InputError, match=r"'unsure'.*cat, dog.*can't tell.*none of these"):
        read_outputs(tmp_path / "f.csv", verified=tmp_path / "s.csv")


def test_a_class_called_none_stays_a_class(tmp_path):
    (tmp_path / "f.csv").write_text("cat,None,candidates\n.6,.4,cat\n.3,.7,cat\n")
    (tmp_path / "s.csv").write_text("id,label\n0,none\n1,none of these\n")
    outputs = read_outputs(tmp_path / "f.csv", verified=tmp_path / "s.csv")
    assert (outputs.labels.tolist(), outputs.undecided.tolist()) == ([1, -1], [False, True])
