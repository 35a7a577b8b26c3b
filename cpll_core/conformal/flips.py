"""The flip test: are all false labels equally likely to be candidates? It needs no true labels.

A "flip" is a false label that becomes a candidate. The test has three checks, which share the
significance level. Each is valid whatever the classes' shares and however weak the model is,
provided that the model was not trained on these rows' candidates.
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

# The level is low because, after a false alarm, the rule "auto" gives sets of many times the size.
LEVEL = 0.01
PAIR_ROWS = 700  # the pair check takes a time that is quadratic in its number of rows
RESAMPLES = 399
FIRST_RESAMPLES = 39
CLEARLY_LARGE_P = 0.15  # a p-value this large on the first resamples needs no more
CHECKS = 3
ROUNDING = 1e-4
MOST_EXTRA_FULL_ROWS = 3  # standard errors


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
        """The p-value of the three checks together, by Bonferroni's correction."""
        return min(1.0, CHECKS * min(self.resemblance_p, self.pairs_p, self.evenness_p))

    @property
    def plausible(self) -> bool:
        """Whether the test accepts uniform flips, at the 1% level."""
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
    """`check_uniform_flips`, given each row's classes from the least likely to the likeliest."""
    ranked = likeliest_first(candidates, order)
    sizes = np.count_nonzero(candidates, axis=1)
    return FlipTest(
        _resemblance_p(ranked, sizes),
        _pairs_p(candidates, sizes),
        _evenness_p(order, ranked[:, ::-1], sizes),
    )


def one_epsilon_explains_full_rows(candidates: np.ndarray) -> bool:
    """Whether flips at one ε explain the number of rows that have every label as a candidate.

    This is a score test for extra full rows among binomial counts, with ε fitted to their mean.
    With two classes, any share of full rows fits some ε, so the answer is then always no.
    """
    rows, classes = candidates.shape
    false_labels = classes - 1
    false_counts = np.count_nonzero(candidates, axis=1) - 1
    epsilon = false_counts.mean() / false_labels
    if classes == 2 or not 0 < epsilon < 1:
        return False
    expected = epsilon**false_labels
    # The binomial variance of the share, less the part that fitting ε takes up
    variance = expected * (1 - expected) - false_labels * expected**2 * (1 - epsilon) / epsilon
    extra = np.mean(false_counts == false_labels) - expected
    return bool(extra <= MOST_EXTRA_FULL_ROWS * np.sqrt(max(variance, 0) / rows))


def _resemblance_p(ranked: np.ndarray, sizes: np.ndarray) -> float:
    """Do the candidates after each row's best one rank too high?

    Under uniform flips they rank highest when the true label is the model's first choice, and are
    then a uniform draw from the ranks 2 … K. Any other truth only moves them down, so that case
    bounds the null distribution.
    """
    classes = ranked.shape[1]
    rank_weight = -np.log(np.arange(1, classes + 1))
    drawn = sizes - 1
    false_labels = classes - 1
    observed = ranked.sum(axis=0) @ rank_weight - rank_weight[ranked.argmax(axis=1)].sum()
    variance = (
        rank_weight[1:].var() * np.sum(drawn * (false_labels - drawn)) / max(false_labels - 1, 1)
    )
    if variance == 0:
        return 1.0
    return float(ndtr((drawn.sum() * rank_weight[1:].mean() - observed) / np.sqrt(variance)))


def _evenness_p(order: np.ndarray, is_candidate: np.ndarray, sizes: np.ndarray) -> float:
    """Are some labels candidates too seldom, where the model finds them unlikely?

    Under uniform flips each label joins with a chance of at least (m − 1)/(K − 1). A label that
    joins too often could simply be true, but a false one leaves the others short of that. Half the
    rows pick the labels that look short, and the other half test them. `is_candidate` is the mask
    in each row's `order`.
    """
    rows, classes = order.shape
    false_labels = classes - 1
    chance = (sizes - 1) / false_labels
    unlikely = slice(classes // 2)
    picking, testing = np.array_split(stream(0, "evenness check").permutation(rows), 2)
    surplus = is_candidate[picking, unlikely] - chance[picking, None]
    is_short = np.bincount(order[picking, unlikely].ravel(), surplus.ravel(), classes) < 0
    counted = is_short[order[testing, unlikely]]
    counts = np.count_nonzero(counted, axis=1)
    # A row's count is hypergeometric if its truth is not among the counted labels, or else larger.
    row_variances = counts * (false_labels - counts) * (chance * (1 - chance))[testing]
    variance = row_variances.sum() / max(false_labels - 1, 1)
    if variance == 0:
        return 1.0
    joined = np.count_nonzero(counted & is_candidate[testing, unlikely])
    return float(ndtr((joined - counts @ chance[testing] + 0.5) / np.sqrt(variance)))


def remainder_products(candidates: np.ndarray) -> np.ndarray:
    """The n × n inner products of the rows' remainders, without building a K × K table for any.

    `candidates` is n × K, with K > 2. A row's table has a 1 for each ordered pair of its m
    candidates, and its remainder is that less its least-squares fit a_j + a_k.
    """
    classes = candidates.shape[1]
    masks = candidates.astype(np.float32)
    m = masks.sum(axis=1)
    shared = masks @ masks.T
    # Two tables of ordered pairs have the inner product s(s − 1), with s shared candidates. A row's
    # pairs per label are (m − 1)·Y, which sum to m(m − 1). So the fits of two tables have the inner
    # product 2·s(m − 1)(m' − 1)/(K − 2) − m(m − 1)·m'(m' − 1)/((K − 1)(K − 2)). A fit is orthogonal
    # to its remainder, so the remainders have the difference of the two.
    pairs = m * (m - 1)
    products = np.outer(m - 1, -2 * (m - 1) / (classes - 2))
    products += shared
    products -= 1
    products *= shared
    products += np.outer(pairs, pairs / ((classes - 1) * (classes - 2)), out=shared)
    return products


def _pairs_p(candidates: np.ndarray, sizes: np.ndarray) -> float:
    """Do rows agree on which labels go together?

    Under uniform flips, the chance that j and k are both candidates is a term for j plus a term
    for k. Each row's table of pairs, less its best fit of that form, has mean zero. The statistic
    sums the inner products of those remainders between rows; random signs resample its null.
    """
    classes = candidates.shape[1]
    rows = np.flatnonzero((sizes > 1) & (sizes < classes - 1))  # the others leave no remainder
    if len(rows) < 2:
        return 1.0
    rng = stream(0, "pair check")
    rows = rng.permutation(rows)[:PAIR_ROWS]
    remainders = remainder_products(candidates[rows])
    np.fill_diagonal(remainders, 0)
    observed = remainders.sum()
    observed -= ROUNDING * abs(observed)  # so that equal signs tie with it, in any order of summing
    as_large = 0
    drawn = 0
    for total in (FIRST_RESAMPLES, RESAMPLES):
        signs = rng.choice(np.array([-1, 1], np.float32), (len(rows), total - drawn))
        resampled = np.sum(signs * (remainders @ signs), axis=0)
        as_large += int(np.count_nonzero(resampled >= observed))
        drawn = total
        p_value = (1 + as_large) / (1 + drawn)
        if p_value >= CLEARLY_LARGE_P:
            break
    return float(p_value)
