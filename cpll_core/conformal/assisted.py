"""Estimating coverage from a few verified labels, with all rows' candidates to reduce the noise.

This follows prediction-powered inference (Angelopoulos et al. 2023). A probability for each row's
label, called its belief, predicts the coverage over all rows. The mean error of that prediction on
the verified rows then corrects it, which gives the estimate F. A wrong belief makes F noisier, but
adds no bias.
"""

from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.scores import ScoredRows

LARGEST_POWER = 30  # the largest τ; a model with a nearly uniform softmax needs about this
PRIOR_BONUS = 5  # the mean of the prior on β: a candidate is about e⁵ times likelier
PRIOR_BONUS_SD = 2
LEAST_PROBABILITY = 1e-12  # so that one true label with p = 0 cannot force τ to 0


def beliefs(probs: np.ndarray, candidates: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each label's chance of being true, rows × K: proportional to p^τ, times e^β for a candidate.

    That is the posterior if flips are uniform and the true label is sometimes left out. τ and β are
    fitted by maximum likelihood to the rows whose label is not −1.
    """
    from scipy.optimize import minimize  # slow to import, and only needed here

    known = np.flatnonzero(labels != UNKNOWN)
    logs = np.log(np.maximum(probs, LEAST_PROBABILITY))
    features = np.stack([logs[known], candidates[known]], axis=2)
    observed = features[np.arange(len(known)), labels[known]].sum(axis=0)

    def negative_log_posterior(weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood with a normal prior on β, and its gradient."""
        log_q = log_softmax(features @ weights, axis=1)
        expected = np.tensordot(np.exp(log_q), features)
        bonus_z_score = (weights[1] - PRIOR_BONUS) / PRIOR_BONUS_SD
        value = bonus_z_score**2 / 2 - log_q[np.arange(len(known)), labels[known]].sum()
        return value, expected - observed + np.array([0, bonus_z_score / PRIOR_BONUS_SD])

    limits = [(0, LARGEST_POWER), (0, None)]
    power, bonus = minimize(
        negative_log_posterior, [1, PRIOR_BONUS], jac=True, bounds=limits, tol=1e-6
    ).x
    return softmax(power * logs + bonus * candidates, axis=1)


def assisted_coverage(sets: np.ndarray, q: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """F and its standard error, for a rows × K mask of sets and their rows' `beliefs`."""
    known = np.flatnonzero(labels != UNKNOWN)
    believed = np.einsum("ij,ij->i", q, sets)
    residuals = sets[known, labels[known]] - believed[known]
    estimate = float(np.clip(believed.mean() + residuals.mean(), 0, 1))
    # Without the added 1, a sample with no unexpected miss would have a standard error of 0.
    variance = (np.sum((residuals - residuals.mean()) ** 2) + 1) / (len(known) + 1)
    of_residuals = variance * (1 / len(known) - 1 / len(sets))
    return estimate, float(np.sqrt(of_residuals + estimate * (1 - estimate) / len(sets)))


def assisted_interval(
    sets: np.ndarray, q: np.ndarray, labels: np.ndarray, z: float
) -> tuple[float, float, float]:
    """F, and the low and high ends of its interval, from the arguments of `assisted_coverage`.

    Misses that the beliefs did not expect are rare, and a sample with too few of them has both a
    high F and a small spread. So, as in Wilson's interval, the low end takes the standard error
    that it would have itself: a further share d of such misses adds d to the residuals' variance.
    """
    estimate, error = assisted_coverage(sets, q, labels)
    # d² = z²·(error² + d·(1/b − 1/n)), as a quadratic in d
    shift = z**2 * (1 / np.sum(labels != UNKNOWN) - 1 / len(sets)) / 2
    below = float(shift + np.hypot(shift, z * error))
    return estimate, max(estimate - below, 0), min(estimate + z * error, 1)


class CoverageCurve:
    """The estimated coverage F at each of the n·K scores as the threshold, from the smallest on."""

    def __init__(self, scored: ScoredRows, candidates: np.ndarray, labels: np.ndarray) -> None:
        self.scored = scored
        self.labels = labels
        self.known = np.flatnonzero(labels != UNKNOWN)
        self.beliefs = beliefs(scored.probs, candidates, labels)

    @cached_property
    def coverage(self) -> np.ndarray:
        """Shape (n·K,). Each label adds its own weight to F as the threshold passes its score."""
        share = 1 / len(self.known)
        weights = self.beliefs / self.scored.rows
        weights[self.known] -= share * self.beliefs[self.known]
        weights[self.known, self.labels[self.known]] += share
        sorted_scores = self.scored.sorted_scores
        return np.cumsum(weights.ravel()[sorted_scores.order])[sorted_scores.group_ends]

    def standard_error(self, tail_mass: float) -> float:
        """The standard error of F at one threshold."""
        return assisted_coverage(self.scored.by_class >= tail_mass, self.beliefs, self.labels)[1]
