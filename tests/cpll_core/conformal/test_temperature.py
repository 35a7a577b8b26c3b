"""Fitting a temperature from candidates, and carrying it into predictors."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from cpll_core import (
    InputError,
    calibrate,
    fit_temperature,
    load_predictor,
    set_metrics,
    sweep,
    uniform_candidates,
)


def scaled(probs, factor):
    return softmax(factor * np.log(probs), axis=1)


@pytest.mark.parametrize("factor", [0.02, 0.25, 1, 4, 20])
def test_the_fit_undoes_any_scaling_of_a_calibrated_model(simulate, factor):
    probs, labels = simulate(2000)
    found = fit_temperature(scaled(probs, factor), uniform_candidates(labels, 6, 0.3))
    assert found == pytest.approx(factor, rel=0.08)


def test_the_fit_equals_a_search_of_the_likelihood(simulate):
    probs, labels = simulate(300)
    candidates, tried = uniform_candidates(labels, 6, 0.5), np.geomspace(0.3, 3, 400)
    likelihood = [np.log((scaled(probs, 1 / t) * candidates).sum(1)).sum() for t in tried]
    assert fit_temperature(probs, candidates) == pytest.approx(tried[np.argmax(likelihood)], 0.01)


def test_what_says_nothing_leaves_the_temperature_at_1(simulate):
    assert fit_temperature(simulate()[0], np.ones((400, 6))) == 1
    assert fit_temperature(np.full((9, 3), 1 / 3), np.eye(3)[np.arange(9) % 3]) == 1
    assert fit_temperature(np.eye(3), np.eye(3)[[0, 1, 1]]) > 1


@pytest.mark.parametrize("temperature", [2, "0.5", "Fitted"])
def test_a_temperature_equals_scaling_by_hand_and_is_saved(simulate, tmp_path, temperature):
    (probs, labels), (test, truth) = simulate(), simulate(seed=1)
    candidates = uniform_candidates(labels, 6, 0.3)
    predictor = calibrate(probs, candidates, temperature=temperature)
    divisor = fit_temperature(probs, candidates) if temperature == "Fitted" else float(temperature)
    expected = calibrate(scaled(probs, 1 / divisor), candidates).predict(scaled(test, 1 / divisor))
    predictor.save(tmp_path / "p.json")
    assert_array_equal(load_predictor(tmp_path / "p.json").predict(test), expected)
    table = sweep(probs, candidates, test, truth, [0.1], temperature=temperature)
    assert_allclose(table["mean_size"], set_metrics(expected)["mean_size"])


def test_a_stored_temperature_acts_on_the_sets():
    stored = load_predictor(Path(__file__).parents[2] / "fixtures" / "predictor-v2.json")
    # At T = 2, (.64, .32, .04) becomes (.511, .361, .128), and the threshold is at .1.
    assert stored.predict([0.64, 0.32, 0.04]).tolist() == [True, True, True]


@pytest.mark.parametrize("temperature", [0, -1, "warm", float("nan")])
def test_a_bad_temperature_is_named(temperature):
    with pytest.raises(InputError, match="none, fitted or a number"):
        calibrate([[0.6, 0.4]], [[1, 0]], temperature=temperature)
