"""The rank of the conformal quantile (Eq. 5), in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np


def conformal_rank(n: int, alpha: float) -> int:
    """r = ⌈(n+1)(1−α)⌉, from α's decimal form. Floats give 56 for n = 99 and α = 0.45."""
    return math.ceil((n + 1) * (1 - Fraction(str(alpha))))


def rows_needed(alpha: float) -> int:
    """The smallest n with r ≤ n."""
    return math.ceil(1 / Fraction(str(alpha))) - 1


def spare_rows(n: int, alphas: list[float]) -> np.ndarray:
    """n − r for each α: how many calibration rows may be missed. −1 means that Q is infinite."""
    return np.array([n - conformal_rank(n, alpha) for alpha in alphas], dtype=np.intp)


def quantile_tails(ascending: np.ndarray, alphas: list[float]) -> np.ndarray:
    """1 − Q for each α, from the calibration tail masses sorted upwards."""
    spare = spare_rows(len(ascending), alphas)
    if not len(ascending):
        return np.full(len(alphas), -np.inf)
    return np.where(spare < 0, -np.inf, ascending[spare])
