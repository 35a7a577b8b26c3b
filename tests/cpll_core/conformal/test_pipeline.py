"""Use in a pipeline: named columns, single rows, batches and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cpll_core import (
    CalibrationWarning,
    InputError,
    Outputs,
    SetClassifier,
    Setup,
    Trial,
    audit,
    calibrate,
    set_metrics,
    singletons,
    sweep,
    uniform_candidates,
)
from cpll_core.conformal.draws import distinct_ids, uniform_draws
from cpll_core.trials.predictions import named_predictor, sets_table

RANDOMIZED = pytest.mark.parametrize("score", ["aps-randomized", "raps", "saps"])


def reverse(frame):
    return frame.iloc[:, ::-1]


@pytest.mark.parametrize("columns", [list("abcdef"), None])
def test_columns_are_matched_by_name(simulate, columns):
    probs, labels = simulate()
    mask = uniform_candidates(labels, 6, 0.3)
    frame, candidates = pd.DataFrame(probs, columns=columns), pd.DataFrame(mask, columns=columns)
    plain, named = calibrate(probs, mask), calibrate(frame, reverse(candidates))
    assert_array_equal(named.predict(reverse(frame)), plain.predict(probs))
    assert_array_equal(named.predict(reverse(frame).iloc[3]), plain.predict(probs)[3])
    assert audit(named, reverse(frame), reverse(candidates)) == audit(plain, probs, mask)
    assert sweep(frame, candidates, reverse(frame), labels).equals(
        sweep(probs, mask, probs, labels)
    )


def test_other_names_are_refused_or_pointed_out(simulate):
    probs, labels = simulate(classes=3)
    predictor = calibrate(pd.DataFrame(probs, columns=list("abc")), singletons(labels, 3))
    expected = predictor.predict(probs)
    assert_array_equal(predictor.predict(pd.DataFrame(probs, columns=list("ABC"))), expected)
    with pytest.raises(InputError, match=r"\(a, b, x\) are not those calibrated on \(a, b, c\)"):
        predictor.predict(pd.DataFrame(probs, columns=list("abx")))
    with pytest.warns(CalibrationWarning, match="matched by position"):
        assert_array_equal(predictor.predict(pd.DataFrame(probs, columns=list("xyz"))), expected)


@RANDOMIZED
def test_a_rows_set_does_not_depend_on_its_batch(simulate, rng, score):
    (probs, labels), (test, truth) = simulate(3000), simulate(500, seed=1)
    predictor = calibrate(probs, singletons(labels, 6), score=score, seed=4)
    together, order = predictor.predict(test), rng.permutation(500)
    assert_array_equal([predictor.predict(row.tolist()) for row in test[:50]], together[:50])
    assert_array_equal(predictor.predict(test[order]), together[order])
    assert np.mean(predictor.predict(test.astype(np.float32)) == together) > 0.995
    assert set_metrics(together, truth)["coverage"] == pytest.approx(0.9, abs=0.035)


def test_repeated_rows_are_randomized_apart_in_a_batch_or_by_id(rng):
    probs, labels = np.tile([0.8, 0.2], (2000, 1)), (rng.random(2000) < 0.2).astype(int)
    predictor = calibrate(probs, singletons(labels, 2), score="aps-randomized")
    assert predictor.predict(probs)[:, 1].mean() == pytest.approx(0.5, abs=0.1)
    one_by_one = [predictor.predict(probs[0], ids=f"row {row}") for row in range(200)]
    assert np.mean(one_by_one, axis=0)[1] == pytest.approx(0.5, abs=0.15)
    assert_array_equal(predictor.predict(probs[:200], [f"row {n}" for n in range(200)]), one_by_one)


def test_draws_are_uniform_and_independent_between_seeds_and_roles(simulate):
    probs = np.sort(simulate(5000, sharpness=8)[0])
    ids = distinct_ids(probs, None)
    settings = [(0, "test"), (1, "test"), (0, "calibration")]
    draws = np.hstack([uniform_draws(probs, ids, *setting) for setting in settings])
    assert np.abs(np.sort(draws, axis=0) - np.linspace(0, 1, 5000)[:, None]).max() < 0.025
    assert np.abs(np.corrcoef(draws.T) - np.eye(3)).max() < 0.04


@RANDOMIZED
@pytest.mark.parametrize("has_ids", [False, True])
def test_a_trial_and_the_table_of_sets_agree_on_every_row(simulate, rng, score, has_ids):
    probs, labels = simulate(300, 3)
    outputs = Outputs(
        probs=rng.multinomial(8, probs) / 8,
        labels=labels,
        class_names=tuple("abc"),
        ids=tuple(f"x{row}" for row in range(300)) if has_ids else None,
    )
    trial = Trial(outputs, Setup(score, epsilon=0.2, seed=3))
    predictor = named_predictor(trial, 0.2)
    sizes = sets_table(predictor, outputs, trial)["size"]
    assert_array_equal(trial.sets(0.2).sum(axis=1), sizes[trial.split.test_rows])
    for row in trial.split.calibration_rows[:40]:
        assert trial.score_row(row).sets(predictor.tail_mass).sum() == sizes[row]


@pytest.mark.parametrize(
    "model", [LogisticRegression(), RandomForestClassifier(10, random_state=0)]
)
def test_a_fitted_classifier_gives_sets_in_its_own_labels(model):
    rows, codes = make_classification(3000, 8, n_informative=5, n_classes=4, random_state=0)
    names = np.array(["wren", "crow", "tit", "owl"])
    truth, candidates = names[codes], [list(names[y]) for y in uniform_candidates(codes, 4, 0.3)]
    model.fit(rows[:1000], truth[:1000])
    verified = [*truth[1000:1400], *[None] * 600]
    wrapper = SetClassifier(model, alpha=0.1, score="aps-randomized", rule="assisted")
    sets = wrapper.calibrate(rows[1000:2000], candidates[1000:2000], verified).predict(rows[2000:])
    coverage = np.mean([label in kept for label, kept in zip(truth[2000:], sets, strict=True)])
    assert coverage == pytest.approx(0.9, abs=0.04)
    tops = model.predict(rows[2000:])
    assert all(kept[0] == top for kept, top in zip(sets, tops, strict=True) if kept)
    assert wrapper.audit(rows[2000:], candidates[2000:], truth[2000:]).estimate == coverage
    assert wrapper.predictor.class_names == tuple(sorted(names))


def test_the_wrapper_names_what_is_wrong():
    with pytest.raises(InputError, match="fit it first"):
        SetClassifier(LogisticRegression()).calibrate([[0]], [["a"]])
    wrapper = SetClassifier(LogisticRegression().fit([[0], [1]], ["a", "b"]))
    with pytest.raises(InputError, match="calibrate first"):
        wrapper.predict([[0]])
    with pytest.raises(InputError, match="Row 1 names 'c'"):
        wrapper.calibrate([[0], [1]], [["a"], ["b", "c"]])
    with pytest.raises(InputError, match="where a list of labels belongs"):
        wrapper.calibrate([[0], [1]], ["ab", "b"])


def test_the_wrapper_is_a_scikit_learn_estimator():
    rows, codes = make_classification(600, 8, n_informative=5, n_classes=4, random_state=0)
    model = LogisticRegression().fit(rows[:300], codes[:300])
    calibrating = (rows[300:], [[code] for code in codes[300:]])
    wrapper = SetClassifier(model, alpha=0.3, keep_top=True).fit(*calibrating)
    copy = clone(wrapper)
    assert copy.get_params() == wrapper.get_params()
    assert "not calibrated" in repr(copy)
    assert make_pipeline(FunctionTransformer(), copy).fit(*calibrating).predict(
        rows
    ) == wrapper.predict(rows)
    with pytest.raises(InputError, match="calibrate first"):
        copy.set_params(alpha=0.05).predict(rows)
    assert (copy.fit(*calibrating).predictor.alpha, copy.predictor.keep_top) == (0.05, True)
    with pytest.raises(InputError, match="Unknown parameter 'alfa'"):
        SetClassifier(model, alfa=0.2)
