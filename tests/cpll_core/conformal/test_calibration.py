"""Scores, rules and predictors: worked values, naive versions and properties."""

import json
import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cpll_core import (
    Calibration,
    CalibrationWarning,
    InputError,
    Score,
    calibrate,
    load_predictor,
    set_metrics,
    singletons,
    sweep,
    tail_masses,
    uniform_candidates,
)
from cpll_core.conformal.draws import distinct_ids, uniform_draws
from cpll_core.conformal.quantile import conformal_rank
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORES

pytestmark = pytest.mark.filterwarnings("ignore::cpll_core.CalibrationWarning")
EVERY_PAIR = pytest.mark.parametrize(("score", "rule"), list(product(SCORES, RULES)))


def verified_for(rule, labels):
    """The first 150 labels, if the rule takes any."""
    return (
        np.where(np.arange(len(labels)) < 150, labels, -1) if RULES[rule].accepts_labels else None
    )


@pytest.mark.parametrize(
    ("probs", "scores"),
    [([0.5, 0.3, 0.2], [0.5, 0.8, 1]), ([0.4, 0.4, 0.2], [0.8, 0.8, 1]), ([1, 0, 0], [1, 1, 1])],
)
def test_aps_scores(probs, scores):
    assert_allclose(1 - tail_masses([probs]), [scores])


def test_tiny_tails_keep_their_ranks():
    assert_allclose(tail_masses([[1 - 2e-20, 1.5e-20, 0.5e-20]]), [[2e-20, 0.5e-20, 0]], atol=0)


def naive_score(p, k, u, name):
    aps, rank = p[p >= p[k]].sum(), (p >= p[k]).sum()
    return {
        "aps": aps,
        "aps-randomized": aps - u * p[k],
        "lac": 1 - p[k],
        "raps": aps - u * p[k] + 0.3 * max(0, rank - 2),
        "saps": u * p.max() if rank == 1 else p.max() + (rank - 2 + u) * 0.3,
    }[name]


@pytest.mark.parametrize("name", SCORES)
def test_scores_equal_their_definitions_with_ties(name, rng):
    probs = rng.multinomial(16, np.full(5, 0.2), size=60) / 16
    draws = uniform_draws(np.sort(probs), distinct_ids(probs, None), 7, "test")[:, 0]
    expected = [
        [naive_score(p, k, u, name) for k in range(5)] for p, u in zip(probs, draws, strict=True)
    ]
    assert_allclose(1 - tail_masses(probs, Score(name, 0.3, 2), seed=7), expected, atol=1e-12)


@pytest.mark.parametrize(("alpha", "rank"), [(0.45, 55), (0.1, 90)])
def test_rank_is_exact(alpha, rank):
    assert conformal_rank(99, alpha) == rank
    top = np.linspace(0.501, 0.999, 99)
    predictor = calibrate(np.c_[top, 1 - top], np.ones((99, 2)), np.float32(alpha), "aps", "cp-pll")
    assert predictor.threshold == pytest.approx(top[rank - 1])


@pytest.mark.parametrize(
    ("rule", "pick"),
    [
        ("cp-pll", min),
        ("mean", np.mean),
        ("worst-case", max),
        ("mu-mix", lambda s: (min(s) + max(s)) / 2),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_simple_rules_equal_a_loop(simulate, rule, pick, seed):
    probs, labels = simulate(120, seed=seed)
    candidates, test = uniform_candidates(labels, 6, 0.4, seed), simulate(50, seed=9)[0]
    scores = [
        pick([naive_score(p, k, 0, "aps") for k in np.flatnonzero(y)])
        for p, y in zip(probs, candidates, strict=True)
    ]
    threshold = sorted(scores)[math.ceil(121 * Fraction(3, 10)) - 1]
    predictor = calibrate(probs, candidates, 0.7, "aps", rule)
    assert predictor.threshold == pytest.approx(threshold)
    expected = [[naive_score(p, k, 0, "aps") <= threshold + 1e-12 for k in range(6)] for p in test]
    assert_array_equal(predictor.predict(test), expected)


def test_the_rule_all_pools_the_candidates_scores():
    probs = [[0.5, 0.3, 0.2], [0.1, 0.25, 0.65], [0.7, 0.15, 0.15]]
    calibration = Calibration(probs, [[1, 1, 1], [0, 1, 1], [1, 0, 0]], "lac", "all")
    assert_allclose(calibration.tail_masses([0.2, 0.3, 0.5]), [-np.inf, 0.25, 0.3])


@pytest.mark.parametrize(("votes", "share"), [(None, 0.5), ([3, 1, 9], 0.25), ([0, 0, 9], 0.5)])
def test_monte_carlo_draws_candidates_by_their_votes(votes, share):
    probs, candidates = np.tile([0.6, 0.3, 0.1], (4000, 1)), np.tile([1, 1, 0], (4000, 1))
    counts = votes and np.tile(votes, (4000, 1))
    calibration = Calibration(probs, candidates, "lac", "monte-carlo", votes=counts)
    assert_allclose(calibration.tail_masses([0.001, share - 0.03, share + 0.03]), [0.3, 0.3, 0.6])
    with pytest.raises(InputError, match="Row 0 has a negative"):
        Calibration(probs, candidates, rule="monte-carlo", votes=-candidates)


def test_a_bare_function_still_serves_as_a_score(monkeypatch):
    monkeypatch.setitem(SCORES, "mine", lambda ascending, u, score: ascending**2)
    assert_allclose(tail_masses([[0.6, 0.4]], "mine"), [[0.36, 0.16]])


@EVERY_PAIR
def test_sets_are_nested_in_alpha_and_follow_a_permutation_of_classes(simulate, rng, score, rule):
    (probs, labels), test = simulate(), simulate(seed=1)[0]
    candidates, order = uniform_candidates(labels, 6, 0.3), rng.permutation(6)
    known = verified_for(rule, labels)
    moved = verified_for(rule, np.argsort(order)[labels])
    plain = Calibration(probs, candidates, score, rule, labels=known)
    permuted = Calibration(probs[:, order], candidates[:, order], score, rule, labels=moved)
    wider = np.ones_like(test, dtype=bool)
    for alpha in (0.01, 0.05, 0.1, 0.3, 0.5, 0.9):
        sets = plain.predictor(alpha).predict(test)
        assert not (sets & ~wider).any()
        assert_array_equal(permuted.predictor(alpha).predict(test[:, order]), sets[:, order])
        wider = sets


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("rule", ["mean", "worst-case", "debiased", "mu-mix", "all", "monte-carlo"])
@pytest.mark.parametrize("classes", [2, 6])
def test_on_singletons_the_rules_are_split_conformal(simulate, score, rule, classes):
    probs, labels = simulate(199, classes)
    truth, alphas = singletons(labels, classes), [0.001, 0.005, 0.05, 0.1, 0.45, 0.9]
    expected = Calibration(probs, truth, score, "cp-pll").tail_masses(alphas)
    calibration = Calibration(probs, truth, score, rule)
    assert_array_equal(calibration.tail_masses(alphas), expected)
    assert_array_equal([calibration.predictor(alpha).tail_mass for alpha in alphas], expected)


@EVERY_PAIR
@pytest.mark.parametrize("keep_top", [False, True])
def test_sweep_equals_predicting_at_each_alpha(simulate, score, rule, keep_top):
    (probs, labels), (test, truth) = simulate(), simulate(seed=1)
    candidates, options = uniform_candidates(labels, 6, 0.3), {"keep_top": keep_top, "seed": 3}
    options["labels"] = verified_for(rule, labels)
    table = sweep(probs, candidates, test, truth, [0.001, 0.1, 0.6], score, rule, **options)
    for row in table.to_dict("records"):
        predictor = calibrate(probs, candidates, row["alpha"], score, rule, **options)
        expected = set_metrics(predictor.predict(test), truth) | {"threshold": predictor.threshold}
        assert all(row[name] == expected[name] for name in expected.keys() - {"median_size"})


def test_keep_top_adds_the_top_label_and_nothing_else(simulate):
    probs, labels = simulate()
    plain, kept = (
        calibrate(probs, singletons(labels, 6), 0.4, keep_top=flag).predict(probs)
        for flag in (False, True)
    )
    assert not plain.any(axis=1).all()
    assert_array_equal(kept, plain | singletons(probs.argmax(1), 6))


def test_randomized_sets_contain_plain_ones_at_one_threshold(simulate):
    probs = simulate()[0]
    assert (tail_masses(probs, "aps-randomized") >= tail_masses(probs, "aps")).all()


def test_class_conditional_thresholds(simulate):
    probs, labels = simulate(600)
    labels[labels == 5] = 0
    options = {"labels": labels, "class_conditional": True}
    with pytest.warns(CalibrationWarning, match="n ≥ 9 verified rows per class"):
        predictor = calibrate(probs, singletons(labels, 6), **options)
    for k in range(5):
        rows = labels == k
        assert (
            predictor.tail_mass[k] == calibrate(probs[rows], singletons(labels[rows], 6)).tail_mass
        )
    assert predictor.predict(probs)[:, 5].all()
    table = sweep(probs, singletons(labels, 6), probs, labels, [0.1], **options)
    assert table["mean_size"][0] == predictor.predict(probs).sum(1).mean()


@pytest.mark.parametrize("rule", RULES)
def test_too_few_rows_give_full_sets_and_a_warning(simulate, rule):
    probs, labels = simulate(5)
    with pytest.warns(CalibrationWarning, match="n ≥ 9"):
        predictor = calibrate(
            probs, singletons(labels, 6), 0.1, rule=rule, labels=verified_for(rule, labels)
        )
    assert predictor.threshold == np.inf
    assert predictor.predict(probs).all()


def test_saturated_probabilities_are_all_or_nothing_and_warn():
    probs = np.eye(3)[np.arange(30) % 3]
    with pytest.warns(CalibrationWarning, match="tied with the threshold"):
        assert calibrate(probs, probs, score="aps").predict(probs).all()


def test_rounded_probabilities_are_renormalised(simulate):
    probs = simulate(50, 100)[0].round(4)
    assert_allclose(tail_masses(probs, "lac").sum(axis=1), 1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p, y: (np.log(p), y), "look like logits.*softmax"),
        (lambda p, y: (100 * p, y), "percentages"),
        (lambda p, y: (p, y & (np.arange(20) != 3)[:, None]), "Row 3 has no candidate"),
        (lambda p, y: (np.vstack([p[:19], [[np.nan, 0.5, 0.5]]]), y), "Row 19 .*NaN"),
        (lambda p, y: (np.vstack([p[:19], [[-0.1, 0.6, 0.5]]]), y), "Row 19 has a negative"),
        (lambda p, y: (np.vstack([p[:19], [[0.1, 0.1, 0.5]]]), y), "Row 19 sums to 0.7"),
        (lambda p, y: (p, y[:, :2]), "Candidates have shape"),
        (lambda p, y: (p, 2 * y), "other than 0 or 1"),
        (lambda p, y: (p[0], y[0]), "rows × classes"),
    ],
)
def test_bad_input_names_its_cause(simulate, spoil, message):
    probs, labels = simulate(20, 3)
    with pytest.raises(ValueError, match=message):
        calibrate(*spoil(probs, singletons(labels, 3)))


@pytest.mark.parametrize(
    "options",
    [{"alpha": 0}, {"alpha": 10}, {"alpha": "x"}, {"score": "x"}, {"rule": "x"}, {"seed": -1}],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        calibrate([[0.5, 0.5]], [[1, 0]], **options)


@pytest.mark.parametrize(
    ("options", "rounds_to_1", "shares_kept"),
    [
        ({}, True, (0.01, 0.5)),
        ({"score": "raps", "seed": 5, "keep_top": True}, False, (0.16, 0.2)),
        ({"class_conditional": True}, True, (0.01, 0.5)),
        ({"alpha": 0.001}, False, (1, 1)),
    ],
)
def test_a_saved_predictor_gives_the_same_sets_even_where_q_rounds_to_1(
    simulate, tmp_path, options, rounds_to_1, shares_kept
):
    probs, labels = simulate(sharpness=60)
    predictor = calibrate(probs, singletons(labels, 6), labels=labels, **{"score": "aps"} | options)
    predictor.save(tmp_path / "p.json")
    sets = predictor.predict(probs)
    assert np.all(predictor.threshold == 1) == rounds_to_1
    assert shares_kept[0] <= sets.mean() <= shares_kept[1]
    assert_array_equal(load_predictor(tmp_path / "p.json").predict(probs), sets)


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"version": 3},
        {"version": 5},
        {"format": "x"},
        {"tail_mass": [1, 2, 3]},
        {"score": 3},
    ],
)
def test_a_spoiled_predictor_is_refused(tmp_path, change):
    fields = json.loads(calibrate([[0.6, 0.4]], [[1, 0]], 0.5).to_json()) | change
    (tmp_path / "p.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match="cannot be read as a predictor"):
        load_predictor(tmp_path / "p.json")
