"""Narrowing each row's own candidates, and finding the rows that deserve another look."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import (
    UNKNOWN,
    as_mask,
    as_partial_labels,
    as_probs,
    as_undecided,
    check_alpha,
)
from cpll_core.conformal.auto import why_labels_cannot_calibrate
from cpll_core.conformal.columns import column_names
from cpll_core.conformal.label_lists import candidate_mask, is_label_lists, label_indices
from cpll_core.conformal.quantile import quantile_tails
from cpll_core.conformal.sampling import labels_to_ask_for, sample_warning

CANDIDATE_ODDS = np.exp(5)  # fixed, so that q does not depend on the labels that calibrate it
LEAST_PROBABILITY = 1e-12  # so that candidates count where a file rounds them all to 0


@dataclass(frozen=True, eq=False)
class Narrowed:
    """Smaller sets for N rows over K classes, at the error rate `alpha`.

    `sets` is an N × K mask. `beliefs` is q, N × K: the probabilities once the candidates are
    known. `is_known` marks the rows whose true label was given. `verified_rows` counts the labels
    of the random sample. If they cannot calibrate the sets, `obstacle` is a clause that says why.
    """

    sets: np.ndarray
    beliefs: np.ndarray
    is_known: np.ndarray
    alpha: float
    verified_rows: int
    obstacle: str | None = None

    def __repr__(self) -> str:
        text = (
            f"Narrowed({len(self.sets):,} rows, mean size {self.sets.sum(axis=1).mean():.2f}, "
            f"alpha {self.alpha:g}, {self.verified_rows:,} verified)"
        )
        return "\n".join(filter(None, [text, self.reason]))

    @property
    def is_calibrated(self) -> bool:
        """Whether verified labels calibrated the sets. If not, they keep every candidate."""
        return self.obstacle is None

    @property
    def reason(self) -> str | None:
        """Why no candidate was dropped, and the next step, unless the sets are calibrated."""
        return self.obstacle and (
            f"No candidate can safely be dropped, since {self.obstacle}; about "
            f"{labels_to_ask_for(self.alpha):,} verified labels of random rows would shrink the "
            "sets."
        )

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
        """The N rows, the most doubtful first, and those with a known label last."""
        return np.lexsort((-self.doubt, self.is_known))


def narrow(
    probs: ArrayLike,
    candidates: ArrayLike,
    labels: ArrayLike | None = None,
    alpha: float = 0.1,
    *,
    undecided: ArrayLike | None = None,
    other_labels: ArrayLike | None = None,
) -> Narrowed:
    """Give each row a set that uses its own candidates, as well as the model.

    `probs` is N × K, from a model that was not trained on these rows. `candidates`, `labels` and
    `undecided` are as in `calibrate`, so the labels are of a random sample. `other_labels` has the
    true labels of any further rows, such as corrections, and −1 elsewhere. Those do not calibrate.
    A row with a label of either kind gets that label alone as its set.

    With q ∝ p·e^(5·candidates), this is conformal prediction with the score `lac` on q, keeping
    q's top label, so the sets miss at most `alpha` of the other rows, on average over samples. A
    set can hold a label that was no candidate, since the truth is sometimes missing from them.

    If the labels are too few for `alpha`, or do not look like a random sample, each set keeps all
    its row's candidates, or every label if it has none. The order by doubt needs no label.

    >>> probs = [[0.6, 0.3, 0.1], [0.1, 0.45, 0.45]]
    >>> narrowed = narrow(probs, [[0, 1, 0], [0, 1, 1]])
    >>> narrowed.sets.astype(int).tolist(), narrowed.order.tolist()
    ([[0, 1, 0], [0, 1, 1]], [1, 0])
    """
    alpha = check_alpha(alpha)
    names = column_names(probs)
    checked = as_probs(probs)
    rows, classes = checked.shape
    mask = as_mask(candidate_mask(candidates, names, classes), checked.shape)
    by_name = is_label_lists(candidates)
    sample = as_partial_labels(label_indices(labels, names, classes, by_name), rows, classes)
    others = as_partial_labels(label_indices(other_labels, names, classes, by_name), rows, classes)
    weights = np.maximum(checked, LEAST_PROBABILITY) * np.where(mask, CANDIDATE_ODDS, 1)
    beliefs = weights / weights.sum(axis=1, keepdims=True)

    verified = np.flatnonzero(sample != UNKNOWN)
    has_candidates = np.asarray(mask.any(axis=1))
    compared = (checked, mask, sample, as_undecided(undecided, sample))
    not_random = sample_warning(*(part[has_candidates] for part in compared))
    obstacle = why_labels_cannot_calibrate(len(verified), alpha, not_random)
    if obstacle:
        sets = mask | ~has_candidates[:, None]
    else:
        threshold = quantile_tails(np.sort(beliefs[verified, sample[verified]]), [alpha])[0]
        sets = beliefs >= threshold
    sets[np.arange(rows), beliefs.argmax(axis=1)] = True

    known_labels = np.where(sample != UNKNOWN, sample, others)
    is_known = known_labels != UNKNOWN
    sets[is_known] = known_labels[is_known, None] == np.arange(classes)
    beliefs[is_known] = sets[is_known]
    return Narrowed(sets, beliefs, is_known, alpha, len(verified), obstacle)
