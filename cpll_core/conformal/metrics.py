"""Measures of prediction sets against true labels."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.checks import as_labels, as_matrix
from cpll_core.conformal.scores import ScoredRows

GROUPS = ("head", "middle", "tail")


def _count_at_least(ascending: np.ndarray, tails: np.ndarray) -> np.ndarray:
    return len(ascending) - np.searchsorted(ascending, tails, side="left")


class SetCurves:
    """Test rows as sorted arrays, so that each further threshold costs a binary search."""

    def __init__(self, scored: ScoredRows, labels: np.ndarray | None, keep_top: bool) -> None:
        self.scored, self.labels, self.keep_top = scored, labels, keep_top

    @cached_property
    def _tails(self) -> np.ndarray:
        ascending, tails = self.scored.ascending, self.scored.tails
        return np.where(ascending == ascending[:, -1:], np.inf, tails) if self.keep_top else tails

    @cached_property
    def _all(self) -> np.ndarray:
        return np.sort(self._tails, axis=None)

    @cached_property
    def _second_and_first(self) -> np.ndarray:
        return np.sort(self._tails[:, -2:].T.copy(), axis=1)

    @cached_property
    def _true(self) -> np.ndarray:
        scored = self.scored
        if self.labels is None:
            return np.empty(0)
        tails = scored.of(self.labels)
        if self.keep_top:
            is_top = scored.probs[np.arange(scored.rows), self.labels] == scored.ascending[:, -1]
            tails[is_top] = np.inf
        return np.sort(tails)

    def at(self, tails: np.ndarray) -> dict[str, np.ndarray]:
        """Measures at each 1 − Q: shape (steps,), or steps × K. No labels give NaN coverage."""
        if tails.ndim == 2:
            steps = [_measure(self.scored.sets(t, self.keep_top), self.labels) for t in tails]
            return {name: np.array([step[name] for step in steps]) for name in steps[0]}
        rows = self.scored.rows
        two_or_more, one_or_more = (_count_at_least(c, tails) for c in self._second_and_first)
        return {
            "coverage": _count_at_least(self._true, tails) / (len(self._true) or np.nan),
            "mean_size": _count_at_least(self._all, tails) / rows,
            "empty_rate": (rows - one_or_more) / rows,
            "singleton_rate": (one_or_more - two_or_more) / rows,
        }

    def matched_size(self, alpha: float) -> float:
        """Mean size at the smallest threshold that covers 1 − α of these rows' true labels."""
        if self.labels is None:
            return np.nan
        covered = math.ceil(self.scored.rows * (1 - Fraction(str(alpha))))
        return float(_count_at_least(self._all, self._true[-covered]) / self.scored.rows)


def hits(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return sets[np.arange(len(sets)), labels]


def _measure(sets: np.ndarray, labels: np.ndarray | None) -> dict[str, float]:
    sizes = np.count_nonzero(sets, axis=1)
    return {
        "coverage": np.nan if labels is None else float(hits(sets, labels).mean()),
        "mean_size": float(sizes.mean()),
        "empty_rate": float(np.mean(sizes == 0)),
        "singleton_rate": float(np.mean(sizes == 1)),
    }


def _as_sets(sets: ArrayLike) -> np.ndarray:
    is_mask = isinstance(sets, np.ndarray) and sets.dtype == bool and sets.ndim == 2
    return np.asarray(sets) if is_mask else as_matrix(sets, "Sets") != 0


def set_metrics(sets: ArrayLike, labels: ArrayLike | None = None) -> dict[str, float]:
    """coverage, mean_size, median_size, empty_rate and singleton_rate of a rows × K mask."""
    mask = _as_sets(sets)
    checked = None if labels is None else as_labels(labels, *mask.shape)
    return _measure(mask, checked) | {"median_size": float(np.median(mask.sum(axis=1)))}


def class_groups(train_counts: ArrayLike) -> np.ndarray:
    """Each class's third by number of training images: 0 head, 1 middle, 2 tail."""
    largest_first = np.argsort(-np.asarray(train_counts), kind="stable")
    groups = np.empty(len(largest_first), dtype=np.intp)
    for group, members in enumerate(np.array_split(largest_first, len(GROUPS))):
        groups[members] = group
    return groups


def _coverage_by(name: str, keys: np.ndarray, covered: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({name: keys, "covered": covered})
    return table.groupby(name)["covered"].agg(coverage="mean", rows="size")


def coverage_by_class(sets: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    mask = _as_sets(sets)
    checked = as_labels(labels, *mask.shape)
    return _coverage_by("class", checked, hits(mask, checked))


def coverage_by_group(sets: ArrayLike, labels: ArrayLike, train_counts: ArrayLike) -> pd.DataFrame:
    mask = _as_sets(sets)
    checked = as_labels(labels, *mask.shape)
    table = _coverage_by("group", class_groups(train_counts)[checked], hits(mask, checked))
    return table.rename(index=dict(enumerate(GROUPS)))


def coverage_by_size(sets: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    mask = _as_sets(sets)
    return _coverage_by("size", mask.sum(axis=1), hits(mask, as_labels(labels, *mask.shape)))
