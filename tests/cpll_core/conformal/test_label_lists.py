"""What one function returns, the next accepts."""

from types import SimpleNamespace

import pandas as pd
import pytest
import torch

import cpll_core as cpll

NAMES = ["oak", "ash", "yew", "elm", "fir", "box"]


@pytest.mark.parametrize("classes", [NAMES, [6, 5, 4, 3, 2, 1], None])
def test_lists_of_labels_calibrate_and_audit_as_their_mask_does(simulate, classes):
    probs, labels = simulate()
    mask = cpll.uniform_candidates(labels, 6, 0.3)
    labels[150:] = -1
    table = pd.DataFrame(probs, columns=classes)
    lists = [table.columns[row].tolist() for row in mask]
    named = [None if label < 0 else table.columns[label] for label in labels]
    expected = cpll.calibrate(probs, mask, labels=labels)
    assert expected.rule == "assisted"
    predictor = cpll.calibrate(table, lists, labels=named)
    assert predictor.tail_mass == pytest.approx(expected.tail_mass)
    assert cpll.audit(predictor, table, pd.Series(lists), named).estimate == pytest.approx(
        cpll.audit(expected, probs, mask, labels).estimate
    )
    swept = cpll.sweep(table, lists, table, named, [0.1], labels=named)
    assert swept["coverage"][0] == cpll.set_metrics(predictor.predict(table), labels)["coverage"]


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([["oak"], ["ash"]], "has no column names"),
        ([[2, 0, 0], [0, 1, 0]], "Row 0 repeats a number"),
    ],
)
def test_lists_that_cannot_be_matched_are_refused(candidates, message):
    with pytest.raises(cpll.InputError, match=message):
        cpll.calibrate([[0.5, 0.3, 0.2]] * 2, candidates)


def test_sets_of_names_have_worked_metrics():
    sets = [["oak", "ash"], [], ["yew"], ["oak"]]
    labels = ["ash", "elm", "yew", None]
    found = cpll.set_metrics(sets, labels)
    assert (found["coverage"], found["mean_size"], found["empty_rate"]) == (2 / 3, 1, 0.25)
    by_class = cpll.coverage_by_class(sets, labels)["coverage"]
    assert by_class.to_dict() == {"ash": 1, "elm": 0, "yew": 1}


@pytest.mark.filterwarnings("ignore::cpll_core.CalibrationWarning")
def test_a_binary_classifiers_full_sets_are_not_taken_for_a_mask():
    model = SimpleNamespace(classes_=[0, 1], predict_proba=lambda rows: rows)
    rows = [[0.9, 0.1], [0.2, 0.8], [0.3, 0.7]]
    sets = cpll.SetClassifier(model).calibrate(rows, [[0], [1], [1]]).predict(rows)
    assert sets == [[0, 1], [1, 0], [1, 0]]
    assert cpll.set_metrics(sets, [0, 0, 1])["mean_size"] == 2
    assert cpll.set_metrics(sets[:2], [0, 0])["coverage"] == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_that_need_a_gradient_are_accepted(simulate, dtype):
    probs, labels = simulate()
    mask = cpll.uniform_candidates(labels, 6, 0.3)
    tensor = torch.tensor(probs, dtype=dtype, requires_grad=True)
    plain = tensor.detach().double().numpy()
    predictor = cpll.calibrate(tensor, torch.tensor(mask), labels=torch.tensor(labels))
    expected = cpll.calibrate(plain, mask, labels=labels).predict(plain)
    assert (predictor.predict(tensor) == expected).all()
    assert (predictor.predict(tensor[0]) == expected[0]).all()
    assert cpll.audit(predictor, tensor, torch.tensor(mask), torch.tensor(labels)).estimate > 0.85


def test_narrow_reads_numbered_classes_by_name_as_calibrate_does():
    probs = pd.DataFrame([[0.6, 0.3, 0.1]] * 2, columns=[1, 2, 3])
    narrowed = cpll.narrow(probs, [[1, 2], [2, 3]], [1, -1], other_labels=[-1, 2])
    assert narrowed.sets.astype(int).tolist() == [[1, 0, 0], [0, 1, 0]]
