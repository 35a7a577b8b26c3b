"""A test of the uniform-flip assumption that needs no true labels.

Three checks share the significance level. All hold whatever the class shares and however weak the
model is, as long as the model was not trained on these rows' candidates.
"""

from __future__ import annotations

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
CHECKS = 3


@dataclass(frozen=True)
class FlipTest:
    """The p-values of the three checks."""

    resemblance_p: float
    pairs_p: float
    evenness_p: float = 1.0

    def __repr__(self) -> str:
        return f"{self.message} (p = {self.p_value:.2g})"

    @property
    def p_value(self) -> float:
        """Of the checks together, by Bonferroni's correction."""
        return min(1.0, CHECKS * min(self.resemblance_p, self.pairs_p, self.evenness_p))

    @property
    def plausible(self) -> bool:
        """Whether uniform flips stand at the 5% level."""
        return self.p_value > LEVEL

    @property
    def message(self) -> str:
        """The finding, in a sentence or two."""
        if self.plausible:
            return "The false candidates look like uniform flips."
        findings = {
            "they resemble the image more than chance allows": self.resemblance_p,
            "some labels occur together more than chance allows": self.pairs_p,
            "some labels are left out more than chance allows": self.evenness_p,
        }
        found = " and ".join(text for text, p in findings.items() if CHECKS * p <= LEVEL)
        return (
            f"The false candidates do not look like uniform flips: {found}. The debiased rules "
            "and the label-free audit assume that they are. The rules 'verified' and 'assisted' "
            "do not, but need some true labels."
        )

    def warn(self) -> None:
        """Issue an `AssumptionWarning` if the test rejects."""
        if not self.plausible:
            warnings.warn(self.message, AssumptionWarning, stacklevel=3)


def check_uniform_flips(probs: ArrayLike, candidates: ArrayLike) -> FlipTest:
    """Test whether false candidates are a uniform subset of the other labels, with no true label.

    `probs` and the mask `candidates` are n × K. The result has `plausible` and `p_value`.

    >>> check_uniform_flips([[0.7, 0.2, 0.1]] * 50, [[1, 1, 0]] * 50).plausible
    False
    """
    checked = as_probs(probs)
    return flip_test(np.argsort(checked, axis=1), as_candidates(candidates, checked.shape))


def flip_test(order: np.ndarray, candidates: np.ndarray) -> FlipTest:
    """The same, given each row's classes from the least likely to the likeliest."""
    return FlipTest(
        _resemblance_p(likeliest_first(candidates, order)),
        _pairs_p(candidates),
        _evenness_p(order, candidates),
    )


def _resemblance_p(ranked: np.ndarray) -> float:
    """Do the candidates after each row's best one rank too high?

    Under uniform flips they rank highest when the true label is the model's first choice, and are
    then a uniform draw from the ranks 2 … K. Any other truth only moves them down, so that case
    bounds the null distribution.
    """
    classes = ranked.shape[1]
    height = -np.log(np.arange(1, classes + 1))
    drawn = np.count_nonzero(ranked, axis=1) - 1
    pool = classes - 1
    observed = ranked.sum(axis=0) @ height - height[ranked.argmax(axis=1)].sum()
    variance = height[1:].var() * np.sum(drawn * (pool - drawn)) / max(pool - 1, 1)
    if variance == 0:
        return 1.0
    return float(ndtr((drawn.sum() * height[1:].mean() - observed) / np.sqrt(variance)))


def _evenness_p(order: np.ndarray, candidates: np.ndarray) -> float:
    """Are some labels candidates too seldom, where the model finds them unlikely?

    Under uniform flips each label joins with a chance of at least (m − 1)/(K − 1). A label that
    joins too often could simply be true, but a false one leaves the others short of that. Half the
    rows pick the labels that look short, and the other half test them.
    """
    rows, classes = candidates.shape
    pool = classes - 1
    chance = (np.count_nonzero(candidates, axis=1) - 1) / pool
    unlikely = order[:, : classes // 2]
    surplus = np.take_along_axis(candidates, unlikely, axis=1) - chance[:, None]
    picking, testing = np.array_split(stream(0, "evenness check").permutation(rows), 2)
    is_short = np.bincount(unlikely[picking].ravel(), surplus[picking].ravel(), classes) < 0
    counted = is_short[unlikely[testing]]
    sizes = np.count_nonzero(counted, axis=1)
    # A row's count is hypergeometric if its truth is not among the counted labels, or else larger.
    spreads = sizes * (pool - sizes) * (chance * (1 - chance))[testing]
    variance = spreads.sum() / max(pool - 1, 1)
    if variance == 0:
        return 1.0
    return float(ndtr((surplus[testing].sum(where=counted) + 0.5) / np.sqrt(variance)))


def remainder_products(candidates: np.ndarray) -> np.ndarray:
    """The n × n inner products of the rows' remainders, without building a K × K table for any.

    `candidates` is n × K, with K > 2. A row's table has a 1 for each ordered pair of its m
    candidates, and its remainder is that less its least-squares fit a_j + a_k.
    """
    classes = candidates.shape[1]
    masks = candidates.astype(np.float32)
    m = masks.sum(axis=1)
    shared = masks @ masks.T
    # Two tables of ordered pairs have the inner product s(s − 1), with s shared candidates.
    whole = shared * (shared - 1)
    # A row's pairs per label are (m − 1)·Y, which sum to m(m − 1). Projecting two tables on the
    # form a_j + a_k leaves them the inner product 2·⟨per label⟩/(K − 2) − sums/((K − 1)(K − 2)).
    per_label = shared * np.outer(m - 1, m - 1)
    sums = np.outer(m * (m - 1), m * (m - 1))
    fitted = 2 * per_label / (classes - 2) - sums / ((classes - 1) * (classes - 2))
    return whole - fitted  # a projection is orthogonal to its remainder


def _pairs_p(candidates: np.ndarray) -> float:
    """Do rows agree on which labels go together?

    Under uniform flips, the chance that j and k are both candidates is a term for j plus a term
    for k. Each row's table of pairs, less its best fit of that form, has mean zero. The statistic
    sums the inner products of those remainders between rows; random signs resample its null.
    """
    classes = candidates.shape[1]
    sizes = np.count_nonzero(candidates, axis=1)
    rows = np.flatnonzero((sizes > 1) & (sizes < classes - 1))  # the others leave no remainder
    if len(rows) < 2:
        return 1.0
    rng = stream(0, "pair check")
    rows = rng.permutation(rows)[:PAIR_ROWS]
    remainders = remainder_products(candidates[rows])
    np.fill_diagonal(remainders, 0)
    signs = rng.choice(np.array([-1, 1], np.float32), (len(rows), RESAMPLES + 1))
    signs[:, 0] = 1
    statistics = np.sum(signs * (remainders @ signs), axis=0)
    return float(np.mean(statistics >= statistics[0]))
