"""A test of the uniform-flip assumption that needs no true labels.

Two checks share the significance level. Both hold whatever the class shares and however weak the
model is, as long as the model was not trained on these rows' candidates.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from cpll_core.checks import as_candidates, as_probs
from cpll_core.conformal.sorting import likeliest_first
from cpll_core.errors import AssumptionWarning
from cpll_core.seeding import stream

LEVEL = 0.05
PAIR_ROWS = 700  # the pair check is quadratic in its rows
RESAMPLES = 199


@dataclass(frozen=True)
class FlipTest:
    resemblance_p: float
    pairs_p: float

    @property
    def p_value(self) -> float:
        return min(1.0, 2 * self.resemblance_p, 2 * self.pairs_p)

    @property
    def plausible(self) -> bool:
        return self.p_value > LEVEL

    @property
    def message(self) -> str:
        if self.plausible:
            return "The false candidates look like uniform flips."
        findings = {
            "they resemble the image more than chance allows": self.resemblance_p,
            "some labels occur together more than chance allows": self.pairs_p,
        }
        found = " and ".join(text for text, p in findings.items() if 2 * p <= LEVEL)
        return (
            f"The false candidates do not look like uniform flips: {found}. The debiased rules "
            "and the audit assume that they are, so true coverage may be lower than they report."
        )

    def warn(self) -> None:
        if not self.plausible:
            warnings.warn(self.message, AssumptionWarning, stacklevel=3)


def check_uniform_flips(probs: ArrayLike, candidates: ArrayLike) -> FlipTest:
    """Test whether false candidates are a uniform subset of the other labels. Both are n × K."""
    checked = as_probs(probs)
    return flip_test(np.argsort(checked, axis=1), as_candidates(candidates, checked.shape))


def flip_test(order: np.ndarray, candidates: np.ndarray) -> FlipTest:
    """The same, given each row's classes from the least likely to the likeliest."""
    return FlipTest(_resemblance_p(likeliest_first(candidates, order)), _pairs_p(candidates))


def _resemblance_p(ranked: np.ndarray) -> float:
    """Do the candidates after each row's best one rank too high?

    Under uniform flips they rank highest when the true label is the model's first choice, and are
    then a uniform draw from the ranks 2 … K. Any other truth only moves them down, so that case
    bounds the null distribution.
    """
    classes = ranked.shape[1]
    height = -np.log(np.arange(1, classes + 1))
    drawn, pool = np.count_nonzero(ranked, axis=1) - 1, classes - 1
    observed = ranked.sum(axis=0) @ height - height[ranked.argmax(axis=1)].sum()
    variance = height[1:].var() * np.sum(drawn * (pool - drawn)) / max(pool - 1, 1)
    if variance == 0:
        return 1.0
    return float(ndtr((drawn.sum() * height[1:].mean() - observed) / np.sqrt(variance)))


def _pairs_p(candidates: np.ndarray) -> float:
    """Do rows agree on which labels go together?

    Under uniform flips, the chance that j and k are both candidates is a term for j plus a term
    for k. Each row's table of pairs, less its best fit of that form, has mean zero. The statistic
    sums the inner products of those remainders between rows; random signs resample its null.
    """
    classes, sizes = candidates.shape[1], np.count_nonzero(candidates, axis=1)
    rows = np.flatnonzero((sizes > 1) & (sizes < classes - 1))  # the others leave no remainder
    if len(rows) < 2:
        return 1.0
    rng = stream(0, "pair check")
    rows = rng.permutation(rows)[:PAIR_ROWS]
    masks, m = candidates[rows].astype(np.float32), sizes[rows].astype(np.float32)
    shared = masks @ masks.T
    products = shared * (shared - 1 - np.outer(m - 1, 2 * (m - 1) / (classes - 2)))
    products += np.outer(m * (m - 1) / (classes - 1), m * (m - 1) / (classes - 2))
    np.fill_diagonal(products, 0)
    signs = rng.choice(np.array([-1, 1], np.float32), (len(rows), RESAMPLES + 1))
    signs[:, 0] = 1
    statistics = np.sum(signs * (products @ signs), axis=0)
    return float(np.mean(statistics >= statistics[0]))
