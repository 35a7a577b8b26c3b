"""The miss estimate, and what is built on it: the debiased rules, the audit and the flip test."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest, hypergeom

from cpll_core import (
    AssumptionWarning,
    Calibration,
    CalibrationWarning,
    audit,
    calibrate,
    check_uniform_flips,
    instance_dependent_candidates,
    set_metrics,
    singletons,
    tail_masses,
    uniform_candidates,
)
from cpll_core.conformal.auditing import audit_sets, coverage_interval
from cpll_core.conformal.flips import FlipTest, remainder_products
from cpll_core.conformal.miss_estimate import estimate_miss_rate, miss_indicator
from cpll_core.conformal.overlaps import ranked_indicators
from cpll_core.conformal.quantile import conformal_rank
from cpll_core.conformal.sorting import Ascending, order_in_rows

PASSED = FlipTest(1, 1)


def g(overlaps, c, m, classes):
    a = np.array(overlaps)
    return miss_indicator(a, np.full_like(a, c), np.full_like(a, m), classes)


def test_the_quick_sort_is_exact_to_the_last_bit(rng):
    crowded = 1 + rng.integers(50, size=500) * 2.0**-52
    values = rng.permutation(np.r_[crowded, -crowded, rng.normal(size=500), 0, -0.0, 1e-320])
    found = Ascending(values)
    ordered = np.sort(values)
    assert found.at(np.arange(len(values))).tolist() == ordered.tolist()
    assert sorted(found.order) == list(range(len(values)))
    assert found.group_ends.tolist() == (np.searchsorted(ordered, ordered, "right") - 1).tolist()
    assert found.count_equal(values).tolist() == [np.sum(values == value) for value in values]


def test_rows_are_ordered_as_by_argsort_with_ties_and_near_ties(rng):
    apart = rng.random((50, 64))
    crowded = 0.25 + rng.integers(200, size=(50, 64)) * 2.0**-54
    probs = np.asfortranarray(np.vstack([apart, crowded, apart.round(1)]))
    assert order_in_rows(probs).tolist() == np.argsort(probs, axis=1).tolist()


def test_worked_values():
    assert_allclose(g([0, 1], 1, 2, 4), [1.5, 0], atol=1e-12)
    assert_allclose(g([0, 1, 2], 2, 2, 4), [2.8, 0.1, -0.2])
    assert (g([0], 0, 2, 4), g([2], 4, 2, 4)) == (1, 0)


@pytest.mark.parametrize(
    ("classes", "c", "m"),
    [(2, 1, 1), (10, 3, 9), (10, 9, 2), (100, 30, 11), (1000, 500, 500), (1000, 2, 990)],
)
def test_g_has_mean_0_on_a_hit_and_1_on_a_miss(classes, c, m):
    a = np.arange(max(0, m + c - classes), min(c, m) + 1)
    on_hit, on_miss = (
        hypergeom.pmf(a - 1, classes - 1, c - 1, m - 1),
        hypergeom.pmf(a, classes - 1, c, m - 1),
    )
    assert_allclose(
        [g(a, c, m, classes) @ on_hit, g(a, c, m, classes) @ on_miss], [0, 1], atol=1e-8
    )


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_the_rules_g_is_unbiased_for_every_truth_count_and_set_size(classes):
    masks = np.array(list(product([False, True], repeat=classes)))[1:-1]
    values = ranked_indicators(masks)
    for rank, m in product(range(classes), range(1, classes)):
        drawn = masks[:, rank] & (masks.sum(axis=1) == m)
        assert_allclose(values[drawn].mean(axis=0), np.arange(classes + 1) <= rank, atol=1e-12)


@pytest.mark.parametrize("m", [2, 500, 990])
def test_the_rules_g_is_unbiased_with_a_thousand_classes(m):
    """The set has 300 labels, and the truth is its top label."""
    overlaps = np.arange(max(1, m - 700), min(300, m) + 1)[:, None]
    rank = np.arange(1000)
    masks = (rank < overlaps) | ((rank >= 300) & (rank < 300 + m - overlaps))
    chances = hypergeom.pmf(overlaps[:, 0] - 1, 999, 299, m - 1)
    assert ranked_indicators(masks)[:, 300] @ chances == pytest.approx(0, abs=1e-6)


def test_the_rules_g_is_steadier_than_the_audits_on_large_sets(simulate):
    probs, labels = simulate(5000, 10, sharpness=4)
    ranked = np.take_along_axis(uniform_candidates(labels, 10, 0.2), np.argsort(-probs), axis=1)
    of_audit = miss_indicator(ranked[:, :6].sum(axis=1), np.full(5000, 6), ranked.sum(axis=1), 10)
    assert ranked_indicators(ranked)[:, 6].std() < 0.8 * of_audit.std()


@pytest.mark.parametrize(("rule", "margin"), [("debiased", 0), ("debiased-safe", 1.645)])
@pytest.mark.parametrize("score", ["aps", "lac"])
@pytest.mark.parametrize("tied", [False, True])
def test_debiased_thresholds_equal_a_loop(simulate, rng, rule, margin, score, tied):
    probs, labels = simulate(70, 4)
    if tied:
        probs = rng.multinomial(32, probs) / 32
    candidates = uniform_candidates(labels, 4, 0.5)
    useful = ~candidates.all(axis=1)
    tails, n = tail_masses(probs, score)[useful], useful.sum()
    passing = np.sort(tails.ravel())[::-1]
    order = np.argsort(probs / probs.sum(axis=1, keepdims=True), axis=1)[:, ::-1]
    by_size = ranked_indicators(np.take_along_axis(candidates, order, axis=1)[useful])
    values = np.array([by_size[np.arange(n), (tails >= t).sum(axis=1)] for t in passing])
    rates, errors = values.mean(axis=1), values.std(axis=1) / np.sqrt(n)
    calibration, alphas = Calibration(probs, candidates, score, rule), [0.05, 0.1, 0.3]
    counts = [
        np.sum(rates + margin * errors > (n - conformal_rank(n, a)) / n + 1e-9) for a in alphas
    ]
    assert calibration.tail_masses(alphas).tolist() == passing[counts].tolist()
    assert_allclose(calibration.noise(alphas), errors[counts], atol=1e-7)
    assert_allclose(calibration.noise(alphas[:1]), errors[counts[:1]], atol=1e-7)


def test_debiased_covers_where_the_papers_rule_does_not_and_the_audit_sees_it(simulate):
    test, truth = simulate(20_000, 10, seed=99, sharpness=1.5)
    coverage, held = {"cp-pll": [], "debiased": [], "debiased-safe": []}, []
    for seed in range(30):
        probs, labels = simulate(3000, 10, seed, sharpness=1.5)
        candidates = uniform_candidates(labels, 10, 0.5, seed)
        for rule, found in coverage.items():
            predictor = Calibration(probs, candidates, "lac", rule).predictor(0.1)
            found.append(set_metrics(predictor.predict(test), truth)["coverage"])
        rate, error = estimate_miss_rate(probs >= 0.1, candidates)
        held.append(abs(1 - rate - set_metrics(test >= 0.1, truth)["coverage"]) <= 1.96 * error)
    assert np.mean(coverage["cp-pll"]) < 0.8
    assert np.mean(coverage["debiased"]) == pytest.approx(0.9, abs=0.008)
    assert np.mean(np.array(coverage["debiased-safe"]) >= 0.9) >= 0.85
    assert np.mean(held) >= 0.85


def test_audit_takes_any_predictor_and_is_wilsons_interval_on_singletons(simulate):
    probs, labels = simulate()
    result = audit(SimpleNamespace(predict=lambda p: p > 0.2), probs, singletons(labels, 6))
    coverage = set_metrics(probs > 0.2, labels)["coverage"]
    wilson = binomtest(round(400 * coverage), 400).proportion_ci(method="wilsoncc")
    assert_allclose(
        [result.low, result.estimate, result.high], [wilson.low, coverage, wilson.high], atol=1e-5
    )
    assert result.uniform_flips_plausible


@pytest.mark.parametrize("rows", [20, 50, 200])
@pytest.mark.parametrize("epsilon", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("alpha", [0.02, 0.1])
def test_the_label_free_interval_holds_on_few_rows(simulate, rows, epsilon, alpha):
    probs, labels = simulate(200 * rows, 10)
    sets = probs >= np.quantile(probs[np.arange(len(labels)), labels], alpha)
    candidates = uniform_candidates(labels, 10, epsilon)
    samples = zip(np.split(sets, 200), np.split(candidates, 200), strict=True)
    _, low, high = np.array([coverage_interval(*sample) for sample in samples], float).T
    assert np.mean((low <= 1 - alpha) & (1 - alpha <= high)) >= 0.92
    assert (high > low).all()


def test_the_label_free_interval_is_the_normal_one_on_many_rows(simulate):
    probs, labels = simulate(20_000, 10)
    sample = (probs >= 0.1, uniform_candidates(labels, 10, 0.5))
    _, low, high = coverage_interval(*sample)
    assert high - low == pytest.approx(2 * 1.96 * estimate_miss_rate(*sample)[1], rel=0.1)


def test_full_candidate_sets_carry_nothing(simulate):
    probs, everything = simulate()[0], np.ones((400, 6))
    with pytest.warns(CalibrationWarning, match="400 more have every label"):
        predictor = calibrate(probs, everything, rule="debiased")
    with pytest.warns(AssumptionWarning, match="cannot be known.*100% of the rows"):
        result = audit(predictor, probs, everything)
    assert predictor.predict(probs).all()
    assert (result.estimate, result.low, result.high) == (None, 0, 1)


def with_counts(labels, counts, classes, rng):
    """Candidates that are uniform given their number."""
    keys = rng.random((len(labels), classes)) - singletons(labels, classes)
    return keys.argsort(axis=1).argsort(axis=1) < counts[:, None]


def test_more_candidates_on_hard_rows_bias_neither_the_rule_nor_the_audit(simulate, rng):
    probs, labels = simulate(20_000, 10)
    of_truth = probs[np.arange(20_000), labels]
    candidates = with_counts(labels, np.where(of_truth < 0.2, 5, 1), 10, rng)
    predictor = calibrate(probs, candidates, 0.1, "lac", "debiased")
    assert np.mean(of_truth >= predictor.tail_mass) == pytest.approx(0.9, abs=0.01)
    result = audit(SimpleNamespace(predict=lambda p: p >= 0.2), probs, candidates)
    assert result.low < np.mean(of_truth >= 0.2) < result.high < result.low + 0.03


@pytest.mark.parametrize(("share", "is_unknowable"), [(0.03, False), (0.08, True)])
def test_full_rows_that_are_all_misses_stay_in_the_interval(simulate, share, is_unknowable):
    probs, labels = simulate(10_000, 10)
    of_truth = probs[np.arange(10_000), labels]
    candidates = singletons(labels, 10) | (of_truth < np.quantile(of_truth, share))[:, None]
    with pytest.warns(CalibrationWarning, match=f"as low as {(1 - share) * 0.9:.3f}"):
        predictor = calibrate(probs, candidates, 0.1, "lac", "debiased")
    result = audit_sets(predictor.predict(probs), probs, candidates, -np.ones(10_000, int), PASSED)
    truth = np.mean(of_truth >= predictor.tail_mass)
    assert truth == pytest.approx((1 - share) * 0.9, abs=0.001)
    assert truth - 0.01 < result.low < truth
    assert repr(result).startswith("Coverage cannot be known") == is_unknowable


@pytest.mark.parametrize("always_miss", [False, True])
def test_the_interval_allows_for_chance_in_how_many_full_rows_miss(rng, always_miss):
    """Half the rows are full. Their sets always miss, or are empty one time in 25."""
    held = []
    for _ in range(200):
        is_full = rng.random((60, 1)) < 0.5
        candidates = is_full | [True, False]
        if always_miss:
            sets, truth = np.where(is_full, [False, True], [True, False]), 0.5
        else:
            sets, truth = ~(is_full & (rng.random((60, 1)) < 0.04)) & [True, True], 0.98
        _, low, high = coverage_interval(sets, candidates)
        held.append(low <= truth <= high)
    assert np.mean(held) >= 0.95


def test_the_interval_holds_where_only_the_noisiest_rows_miss(rng):
    is_hard = np.arange(1000) < 100
    sets = singletons(is_hard.astype(int), 10)
    held = []
    for _ in range(200):
        false = rng.random((1000, 9)).argsort(axis=1) < np.where(is_hard, 7, 0)[:, None]
        candidates = np.column_stack([np.ones(1000, bool), false])
        _, low, high = coverage_interval(sets, candidates)
        held.append(low <= 0.9 <= high)
    assert np.mean(held) >= 0.92


def test_full_rows_hide_nothing_from_an_audit_that_is_told_how_they_were_drawn(simulate):
    probs, labels = simulate(3000)
    predictor = calibrate(probs, singletons(labels, 6), score="lac")
    result = audit(predictor, probs, uniform_candidates(labels, 6, 0.7), drawn_uniformly=True)
    assert not result.unknowable
    assert 0.85 < result.low < 0.9 < result.high


def test_a_noisy_estimate_is_flagged(simulate):
    probs, labels = simulate(400, 10)
    with pytest.warns(CalibrationWarning, match="large beside"):
        calibrate(probs, uniform_candidates(labels, 10, 0.4), 0.02, rule="debiased")


@pytest.mark.parametrize(
    ("classes", "epsilon", "sharpness"),
    [(2, 0.5, 2), (4, 0.3, 50), (10, 0.1, 1), (10, 0.8, 50), (50, 0.03, 3)],
)
def test_uniform_flips_are_rarely_flagged_even_with_uneven_classes(
    simulate, classes, epsilon, sharpness
):
    flagged = 0
    for seed in range(100):
        probs, labels = simulate(400, classes, seed, sharpness)
        rows = np.random.default_rng(seed).random(400) < 0.8**labels + 0.1
        candidates = uniform_candidates(labels[rows], classes, epsilon, seed)
        flagged += not check_uniform_flips(probs[rows], candidates).plausible
    assert flagged <= 10


def test_false_labels_that_resemble_the_image_warn_everywhere(simulate):
    probs, labels = simulate(1500, 10)
    candidates = instance_dependent_candidates(labels, probs, 0.3)
    with pytest.warns(AssumptionWarning, match="resemble the image"):
        predictor = calibrate(probs, candidates, rule="debiased")
    with pytest.warns(AssumptionWarning, match="^Coverage cannot be known.*cpll verify"):
        result = audit(predictor, probs, candidates)
    assert not result.uniform_flips_plausible
    assert result.bounds[0] < set_metrics(predictor.predict(probs), labels)["coverage"]
    assert result.bounds[1] > set_metrics(predictor.predict(probs), labels)["coverage"]


def test_labels_that_come_in_pairs_are_flagged_whatever_the_model(simulate, rng):
    probs, labels = simulate(300, 10)[0], rng.integers(10, size=300)
    partners = singletons(labels ^ 1, 10) & (rng.random((300, 1)) < 0.4)
    result = check_uniform_flips(probs, uniform_candidates(labels, 10, 0.1) | partners)
    assert not result.plausible
    assert "occur together" in result.message


def test_a_catch_all_label_is_flagged_though_it_neither_resembles_nor_pairs(simulate):
    probs, labels = simulate(1500, 10, sharpness=2)
    result = check_uniform_flips(probs, uniform_candidates(labels, 10, 0.3) | (np.arange(10) == 0))
    assert min(result.resemblance_p, result.pairs_p) > 0.05
    assert "left out more than chance" in result.message


def test_a_common_class_that_the_model_never_learnt_is_no_catch_all(simulate, rng):
    flagged = 0
    for seed in range(40):
        probs, labels = simulate(400, 10, seed, 5)
        labels[rng.random(400) < 0.5] = 0
        candidates = uniform_candidates(labels, 10, 0.3, seed)
        flagged += check_uniform_flips(probs, candidates).evenness_p < 0.05
    assert flagged <= 4


def test_the_pair_algebra_equals_least_squares(rng):
    candidates = rng.random((12, 6)) < 0.5
    first, second = np.nonzero(~np.eye(6, dtype=bool))
    tables = (candidates[:, first] & candidates[:, second]).T.astype(float)
    design = np.eye(6)[first] + np.eye(6)[second]
    remainders = tables - design @ np.linalg.lstsq(design, tables)[0]
    assert_allclose(remainder_products(candidates), remainders.T @ remainders, atol=1e-4)
