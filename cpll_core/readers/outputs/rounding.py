"""Probabilities that were saved with few decimals."""

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import RowName, as_matrix, as_probs, row_index, sum_tolerance

DECIMALS = range(2, 9)
# If a row lacks more of its probability than this, a class is more likely to be missing.
MOST_LOST_TO_ROUNDING = 0.25
FIRST_ROWS = 1000


def decimals_of(values: np.ndarray) -> int | None:
    """How many decimals the first rows are rounded to: 2 to 8, or None for more."""
    head = values[:FIRST_ROWS].clip(0, 1)
    precision = 1e-7 * head  # they may have been float32
    fitting = (d for d in DECIMALS if (np.abs(head - head.round(d)) <= precision).all())
    return next(fitting, None)


def _tolerance(values: np.ndarray) -> float:
    classes = values.shape[1]
    decimals = decimals_of(values)
    lost = (
        0
        if decimals is None
        else min(classes * 0.5 * 10.0**-decimals + 1e-9, MOST_LOST_TO_ROUNDING)
    )
    return max(lost, sum_tolerance(classes))


def sums_to_one(values: np.ndarray) -> np.ndarray:
    """Whether each row sums to 1, apart from rounding. The shape is (rows,)."""
    return np.abs(values.sum(axis=1) - 1) <= _tolerance(values)


def read_probs(
    given: ArrayLike, name_row: RowName = row_index
) -> tuple[np.ndarray, int | None, list[str]]:
    """`as_probs`, allowing for coarse rounding. Also gives the decimals, and any warning.

    The given array may be changed, which spares a large table a copy.
    """
    values = as_matrix(given, "Probabilities")
    decimals = decimals_of(values)
    with np.errstate(invalid="ignore", over="ignore"):
        totals = values.sum(axis=1, keepdims=True)
    if np.abs(totals - 1).max() <= sum_tolerance(values.shape[1]) and values.min() >= 0:
        return np.divide(values, totals, out=values), decimals, []
    probs = as_probs(values, name_row, _tolerance(values))
    warning = (
        f"The probabilities are rounded to {decimals} decimals. Small ones then become 0 and tie, "
        "so sets can be far larger than they need be. Save them with all their digits."
    )
    return probs, decimals, [warning]
