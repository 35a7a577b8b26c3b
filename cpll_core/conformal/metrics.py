"""Measures of prediction sets against true labels."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from cpll_core.checks import UNKNOWN, as_matrix, as_partial_labels
from cpll_core.conformal.columns import column_names
from cpll_core.conformal.label_lists import indexed_sets, is_label_lists, label_indices
from cpll_core.conformal.scores import ScoredRows
from cpll_core.errors import InputError

GROUPS = ("head", "middle", "tail")
GUESSING_LEVEL = 0.01


def _count_at_least(ascending: np.ndarray, tail_masses: np.ndarray) -> np.ndarray:
    return len(ascending) - np.searchsorted(ascending, tail_masses, side="left")


class SetCurves:
    """Test rows as sorted arrays, so that each further threshold costs a binary search.

    Coverage is over the rows whose label is not −1, and sizes are over all rows.
    """

    def __init__(self, scored: ScoredRows, labels: np.ndarray | None, keep_top: bool) -> None:
        self.scored = scored
        self.labels = labels
        self.keep_top = keep_top

    @cached_property
    def _tail_masses(self) -> np.ndarray:
        ascending = self.scored.ascending
        tail_masses = self.scored.tails
        return (
            np.where(ascending == ascending[:, -1:], np.inf, tail_masses)
            if self.keep_top
            else tail_masses
        )

    @cached_property
    def _all(self) -> np.ndarray:
        return np.sort(self._tail_masses, axis=None)

    @cached_property
    def _second_and_first(self) -> np.ndarray:
        return np.sort(self._tail_masses[:, -2:].T.copy(), axis=1)

    @cached_property
    def _true(self) -> np.ndarray:
        scored = self.scored
        if self.labels is None:
            return np.empty(0)
        tail_masses = scored.of(self.labels)
        if self.keep_top:
            is_top = scored.probs[np.arange(scored.rows), self.labels] == scored.ascending[:, -1]
            tail_masses[is_top] = np.inf
        return np.sort(tail_masses[self.labels != UNKNOWN])

    def at(self, tail_masses: np.ndarray) -> dict[str, np.ndarray]:
        """Coverage and sizes at each 1 − Q, of shape (steps,) or steps × K.

        The coverage is NaN if no row has a label.
        """
        if tail_masses.ndim == 2:
            steps = [_measure(self.scored.sets(t, self.keep_top), self.labels) for t in tail_masses]
            return {name: np.array([step[name] for step in steps]) for name in steps[0]}
        rows = self.scored.rows
        two_or_more, one_or_more = (_count_at_least(c, tail_masses) for c in self._second_and_first)
        return {
            "coverage": _count_at_least(self._true, tail_masses) / (len(self._true) or np.nan),
            "mean_size": _count_at_least(self._all, tail_masses) / rows,
            "empty_rate": (rows - one_or_more) / rows,
            "singleton_rate": (one_or_more - two_or_more) / rows,
        }

    def size_shares(self, tail_masses: np.ndarray) -> np.ndarray:
        """The share of sets with 0 to K labels at each 1 − Q of `at`: steps × (K + 1)."""
        scored = self.scored
        if tail_masses.ndim == 2:
            sizes = (scored.sets(t, self.keep_top).sum(axis=1) for t in tail_masses)
            return (
                np.stack([np.bincount(s, minlength=scored.classes + 1) for s in sizes])
                / scored.rows
            )
        # A set has j labels or more if its j-th likeliest is in it.
        by_rank = np.sort(self._tail_masses.T[::-1], axis=1)
        or_more = np.column_stack([_count_at_least(rank, tail_masses) for rank in by_rank])
        return -np.diff(or_more, axis=1, prepend=scored.rows, append=0) / scored.rows

    def matched_size(self, alpha: float) -> float:
        """Mean size at the smallest threshold that covers 1 − α of these rows' true labels."""
        if not len(self._true):
            return np.nan
        threshold = matched_threshold(self._true, alpha)
        return float(_count_at_least(self._all, threshold) / self.scored.rows)


def matched_threshold(
    true_tails: np.ndarray, alpha: float, counts: np.ndarray | None = None
) -> np.ndarray:
    """The largest tail mass that 1 − α of the true labels' (rows,) tail masses reach.

    `counts` is resamples × rows, how often each row was drawn. Each resample gets a threshold.
    """
    rows = len(true_tails)
    allowed_misses = math.floor(rows * Fraction(str(alpha)))
    ascending = np.argsort(true_tails)
    missed = np.cumsum(np.ones(rows) if counts is None else counts[:, ascending], axis=-1)
    return true_tails[ascending][np.argmax(missed > allowed_misses, axis=-1)]


def _is_top(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (values.argmax(axis=1) == labels)[labels != UNKNOWN]


def top1(values: np.ndarray, labels: np.ndarray) -> float:
    """Accuracy of rows × K probabilities or logits on the known labels; NaN if there are none."""
    correct = _is_top(values, labels)
    return float(correct.mean()) if correct.size else np.nan


def could_be_guessing(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether guessing could reach this accuracy, as when the labels belong to other rows."""
    correct = _is_top(values, labels)
    chance_of_as_many = bdtrc(correct.sum() - 1, correct.size, 1 / values.shape[1])
    return correct.size > 0 and bool(chance_of_as_many > GUESSING_LEVEL)


def hits(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Whether each set of a rows × K mask holds its row's label: shape (rows,)."""
    return sets[np.arange(len(sets)), labels]


def labels_outside(candidates: np.ndarray, labels: np.ndarray) -> tuple[int, int]:
    """How many rows have a label that is not a candidate, and how many have both at all."""
    both = (labels != UNKNOWN) & candidates.any(axis=1)
    return int(np.sum(both & ~hits(candidates, labels))), int(both.sum())


def _measure(sets: np.ndarray, labels: np.ndarray | None) -> dict[str, float]:
    sizes = np.count_nonzero(sets, axis=1)
    covered = np.empty(0) if labels is None else hits(sets, labels)[labels != UNKNOWN]
    return {
        "coverage": float(covered.mean()) if len(covered) else np.nan,
        "mean_size": float(sizes.mean()),
        "empty_rate": float(np.mean(sizes == 0)),
        "singleton_rate": float(np.mean(sizes == 1)),
    }


def _checked(sets: Any, labels: Any) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Sets of either form as a mask, the labels as its column indices, and the classes."""
    if is_label_lists(sets):
        mask, indices, classes = indexed_sets(sets, labels)
    else:
        is_mask = isinstance(sets, np.ndarray) and sets.dtype == bool and sets.ndim == 2
        mask = sets if is_mask else as_matrix(sets, "Sets") != 0
        indices = label_indices(labels, column_names(sets), mask.shape[1])
        classes = list(range(mask.shape[1]))
    return mask, as_partial_labels(indices, *mask.shape), classes


def set_metrics(sets: ArrayLike, labels: ArrayLike | None = None) -> dict[str, float]:
    """The coverage, mean_size, median_size, empty_rate and singleton_rate of some `sets`.

    `sets` is a rows × K mask, or a list of labels for each row, as `SetClassifier.predict` returns.
    `labels` has each row's true label. Coverage leaves out the rows whose label is −1 or None.

    >>> found = set_metrics([[1, 1, 0], [0, 0, 1]], [0, 1])
    >>> found["coverage"], found["mean_size"]
    (0.5, 1.5)
    """
    mask, checked, _ = _checked(sets, labels)
    return _measure(mask, checked) | {"median_size": float(np.median(mask.sum(axis=1)))}


def class_groups(train_counts: ArrayLike) -> np.ndarray:
    """Each class's third by number of training images: 0 head, 1 middle, 2 tail."""
    largest_first = np.argsort(-np.asarray(train_counts), kind="stable")
    groups = np.empty(len(largest_first), dtype=np.intp)
    for group, members in enumerate(np.array_split(largest_first, len(GROUPS))):
        groups[members] = group
    return groups


def _labelled(sets: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    mask, checked, classes = _checked(sets, labels)
    return mask[checked != UNKNOWN], checked[checked != UNKNOWN], classes


def _coverage_by(name: str, keys: np.ndarray, covered: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({name: keys, "covered": covered})
    return table.groupby(name)["covered"].agg(coverage="mean", rows="size")


def coverage_by_class(sets: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    """`coverage` and `rows` for each true class. `sets` and `labels` are as in `set_metrics`."""
    mask, known, classes = _labelled(sets, labels)
    return _coverage_by("class", known, hits(mask, known)).rename(index=dict(enumerate(classes)))


def coverage_by_group(sets: ArrayLike, labels: ArrayLike, train_counts: ArrayLike) -> pd.DataFrame:
    """`coverage` and `rows` for the head, middle and tail thirds of the classes.

    `sets` is rows × K, `labels` has a class index or −1 per row, and `train_counts` has each of the
    K classes' number of training rows.
    """
    mask, known, classes = _labelled(sets, labels)
    if np.size(train_counts) != len(classes):
        raise InputError(f"train_counts needs a number for each of the {len(classes)} classes.")
    table = _coverage_by("group", class_groups(train_counts)[known], hits(mask, known))
    return table.rename(index=dict(enumerate(GROUPS)))


def coverage_by_size(sets: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    """`coverage` and `rows` for each set size. `sets` and `labels` are as in `set_metrics`."""
    mask, known, _ = _labelled(sets, labels)
    return _coverage_by("size", mask.sum(axis=1), hits(mask, known))
