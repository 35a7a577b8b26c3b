"""Narrowing each row's own candidates, and finding the rows that deserve another look."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import UNKNOWN, as_mask, as_partial_labels, as_probs, check_alpha
from cpll_core.conformal.columns import column_names, in_class_order
from cpll_core.conformal.quantile import quantile_tails, rows_needed

CANDIDATE_ODDS = np.exp(5)  # fixed, so that q owes nothing to the labels that calibrate it
LEAST_PROBABILITY = 1e-12  # so that candidates count where a file rounds them all to 0


@dataclass(frozen=True, eq=False)
class Narrowed:
    """Smaller sets for N rows over K classes, at the error rate `alpha`.

    `sets` is an N × K mask. `beliefs` is q, N × K: the probabilities once the candidates are
    known. `verified_rows` counts the labels that calibrated the sets.
    """

    sets: np.ndarray
    beliefs: np.ndarray
    alpha: float
    verified_rows: int

    def __repr__(self) -> str:
        return (
            f"Narrowed({len(self.sets):,} rows, mean size {self.sets.sum(axis=1).mean():.2f}, "
            f"alpha {self.alpha:g}, {self.verified_rows:,} verified)"
        )

    @property
    def is_calibrated(self) -> bool:
        """Whether enough rows are verified for α. If not, the sets promise nothing."""
        return self.verified_rows >= rows_needed(self.alpha)

    @property
    def best(self) -> np.ndarray:
        """(N,) likeliest classes."""
        return self.beliefs.argmax(axis=1)

    @property
    def doubt(self) -> np.ndarray:
        """(N,) values of 1 − max q."""
        return 1 - self.beliefs.max(axis=1)

    @property
    def order(self) -> np.ndarray:
        """The N rows, the most doubtful first."""
        return np.argsort(-self.doubt, kind="stable")


def _believed_threshold(beliefs: np.ndarray, alpha: float) -> float:
    """The q under which the labels together hold at most α of the rows' belief."""
    ascending = np.sort(beliefs, axis=None)
    dropped = int(np.searchsorted(np.cumsum(ascending), alpha * len(beliefs), side="right"))
    return float(ascending[min(dropped, len(ascending) - 1)])


def narrow(
    probs: ArrayLike, candidates: ArrayLike, labels: ArrayLike | None = None, alpha: float = 0.1
) -> Narrowed:
    """Give each row a set that uses its own candidates, as well as the model.

    `probs` is N × K, from a model that was not trained on these rows, and `candidates` an N × K
    mask. `labels` has a class index for a random sample of the rows, and −1 for the others.

    With q ∝ p·e^(5·candidates), this is conformal prediction with the score `lac` on q, keeping
    q's top label, so the sets miss at most `alpha` of the other rows, on average over samples. A
    set can hold a label that was no candidate, since the truth is sometimes missing from them.
    With too few labels for `alpha`, the sets take q at its word, and promise nothing.

    >>> probs = [[0.6, 0.3, 0.1], [0.1, 0.45, 0.45]]
    >>> narrowed = narrow(probs, [[0, 1, 0], [0, 1, 1]])
    >>> narrowed.sets.astype(int).tolist(), narrowed.order.tolist()
    ([[0, 1, 0], [0, 1, 1]], [1, 0])
    """
    alpha = check_alpha(alpha)
    candidates = in_class_order(candidates, column_names(probs))
    checked = as_probs(probs)
    mask = as_mask(candidates, checked.shape)
    known_labels = as_partial_labels(labels, *checked.shape)
    weights = np.maximum(checked, LEAST_PROBABILITY) * np.where(mask, CANDIDATE_ODDS, 1)
    beliefs = weights / weights.sum(axis=1, keepdims=True)
    known = np.flatnonzero(known_labels != UNKNOWN)
    if len(known) >= rows_needed(alpha):
        threshold = quantile_tails(np.sort(beliefs[known, known_labels[known]]), [alpha])[0]
    else:
        threshold = _believed_threshold(beliefs, alpha)
    sets = beliefs >= threshold
    sets[np.arange(len(sets)), beliefs.argmax(axis=1)] = True
    return Narrowed(sets, beliefs, alpha, len(known))
