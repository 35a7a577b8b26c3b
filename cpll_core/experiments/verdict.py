"""Where a measured coverage lies against the claimed band, allowing for noise."""

import numpy as np
from numpy.typing import ArrayLike

NOISE_ALLOWANCE = 2.5  # standard deviations; with 2, one of five valid models would often fail


def split_noise(alpha: ArrayLike, calibration_noise: ArrayLike, test_rows: int) -> np.ndarray:
    """The standard deviation of one split's coverage: the threshold's noise and the test rows'."""
    level = np.asarray(alpha, dtype=float)
    return np.sqrt(np.square(calibration_noise) + level * (1 - level) / test_rows)


def verdict(coverage: ArrayLike, low: ArrayLike, high: ArrayLike, noise: ArrayLike) -> np.ndarray:
    """Each is "below" or "above" when sampling noise cannot explain the gap, else "inside"."""
    measured = np.asarray(coverage)
    allowance = NOISE_ALLOWANCE * np.asarray(noise)
    below = measured + allowance < np.asarray(low)
    above = measured - allowance > np.asarray(high)
    return np.select([np.isnan(measured), below, above], ["unknown", "below", "above"], "inside")
