"""The rules and the audit that use verified labels."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta

from cpll_core import (
    Calibration,
    CalibrationWarning,
    InputError,
    Score,
    audit,
    calibrate,
    coverage_range,
    instance_dependent_candidates,
    labels_needed,
    load_predictor,
    set_metrics,
    singletons,
    tail_masses,
    uniform_candidates,
)
from cpll_core.conformal.assisted import assisted_coverage, assisted_interval, beliefs
from cpll_core.conformal.auditing import coverage_bounds
from cpll_core.conformal.quantile import conformal_rank, rows_needed
from cpll_core.conformal.sampling import sample_warning

pytestmark = pytest.mark.filterwarnings("error::cpll_core.CalibrationWarning")
FIXED_SETS = SimpleNamespace(predict=lambda probs: probs >= 0.08)


def first(count, labels):
    return np.where(np.arange(len(labels)) < count, labels, -1)


def test_ranks_and_the_rows_that_they_need():
    assert (conformal_rank(100, 0.1), conformal_rank(100, 0.1, 0.95)) == (91, 96)
    assert (rows_needed(0.1, 0.95), rows_needed(0.05, 0.95)) == (29, 59)
    assert (conformal_rank(29, 0.1, 0.95), conformal_rank(28, 0.1, 0.95)) == (29, 29)


def test_the_range_to_expect_and_the_labels_for_a_precision():
    assert_allclose(coverage_range(100, 0.1), beta.interval(0.95, 91, 10))
    assert coverage_range(8, 0.1) == (1, 1)
    needed = labels_needed(0.02, 0.1)
    assert np.ptp(coverage_range(needed)) <= 0.04 < np.ptp(coverage_range(needed - 20))


@pytest.mark.parametrize(("confidence", "rank"), [(None, 91), (0.95, 96)])
def test_verified_takes_an_order_statistic_of_the_verified_rows(
    simulate, tmp_path, confidence, rank
):
    probs, labels = simulate()
    options = {"labels": first(100, labels), "confidence": confidence}
    predictor = calibrate(probs, np.ones((400, 6)), 0.1, "lac", "verified", **options)
    scores = np.sort(1 - probs[np.arange(100), labels[:100]])
    assert predictor.threshold == pytest.approx(scores[rank - 1])
    predictor.save(tmp_path / "p.json")
    loaded = load_predictor(tmp_path / "p.json")
    assert (loaded.rule, loaded.confidence) == ("verified", confidence)
    assert_array_equal(loaded.predict(probs), predictor.predict(probs))


def test_with_every_row_verified_candidates_play_no_part(simulate):
    probs, labels = simulate()
    candidates = uniform_candidates(labels, 6, 0.5)
    oracle = calibrate(probs, singletons(labels, 6))
    assert (
        calibrate(probs, candidates, rule="verified", labels=labels).tail_mass == oracle.tail_mass
    )
    curve = (
        Calibration(probs, candidates, "lac", "assisted", labels=labels).thresholds_at(0.1).curve
    )
    truths = probs[np.arange(400), labels]
    empirical = [np.mean(truths >= p - 1e-15) for p in np.sort(probs, axis=None)[::-1]]
    assert_allclose(curve.coverage, empirical, atol=1e-9)


@pytest.mark.parametrize("score", ["aps", "lac"])
@pytest.mark.parametrize("tied", [False, True])
def test_assisted_thresholds_equal_a_loop(simulate, rng, score, tied):
    probs, truth = simulate(120, 4)
    if tied:
        probs = rng.multinomial(32, probs) / 32
    candidates, labels = uniform_candidates(truth, 4, 0.5), first(40, truth)
    q, masses = beliefs(probs, candidates, labels), tail_masses(probs, score)
    passing = np.sort(masses.ravel())[::-1]

    def estimate(mass):
        believed = (q * (masses >= mass)).sum(axis=1)
        return believed.mean() + np.mean(
            (masses[np.arange(40), truth[:40]] >= mass) - believed[:40]
        )

    curve, alphas = np.array([estimate(mass) for mass in passing]), [0.05, 0.1, 0.3]
    expected = [passing[np.sum(curve < 1 - alpha + 0.25 / 40)] for alpha in alphas]
    calibration = Calibration(probs, candidates, score, "assisted", labels=labels)
    assert calibration.tail_masses(alphas).tolist() == expected


def test_beliefs_recover_the_posterior(simulate, rng):
    """The model's logits are halved, and the truth has odds of 9 against 1/4 to be a candidate."""
    probs, labels = simulate(6000)
    candidates = rng.random(probs.shape) < np.where(singletons(labels, 6), 0.9, 0.2)
    posterior = probs * np.where(candidates, 36, 1)
    flat = np.sqrt(probs) / np.sqrt(probs).sum(axis=1, keepdims=True)
    found = beliefs(flat, candidates, labels)
    assert_allclose(found, posterior / posterior.sum(axis=1, keepdims=True), atol=0.05)


def test_the_assisted_estimate_of_a_small_example():
    """Beliefs give the sets 0.5, 1, 0 and 0.5. Two rows are verified, with residuals 0.5 and 0."""
    sets, q = np.array([[1, 0], [1, 1], [0, 0], [0, 1]], bool), np.full((4, 2), 0.5)
    estimate, error = assisted_coverage(sets, q, np.array([0, 1, -1, -1]))
    assert estimate == 0.75
    assert error**2 == pytest.approx(1.125 / 3 * (1 / 2 - 1 / 4) + 0.75 * 0.25 / 4)


def test_the_assisted_low_end_allows_for_surprises_that_the_sample_lacks(rng):
    """The beliefs are sure of a hit, and 6% of the sets miss."""
    sets = np.tile([True, False], (2000, 1))
    lows = []
    for _ in range(1000):
        labels = first(150, (rng.random(2000) < 0.06).astype(int))
        lows.append(assisted_interval(sets, sets.astype(float), labels, 1.96)[1])
    assert np.mean(np.array(lows) > 0.94) <= 0.025
    assert np.mean(lows) > 0.88


@pytest.mark.parametrize("confidence", [None, 0.95])
def test_verified_per_class_is_conformal_within_each_true_class(simulate, confidence):
    probs, truth = simulate(600)
    labels = first(400, truth)
    everything = np.ones((600, 6))
    options = {"rule": "verified", "confidence": confidence}
    predictor = calibrate(probs, everything, labels=labels, class_conditional=True, **options)
    for k in range(6):
        alone = Calibration(probs, everything, labels=np.where(labels == k, k, -1), **options)
        assert predictor.tail_mass[k] == alone.predictor().tail_mass


def test_a_class_with_too_few_labels_is_always_kept_and_its_need_is_counted():
    probs = np.random.default_rng(0).dirichlet([1, 1, 1], 24)
    options = {"rule": "verified", "labels": [0] * 20 + [1] * 4, "class_conditional": True}
    with pytest.warns(CalibrationWarning, match=r"9 verified rows per class.*\(2 of.*lack 14"):
        assert calibrate(probs, np.ones((24, 3)), **options).predict(probs)[:, 1:].all()
    assert Calibration(probs, np.ones((24, 3)), **options).expected_range(0.1) is None


@pytest.mark.parametrize("kind", ["instance", "truth dropped"])
def test_both_rules_and_the_audit_hold_where_debiased_does_not(simulate, rng, kind):
    probs, truth = simulate(20_000, sharpness=2)
    if kind == "instance":
        candidates = instance_dependent_candidates(truth, probs, 0.2)
    else:
        candidates = uniform_candidates(truth, 6, 0.3)
        dropped = (rng.random(20_000) < 0.2) & (candidates.sum(axis=1) > 1)
        candidates[dropped, truth[dropped]] = False
    true_probs, fixed = probs[np.arange(20_000), truth], FIXED_SETS.predict(probs)
    procedures = [("debiased", None), ("verified", None), ("assisted", None), ("verified", 0.95)]
    coverage, held = [], []
    for _ in range(150):
        rows = rng.integers(20_000, size=800)
        sample, labels = (probs[rows], candidates[rows]), first(100, truth[rows])
        masses = [
            Calibration(
                *sample, "lac", rule, labels=None if rule == "debiased" else labels, confidence=sure
            ).tail_masses([0.1])[0]
            for rule, sure in procedures
        ]
        coverage.append([np.mean(true_probs >= mass) for mass in masses])
        estimate, error = assisted_coverage(fixed[rows], beliefs(*sample, labels), labels)
        held.append(abs(estimate - set_metrics(fixed, truth)["coverage"]) <= 1.96 * error)
    debiased, verified, assisted, sure = np.transpose(coverage)
    assert abs(debiased.mean() - 0.9) > 0.03
    assert_allclose([verified.mean(), assisted.mean()], 0.901, atol=0.007)
    assert assisted.std() < verified.std()
    assert np.mean(sure >= 0.9) >= 0.94
    assert np.mean(held) >= 0.92


def test_92_hits_in_100_give_the_exact_interval():
    probs, labels = np.tile([0.95, 0.05], (100, 1)), np.arange(100) >= 92
    result = audit(FIXED_SETS, probs, np.ones((100, 2)), labels=labels.astype(int))
    assert (result.estimate, result.verified_rows) == (0.92, 100)
    assert_allclose([(result.low, result.high), result.exact], [(0.8484, 0.9648)] * 2, atol=5e-5)


def test_an_audit_with_labels_needs_no_uniform_flips_and_gains_from_candidates(simulate):
    probs, truth = simulate(3000)
    candidates = instance_dependent_candidates(truth, probs, 0.1)
    result = audit(FIXED_SETS, probs, candidates, labels=first(200, truth))
    assert not result.uniform_flips_plausible
    assert result.low < set_metrics(FIXED_SETS.predict(probs), truth)["coverage"] < result.high
    assert result.high - result.low < np.ptp(result.exact)
    few = audit(FIXED_SETS, probs, candidates, labels=first(20, truth))
    assert (few.low, few.high) == few.exact


def test_bounds_of_a_small_example():
    sets = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]], bool)
    assert coverage_bounds(sets, np.tile([True, True, False], (4, 1))) == (0.25, 0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rule": "verified"}, "needs true labels.*cpll verify"),
        ({"rule": "assisted", "labels": [-1, -1]}, "needs true labels"),
        ({"rule": "verified", "labels": [0, -2]}, "Row 1 has label -2"),
        ({"rule": "verified", "labels": [0, 1], "confidence": 95}, "like 0.95"),
        ({"rule": "debiased", "confidence": 0.95}, "cannot use confidence.*'auto' or 'verified'"),
        ({"confidence": 0.95}, "A confidence needs true labels"),
        ({"class_conditional": True}, "A threshold per class needs true labels"),
        ({"rule": "cp-pll", "class_conditional": True}, "cannot use class_conditional"),
        ({"rule": "cp-pll", "labels": [0, 1]}, "cannot use labels"),
        ({"votes": [[1, 1]] * 2}, "cannot use votes.*'monte-carlo'"),
        ({"score": Score("lac", penalty=0.1)}, "penalty would have no effect"),
        ({"score": Score("saps", free_ranks=2)}, "free_ranks would have no effect"),
    ],
)
def test_bad_options_say_what_is_needed(options, cause):
    with pytest.raises(InputError, match=cause):
        calibrate([[0.5, 0.5]] * 2, [[1, 1]] * 2, **options)


def test_too_few_labels_for_the_confidence_give_full_sets(simulate):
    probs, labels = simulate()
    options = {"rule": "verified", "labels": first(28, labels), "confidence": 0.95}
    with pytest.warns(CalibrationWarning, match="needs n ≥ 29 verified rows, but there are 28"):
        assert calibrate(probs, singletons(labels, 6), **options).predict(probs).all()


@pytest.mark.parametrize("trait", ["confidence", "number of candidates", "top labels"])
def test_picked_rows_are_pointed_out(simulate, trait):
    probs, labels = simulate(1000)
    candidates = uniform_candidates(labels, 6, 0.3)
    by = {"c": probs.max(1), "n": candidates.sum(1), "t": probs.argmax(1)}[trait[0]]
    picked = np.where(np.argsort(np.argsort(by)) < 100, labels, -1)
    with pytest.warns(CalibrationWarning, match=f"not look like a random sample.*{trait}"):
        calibrate(probs, candidates, rule="verified", labels=picked)
    assert (
        Calibration(probs, candidates, rule="verified", labels=picked).expected_range(0.1) is None
    )


def test_random_rows_are_seldom_pointed_out(simulate, rng):
    probs, labels = simulate(500)
    candidates = uniform_candidates(labels, 6, 0.3)
    draws = (np.where(rng.permutation(500) < 50, labels, -1) for _ in range(100))
    assert sum(bool(sample_warning(probs, candidates, known)) for known in draws) <= 3
