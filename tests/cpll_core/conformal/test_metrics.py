"""Measures of sets and of probabilities."""

import numpy as np
import pytest

import cpll_core as cpll
from cpll_core.conformal.metrics import could_be_guessing
from cpll_core.conformal.reliability import probability_metrics


def test_metrics_of_a_small_example():
    sets, labels = [[1, 0, 0], [1, 1, 1], [0, 0, 0], [0, 1, 0]], [0, 2, 1, 0]
    assert cpll.set_metrics(sets, labels) == {
        "coverage": 0.5,
        "mean_size": 1.25,
        "median_size": 1,
        "empty_rate": 0.25,
        "singleton_rate": 0.5,
    }
    assert cpll.coverage_by_class(sets, labels)["coverage"].to_dict() == {0: 0.5, 1: 0, 2: 1}
    assert cpll.coverage_by_size(sets, labels)["coverage"].to_dict() == {0: 0, 1: 0.5, 3: 1}
    assert cpll.coverage_by_group(sets, labels, [5, 1, 9])["coverage"].to_dict() == {
        "head": 1,
        "middle": 0.5,
        "tail": 0,
    }


@pytest.mark.parametrize(("right", "expected"), [(10, True), (18, True), (19, False)])
def test_guessing_is_judged_by_the_binomial_law(right, expected):
    """Guessing among ten classes gets 18 of 100 right with chance 0.01001, and 19 with 0.0046."""
    probs = np.tile(np.eye(10)[0], (103, 1))
    labels = np.r_[np.arange(100) >= right, -1, -1, -1]
    assert could_be_guessing(probs, labels) is expected


def test_probability_metrics_of_a_small_example():
    """Each row is a bin: the gaps are 0.2 and 0.6, and the squared errors 0.08 and 0.72."""
    found = probability_metrics([[0.8, 0.2], [0.6, 0.4]], [0, 1])
    assert found == pytest.approx({"ece": 0.4, "nll": -np.log(0.32) / 2, "brier": 0.4})


def test_a_calibrated_model_has_almost_no_ece(simulate):
    probs, labels = simulate(20_000)
    flat = np.sqrt(probs) / np.sqrt(probs).sum(axis=1, keepdims=True)
    assert probability_metrics(probs, labels)["ece"] < 0.015
    assert probability_metrics(flat, labels)["ece"] > 0.15
