"""Estimating how often sets miss the true label, from candidate sets alone.

If false candidates are a uniform subset of the other labels, the overlap a = |Y ∩ C| has one
hypergeometric law when the set C holds the true label and another when it does not. `g` is the
function of a with mean 0 under the first and mean 1 under the second. See docs/guarantees.md.
"""

from functools import cached_property, lru_cache

import numpy as np
from scipy.special import gammaln

from cpll_core.conformal.scores import ScoredRows
from cpll_core.conformal.sorting import likeliest_first, sort_with_order

TUNED_MISS_RATE = 0.1  # g is unbiased at any miss rate, and least noisy at this one
CHUNK_CELLS = 32_768  # keeps the temporaries in the CPU's cache


def _contrast(a: np.ndarray, c: np.ndarray, m: np.ndarray | int, classes: int) -> np.ndarray:
    """D(a), from the ratio of the two laws, which stays finite where both underflow."""
    if_out = c * (m - a)
    if_in = a * (classes - c)
    return (if_out - if_in) / ((1 - TUNED_MISS_RATE) * if_in + TUNED_MISS_RATE * if_out)


@lru_cache(maxsize=4096)
def _normalisers(classes: int, m: int) -> np.ndarray:
    """Σ D·(P_out − P_in) for the set sizes c = 1 … K − 1."""
    log_factorial = gammaln(np.arange(classes + 1) + 1)

    def log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    c = np.arange(1, classes)[:, None]
    # Hoeffding: overlaps further than this from the mean have a probability below 1e-21.
    reach = int(5 * np.sqrt(min(m, classes - m))) + 2
    window = c * m // classes + np.arange(-reach, reach + 1)
    a = np.clip(window, np.maximum(0, m + c - classes), np.minimum(c, m))
    ways = log_choose(c, a) + log_choose(classes - c, m - a) - log_choose(classes - 1, m - 1)
    difference = np.exp(ways) * (c * m - a * classes) / (c * (classes - c))
    return np.sum(_contrast(a, c, m, classes) * difference, axis=1, where=a == window)


def _normaliser_table(m: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """One table row per distinct m, and each input row's place in the table."""
    distinct, place = np.unique(m, return_inverse=True)
    return np.stack([_normalisers(classes, int(size)) for size in distinct]), place


def miss_indicator(a: np.ndarray, c: np.ndarray, m: np.ndarray, classes: int) -> np.ndarray:
    """g for overlaps a, set sizes c and candidate counts m < K, each of shape (rows,)."""
    g = (c == 0).astype(float)
    inner = (c > 0) & (c < classes)
    if inner.any():
        a = a[inner]
        c = c[inner]
        m = m[inner]
        table, place = _normaliser_table(m, classes)
        g[inner] = TUNED_MISS_RATE + _contrast(a, c, m, classes) / table[place, c - 1]
    return g


def row_weights(m: np.ndarray, classes: int) -> np.ndarray:
    """Weights that sum to 1, for candidate counts m < K of shape (rows,)."""
    weights = (classes - m) / m
    return weights / weights.sum()


def estimate_miss_rate(sets: np.ndarray, candidates: np.ndarray) -> tuple[float, float]:
    """R and its standard error. Both are NaN if every row has every label as a candidate."""
    classes = candidates.shape[1]
    m = np.count_nonzero(candidates, axis=1)
    a = np.count_nonzero(sets & candidates, axis=1)
    c = np.count_nonzero(sets, axis=1)
    useful = m < classes
    if not useful.any():
        return np.nan, np.nan
    g = miss_indicator(a[useful], c[useful], m[useful], classes)
    weights = row_weights(m[useful], classes)
    rate = float(weights @ g)
    return rate, float(np.linalg.norm(weights * (g - rate)))


class MissCurve:
    """R after each of the n·K scores, from the smallest score (the largest tail mass) on."""

    def __init__(self, scored: ScoredRows, candidates: np.ndarray) -> None:
        m = np.count_nonzero(candidates, axis=1)
        useful = m < scored.classes
        keep = slice(None) if useful.all() else useful
        self.rows = int(useful.sum())
        self.classes = scored.classes
        self._m = m[keep]
        self._weights = (
            row_weights(self._m, self.classes)[:, None] if self.rows else np.ones((0, 1))
        )
        self._likeliest_first = likeliest_first(candidates, scored.order)[keep]
        negated = np.negative(scored.tails[keep, ::-1]).ravel()
        self.negated_masses, self._passing_order = sort_with_order(negated)

    @cached_property
    def _g(self) -> np.ndarray:
        """g of each row as its set grows through the sizes 0 … K."""
        g = np.empty((self.rows, self.classes + 1))
        g[:, 0] = 1
        g[:, -1] = 0
        table, place = _normaliser_table(self._m, self.classes)
        c = np.arange(1.0, self.classes)
        step = max(1, CHUNK_CELLS // self.classes)
        for start in range(0, self.rows, step):
            rows = slice(start, start + step)
            a = np.cumsum(self._likeliest_first[rows, :-1], axis=1, dtype=np.int32).astype(float)
            contrast = _contrast(a, c, self._m[rows, None].astype(float), self.classes)
            g[rows, 1:-1] = TUNED_MISS_RATE + contrast / table[place[rows]]
        return g

    @cached_property
    def _group_ends(self) -> np.ndarray | slice:
        """Tied scores pass together, so each takes the value after the last of its group."""
        differs = self.negated_masses[1:] != self.negated_masses[:-1]
        if differs.all():
            return slice(None)
        ends = np.append(np.flatnonzero(differs), len(differs))
        return np.repeat(ends, np.diff(ends, prepend=-1))

    def _running_sum(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Σ weights·values over the rows, after each score. Every row's value starts at 1."""
        changes = np.diff(values, axis=1)
        changes *= weights
        running = changes.ravel()[self._passing_order]
        running[0] += weights.sum()
        return np.cumsum(running, out=running)[self._group_ends]

    @cached_property
    def rate(self) -> np.ndarray:
        """R after each score: shape (n·K,)."""
        return self._running_sum(self._weights, self._g)

    def standard_error_after(self, scores: int) -> float:
        """One point of `standard_error`, without the whole curve."""
        sizes = np.bincount(self._passing_order[:scores] // self.classes, minlength=self.rows)
        g = self._g[np.arange(self.rows), sizes]
        weights = self._weights[:, 0]
        return float(np.linalg.norm(weights * (g - weights @ g)))

    @cached_property
    def standard_error(self) -> np.ndarray:
        """R's standard error after each score: shape (n·K,)."""
        squared = self._weights**2
        first = self._running_sum(squared, self._g)
        second = self._running_sum(squared, self._g**2)
        variance = second - self.rate * (2 * first - self.rate * squared.sum())
        return np.sqrt(np.maximum(variance, 0))
