"""Where a measured coverage lies against the claimed band, allowing for noise."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, stdtrit

NOISE_ALLOWANCE = 2.5  # standard deviations; with 2, one of five valid models would often fail
FALSE_ALARMS = 0.01  # how often a valid rule may be called below
TOLERANCE = 0.02
TOLERATED_SHARE_OF_ALPHA = 0.2

VERDICTS = {
    "inside": "✓ inside",
    "below": "▼ below",
    "above": "△ above",
    "noisy": "too noisy to tell",
    "unknown": "cannot be known",
}


def split_noise(alpha: ArrayLike, calibration_noise: ArrayLike, test_rows: int) -> np.ndarray:
    """The standard deviation of one split's coverage: the threshold's noise and the test rows'."""
    level = np.asarray(alpha, dtype=float)
    return np.sqrt(np.square(calibration_noise) + level * (1 - level) / test_rows)


def noise_of_mean(spread: ArrayLike, splits: int) -> np.ndarray:
    """The noise of a mean over splits with this spread, scaled so that `verdict` is a t-test."""
    allowance = stdtrit(splits - 1, 1 - FALSE_ALARMS) * np.asarray(spread) / np.sqrt(splits)
    return allowance / NOISE_ALLOWANCE


def tolerance(alpha: ArrayLike) -> np.ndarray:
    """How far outside the band coverage may still be, where it is called "inside"."""
    return np.minimum(TOLERANCE, TOLERATED_SHARE_OF_ALPHA * np.asarray(alpha))


def chance_of_as_many_misses(
    coverage: ArrayLike, target: ArrayLike, noise: ArrayLike
) -> np.ndarray:
    """The binomial tail: how often a rule that covers `target` gets this coverage, or less.

    The number of rows is that whose binomial standard deviation equals `noise`. If the threshold
    has no noise of its own, that is the number of test rows.
    """
    alpha = 1 - np.asarray(target)
    with np.errstate(divide="ignore", invalid="ignore"):  # no noise gives NaN
        rows = alpha * (1 - alpha) / np.square(noise)
        misses = rows * (1 - np.asarray(coverage))
        return betainc(misses, rows - misses + 1, alpha)


def verdict(
    coverage: ArrayLike, low: ArrayLike, high: ArrayLike, noise: ArrayLike, is_counted: bool = False
) -> np.ndarray:
    """One of `VERDICTS` for each coverage. `high` is NaN where there is no upper edge.

    It is "below" or "above" when noise cannot explain the gap. It is "inside" when noise cannot
    hide a gap wider than the `tolerance`, and otherwise "noisy". If coverage `is_counted` on one
    split's labels, "below" also needs a small binomial tail, because few misses are not normal.
    """
    allowance = NOISE_ALLOWANCE * np.asarray(noise)
    least = np.asarray(coverage) - allowance
    most = np.minimum(np.asarray(coverage) + allowance, 1)
    slack = tolerance(1 - np.asarray(low))
    is_below = most < np.asarray(low)
    if is_counted:
        is_below &= ~(chance_of_as_many_misses(coverage, low, noise) > FALSE_ALARMS)
    cases = {
        "unknown": np.isnan(coverage),
        "below": is_below,
        "above": least > np.asarray(high),
        "inside": (least >= low - slack) & ~(most > high + slack),
    }
    return np.select(list(cases.values()), list(cases), "noisy")


def judge_interval(low: float, high: float, target: float) -> str:
    """One of `VERDICTS` for one predictor, whose true coverage lies from `low` to `high`.

    `verdict` judges a rule, so it also allows for the randomness of the threshold. A predictor's
    threshold is fixed, so its own interval can decide where the verdict cannot.
    """
    if high < target:
        return "below"
    return "inside" if low >= target else "noisy"


def judge_mean(
    coverage: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    spread: ArrayLike,
    splits: int,
    seeds: int = 1,
    is_counted: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The `verdict` on a mean coverage over splits and training seeds, and that mean's noise.

    `spread` is one split's standard deviation: measured over the splits, or estimated from one.
    """
    # Training seeds share their drawn splits, so more seeds do not shrink the noise. If the split
    # comes with the data, each seed has a different one, and then they do.
    noise = np.asarray(spread) / np.sqrt(seeds) if splits == 1 else noise_of_mean(spread, splits)
    return verdict(coverage, low, high, noise, is_counted and splits == 1), noise
