"""Splits, trials and verdicts."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta, betabinom

import cpll_core as cpll
from cpll_core.comparison.published import script_sets
from cpll_core.runs.outputs import CALIBRATION, TEST
from cpll_core.trials.summaries import (
    has_other_splits,
    mean_table,
    over_splits,
    split_setups,
    summarise,
)
from cpll_core.trials.verdict import judge_mean, noise_of_mean, split_noise, tolerance, verdict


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
    placed = verdict([0.9, 0.89, 0.88, 0.95, 0.97, np.nan], 0.9, 0.95, noise)
    assert placed.tolist() == ["inside", "noisy", "below", "inside", "above", "unknown"]
    assert verdict(1, *cpll.claimed_band(0.1, 99, None), noise) == "inside"


def test_much_noise_earns_no_tick():
    solar = cpll.load_run("cifar10", "solar", 0.9)
    assert cpll.Trial(solar, cpll.Setup(rule="debiased")).table([0.1])["verdict"][0] != "inside"
    few_rows = split_noise(0.5, np.sqrt(0.25 / 7), 4000)
    assert verdict([0.262, 0.55], 0.5, 1, few_rows).tolist() == ["noisy", "noisy"]


@pytest.mark.parametrize("noise", [0.002, 0.006, 0.03, 0.2])
def test_a_wrong_verdict_is_rare_at_any_noise(rng, noise):
    errors = rng.normal(0, noise, 20_000)
    assert (verdict(0.9 + errors, 0.9, 1, noise) == "below").mean() < 0.01
    assert (verdict(0.879 + errors, 0.9, 1, noise) == "inside").mean() < 0.01


@pytest.mark.parametrize("alpha", [0.01, 0.1, 0.5])
@pytest.mark.parametrize(("rows", "test_rows"), [(5999, 10), (5999, 4000), (99, 30), (99, 4000)])
def test_a_valid_rule_is_seldom_below_however_few_rows_count(alpha, rows, test_rows):
    misses = np.arange(test_rows + 1)
    chances = betabinom.pmf(misses, test_rows, alpha * (rows + 1), (1 - alpha) * (rows + 1))
    noise = split_noise(alpha, np.sqrt(alpha * (1 - alpha) / rows), test_rows)
    placed = verdict(1 - misses / test_rows, 1 - alpha, 1, noise, is_counted=True)
    assert 0 < chances[placed == "below"].sum() < 0.015


def test_one_miss_in_ten_rows_is_not_below_but_two_are(simulate):
    probs, labels = simulate(2010, 3)
    roles = np.repeat([CALIBRATION, TEST], [2000, 10])
    probs[-10:] = [1, 0, 0]
    found = []
    for misses in (1, 2):
        labels[-10:] = np.arange(10) < misses
        given = {"roles": roles, "candidates": cpll.singletons(labels, 3)}
        outputs = cpll.Outputs(probs=probs, labels=labels, class_names=tuple("abc"), **given)
        table = cpll.Trial(outputs, cpll.Setup("lac")).table([0.01])
        summary = summarise([over_splits(outputs, 0.01, cpll.Setup("lac"))], 0.01)
        found.append({mean_table([table])["verdict"][0], summary["verdict"]})
    assert found == [{"noisy"}, {"below"}]


def test_a_confidence_raises_the_aim_and_narrows_the_noise(simulate):
    probs, labels = simulate(50_000, 3)
    outputs = cpll.Outputs(probs=probs, labels=labels, class_names=tuple("abc"))
    setup = cpll.Setup("lac", "verified", epsilon=0.01, verified=100, confidence=0.95)
    row = cpll.Trial(outputs, setup).table([0.1]).iloc[0]
    law = beta(96, 5)  # 96 is the lowest rank of 100 that reaches 0.9 in 95% of draws
    assert row["noise"] == pytest.approx(law.std(), rel=0.02)
    assert (row["low"], np.isnan(row["high"])) == (0.9, True)  # the candidates' ε does not act
    fitted = cpll.Trial(outputs, replace(setup, temperature="fitted")).table([0.1])
    assert fitted["high"][0] == pytest.approx(law.mean() + 0.01, abs=1e-4)


def test_verified_rows_stay_on_their_side_of_the_one_split(outputs):
    real = replace(outputs, candidates=cpll.uniform_candidates(outputs.labels, 6, 0.3))
    partly = replace(real, labels=np.where(np.arange(1000) < 100, real.labels, -1))
    assert [has_other_splits(one) for one in (outputs, real, partly)] == [True, True, False]
    assert len(over_splits(partly, 0.1, cpll.Setup())) == 1


def test_more_splits_of_the_same_candidates_do_not_make_the_audit_surer(outputs):
    candidates = cpll.uniform_candidates(outputs.labels, 6, 0.3)
    unlabelled = replace(outputs, labels=np.full(1000, -1), candidates=candidates)
    table = over_splits(unlabelled, 0.1, cpll.Setup("lac"), 3).assign(coverage=0.9)
    assert summarise([table], 0.1)["verdict"] == "noisy"


@pytest.mark.parametrize("splits", [2, 5, 20])
def test_a_mean_over_few_splits_is_called_below_once_in_a_hundred(rng, splits):
    coverage = rng.normal(0.9, 0.01, (20_000, splits))
    noise = noise_of_mean(coverage.std(axis=1, ddof=1), splits)
    placed = verdict(coverage.mean(axis=1), 0.9, 1, noise)
    assert (placed == "below").mean() == pytest.approx(0.01, abs=0.003)


def test_the_tolerance_is_the_smaller_of_two_points_and_a_fifth_of_alpha():
    assert_allclose(tolerance([0.01, 0.1, 0.5]), [0.002, 0.02, 0.02])
    assert verdict([0.99, 0.5], [0.99, 0.5], 1, [0.004, 0.02]).tolist() == ["noisy", "noisy"]


def test_an_audited_coverage_carries_the_audits_noise(outputs):
    candidates = cpll.uniform_candidates(outputs.labels, 6, 0.3)
    unlabelled = replace(outputs, labels=np.full(1000, -1), candidates=candidates)
    trial = cpll.Trial(unlabelled, cpll.Setup("lac", "cp-pll"))
    audit = trial.audit(0.1)
    of_audit = (audit.estimate - audit.low) / 1.96
    assert trial.coverage_source == "audit"
    assert trial.table([0.1])["noise"][0] == pytest.approx(np.sqrt(0.09 / 600 + of_audit**2))


def test_training_seeds_that_share_their_splits_do_not_shrink_the_noise(outputs):
    table = cpll.repeat(outputs, 0.1, cpll.Setup(epsilon=0.1), 2).assign(coverage=[0.87, 0.872])
    assert [summarise([table] * seeds, 0.1)["verdict"] for seeds in (1, 9)] == ["noisy", "noisy"]
    assert judge_mean(0.9, 0.9, 1, 0.01, splits=5, seeds=4)[1] == noise_of_mean(0.01, 5)
    assert judge_mean(0.9, 0.9, 1, 0.01, splits=1, seeds=4)[1] == 0.005


def test_the_oracle_is_found_in_any_letter_case(outputs):
    trial = cpll.Trial(outputs, cpll.Setup(rule=" Oracle", epsilon=0.7))
    assert (trial.setup.rule, trial.label_accuracy) == ("oracle", 1)


def test_results_and_signatures_are_short_enough_to_read(outputs):
    trial = cpll.Trial(outputs, cpll.Setup(epsilon=0.3, class_conditional=True))
    split = trial.split
    predictor = trial.calibration.predictor()
    audit = cpll.audit(predictor, split.test_probs, split.test_candidates)
    for result in (trial, trial.calibration, predictor, audit, audit.flips):
        assert len(repr(result)) < 200
        assert "array" not in repr(result)
    assert str(audit).startswith(f"Coverage is {audit.estimate:.3f} (95% interval")
    assert "only if the true label is always a candidate" in str(audit)
    for function in (cpll.calibrate, cpll.Calibration, cpll.sweep, cpll.audit, cpll.set_metrics):
        assert len(str(inspect.signature(function))) < 500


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


def test_means_over_splits_equal_the_summary(outputs):
    setup = cpll.Setup(epsilon=0.5)
    trials = [cpll.Trial(outputs, one) for one in split_setups(outputs, setup, 5)]
    row = mean_table([trials[0].table([0.1]), *(t.counts([0.1]) for t in trials[1:])]).iloc[0]
    summary = summarise([cpll.repeat(outputs, 0.1, setup, 5)], 0.1)
    for column in ("coverage", "mean_size", "coverage_sd"):
        assert row[column] == pytest.approx(summary[column])
    assert row["verdict"] == summary["verdict"]


@pytest.mark.parametrize("setting", [{}, {"score": "lac"}, {"class_conditional": True}])
def test_size_shares_equal_a_count(outputs, setting):
    trial = cpll.Trial(outputs, cpll.Setup(epsilon=0.3, **setting))
    alphas = [0.02, 0.1, 0.5]
    shares = trial.curves.size_shares(trial.calibration.tail_masses(alphas))
    counts = [np.bincount(trial.sets(alpha).sum(axis=1), minlength=7) for alpha in alphas]
    assert_allclose(shares, np.array(counts) / len(trial.split.test_rows))
