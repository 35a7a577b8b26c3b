"""True-label coverage of any predictor, estimated from candidate sets alone."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import as_candidates, as_probs
from cpll_core.conformal.flips import FlipTest, flip_test
from cpll_core.conformal.miss_estimate import estimate_miss_rate
from cpll_core.errors import InputError

Z_95 = 1.96


class SetPredictor(Protocol):
    """Anything that turns probabilities into sets."""

    def predict(self, probs: ArrayLike) -> np.ndarray:
        """A rows × K mask, from rows × K probabilities."""


@dataclass(frozen=True)
class Audit:
    """Coverage and its 95% interval. There is no estimate if every label is always a candidate."""

    estimate: float | None
    low: float
    high: float
    flips: FlipTest

    @property
    def uniform_flips_plausible(self) -> bool:
        """Whether the flip test passed. Passing is no proof."""
        return self.flips.plausible


def coverage_interval(
    sets: np.ndarray, candidates: np.ndarray
) -> tuple[float | None, float, float]:
    """Estimate, low and high, from two boolean masks of one shape."""
    rate, error = estimate_miss_rate(sets, candidates)
    if np.isnan(rate):
        return None, 0.0, 1.0
    estimate, low, high = np.clip(1 - rate + Z_95 * error * np.array([0, -1, 1]), 0, 1).tolist()
    return estimate, low, high


def audit(predictor: SetPredictor, probs: ArrayLike, candidates: ArrayLike) -> Audit:
    """Estimate how often `predictor.predict(probs)` holds the true label.

    `probs` and `candidates` are rows × K. Use rows that the predictor was not calibrated on, and
    a predictor that does not look at their candidates.
    """
    checked = as_probs(probs)
    mask = as_candidates(candidates, checked.shape)
    sets = np.asarray(predictor.predict(probs))
    if sets.shape != mask.shape or (sets.dtype != bool and not np.isin(sets, (0, 1)).all()):
        raise InputError(
            f"predict must return a 0/1 mask of shape {mask.shape}, not {sets.dtype} {sets.shape}."
        )
    flips = flip_test(np.argsort(checked, axis=1), mask)
    flips.warn()
    return Audit(*coverage_interval(sets.astype(bool), mask), flips)
