"""Estimating how often sets miss the true label, from candidate sets alone.

Take a row with K classes, m candidates and a set of c labels, of which a are candidates. If the
false candidates are a uniform subset of the other labels, the overlap a has one hypergeometric
distribution when the set holds the true label (P_in), and another when it does not (P_out). Let

D(a) = (P_out − P_in) / (0.9·P_in + 0.1·P_out), and g(a) = 0.1 + D(a) / Σ D·(P_out − P_in),

with g = 1 for an empty set, and g = 0 for a set of all K labels. Then g has the mean 0 on a hit and
1 on a miss, so its mean over the rows, R, estimates the miss rate. ε need not be known. Rows with
every label as a candidate carry no information, and are left out.

All other rows have the same weight. Rows with few candidates are more informative, and more weight
on them would reduce the noise by about a fifth at ε = 0.7. But people give more candidates to hard
pictures, so that would also hide misses.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from cpll_core.conformal.overlaps import overlap_law, ranked_indicators
from cpll_core.conformal.scores import ScoredRows
from cpll_core.conformal.sorting import Ascending, likeliest_first

TUNED_MISS_RATE = 0.1  # g is unbiased at any miss rate, and least noisy at this one


def _contrast(a: np.ndarray, c: np.ndarray, m: np.ndarray | int, classes: int) -> np.ndarray:
    """D(a), from the ratio of the two laws, which stays finite where both underflow."""
    if_out = c * (m - a)
    if_in = a * (classes - c)
    return (if_out - if_in) / ((1 - TUNED_MISS_RATE) * if_in + TUNED_MISS_RATE * if_out)


def _distributions(classes: int, m: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """D, P_in and P_out, with a row per set size c = 1 … K − 1 and a column per overlap."""
    c, a, weights = overlap_law(classes, m)
    return _contrast(a, c, m, classes), weights * a / c, weights * (m - a) / (classes - c)


@lru_cache(maxsize=4096)
def _normalisers(classes: int, m: int) -> np.ndarray:
    """Σ D·(P_out − P_in) for the set sizes c = 1 … K − 1."""
    contrast, if_in, if_out = _distributions(classes, m)
    return np.sum(contrast * (if_out - if_in), axis=1)


@lru_cache(maxsize=4096)
def _variances(classes: int, m: int) -> np.ndarray:
    """g's variance on a hit and on a miss, for the set sizes c = 0 … K: shape (K + 1, 2)."""
    contrast, if_in, if_out = _distributions(classes, m)
    g = TUNED_MISS_RATE + contrast / _normalisers(classes, m)[:, None]
    inner = np.column_stack([np.sum(if_in * g**2, axis=1), np.sum(if_out * (g - 1) ** 2, axis=1)])
    return np.pad(inner, ((1, 1), (0, 0)))


def _table(
    per_count: Callable[[int, int], np.ndarray], m: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """One table row per distinct m, and each input row's place in the table."""
    distinct, place = np.unique(m, return_inverse=True)
    return np.stack([per_count(classes, int(size)) for size in distinct]), place


def miss_indicator(a: np.ndarray, c: np.ndarray, m: np.ndarray, classes: int) -> np.ndarray:
    """g for overlaps a, set sizes c and candidate counts m < K, each of shape (rows,)."""
    g = (c == 0).astype(float)
    inner = (c > 0) & (c < classes)
    if inner.any():
        a = a[inner]
        c = c[inner]
        m = m[inner]
        table, place = _table(_normalisers, m, classes)
        g[inner] = TUNED_MISS_RATE + _contrast(a, c, m, classes) / table[place, c - 1]
    return g


def _error_of_mean(g: np.ndarray) -> float:
    return float(g.std() / np.sqrt(len(g)))


def estimate_miss_rate(sets: np.ndarray, candidates: np.ndarray) -> tuple[float, float]:
    """R and its standard error. Both are NaN if every row has every label as a candidate."""
    classes = candidates.shape[1]
    m = np.count_nonzero(candidates, axis=1)
    a = np.count_nonzero(sets & candidates, axis=1)
    c = np.count_nonzero(sets, axis=1)
    informative = m < classes
    if not informative.any():
        return np.nan, np.nan
    g = miss_indicator(a[informative], c[informative], m[informative], classes)
    return float(g.mean()), _error_of_mean(g)


def miss_rate_interval(sets: np.ndarray, candidates: np.ndarray, z: float) -> tuple[float, float]:
    """The miss rates from which R lies at most z standard errors, as in Wilson's interval.

    With few rows, the sample's standard deviation is misleading, because g is mostly near 0 and now
    and then large. But g's variance on a hit and on a miss is known, so the standard error can be
    computed for each miss rate. Both masks are rows × K, and some row must have fewer than K
    candidates.
    """
    classes = candidates.shape[1]
    m = np.count_nonzero(candidates, axis=1)
    informative = m < classes
    weights = np.full(informative.sum(), 1 / informative.sum())
    table, place = _table(_variances, m[informative], classes)
    on_hit, on_miss = weights**2 @ table[place, np.count_nonzero(sets, axis=1)[informative]]
    of_outcome = weights @ weights
    # At the miss rate r, R's variance is (1 − r)·on_hit + r·on_miss + r·(1 − r)·of_outcome.
    slope = on_miss - on_hit + of_outcome
    half_step = (on_miss + of_outcome) / 2  # a continuity correction: half of one jump of R
    rate, error = estimate_miss_rate(sets, candidates)
    # That formula assumes that all rows are equally likely to miss. If the noisiest rows miss
    # most, the sample's variance is larger than the formula's, so the difference is added.
    seen = np.clip(rate, 0, 1)
    on_hit += max(error**2 - (on_hit + seen * slope - seen**2 * of_outcome), 0)
    ends = []
    for sign in (-1, 1):
        edge = np.clip(rate + sign * half_step, 0, 1)
        # (edge − r)² = z²·variance(r), as a quadratic in r
        square = 1 + z**2 * of_outcome
        centre = (edge + z**2 * slope / 2) / square
        half_width = np.sqrt(max(centre**2 - (edge**2 - z**2 * on_hit) / square, 0))
        ends.append(float(np.clip(centre + sign * half_width, 0, 1)))
    return ends[0], ends[1]


class MissCurve:
    """The estimated miss rate R at each of the n·K scores as the threshold, from the smallest on.

    It uses the g of `ranked_indicators`. `sorted_scores` holds the negated tail masses.
    """

    def __init__(self, scored: ScoredRows, candidates: np.ndarray) -> None:
        m = np.count_nonzero(candidates, axis=1)
        informative = m < scored.classes
        keep = slice(None) if informative.all() else informative
        self.rows = int(informative.sum())
        self.classes = scored.classes
        self._likeliest_first = likeliest_first(candidates, scored.order)[keep]
        self.sorted_scores = Ascending(np.negative(scored.tails[keep, ::-1]).ravel())

    @cached_property
    def _g(self) -> np.ndarray:
        """g of each row as its set grows through the sizes 0 … K."""
        return ranked_indicators(self._likeliest_first)

    def _running_mean(self, values: np.ndarray) -> np.ndarray:
        """The mean of the rows' values after each score. Every row's value starts at 1."""
        running = np.diff(values, axis=1).take(self.sorted_scores.order)
        running[0] += self.rows
        np.cumsum(running, out=running)
        running /= self.rows
        return running[self.sorted_scores.group_ends]  # tied scores join the sets together

    @cached_property
    def rate(self) -> np.ndarray:
        """R after each score: shape (n·K,)."""
        return self._running_mean(self._g)

    def standard_error_after(self, scores: int) -> float:
        """One point of `standard_error`, without the whole curve."""
        sizes = np.bincount(self.sorted_scores.order[:scores] // self.classes, minlength=self.rows)
        return _error_of_mean(self._g[np.arange(self.rows), sizes])

    @cached_property
    def standard_error(self) -> np.ndarray:
        """R's standard error after each score: shape (n·K,)."""
        variance = self._running_mean(self._g**2) - self.rate**2
        return np.sqrt(np.maximum(variance, 0) / self.rows)
