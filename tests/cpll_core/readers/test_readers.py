"""Users' files, as they really save them, through the readers and the command line."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cpll_core import (
    InputError,
    calibrate,
    draw_split,
    read_outputs,
    set_metrics,
    uniform_candidates,
)
from cpll_core.cli import main
from cpll_core.files import limits

NAMES = ["café", "NA", "sea lion"]
PROBS = [[0.7, 0.2, 0.1], [0.25, 0.5, 0.25], [0.0, 0.1, 0.9], [0.3, 0.3, 0.4]]
MASK = [[1, 1, 0], [0, 1, 0], [1, 0, 1], [0, 0, 0]]
LABELS = [0, 1, 2, -1]
FRAME = pd.DataFrame(PROBS, columns=NAMES).assign(
    candidates=["café|NA", "NA", "sea lion|café", ""], label=[*NAMES, ""]
)
CSV = FRAME.to_csv(index=False, lineterminator="\n")

TEXTS = {
    "plain": CSV.encode(),
    "pandas index": FRAME.to_csv().encode(),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "excel utf-8": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CSV.encode("cp1252"),
    "unicode text": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "title and gaps": ("sep=,\nMy outputs, run 3\n\n" + CSV.replace("\n", "\n,,,,\n")).encode(),
    "spaces and case": CSV.replace(",", " , ")
    .replace("label", "LABEL")
    .replace("|NA", " | na")
    .encode(),
    "percent": CSV.replace("0.25", "25%").encode(),
    "short last row": CSV.replace("0.4,,", "0.4").encode(),
    "numbers from 1": FRAME.assign(candidates=["1|2", "2", "3|1", ""], label=[1, 2, 3, None])
    .to_csv()
    .encode(),
    "python lists": FRAME.assign(candidates=[NAMES[:2], ["NA"], NAMES[::-2], []]).to_csv().encode(),
    "notes column": FRAME.assign(notes="fine").to_csv().encode(),
    "a quote after a space": CSV.replace("café|NA", ' "café, NA"').encode(),
    "a very long note": FRAME.assign(notes="x" * 5_000_000).to_csv().encode(),
    "a note of several lines": FRAME.assign(notes="a\n" + "1,2,3,4,5,6,7\n" * 3).to_csv().encode(),
    "many empty lines above": ("\n" * 99 + FRAME.to_csv(sep=";")).encode(),
    "two exports pasted": (FRAME[:2].to_csv() + FRAME[2:].to_csv()).encode(),
    "prefixed": FRAME.rename(columns={name: f"p_{name}" for name in NAMES}).to_csv().encode(),
}


def saved(tmp_path, content, name="f.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def assert_read_rightly(path):
    outputs = read_outputs(path)
    assert list(outputs.class_names) == NAMES
    assert_allclose(outputs.probs, PROBS)
    assert_array_equal(outputs.candidates, MASK)
    assert outputs.labels.tolist() == LABELS


@pytest.mark.parametrize("form", TEXTS)
def test_text_tables(tmp_path, form):
    assert_read_rightly(saved(tmp_path, TEXTS[form]))


def test_other_formats(tmp_path):
    with pd.ExcelWriter(tmp_path / "f.xlsx") as book:
        pd.DataFrame({"About": ["my model"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    FRAME.set_axis(list("abcd")).to_parquet(tmp_path / "f.parquet")
    np.savez(tmp_path / "p.npz", probs=PROBS, candidates=MASK, labels=LABELS, class_names=NAMES)
    with np.errstate(divide="ignore"):
        np.savez(
            tmp_path / "l.npz",
            logits=np.log(PROBS) + 3,
            candidates=MASK,
            labels=[*NAMES, ""],
            class_names=NAMES,
        )
    for name in ("f.xlsx", "f.parquet", "p.npz", "l.npz"):
        assert_read_rightly(tmp_path / name)


def test_numbers_that_fit_both_bases_are_asked_about(tmp_path):
    path = saved(tmp_path, "a,b,c,label\n.5,.3,.2,1\n.5,.3,.2,2\n")
    with pytest.raises(InputError, match="--label-base"):
        read_outputs(path)
    assert [read_outputs(path, base).labels.tolist() for base in (0, 1)] == [[1, 2], [0, 1]]


def test_classes_named_by_numbers_are_names(tmp_path):
    assert read_outputs(
        saved(tmp_path, "3,1,2,label\n.5,.3,.2,1\n.5,.3,.2,3.0\n")
    ).labels.tolist() == [1, 0]
    with pytest.raises(InputError, match="'0', which is not a class"):
        read_outputs(saved(tmp_path, "1,2,3,label\n.5,.3,.2,0\n.5,.3,.2,1\n"))


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "f.csv", "is empty"),
        ("a,b,label\n", "f.csv", "no rows"),
        ("0.5,0.5\n0.2,0.8\n", "f.csv", "Add a header"),
        (CSV[: CSV.index("0.3,0.4")], "f.csv", "Row 5 of f.csv has nothing under 'NA'"),
        (CSV.replace("café|NA", "café|cow"), "f.csv", "Row 2 of f.csv names 'cow'"),
        (CSV.replace("café|NA", "café,NA"), "f.csv", "Row 2 of f.csv has 6 cells"),
        ("a,a,label\n.5,.5,a\n", "f.csv", "appears twice"),
        ("a,b,label\n3,-1,a\n", "f.csv", "look like logits"),
        ("a,b,label,split\n.5,.5,a,tset\n", "f.csv", "split 'tset'"),
        ("a,b\n.5,.5\n", "f.csv", "No calibration row has a label or candidates"),
        (b"\x89PNG\0\0\x81\x8d", "f.csv", "not a text table"),
        ("a,b,c,label\n" + "0,7,0,2,0,1,a\n" * 3, "f.csv", "decimal commas, while commas also"),
        ("a,b,c\n" + "0,7,0,2,0,1\n" * 3, "f.csv", "decimal commas, while commas also"),
        (FRAME.to_json(orient="records"), "f.json", "holds JSON, and not a table"),
        (FRAME.to_json(indent=1), "f.txt", "holds JSON, and not a table"),
        ("<!DOCTYPE html><html><body>Sign in</body></html>", "f.csv", "is a web page"),
        (FRAME.to_html(), "f.html", "is a web page"),
        (b"PK\x03\x04", "f.xlsx", "truncated"),
        (b"PK\x03\x04", "f.npz", "truncated"),
        (b"PAR1", "f.parquet", "truncated"),
        (b"\x80\x04", "f.pkl", "never opened"),
    ],
)
def test_bad_files_give_one_line(tmp_path, capsys, content, name, cause):
    assert main(["evaluate", str(saved(tmp_path, content, name))]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (
            {"probs": PROBS, "class_names": np.array(NAMES, dtype=object)},
            "pickled array.*Save it again",
        ),
        ({"logits": PROBS}, "holds probabilities"),
        ({"probs": PROBS, "labels": [0, 1]}, "needs 4 values"),
        ({"probs": PROBS[0]}, "rows × classes"),
        ({"scores": PROBS}, "needs 'probs' or 'logits'; it has scores"),
    ],
)
def test_bad_arrays(tmp_path, arrays, cause):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_outputs(tmp_path / "f.npz")


def test_a_huge_shape_is_refused_on_its_header(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "f.npz", "w") as archive,
        archive.open("probs.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10)}
        )
    with pytest.raises(InputError, match="1,000,000,000 rows; the limit"):
        read_outputs(tmp_path / "f.npz")


@pytest.mark.parametrize(
    "limit", ["MAX_FILE_BYTES", "MAX_UNPACKED_BYTES", "MAX_ROWS", "MAX_CLASSES", "MAX_CELLS"]
)
def test_limits(tmp_path, monkeypatch, limit):
    FRAME.to_excel(tmp_path / "f.xlsx")
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="the limit is 2"):
        read_outputs(tmp_path / "f.xlsx")


def test_a_stray_cell_far_from_the_table_is_refused_unread(tmp_path):
    with pd.ExcelWriter(tmp_path / "f.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Data")
        book.sheets["Data"]["XFD1048576"] = "oops"
    with pytest.raises(InputError, match="reaches to cell XFD1048576"):
        read_outputs(tmp_path / "f.xlsx")


@pytest.fixture
def model(simulate):
    probs, labels = simulate(2000, 4)
    names = np.array(["<b>x</b>", "$a_1$", "*a*", "=1+1"])
    cells = ["|".join(names[row]) for row in uniform_candidates(labels, 4, 0.3)]
    return pd.DataFrame(probs, columns=names).assign(
        candidates=cells, label=names[labels], id="=A1"
    )


def evaluate(capsys, frame, path, *options):
    frame.to_csv(path, index=False)
    assert main(["evaluate", str(path), "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def test_evaluate_with_and_without_labels_or_candidates(model, tmp_path, capsys):
    path = tmp_path / "f.csv"
    full = evaluate(capsys, model, path, "--rule", "debiased", "--seed", "2")
    split = draw_split(read_outputs(path), seed=2)
    predictor = calibrate(split.probs, split.candidates, rule="debiased")
    assert full["threshold"] == predictor.threshold
    assert (
        set_metrics(predictor.predict(split.test_probs), split.test_labels).items() <= full.items()
    )

    blind = evaluate(capsys, model.drop(columns="label"), path, "--rule", "debiased", "--seed", "2")
    assert (blind["coverage"], blind["coverage_source"]) == (full["audit"]["estimate"], "audit")
    assert blind["audit"]["low"] < full["coverage"] < blind["audit"]["high"]

    drawn = (capsys, model.drop(columns="candidates"), path, "--epsilon", "0.6")
    assert evaluate(*drawn, "--rule", "debiased")["epsilon"] == 0.6
    assert evaluate(*drawn)["epsilon"] is None  # the labels calibrate
    assert evaluate(capsys, model.assign(split="Calibration"), path)["coverage"] is None
    assert main(["evaluate", str(path)]) == 0
    assert "2,000 to calibrate" in capsys.readouterr().out


def test_a_label_outside_its_candidates_is_counted(model, tmp_path, capsys):
    model.loc[:2, ["candidates", "label"]] = "*a*", "$a_1$"
    report = evaluate(capsys, model, tmp_path / "f.csv", "--rule", "worst-case")
    assert report["labels_outside_candidates"] == 3
    assert "In 3 of 2,000 labelled rows, the true label is not a candidate" in report["warnings"][0]
    assert not evaluate(capsys, model, tmp_path / "f.csv", "--rule", "verified")["warnings"]


def test_blank_test_labels_leave_the_others_in_use(model, tmp_path, capsys):
    path = tmp_path / "f.csv"
    model.to_csv(path, index=False)
    split = draw_split(read_outputs(path))
    sets = calibrate(split.probs, split.candidates, labels=split.labels).predict(split.test_probs)
    model.loc[split.test_rows[:100], "label"] = ""
    report = evaluate(capsys, model, path)
    assert (report["coverage_source"], report["labelled_test_rows"]) == ("labels", 700)
    assert report["coverage"] == set_metrics(sets[100:], split.test_labels[100:])["coverage"]
    assert report["mean_size"] == sets.sum(axis=1).mean()
    assert main(["evaluate", str(path)]) == 0
    assert "the true labels of 700 rows" in capsys.readouterr().out


def test_labels_that_match_other_columns_are_pointed_out(simulate, tmp_path, capsys):
    probs, labels = simulate(200, 4)
    frame = pd.DataFrame(probs, columns=list("abcd")).assign(label=labels)
    assert not evaluate(capsys, frame, tmp_path / "f.csv")["warnings"]
    warning, *_ = evaluate(capsys, frame.iloc[:, ::-1], tmp_path / "f.csv")["warnings"]
    assert "order of the columns" in warning


def test_a_saved_predictor_finds_its_classes_in_another_order(model, tmp_path, capsys):
    model.to_csv(tmp_path / "a.csv", index=False)
    model.iloc[:, [3, 1, 0, 2]].to_csv(tmp_path / "b.csv", index=False)
    assert (
        main(
            [
                "predict",
                str(tmp_path / "a.csv"),
                "--save",
                str(tmp_path / "p.json"),
                "--out",
                str(tmp_path / "sets.csv"),
            ]
        )
        == 0
    )
    assert main(["predict", str(tmp_path / "b.csv"), "--predictor", str(tmp_path / "p.json")]) == 0
    first, second = (
        pd.read_csv(tmp_path / "sets.csv"),
        pd.read_csv(io.StringIO(capsys.readouterr().out)),
    )
    assert first["set"].equals(second["set"])
    assert set(first["id"]) == {"'=A1"}
    assert not first["set"].dropna().str.startswith("=").any()
    assert main(["predict", str(tmp_path / "a.csv"), "--out", str(tmp_path / "a.csv")]) == 1
