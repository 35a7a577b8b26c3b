"""Scaling features of any units, dense or sparse, so that the same settings suit them all."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array
FLAT_FEATURE = 1e-6  # a spread this small beside the mean is rounding
# At a gain of 1, the scaled features have at most these variances: in all, and in any one
# direction. Far above them, the usual learning rate makes training unstable.
TOTAL_VARIANCE = 128
LEADING_VARIANCE = 16
SAMPLED_ROWS = 256


def _signed_power(features: Matrix, power: float) -> Matrix:
    if power == 1:
        return features
    if isinstance(features, np.ndarray):
        return np.sign(features) * np.abs(features) ** power
    return features.sign() * abs(features).power(power)


def _moments(features: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation."""
    if isinstance(features, np.ndarray):
        return features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
    exact = features.astype(float)
    mean = exact.mean(axis=0)
    return mean, np.sqrt(np.maximum((exact * exact).mean(axis=0) - mean**2, 0))


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps D features x to (sign(x)·|x|^power − mean) × scale."""

    mean: np.ndarray  # (D,)
    scale: np.ndarray  # (D,)
    power: float = 1

    def __call__(self, features: Matrix) -> np.ndarray:
        """Rows × D features, scaled and dense."""
        powered = _signed_power(features, self.power)
        dense = powered if isinstance(powered, np.ndarray) else powered.toarray()
        return (dense - self.mean) * self.scale


@dataclass(frozen=True)
class ScalingRule:
    """A way to scale features.

    Attributes:
        per_column: whether each column gets the same variance, as features in different units
            need. Otherwise all share one factor, which keeps rare words from drowning the others.
        power: 0.5 takes square roots first, which evens out the long tail of counts.
        gain: multiplies the variance of the scaled features. A larger one makes training steps
            larger, and weight decay weaker.
    """

    per_column: bool = True
    power: float = 1
    gain: float = 1

    def fit(self, features: Matrix) -> tuple[Scaling, np.ndarray]:
        """The scaling for these N × D training features, and each scaled column's spread."""
        mean, spread = _moments(_signed_power(features, self.power))
        varies = spread > FLAT_FEATURE * np.abs(mean)
        scale = varies / np.where(varies & self.per_column, spread, 1)
        sample = Scaling(mean, scale, self.power)(
            features[:: -(-features.shape[0] // SAMPLED_ROWS)]
        )
        leading = np.linalg.eigvalsh(sample @ sample.T / len(sample))[-1]
        total = np.sum((spread * scale) ** 2)
        scale *= np.sqrt(self.gain / (max(total / TOTAL_VARIANCE, leading / LEADING_VARIANCE) or 1))
        return Scaling(mean, scale, self.power), spread * scale
