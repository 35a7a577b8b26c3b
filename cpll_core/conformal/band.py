"""The coverage band that the paper claims, and where a measured coverage lies against it."""

import numpy as np
from numpy.typing import ArrayLike

NOISE_ALLOWANCE = 2.5  # standard deviations; with 2, one of five valid models would often fail


def claimed_band(
    alpha: ArrayLike, n: int, epsilon: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """[1−α, 1−α + 1/(n+1) + ε], clipped at 1. With ε unknown there is no upper edge (NaN)."""
    low = 1 - np.asarray(alpha, dtype=float)
    width = 1 / (n + 1) + np.asarray(np.nan if epsilon is None else epsilon, dtype=float)
    return low, np.minimum(1, low + width)


def split_noise(alpha: ArrayLike, calibration_noise: ArrayLike, test_rows: int) -> np.ndarray:
    """The standard deviation of one split's coverage: the threshold's noise and the test rows'."""
    level = np.asarray(alpha, dtype=float)
    return np.sqrt(np.square(calibration_noise) + level * (1 - level) / test_rows)


def verdict(coverage: ArrayLike, low: ArrayLike, high: ArrayLike, noise: ArrayLike) -> np.ndarray:
    """Each is "below" or "above" when sampling noise cannot explain the gap, else "inside"."""
    measured, allowance = np.asarray(coverage), NOISE_ALLOWANCE * np.asarray(noise)
    below, above = measured + allowance < np.asarray(low), measured - allowance > np.asarray(high)
    return np.select([np.isnan(measured), below, above], ["unknown", "below", "above"], "inside")
