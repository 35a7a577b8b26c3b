"""Candidate sets, long tails and the grid."""

import numpy as np
import pytest

import cpll_core as cpll
from cpll_core.comparison.published import published_sizes
from cpll_core.data.candidates import long_tail_counts, long_tail_indices
from cpll_core.data.grid import GRID


@pytest.mark.parametrize("flips", ["uniform", "instance"])
def test_candidates_hold_the_truth_average_epsilon_and_only_grow(outputs, flips):
    smaller = cpll.singletons(outputs.labels, 6)
    for epsilon in (0, 0.1, 0.5, 0.9, 1):
        candidates = cpll.draw_split(outputs, 3, epsilon, flips=flips).all_candidates
        assert not (smaller & ~candidates).any()
        assert (candidates.sum(1).mean() - 1) / 5 == pytest.approx(epsilon, abs=0.02)
        smaller = candidates


@pytest.mark.parametrize(
    ("largest", "classes", "rho", "total", "smallest"),
    [
        (5000, 10, 50, 13_996, 100),
        (5000, 10, 100, 12_406, 50),
        (5000, 10, 200, 11_203, 25),
        (500, 100, 10, 19_573, 50),
        (500, 100, 20, 15_907, 25),
        (500, 100, 50, 12_608, 10),
    ],
)
def test_long_tails(largest, classes, rho, total, smallest):
    labels = np.repeat(np.arange(classes), largest)
    rows = long_tail_indices(labels, classes, rho)
    assert (len(set(rows)), np.bincount(labels[rows])[-1]) == (total, smallest)
    assert np.bincount(labels[rows]).tolist() == long_tail_counts(largest, classes, rho)


def test_the_grid_holds_every_published_cell():
    cells = set(published_sizes()[["dataset", "epsilon", "rho"]].itertuples(index=False))
    assert len(GRID) == 33
    assert cells == {(c.dataset, c.epsilon, c.rho) for c in GRID if c.dataset != "fashion-mnist"}
