"""Splits, trials and verdicts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cpll_core as cpll
from cpll_core.experiments.published import script_sets
from cpll_core.experiments.verdict import split_noise, verdict
from cpll_core.experiments.verification import over_draws


def test_splits_are_seeded_disjoint_and_60_40(outputs):
    first, again, other = (cpll.draw_split(outputs, seed, 0.3) for seed in (1, 1, 2))
    assert (len(first.calibration_rows), len(first.test_rows)) == (600, 400)
    assert sorted([*first.calibration_rows, *first.test_rows]) == list(range(1000))
    assert_array_equal(first.candidates, again.candidates)
    assert set(first.test_rows) != set(other.test_rows)
    assert_array_equal(
        cpll.draw_split(outputs, 1, 0.3, calibration_size=9).test_rows, first.test_rows
    )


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


def test_a_rule_sees_only_as_many_labels_as_were_verified(outputs):
    trial = cpll.Trial(outputs, cpll.Setup("lac", "verified", epsilon=0.3, verified=50))
    split = trial.split
    expected = cpll.calibrate(split.probs[:50], cpll.singletons(split.labels[:50], 6), score="lac")
    assert trial.calibration.predictor().tail_mass == expected.tail_mass


def test_coverage_over_draws_is_about_the_beta_law(simulate):
    probs, labels = simulate(50_000, 3)
    outputs = cpll.Outputs(probs=probs, labels=labels, class_names=tuple("abc"))
    trial = cpll.Trial(outputs, cpll.Setup("lac", "verified", epsilon=0.3, verified=100))
    found = over_draws(trial, 100, [0.1], draws=300).iloc[0]
    assert_allclose(found[["low", "high"]], cpll.coverage_range(100), atol=0.02)
    assert found["coverage"] == pytest.approx(0.901, abs=0.015)
    assert over_draws(trial, 30_000, [0.1]) is None
