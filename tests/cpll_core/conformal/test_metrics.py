"""Measures of sets and of probabilities."""

import numpy as np
import pytest

import cpll_core as cpll
from cpll_core.conformal.metrics import could_be_guessing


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
