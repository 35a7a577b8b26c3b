"""The rank of the conformal quantile (Eq. 5), in exact arithmetic."""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy.special import bdtr


@lru_cache(maxsize=4096)  # exact fractions are slow, and every split asks again
def conformal_rank(n: int, alpha: float, confidence: float | None = None) -> int:
    """r = ⌈(n+1)(1−α)⌉, from α's decimal form. Floats give 56 for n = 99 and α = 0.45.

    With a confidence, r is the smallest rank that reaches 1 − α that surely (Vovk 2012).
    """
    if confidence is None:
        return math.ceil((n + 1) * (1 - Fraction(str(alpha))))
    return 1 + bisect_left(range(n), confidence, key=lambda below: bdtr(below, n, 1 - alpha))


@lru_cache(maxsize=1024)
def rows_needed(alpha: float, confidence: float | None = None) -> int:
    """The smallest number of calibration rows that gives a finite threshold at α."""
    if confidence is None:
        return math.ceil(1 / Fraction(str(alpha))) - 1
    return math.ceil(math.log1p(-confidence) / math.log1p(-alpha))


def spare_rows(n: int, alphas: list[float], confidence: float | None = None) -> np.ndarray:
    """n − r for each α: how many calibration rows the sets may miss. −1 means an infinite Q."""
    return np.array([n - conformal_rank(n, alpha, confidence) for alpha in alphas], dtype=np.intp)


def quantile_tails(
    ascending: np.ndarray, alphas: list[float], confidence: float | None = None
) -> np.ndarray:
    """1 − Q for each α, from the calibration tail masses sorted upwards."""
    spare = spare_rows(len(ascending), alphas, confidence)
    if not len(ascending):
        return np.full(len(alphas), -np.inf)
    return np.where(spare < 0, -np.inf, ascending[spare])
