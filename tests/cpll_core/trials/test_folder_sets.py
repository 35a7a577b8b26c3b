from dataclasses import replace

import numpy as np
import pytest

from cpll_core import InputError, Outputs, Setup, Trial, uniform_candidates
from cpll_core.models.answers import CANT_TELL, with_answers
from cpll_core.runs.outputs import PREDICT
from cpll_core.trials.folder_sets import (
    calibration_warnings,
    folder_calibration,
    how_to_verify,
    promise,
)
from cpll_core.trials.narrowed import narrow_outputs, narrowed_table


@pytest.fixture
def known():
    rng = np.random.default_rng(0)
    probs = rng.dirichlet(np.full(4, 0.3), 400)
    labels = (probs.cumsum(axis=1) < rng.random((400, 1))).sum(axis=1)
    candidates = uniform_candidates(labels, 4, 0.3)
    return Outputs(probs=probs, labels=labels, class_names=tuple("abcd"), candidates=candidates)


def verified(outputs, rows):
    return replace(outputs, labels=np.where(np.isin(np.arange(400), rows), outputs.labels, -1))


def test_the_range_needs_enough_random_rows_and_narrows_with_more(known):
    few, some, many = (folder_calibration(verified(known, range(n))) for n in (8, 30, 200))
    assert few.expected_range(0.1) is None
    assert "only if the true label is always a candidate" in promise(few, 0.1)
    assert "cpll verify 'my birds'" in how_to_verify("my birds")
    assert np.ptp(many.expected_range(0.1)) < np.ptp(some.expected_range(0.1))
    easy = verified(known, np.argsort(known.probs.max(axis=1))[-100:])
    calibration = folder_calibration(easy)
    assert calibration.expected_range(0.1) is None
    assert "random sample" in calibration_warnings(easy, calibration, 0.1)[0]
    assert "not look like a random sample" in narrow_outputs(easy).reason


def test_the_narrowed_table_names_each_rows_own_labels():
    outputs = Outputs(
        probs=np.array([[0.6, 0.3, 0.1], [0.1, 0.4, 0.5]]),
        labels=np.array([1, -1]),
        class_names=("owl", "jay", "tit"),
        candidates=np.array([[False, True, False], [False, True, True]]),
        ids=("first", "second"),
    )
    table = narrowed_table(outputs, narrow_outputs(outputs)).drop(columns="doubt")
    assert table.to_numpy().tolist() == [
        ["second", 2, "tit|jay", "tit", "tit|jay", "", ""],
        ["first", 1, "jay", "jay", "jay", "jay", ""],
    ]
    with pytest.raises(InputError, match="no candidates"):
        narrow_outputs(replace(outputs, candidates=None))


def test_rows_that_a_model_may_have_trained_on_do_not_calibrate_narrowing(known):
    roles = np.where(np.arange(400) < 300, PREDICT, 0)
    assert narrow_outputs(replace(known, roles=roles)).verified_rows == 100


@pytest.mark.parametrize("sample", [100, 400])
def test_the_stated_promise_holds_when_the_hardest_tenth_cannot_be_told(simulate, rng, sample):
    probs, truth = simulate(1500, 5)
    rows = np.arange(1500)
    is_hard = probs[rows, truth] < np.quantile(probs[rows, truth], 0.1)
    answers = np.where(is_hard, CANT_TELL, truth)
    candidates = uniform_candidates(truth, 5, 0.3)
    blank = Outputs(probs=probs, labels=truth, class_names=tuple("abcde"), candidates=candidates)
    covered = []
    is_in_range = []
    for _ in range(200):
        is_checked = rng.permutation(1500) < sample
        outputs = with_answers(blank, np.where(is_checked, answers, -1))
        calibration = folder_calibration(outputs, keep_top=False)
        if expected := calibration.expected_range(0.1):
            hits = calibration.predictor(0.1).predict(probs)[rows, truth]
            covered.append([hits[~is_hard].mean(), np.mean(hits & ~is_hard)])
            is_in_range.append(expected[0] <= covered[-1][0] <= expected[1])
    assert len(covered) >= 194  # the sample is not rejected for its lack of hard labels
    assert np.mean(covered, axis=0) == pytest.approx([0.903, 0.813], abs=0.007)
    assert np.mean(is_in_range) >= 0.92
    stated = 0.9 * (1 - is_hard[is_checked].mean())
    assert f"counted as misses, it is about {stated:.3f}" in promise(calibration, 0.1)
    assert narrow_outputs(outputs).is_calibrated
    assert Trial(outputs, Setup()).calibration.choice(0.1).rule == "verified"
