"""Summaries over splits and seeds, and the leaderboard."""

import numpy as np
import pandas as pd
import pytest

import cpll_core as cpll
from cpll_core.comparison.fair_sizes import FairSizes
from cpll_core.comparison.ranking import leaderboard
from cpll_core.trials.summaries import summarise, summary_text


def splits_of(coverage, size):
    wobble = np.array([-1, 1] * 5)
    return pd.DataFrame(
        {
            "coverage": coverage + 0.005 * wobble,
            "mean_size": size + 0.1 * wobble,
            "matched_size": size + 0.1 * wobble,
        }
    )


def test_each_spread_says_what_it_is_over():
    seeds = [pd.DataFrame({"coverage": values}) for values in ([0.1, 0.3], [0.5, 0.7])]
    summary = summarise(seeds, 0.1)
    assert summary["coverage"] == pytest.approx(0.4)
    assert summary["coverage_sd"] == pytest.approx(np.sqrt(0.2 / 3))
    assert summary["coverage_split_sd"] == pytest.approx(np.sqrt(0.02))
    assert summary["coverage_seed_sd"] == pytest.approx(np.sqrt(0.08))
    assert summary_text(summary, "coverage") == "0.400 ± 0.258"


def test_one_split_is_judged_by_its_own_noise(outputs):
    results = {
        rule: [cpll.repeat(outputs, 0.1, cpll.Setup("lac", rule, epsilon=0.8), splits=1)]
        for rule in ("cp-pll", "oracle")
    }
    assert leaderboard(results, 0.1)["undercovers"].to_dict() == {"cp-pll": True, "oracle": False}


def test_an_unranked_method_comes_last_and_moves_no_rank():
    results = {name: [splits_of(0.9, size)] for name, size in (("top", 1), ("b", 3), ("a", 2))}
    fair = {
        name: {0: FairSizes(table["mean_size"].to_numpy(), np.zeros(200))}
        for name, (table,) in results.items()
    }
    board = leaderboard(results, 0.1, fair, unranked=["top"])
    assert list(board["fair_rank"].fillna(0).items()) == [("a", 1), ("b", 2), ("top", 0)]
