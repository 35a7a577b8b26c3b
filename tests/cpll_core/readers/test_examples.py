import json

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cpll_core import InputError, uniform_candidates
from cpll_core.readers.examples.mat import read_mat
from cpll_core.readers.examples.training_data import read_examples, read_training_data

SHAPES = np.array(["bar", "cross", "ring"])
TRUTH = np.arange(12) % 3
MASK = (np.eye(3)[TRUTH] + np.eye(3)[np.arange(12) // 4]) > 0
SETS = [SHAPES[row].tolist() for row in MASK]
JOINED = ["|".join(names) for names in SETS]
FILES = [f"{row:04}.png" for row in range(12)]
VALUES = np.arange(24).reshape(12, 2) / 4

PICTURE_TABLES = {
    "clean": {"file": FILES, "candidates": JOINED},
    "spaces": {"file": FILES, "candidates": [" ".join(names) for names in SETS]},
    "choices": {"file": FILES, "candidates": [json.dumps({"choices": each}) for each in SETS]},
    "ticks": {"file": FILES, **{SHAPES[k]: MASK[:, k] * 1 for k in (2, 0, 1)}},
    "ticks by id": {"id": range(12), **{SHAPES[k]: MASK[:, k] * 1 for k in (2, 0, 1)}},
    "no zeros": {"file": range(12), "candidates": JOINED},
    "other machine": {"file": [f"D:/work/shapes/{file}" for file in FILES], "candidates": JOINED},
    "other numbers": {"id": FILES, "candidates": JOINED, "width": range(12)},
}


@pytest.fixture
def pictures(tmp_path):
    for row, file in enumerate(FILES):
        Image.new("L", (30, 20), 20 * row).save(tmp_path / file)
    return tmp_path


def saved(folder, columns, index=False):
    pd.DataFrame(columns).to_csv(folder / "table.csv", index=index)
    return folder / "table.csv"


def assert_is_clean(read, folder):
    assert read.files == [folder / file for file in FILES]
    assert read.labels.class_names == tuple(SHAPES)
    assert_array_equal(read.labels.candidates, MASK)


@pytest.mark.parametrize("form", PICTURE_TABLES)
def test_every_form_of_a_table_of_pictures_reads_as_the_clean_one(pictures, form):
    assert_is_clean(read_training_data(saved(pictures, PICTURE_TABLES[form])), pictures)


def test_a_label_studio_export_reads_as_the_clean_table(pictures):
    def answer(person, name):
        return {
            "completed_by": person,
            "result": [{"from_name": "shape", "type": "choices", "value": {"choices": [name]}}],
        }

    tasks = [
        {
            "id": row,
            "data": {"image": f"/data/upload/1/0a1b2c3d-{FILES[row]}"},
            "annotations": [answer(*pair) for pair in enumerate(names)],
        }
        for row, names in enumerate(SETS)
    ]
    (pictures / "export.json").write_text(json.dumps(tasks))
    assert_is_clean(read_training_data(pictures / "export.json"), pictures)


@pytest.mark.parametrize("names", [("(other)", "bag, purse", "coat"), ("S", "s", "t")])
def test_odd_names_are_the_classes_and_add_none(pictures, names):
    listed = ["|".join(np.array(names)[row]) for row in MASK]
    found = read_training_data(saved(pictures, {"file": FILES, "candidates": listed})).labels
    assert found.class_names == names
    assert_array_equal(found.candidates, MASK)


def test_a_run_gets_every_picture_with_its_label_or_an_error(pictures):
    columns = PICTURE_TABLES["ticks"] | {"label": [*SHAPES[TRUTH[:-1]], ""]}
    examples = read_examples(saved(pictures, columns))
    assert examples.values[:, 0, 0, 0].tolist() == list(range(0, 240, 20))
    assert examples.labels.tolist() == [*TRUTH[:-1], -1]
    (pictures / FILES[3]).unlink()
    with pytest.raises(InputError, match=r"names .*0003\.png"):
        read_examples(pictures / "table.csv")


def test_a_rare_class_is_named_as_a_possible_misspelling(pictures):
    with pytest.warns(UserWarning, match=r"Check their spelling: 'ring\.'\.$"):
        read_training_data(saved(pictures, {"file": FILES, "candidates": [*JOINED[1:], "ring."]}))


FEATURES = {"height": VALUES[:, 0], "weight": VALUES[:, 1]}
NAMES = [f"row {row}" for row in range(12)]
LABELS = SHAPES[TRUTH]


@pytest.mark.parametrize(
    "columns",
    [
        {"id": NAMES, **FEATURES, "candidates": JOINED, "label": LABELS},
        {"target": LABELS, "Candidates": list(map(str, SETS)), **FEATURES, "sample_id": NAMES},
        {"id": NAMES, **FEATURES, "label": LABELS, "target": TRUTH, "note": "fine"}
        | {f"candidate_{name}": MASK[:, k] * 1 for k, name in enumerate(SHAPES)},
    ],
)
@pytest.mark.parametrize("index", [False, True])
def test_a_table_of_features_keeps_its_ids_and_class_names(tmp_path, columns, index):
    examples = read_examples(saved(tmp_path, columns, index))
    assert (examples.ids, examples.class_names) == (NAMES, tuple(SHAPES))
    assert_array_equal(examples.values, VALUES)
    assert_array_equal(examples.candidates, MASK)
    assert_array_equal(examples.labels, TRUTH)


def test_columns_of_ticks_and_names_of_other_files_can_be_in_a_table_of_features(tmp_path):
    files = [f"{row}.wav" for row in range(12)]
    columns = {"file": files, "loud": MASK[:, 0], "mask_long": MASK[:, 1] * 1, "candidates": JOINED}
    examples = read_examples(saved(tmp_path, columns))
    assert examples.ids == files
    assert_array_equal(examples.values, MASK[:, :2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": [*range(11), None]}, "Row 13 of table.csv has nothing under 'weight'"),
        ({"weight": [*range(11), "inf"]}, "Row 13 of table.csv has a missing, infinite or too"),
        ({"weight": [*range(11), "8,387"]}, "'8,387' could mark thousands or decimals"),
        (
            {"height": [1] * 11 + [11], "weight": [2] * 11 + [22], "candidates": [*JOINED[1:], ""]},
            "Row 13 of table.csv holds the columns' totals",
        ),
        ({"file": FILES}, "For a table of features, call that column 'id'"),
        ({"id": ["a"] * 12}, "Row 2 of table.csv has the same id"),
        ({"candidates": "", "label": LABELS}, "give `run` --epsilon"),
        (
            {"digit": TRUTH, "candidates": [str(np.flatnonzero(row).tolist()) for row in MASK]},
            "'digit' of table.csv seems to hold the true class",
        ),
    ],
)
def test_a_faulty_table_of_features_says_what_is_wrong(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_examples(saved(tmp_path, FEATURES | {"candidates": JOINED} | change))


@pytest.mark.parametrize(
    "arrays",
    [
        {"features": VALUES, "candidates": MASK, "labels": TRUTH, "class_names": SHAPES},
        {"X": VALUES, "candidates": MASK * 1.0, "y": LABELS, "class_names": SHAPES},
        {"data": VALUES, "candidates": JOINED, "labels": LABELS},
    ],
)
def test_an_npz_file_keeps_its_ids_and_class_names(tmp_path, arrays):
    np.savez(tmp_path / "rows.npz", ids=NAMES, **arrays)
    examples = read_examples(tmp_path / "rows.npz")
    assert (examples.ids, examples.class_names) == (NAMES, tuple(SHAPES))
    assert_array_equal(examples.values, VALUES)
    assert_array_equal(examples.candidates, MASK)
    assert_array_equal(examples.labels, TRUTH)


@pytest.fixture(autouse=True)
def no_trial_reading(monkeypatch):
    """These .mat files are sound, and a second process for each would take most of the time."""
    monkeypatch.setattr("cpll_core.readers.examples.mat._crashes_the_reader", lambda path: False)


@pytest.mark.parametrize(
    "form", [scipy.sparse.csc_matrix, np.asarray, np.transpose, lambda m: 2 * m - 1]
)
@pytest.mark.parametrize("numbered", [False, True])
def test_mat_files_in_any_layout(tmp_path, rng, form, numbered):
    data, labels = rng.normal(size=(12, 5)), np.arange(12) % 3
    mask = uniform_candidates(labels, 3, 0.4)
    target = labels + 1 if numbered else form(np.eye(3)[labels].T)
    scipy.io.savemat(
        tmp_path / "f.mat", {"data": data, "partial_target": form(mask.T * 1.0), "target": target}
    )
    examples = read_mat(tmp_path / "f.mat")
    assert_allclose(examples.values, data, rtol=1e-6)
    assert_array_equal(examples.candidates, mask)
    assert_array_equal(examples.labels, labels)


@pytest.mark.parametrize("base", [0, 1])
def test_a_mat_file_may_have_a_label_outside_its_candidates(tmp_path, base):
    labels = 1 + np.arange(12) % 2  # so that either base is in range
    mask = np.eye(4)[labels]
    mask[0] = np.eye(4)[3]
    variables = {"data": np.ones((12, 5)), "partial_target": mask, "target": labels + base}
    scipy.io.savemat(tmp_path / "f.mat", variables)
    assert_array_equal(read_mat(tmp_path / "f.mat").labels, labels)


def test_mat_files_under_other_names_in_a_struct_or_split(tmp_path, rng):
    data, labels = rng.normal(size=(12, 5)), np.arange(12) % 3
    mask, target = uniform_candidates(labels, 3, 0.4) * 1.0, np.eye(3)[labels]
    layouts = {
        "struct": {"toy": {"data": data, "partial_target": mask.T, "target": target.T}},
        "short": {"X": data, "Y_P": mask, "Y": target},
        "own": {"F": data, "S": mask, "T": target},
        "split": {"train_data": data[:7], "train_p_target": mask[:7].T}
        | {"test_data": data[7:], "test_target": target[7:].T},
    }
    for name, variables in layouts.items():
        scipy.io.savemat(tmp_path / f"{name}.mat", variables)
    with pytest.raises(InputError, match=r"It has: f, s, t\. Name them with --variables"):
        read_mat(tmp_path / "own.mat")
    named = read_mat(tmp_path / "own.mat", {"data": "F", "candidates": "S", "labels": "T"})
    for examples in (read_mat(tmp_path / "struct.mat"), read_mat(tmp_path / "short.mat"), named):
        assert_allclose(examples.values, data, rtol=1e-6)
        assert_array_equal(examples.candidates, mask)
        assert_array_equal(examples.labels, labels)
    split = read_mat(tmp_path / "split.mat")
    assert [sorted(rows) for rows in split.split(seed=3)] == [list(range(7)), list(range(7, 12))]
    assert_array_equal(split.candidates, np.vstack([mask[:7], target[7:]]))
    assert split.labels.tolist() == [-1] * 7 + labels[7:].tolist()


def test_a_mat_file_loses_no_part_in_silence(tmp_path, rng):
    labels = np.arange(12) % 3
    whole = {"data": rng.normal(size=(12, 5)), "partial_target": np.eye(3)[labels]}

    def read(variables):
        scipy.io.savemat(tmp_path / "f.mat", variables)
        return read_mat(tmp_path / "f.mat")

    parts = {"train": slice(8), "test": slice(8, None)}
    structs = {part: {name: whole[name][rows] for name in whole} for part, rows in parts.items()}
    assert_allclose(read(structs).values, whole["data"], rtol=1e-6)
    with pytest.warns(UserWarning, match="left out: logitlabels"):
        read(whole | {"logitlabels": np.eye(3)[labels]})
    with pytest.raises(InputError, match="a mask holds only two"):
        read(whole | {"partial_target": np.tile([1, 3, 0], (12, 1))})
    with pytest.raises(InputError, match="'target' holds text"):
        read(whole | {"target": np.array(["ash", "elm", "fir"], dtype=object)[labels]})
