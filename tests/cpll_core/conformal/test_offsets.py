import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

from cpll_core.conformal import offsets as module
from cpll_core.conformal.offsets import corrected, evenness, fit_offsets
from cpll_core.conformal.temperature import fit_temperature
from cpll_core.errors import InputError


def world(rows, classes, epsilon=0.3, shares=None, seed=0):
    """Exact posteriors' logits, true labels, and uniform candidates."""
    rng = np.random.default_rng(seed)
    shares = np.full(classes, 1 / classes) if shares is None else np.array(shares)
    labels = rng.choice(classes, rows, p=shares)
    truth = np.eye(classes, dtype=bool)[labels]
    logits = 2.5 * (2.5 * truth + rng.normal(size=truth.shape)) + np.log(shares)
    return logits, labels, truth | (rng.random(truth.shape) < epsilon)


def centred(values):
    return values - np.mean(values)


@pytest.mark.parametrize("shares", [None, [0.5, 0.3, 0.1, 0.06, 0.04]])
def test_a_known_temperature_and_offsets_are_found(shares):
    logits, _, candidates = world(8000, 5, shares=shares)
    bias = np.array([2, 1, 0, -1, -2.0])
    fit = fit_offsets(softmax(3 * (logits + bias), axis=1), candidates)
    assert fit.temperature == pytest.approx(3, rel=0.06)
    assert centred(fit.offsets) == pytest.approx(-bias, abs=0.25)


def test_a_model_that_needs_no_offsets_gets_almost_none():
    logits, _, candidates = world(600, 30, 0.1)
    probs = softmax(logits, axis=1)
    fit = fit_offsets(probs, candidates)
    assert fit.offsets.std() < 0.15
    assert fit.temperature == pytest.approx(fit_temperature(probs, candidates), rel=0.05)


def test_shifting_each_class_changes_little():
    logits, _, candidates = world(4000, 10)
    found = []
    for shift in (np.linspace(-2, 2, 10), np.random.default_rng(1).normal(size=10)):
        probs = softmax(logits + shift, axis=1)
        fit = fit_offsets(probs, candidates)
        found.append(corrected(probs, fit.temperature, fit.offsets))
    assert np.abs(found[0] - found[1]).max() < 0.02


def test_the_gradient_is_that_of_a_naive_posterior():
    logits, _, candidates = world(60, 4)
    informative = ~candidates.all(axis=1)
    logits, candidates = logits[informative], candidates[informative]
    posterior = module._Posterior(logits, candidates)
    assert posterior.evenness > 0

    def naive(point):
        probs = softmax(np.exp(point[-1]) * logits + point[:-1], axis=1)
        on_shares = posterior.evenness * np.log(probs.sum(axis=0)).mean()
        return (point[:-1] ** 2).sum() / 4 - np.log((probs * candidates).sum(1)).sum() - on_shares

    point = np.array([0.3, -1, 0.5, 0, -0.4])
    value, gradient = posterior.negative_log_posterior(point, 2)
    assert value == pytest.approx(naive(point))
    assert gradient == pytest.approx(approx_fprime(point, naive), abs=1e-3)


def test_even_shares_are_assumed_only_as_far_as_the_candidates_show_them():
    even, skewed = (world(3000, 4, shares=s)[2] for s in (None, [0.6, 0.2, 0.1, 0.1]))
    assert evenness(even[~even.all(axis=1)]) > 500
    assert evenness(skewed[~skewed.all(axis=1)]) < 5


def test_a_long_tail_that_hides_among_false_candidates_is_not_taken_for_even():
    shares = 20 ** -np.linspace(0, 1, 10)
    for seed in range(20):
        candidates = world(300, 10, 0.9, shares / shares.sum(), seed)[2]
        assert evenness(candidates[~candidates.all(axis=1)]) < 10


def test_rows_that_were_fitted_on_look_no_easier_than_new_ones():
    gaps = []
    for seed in range(8):
        logits, labels, candidates = world(6300, 100, 0.02, np.arange(20, 120) / 6950, seed)
        probs = softmax(logits + np.linspace(-2, 2, 100), axis=1)
        fit = fit_offsets(probs[:300], candidates[:300])

        def loss(rows, offsets, probs=probs, labels=labels, fit=fit):
            found = corrected(probs[rows], fit.temperature, offsets)
            exact = corrected(probs[rows], 1, -np.linspace(-2, 2, 100))
            return -np.log(found / exact)[np.arange(len(found)), labels[rows]].mean()

        new = loss(slice(300, None), fit.offsets)
        gaps.append([loss(slice(300), used) - new for used in (fit.offsets, fit.left_out)])
    in_sample, left_out = np.mean(gaps, axis=0)
    assert in_sample < -0.1
    assert abs(left_out) < abs(in_sample) / 3


def test_a_given_temperature_is_kept():
    logits, _, candidates = world(500, 3)
    assert fit_offsets(softmax(logits, axis=1), candidates, 1.7).temperature == 1.7


@pytest.mark.parametrize(
    ("probs", "candidates"),
    [
        ([[0.5, 0.5]] * 4, [[1, 0]] * 3 + [[0, 1]]),
        ([[1, 0, 0], [0, 1, 0]], [[0, 0, 1], [0, 1, 0]]),
        ([[1, 0, 0]] * 9, [[1, 0, 0]] * 9),
        ([[0.7, 0.3]], [[0, 1]]),
        ([[0.7, 0.3]] * 3, [[1, 1]] * 3),
    ],
)
def test_degenerate_rows_give_finite_numbers(probs, candidates):
    fit = fit_offsets(probs, candidates)
    assert 0 < fit.temperature < np.inf
    assert fit.left_out.shape == np.shape(probs)
    assert np.isfinite(corrected(np.array(probs), fit.temperature, fit.left_out)).all()


def test_many_rows_are_sampled_and_bad_ones_refused(monkeypatch):
    logits, labels, candidates = world(3000, 3)
    order = np.argsort(labels)
    probs = softmax(logits + np.array([1, 0, -1]), axis=1)[order]
    monkeypatch.setattr(module, "MOST_VALUES", 3000)
    fit = fit_offsets(probs, candidates[order])
    assert centred(fit.offsets) == pytest.approx([-1, 0, 1], abs=0.4)
    assert (fit.left_out != fit.offsets).any(axis=1).sum() <= 1000
    with pytest.raises(InputError):
        fit_offsets(logits, candidates)
