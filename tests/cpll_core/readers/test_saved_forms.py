"""One table, saved in ways that could be misread. Each gives its right values, or says why not."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cpll_core import InputError, read_outputs, uniform_candidates
from cpll_core.cli import main

NAMES = np.array(["ash", "elm", "fir", "oak"])
IDS = [f"leaf{row}" for row in range(120)]


@pytest.fixture
def truth(simulate):
    probs, labels = simulate(120, 4)
    return probs, labels, uniform_candidates(labels, 4, 0.3)


@pytest.fixture
def clean(truth):
    probs, labels, mask = truth
    frame = pd.DataFrame(probs, columns=NAMES)
    frame.insert(0, "id", IDS)
    return frame.assign(label=NAMES[labels], candidates=["|".join(NAMES[row]) for row in mask])


@pytest.fixture
def csv(tmp_path):
    def save(frame, name="f.csv", **options):
        frame.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return save


def assert_holds(outputs, truth):
    assert list(outputs.class_names) == list(NAMES)
    assert_allclose(outputs.probs, truth[0])
    assert_array_equal(outputs.labels, truth[1])
    assert_array_equal(outputs.candidates, truth[2])


@pytest.mark.parametrize("row", [3, 89])
def test_a_stray_quote_is_named_by_its_row(clean, csv, row):
    path = csv(clean.assign(note="fine"))
    lines = path.read_text().splitlines()
    lines[row + 1] = lines[row + 1].replace("fine", '"torn')
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"Row {row + 2} of f.csv opens a quote"):
        read_outputs(path)


def test_a_note_may_hold_a_line_break(clean, csv, truth):
    assert_holds(read_outputs(csv(clean.assign(note="two\nlines, really"))), truth)


CELLS = {
    "mask as a list": lambda row: str(row.astype(int).tolist()),
    "mask as an array": lambda row: str(row.astype(int)),
    "mask of booleans": lambda row: str(row.tolist()),
    "NumPy integers": lambda row: str(list(np.flatnonzero(row))),
}


@pytest.mark.parametrize("form", CELLS)
def test_candidates_in_one_cell(clean, csv, truth, form):
    cells = [CELLS[form](row) for row in truth[2]]
    assert_holds(read_outputs(csv(clean.assign(candidates=cells))), truth)


def test_a_mask_in_parquet_lists_or_in_columns_of_any_order(clean, csv, truth, tmp_path):
    clean.assign(candidates=list(truth[2].astype(int))).to_parquet(tmp_path / "f.parquet")
    assert_holds(read_outputs(tmp_path / "f.parquet"), truth)
    columns = {f"candidate_{NAMES[k]}": truth[2][:, k].astype(int) for k in (2, 0, 3, 1)}
    assert_holds(read_outputs(csv(clean.drop(columns="candidates").assign(**columns))), truth)


@pytest.mark.parametrize("title", ["age", "image_id", "target", "pred", "confidence"])
def test_a_column_of_other_numbers_is_named_and_left_out(clean, csv, truth, rng, title):
    probs, labels, _ = truth
    values = {
        "age": rng.integers(20, 70, 120),
        "image_id": np.arange(120),
        "target": labels,
        "pred": probs.argmax(axis=1),
        "confidence": probs.max(axis=1),
    }
    outputs = read_outputs(csv(clean.assign(**{title: values[title]})))
    assert_holds(outputs, truth)
    assert f"Ignored columns of numbers that are no class: {title}." in outputs.notes


def test_a_column_of_zeros_is_pointed_out(clean, csv, capsys):
    path = str(csv(clean.assign(fold=0)))
    for flags, is_named in (([], True), (["--ignore-columns", "fold"], False)):
        assert main(["evaluate", path, "--json", *flags]) == 0
        warnings = json.loads(capsys.readouterr().out)["warnings"]
        assert any("fold" in warning for warning in warnings) == is_named


def test_predict_says_what_it_ignored_and_takes_other_names(clean, csv, capsys):
    assert main(["predict", str(csv(clean))]) == 0
    expected = capsys.readouterr().out
    path = str(csv(clean.rename(columns={"id": "filename", "candidates": "partial_labels"})))
    assert main(["predict", path, "--rule", "worst-case"]) == 0
    notes = capsys.readouterr().err
    assert "filename, partial_labels" in notes
    assert "--candidates-column" in notes
    assert "no candidates, so they are drawn" in notes
    flags = ["--id-column", "FILENAME", "--candidates-column", "partial_labels"]
    assert main(["predict", path, *flags]) == 0
    assert capsys.readouterr().out == expected
    assert main(["predict", path, "--id-column", "file"]) == 1
    assert "There is no column 'file'" in capsys.readouterr().err


def test_logits_are_read_only_when_the_user_says_so(clean, csv, truth):
    clean[NAMES] = np.log(truth[0]) + 2
    with pytest.raises(InputError, match="add --logits"):
        read_outputs(csv(clean))
    assert_holds(read_outputs(csv(clean), logits=True), truth)


def test_minus_one_and_one_are_explained_or_are_the_classes(csv):
    frame = pd.DataFrame({"no": [0.8, 0.3], "yes": [0.2, 0.7], "label": [-1, 1]})
    with pytest.raises(InputError, match="−1 means unknown"):
        read_outputs(csv(frame))
    assert read_outputs(csv(frame.set_axis([-1, 1, "label"], axis=1))).labels.tolist() == [0, 1]


def test_an_assumed_encoding_is_named_and_can_be_changed(csv):
    frame = pd.DataFrame({"bříza": [0.8, 0.3], "dub": [0.2, 0.7], "label": ["bříza", "dub"]})
    path = csv(frame, encoding="cp1250")
    assumed = read_outputs(path)
    assert assumed.class_names[0] == "bøíza"
    assert "cp1252 was assumed" in assumed.notes[0]
    assert "--encoding" in assumed.notes[0]
    assert read_outputs(path, encoding="windows-1250").class_names[0] == "bříza"
    with pytest.raises(InputError, match="--encoding"):  # ť is no letter in Windows-1252
        read_outputs(csv(frame.rename(columns={"dub": "ťuhýk"}), encoding="cp1250"))
    assert read_outputs(csv(frame), encoding="cp1250").class_names[0] == "bříza"


@pytest.mark.parametrize("rows", [[5, 2, 9, 0], slice(10, 50, 2)])
def test_a_pandas_index_gives_the_ids_in_parquet_as_in_csv(clean, tmp_path, rows):
    frame = clean.drop(columns="id").iloc[rows]
    frame.to_parquet(tmp_path / "f.parquet")
    frame.to_csv(tmp_path / "f.csv")
    for name in ("f.parquet", "f.csv"):
        assert read_outputs(tmp_path / name).ids == tuple(map(str, frame.index))


def test_integers_in_an_array_are_positions_whatever_the_classes_are_called(truth, tmp_path):
    probs, labels, _ = truth
    np.savez(tmp_path / "f.npz", probs=probs, labels=labels, class_names=["10", "elm", "7", "oak"])
    assert_array_equal(read_outputs(tmp_path / "f.npz").labels, labels)


def test_savetxt(truth, tmp_path):
    probs, labels, _ = truth
    header = ",".join([*NAMES, "label"])
    np.savetxt(tmp_path / "f.csv", np.c_[probs, labels], delimiter=",", header=header)
    outputs = read_outputs(tmp_path / "f.csv")
    assert list(outputs.class_names) == list(NAMES)
    assert_array_equal(outputs.labels, labels)


def test_two_decimals_are_read_with_a_warning(clean, csv, truth):
    outputs = read_outputs(csv(clean.round(2)))
    assert_allclose(outputs.probs, truth[0], atol=0.02)
    assert "rounded to 2 decimals" in outputs.warnings[0]
    assert not read_outputs(csv(clean)).warnings


def test_a_train_and_test_split_is_named(clean, csv, capsys):
    assert main(["evaluate", str(csv(clean.assign(split=["train", "test"] * 60)))]) == 1
    message = capsys.readouterr().err
    assert "The column 'split' marks no row as calibration" in message
    assert "Mark some of the others as calibration" in message


def test_gzip_and_a_sheet_that_explains_the_columns(clean, csv, truth, tmp_path):
    (tmp_path / "f.csv.gz").write_bytes(gzip.compress(csv(clean).read_bytes()))
    with pd.ExcelWriter(tmp_path / "f.xlsx") as book:
        legend = {"label": NAMES, "meaning": ["Fraxinus", "Ulmus", "Abies", "Quercus"]}
        pd.DataFrame(legend).to_excel(book, sheet_name="Legend", index=False)
        clean.to_excel(book, sheet_name="Data", index=False)
    for name in ("f.csv.gz", "f.xlsx"):
        assert_holds(read_outputs(tmp_path / name), truth)


def test_a_sheet_with_broken_xml_gives_one_line(clean, tmp_path, capsys):
    clean.to_excel(tmp_path / "whole.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "whole.xlsx") as whole,
        zipfile.ZipFile(tmp_path / "f.xlsx", "w") as damaged,
    ):
        for name in whole.namelist():
            damaged.writestr(name, whole.read(name)[: 3000 if "sheet1" in name else None])
    assert main(["evaluate", str(tmp_path / "f.xlsx")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "f.xlsx is truncated" in line


def test_one_space_a_million_rows_down_is_named(clean, tmp_path):
    with pd.ExcelWriter(tmp_path / "f.xlsx") as book:
        clean.to_excel(book, sheet_name="Data")
        book.sheets["Data"]["BZ1000000"] = " "
    with pytest.raises(InputError, match="BZ1000000"):
        read_outputs(tmp_path / "f.xlsx")


def test_rows_rounded_more_coarsely_than_a_saved_threshold(simulate, csv, tmp_path, capsys):
    probs, labels = simulate(1000, 4)
    confident = probs**12 / (probs**12).sum(axis=1, keepdims=True)
    frame = pd.DataFrame(confident, columns=NAMES).assign(label=NAMES[labels])
    saved = str(tmp_path / "p.json")
    assert main(["predict", str(csv(frame)), "--save", saved, "--score", "aps"]) == 0
    capsys.readouterr()
    for rows, is_warned in ((frame, False), (frame.round(4), True)):
        assert main(["predict", str(csv(rows)), "--predictor", saved]) == 0
        assert ("coarser than the threshold" in capsys.readouterr().err) == is_warned


@pytest.mark.parametrize(
    "names", [["P. major", "P. minor", "P. ater", "P. alba"], ["thumb", "index", "middle", "ring"]]
)
def test_a_class_whose_name_looks_like_a_prefix_or_an_index(truth, csv, names):
    probs, labels, _ = truth
    outputs = read_outputs(
        csv(pd.DataFrame(probs, columns=names).assign(label=np.array(names)[labels]))
    )
    assert list(outputs.class_names) == names
    assert_allclose(outputs.probs, probs)
    assert_array_equal(outputs.labels, labels)


def test_a_mask_goes_by_its_titles_classes_whatever_stands_before_them(clean, csv, truth):
    mask = pd.DataFrame(truth[2] * 1, columns=[f"candidate_is_{name}" for name in NAMES])
    assert_holds(
        read_outputs(csv(clean.drop(columns="candidates").join(mask.iloc[:, ::-1]))), truth
    )


def test_an_oversized_gzip_is_refused_before_it_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr("cpll_core.files.limits.MAX_ROWS", 100)
    content = gzip.compress(b"a,b\n" + b"0.5,0.5\n" * 200_000)
    (tmp_path / "f.csv.gz").write_bytes(content[:-100])  # reading to its end would find it cut
    with pytest.raises(InputError, match="the limit is 100 rows"):
        read_outputs(tmp_path / "f.csv.gz")
