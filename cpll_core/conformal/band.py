"""The coverage band that the paper claims."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def claimed_band(
    alpha: ArrayLike, n: int, epsilon: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """The edges 1 − α and 1 − α + 1/(n+1) + ε, clipped at 1, for `n` calibration rows.

    `alpha` and `epsilon` are numbers, or arrays that broadcast. With ε unknown (None), there is no
    upper edge (NaN).

    >>> [round(float(edge), 2) for edge in claimed_band(0.5, 99, 0.3)]
    [0.5, 0.81]
    """
    low = 1 - np.asarray(alpha, dtype=float)
    width = 1 / (n + 1) + np.asarray(np.nan if epsilon is None else epsilon, dtype=float)
    return low, np.minimum(1, low + width)
