"""Candidate sets, splits, metrics, the band, ranking and exports."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cpll_core as cpll
from cpll_core.conformal.band import split_noise, verdict
from cpll_core.data.candidates import long_tail_counts, long_tail_indices
from cpll_core.data.grid import GRID
from cpll_core.experiments.published import published_sizes, script_sets
from cpll_core.experiments.ranking import leaderboard
from cpll_core.files import export


@pytest.fixture
def outputs(simulate):
    probs, labels = simulate(1000)
    return cpll.Outputs(probs=probs, labels=labels, class_names=tuple("abcdef"))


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


def test_splits_are_seeded_disjoint_and_60_40(outputs):
    first, again, other = (cpll.draw_split(outputs, seed, 0.3) for seed in (1, 1, 2))
    assert (len(first.calibration_rows), len(first.test_rows)) == (600, 400)
    assert sorted([*first.calibration_rows, *first.test_rows]) == list(range(1000))
    assert_array_equal(first.candidates, again.candidates)
    assert set(first.test_rows) != set(other.test_rows)
    assert_array_equal(
        cpll.draw_split(outputs, 1, 0.3, calibration_size=9).test_rows, first.test_rows
    )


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


def test_matched_size_is_the_smallest_that_covers(outputs):
    trial = cpll.Trial(outputs, cpll.Setup("lac", epsilon=0.5))
    probs, labels = trial.split.test_probs, trial.split.test_labels
    covering = [
        m
        for t in probs[np.arange(400), labels]
        if (m := cpll.set_metrics(probs >= t, labels))["coverage"] >= 0.9
    ]
    assert trial.measures(0.1)["matched_size"] == pytest.approx(
        min(m["mean_size"] for m in covering)
    )


def test_the_oracle_covers_and_bounds_the_papers_rule(outputs):
    paper, oracle = (
        cpll.repeat(outputs, 0.1, cpll.Setup(rule=rule, epsilon=0.7), 30)
        for rule in ("cp-pll", "oracle")
    )
    assert (paper["coverage"] <= oracle["coverage"]).all()
    assert oracle["coverage"].mean() == pytest.approx(0.9, abs=0.01)
    assert oracle["label_accuracy"].min() == 1 > paper["label_accuracy"].max()
    assert (
        cpll.Trial(outputs, cpll.Setup(epsilon=0.7)).oracle_table([0.1])["mean_size"][0]
        == oracle["mean_size"][0]
    )


def test_band_and_verdicts():
    assert_allclose(cpll.claimed_band([0.1, 0.5], 99, 0.3), [[0.9, 0.5], [1, 0.81]])
    noise = split_noise(0.1, np.sqrt(0.09 / 6000), 4000)
    assert noise == pytest.approx(0.0061, abs=1e-4)
    assert verdict([0.89, 0.88, 0.96, 0.97, np.nan], 0.9, 0.95, noise).tolist() == [
        "inside",
        "below",
        "inside",
        "above",
        "unknown",
    ]
    assert verdict(1, *cpll.claimed_band(0.1, 99, None), noise) == "inside"


def test_script_cut_equals_a_loop(outputs):
    trial = cpll.Trial(outputs, cpll.Setup(epsilon=0.3))
    rows = zip(
        trial.split.test_probs,
        trial.split.candidates,
        trial.sets(0.1),
        script_sets(trial, 0.1),
        strict=False,
    )
    for probs, borrowed, full, cut in rows:
        ranking = np.argsort(-probs).tolist()
        reach = ranking[: min(ranking.index(k) for k in np.flatnonzero(borrowed)) + 1]
        assert set(np.flatnonzero(cut)) == {ranking[0]} | {k for k in reach if full[k]}


def splits_of(coverage, size):
    wobble = np.array([-1, 1] * 5)
    return pd.DataFrame(
        {
            "coverage": coverage + 0.005 * wobble,
            "mean_size": size + 0.1 * wobble,
            "matched_size": size + 0.1 * wobble,
        }
    )


def test_undercoverage_never_wins_and_small_differences_tie():
    results = {
        "cheat": [splits_of(0.8, 1)],
        "a": [splits_of(0.899, 2)],
        "b": [splits_of(0.9, 2.05)],
        "c": [splits_of(0.9, 3)],
    }
    assert leaderboard(results, 0.1)["size_rank"].fillna(0).to_dict() == {
        "cheat": 0,
        "a": 1,
        "b": 1,
        "c": 3,
    }
    assert leaderboard(results, 0.1)["size_rank_worst"].dropna().tolist() == [2, 2, 3]
    results["c"] = [splits_of(0.9, 2), splits_of(0.9, 4)]
    assert leaderboard(results, 0.1)["size_rank"]["c"] == 1


def test_names_stay_text_in_exports():
    table = pd.DataFrame({"=name": ["<b>x</b>", "$a_1$", "*a*", "=1+1", "-3"]})
    assert export.to_csv(table).split() == ["'=name", "<b>x</b>", "$a_1$", "*a*", "'=1+1", "-3"]
    assert all(
        text in export.to_latex(table)
        for text in (r"\textless{}b\textgreater{}x", r"\$a\_1\$", "{*}a{*}")
    )
    assert all(text in export.to_markdown(table) for text in (r"\<b\>x", r"\$a\_1\$", r"\*a\*"))
