"""The coverage band that the paper claims."""

import numpy as np
from numpy.typing import ArrayLike


def claimed_band(
    alpha: ArrayLike, n: int, epsilon: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """[1−α, 1−α + 1/(n+1) + ε], clipped at 1. With ε unknown there is no upper edge (NaN)."""
    low = 1 - np.asarray(alpha, dtype=float)
    width = 1 / (n + 1) + np.asarray(np.nan if epsilon is None else epsilon, dtype=float)
    return low, np.minimum(1, low + width)
