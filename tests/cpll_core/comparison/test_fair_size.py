"""The fair size, its paired intervals, and the ranks that follow."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import ttest_rel

from cpll_core import Setup, draw_split, fit_temperature, load_run, repeat
from cpll_core.comparison import fair_sizes as module
from cpll_core.comparison.fair_sizes import (
    FairSizes,
    fair_sizes,
    gap_between,
    resampled_sizes,
    seed_spread,
)
from cpll_core.comparison.ranking import leaderboard
from cpll_core.conformal.temperature import tempered
from cpll_core.trials.fair_size import fair_size


def board_of(runs):
    results = {name: [repeat(run, 0.1, Setup("aps", "cp-pll"), 2)] for name, run in runs.items()}
    fair = {name: {0: fair_sizes(run, 0.1, Setup(), splits=2)} for name, run in runs.items()}
    return leaderboard(results, 0.1, fair)


def altered(run, factor=1, noise=0):
    logits = np.log(run.probs)
    logits = factor * logits + noise * np.random.default_rng(0).normal(size=logits.shape)
    return replace(run, probs=softmax(logits, axis=1))


@pytest.fixture(scope="module")
def runs():
    names = ("proden", "solar", "cwe")
    return {name: load_run("cifar10", name, 0.3, rho=100, source="shipped") for name in names}


@pytest.mark.parametrize("factor", [0.25, 4])
def test_scaling_logits_moves_neither_the_fair_size_nor_the_rank(runs, factor):
    before, after = board_of(runs), board_of(runs | {"proden": altered(runs["proden"], factor)})
    assert abs(after["mean_size"]["proden"] / before["mean_size"]["proden"] - 1) > 0.05
    assert_allclose(after["fair_size"], before["fair_size"], rtol=0.01)
    assert after["fair_rank"].to_dict() == {"cwe": 1, "solar": 2, "proden": 3}
    assert after["fair_rank_worst"].equals(before["fair_rank_worst"])


def test_slight_noise_ties_and_much_noise_loses(runs):
    run = runs["cwe"]
    board = board_of(
        {"own": run, "slight": altered(run, noise=0.05), "much": altered(run, noise=1)}
    )
    ranks = board[["fair_rank", "fair_rank_worst"]].T.to_dict("list")
    assert ranks == {"own": [1, 2], "slight": [1, 2], "much": [3, 3]}
    assert 0 < board["fair_gap_low"]["much"] < board["fair_gap"]["much"]


def test_the_intervals_are_around_the_column_of_repeat(outputs):
    setup = Setup("raps", "mean", epsilon=0.3, temperature=3, seed=4)
    assert_allclose(
        fair_sizes(outputs, 0.2, setup, 3).by_split, repeat(outputs, 0.2, setup, 3)["fair_size"]
    )


def test_resampled_sizes_equal_a_loop(outputs):
    split = draw_split(outputs, epsilon=0.3)
    probs = tempered(outputs.probs, fit_temperature(split.probs, split.candidates))
    expected = []
    for counts in module._weights(1000)[:20].astype(int):
        rows = np.repeat(np.arange(1000), counts)
        threshold = np.sort(probs[rows, outputs.labels[rows]])[-900]
        expected.append((probs[rows] >= threshold).sum() / 1000)
    assert_allclose(resampled_sizes(split, 0.1)[:20], expected)


def seeds_of(*sizes):
    return {seed: FairSizes(np.array([size]), np.zeros(200)) for seed, size in enumerate(sizes)}


def test_with_no_noise_from_images_the_interval_is_the_paired_t():
    first, second = (2.0, 2.5, 3.1), (2.2, 2.8, 3.35)
    gap = gap_between(seeds_of(*first), seeds_of(*second))
    assert_allclose([gap.low, gap.high], ttest_rel(first, second).confidence_interval())
    assert gap.outcome == "win"
    assert gap_between(seeds_of(*first), seeds_of(2.8)).outcome == "tie"
    assert gap_between(seeds_of(2.01), seeds_of(2)).outcome == "tie"
    assert gap_between(seeds_of(2.03), seeds_of(2)).outcome == "loss"


def test_one_seed_is_given_the_noise_that_several_show():
    assert seed_spread([seeds_of(1, np.e), seeds_of(5, 5), seeds_of(9)]) == pytest.approx(0.5)
    gap = gap_between(seeds_of(4), seeds_of(3), seed_noise=0.1)
    assert gap.high - gap.mean == pytest.approx(1.972 * 0.5, abs=1e-3)
    assert gap_between(seeds_of(2, 2.2, 2.4, 2.2, 2.2), seeds_of(2.5)).outcome == "tie"
    several = (seeds_of(2.0, 2.5), seeds_of(2.2, 2.8))
    assert gap_between(*several, seed_noise=0.1) == gap_between(*several)


def test_shifting_each_class_moves_the_size_as_trained_but_not_with_offsets(runs):
    run = runs["proden"]
    shift = np.random.default_rng(0).normal(size=10)
    shifted = replace(run, probs=softmax(np.log(run.probs) + shift, axis=1))
    plain, corrected = (
        fair_size(draw_split(shifted), 0.1, offsets) / fair_size(draw_split(run), 0.1, offsets)
        for offsets in (False, True)
    )
    assert abs(plain - 1) > 0.05
    assert corrected == pytest.approx(1, abs=0.01)
