"""Class offsets, which are fitted together with the temperature from candidate sets alone.

A model that was trained on a long tail favours its large classes. softmax(log p / T + b) undoes
that, with one offset b for each class. The fit maximises the likelihood of the candidates under two
priors, whose widths are estimated from the data.

The first prior says that the offsets are normal around 0, so a model that needs none gets almost
none. The second says that the classes' predicted shares are about as even as their counts among the
candidates. Without it, and with many false candidates, the fit would give almost no probability to
classes that the model learnt badly, and the sets would grow.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from cpll_core.checks import as_candidates, as_probs
from cpll_core.conformal.temperature import SPREADS
from cpll_core.seeding import stream

WIDE_VARIANCE = 25.0  # the prior variance of the offsets in the first of the two fits
LEAST_VARIANCE = 1e-6
FIRST_SPREAD = 3.0  # the search starts where a row's scaled logits have this standard deviation
MOST_VALUES = 2_000_000  # the fit uses at most this many probabilities, rows × K
SEARCH = {"maxiter": 100, "gtol": 0.03, "ftol": 0}  # the gradient is in standard errors
TINY = np.finfo(float).tiny
LOWEST_OFFSET = -300  # relative to the highest offset, so that its exponential stays above 0


@dataclass(frozen=True, eq=False)
class OffsetFit:
    """A temperature and K offsets.

    `left_out` is n × K: for each row, the offsets that the other rows would give. Rows that both
    fit and calibrate are scored with those, or they would look easier than new rows.
    """

    temperature: float
    offsets: np.ndarray = field(repr=False)
    left_out: np.ndarray = field(repr=False)


def corrected(probs: np.ndarray, temperature: float, offsets: np.ndarray) -> np.ndarray:
    """softmax(log p / T + b) for rows × K probabilities. `offsets` is (K,) or rows × K."""
    return softmax(np.log(np.maximum(probs, TINY)) / temperature + offsets, axis=1)


def evenness(candidates: np.ndarray) -> float:
    """The weight of the prior on even shares, in rows, from an n × K mask with no full row."""
    rows, classes = candidates.shape
    rates = candidates.mean(axis=0)
    # A label is a candidate at the rate ε + (1 − ε)·π, where π is its share.
    epsilon = (rates.sum() - 1) / (classes - 1)
    noise = np.mean(rates * (1 - rates)) / rows
    # Noise can mask uneven shares, so one standard error is added to the variance that is seen.
    hidden = noise * np.sqrt(2 / (classes - 1))
    variance = (max(rates.var(ddof=1) - noise, 0) + hidden) / (1 - epsilon) ** 2
    # Dirichlet shares of weight A have the variance (K − 1) / (K²·(A + 1)).
    weight = (classes - 1) / classes**2 / max(variance, LEAST_VARIANCE**2) - 1
    return float(np.clip(weight, 0, rows))


class _Posterior:
    """How well softmax(scale · logits + offsets) explains some rows' candidates."""

    def __init__(self, logits: np.ndarray, candidates: np.ndarray) -> None:
        self.logits = logits - logits.max(axis=1, keepdims=True)
        self.rows, self.classes = logits.shape
        self.evenness = evenness(candidates)
        self.row, self.label = np.nonzero(candidates)
        self.starts = np.searchsorted(self.row, np.arange(self.rows))
        self.inside = self.logits[self.row, self.label]
        self.best_inside = np.maximum.reduceat(self.inside, self.starts)
        self.below_best = self.inside - self.best_inside[self.row]  # keeps each sum above 0

    def _predict(self, scale: float, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Rows × K probabilities, each candidate's share of its row's, and the log-likelihood."""
        weights = np.exp(np.maximum(offsets - offsets.max(), LOWEST_OFFSET))
        probs = np.exp(scale * self.logits)
        on_all = probs @ weights
        probs *= weights
        probs /= on_all[:, None]
        inside = np.exp(scale * self.below_best) * weights[self.label]
        on_candidates = np.add.reduceat(inside, self.starts)
        logs = np.log(on_candidates) - np.log(on_all) + scale * self.best_inside
        return probs, inside / on_candidates[self.row], float(logs.sum())

    def row_gradients(self, scale: float, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's part of the gradient in the offsets (rows × K), and the curvature (K,)."""
        probs, inside, _ = self._predict(scale, offsets)
        row_gradients = -probs
        row_gradients[self.row, self.label] += inside
        shares = probs.mean(axis=0) + TINY
        response = 1 - np.square(probs).mean(axis=0) / shares  # of log(share) to the offset
        of_prior = self.evenness / self.classes * response
        curvature = np.square(row_gradients).sum(axis=0) + of_prior * response
        return row_gradients - (probs / shares - 1) * (of_prior / self.rows), curvature

    def negative_log_posterior(
        self, point: np.ndarray, variance: float
    ) -> tuple[float, np.ndarray]:
        """The negative log-posterior and its gradient, at K offsets and the log of the scale."""
        offsets = point[:-1]
        scale = np.exp(point[-1])
        probs, inside, likelihood = self._predict(scale, offsets)
        totals = probs.sum(axis=0) + TINY
        per_class = self.evenness / self.classes
        value = offsets @ offsets / (2 * variance) - likelihood - per_class * np.log(totals).sum()
        # Its gradient in logit k of row i is p·(of_row[i] − of_class[k]), less the share inside.
        of_class = per_class / totals
        of_row = 1 + probs @ of_class
        by_offset = of_row @ probs - per_class - np.bincount(self.label, inside, self.classes)
        probs *= self.logits
        by_scale = (of_row @ probs).sum() - (probs @ of_class).sum() - inside @ self.inside
        return value, np.append(by_offset + offsets / variance, scale * by_scale)

    def maximise(
        self, scale: float, offsets: np.ndarray, variance: float, scales: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The best scale between the two `scales`, and the best offsets, from these first ones."""
        from scipy.optimize import minimize  # slow to import, and seldom needed

        # L-BFGS takes fewer steps if each variable is counted in its standard errors.
        curvature = self.row_gradients(scale, offsets)[1] + 1 / variance
        units = 1 / np.sqrt(np.append(curvature, self.rows))

        def in_units(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.negative_log_posterior(point * units, variance)
            return value, gradient * units

        start = np.append(offsets, np.log(scale)) / units
        bounds = [(None, None)] * self.classes + [tuple(np.log(scales) / units[-1])]
        found = minimize(in_units, start, jac=True, bounds=bounds, options=SEARCH)
        best = found.x * units
        return float(np.exp(best[-1])), best[:-1]


def fit_offsets(
    probs: ArrayLike, candidates: ArrayLike, temperature: float | None = None
) -> OffsetFit:
    """Fit T and one offset per class, with no true label.

    Args:
        probs: n × K probabilities.
        candidates: their candidate sets, as an n × K mask.
        temperature: a T to keep. By default it is fitted with the offsets.

    A model that favours class 0, on rows that are half of each class:

    >>> fit = fit_offsets([[0.9, 0.1], [0.6, 0.4]] * 50, [[1, 0], [0, 1]] * 50, temperature=1)
    >>> corrected(np.array([[0.6, 0.4]]), fit.temperature, fit.offsets).round(1)
    array([[0.3, 0.7]])
    """
    checked = as_probs(probs)
    mask = as_candidates(candidates, checked.shape)
    classes = checked.shape[1]
    informative = np.flatnonzero(~mask.all(axis=1))
    if not len(informative):
        return OffsetFit(temperature or 1.0, np.zeros(classes), np.zeros(checked.shape))
    # A random sample, since every second row of a sorted file may miss whole classes.
    count = max(MOST_VALUES // classes, 1)
    rows = np.sort(stream(0, "offset rows").permutation(informative)[:count])
    logits = np.log(np.maximum(checked[rows], TINY))
    spread = float(np.median(logits.std(axis=1)))
    if temperature is None and spread > 1e-12:
        scale = FIRST_SPREAD / spread
        scales = np.array(SPREADS) / spread
    else:
        scale = 1 / (temperature or 1.0)
        scales = np.array([scale, scale])

    posterior = _Posterior(logits, mask[rows])
    scale, wide = posterior.maximise(scale, np.zeros(classes), WIDE_VARIANCE, scales)
    noise = 1 / (posterior.row_gradients(scale, wide)[1] + 1 / WIDE_VARIANCE)
    variance = max(float(wide.var() - noise.mean()), LEAST_VARIANCE)
    shrunk = wide * variance / (variance + noise)
    scale, offsets = posterior.maximise(scale, shrunk, variance, scales)

    # One Newton step removes each row's own effect on the offsets.
    row_gradients, curvature = posterior.row_gradients(scale, offsets)
    left_out = np.tile(offsets, (len(checked), 1))
    left_out[rows] -= row_gradients / (
        np.maximum(curvature - np.square(row_gradients), 0) + 1 / variance
    )
    return OffsetFit(temperature or 1 / scale, offsets, left_out)
