"""Sets that are given as a list of labels for each row, turned into masks and class indices."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, as_candidates, as_partial_labels, without_tensor
from cpll_core.conformal.columns import Names, in_class_order
from cpll_core.errors import InputError


class LabelSets(list[list[Any]]):
    """A list of labels for each row, which also knows all the `classes`.

    Without them, the sets [0, 1] and [1, 0] could not be told from the rows of a 0/1 mask.
    """

    def __init__(self, sets: Iterable[list[Any]], classes: Sequence[Hashable]) -> None:
        super().__init__(sets)
        self.classes = list(classes)

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return LabelSets(found, self.classes) if isinstance(index, slice) else found


def is_label_lists(sets: Any) -> bool:
    """Whether `sets` lists each row's labels. Equally long rows of 0 and 1 are a mask."""
    if isinstance(sets, LabelSets):
        return True
    if not isinstance(sets, list | tuple | pd.Series):
        return False
    if not all(isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in sets):
        return False
    try:
        rows = np.array(list(sets))
    except ValueError:  # the rows have different lengths
        return True
    is_table_of_numbers = rows.ndim == 2 and rows.shape[1] > 1 and rows.dtype.kind in "biuf"
    return len(rows) > 0 and not (is_table_of_numbers and np.isin(rows, (0, 1)).all())


class ClassIndex:
    """The position of each of some `classes`. A number also finds the class with that name."""

    def __init__(self, classes: Iterable[Hashable]) -> None:
        self.positions = {label: position for position, label in enumerate(classes)}

    def _find(self, label: Hashable) -> int | None:
        return self.positions.get(label, self.positions.get(str(label)))

    def _position(self, label: Hashable, row: int) -> int:
        position = self._find(label)
        if position is None:
            shown = ", ".join(map(repr, self.positions))[:200]
            raise InputError(f"Row {row} names {label!r}, which is not a class ({shown}).")
        return position

    def mask(self, sets: Iterable[Collection[Hashable]]) -> np.ndarray:
        """The rows × K mask of a collection of labels for each row."""
        listed = list(sets)
        mask = np.zeros((len(listed), len(self.positions)), dtype=bool)
        for row, labels in enumerate(listed):
            if isinstance(labels, str) or not isinstance(labels, Collection):
                raise InputError(f"Row {row} has {labels!r}, where a list of labels belongs.")
            mask[row, [self._position(label, row) for label in labels]] = True
        return mask

    def indices(self, labels: Iterable[Hashable] | None) -> list[int] | None:
        """A class index for each label. None, NaN and −1 mean an unknown label, and become −1."""
        if labels is None:
            return None
        return [
            UNKNOWN if self._is_unknown(label) else self._position(label, row)
            for row, label in enumerate(labels)
        ]

    def _is_unknown(self, label: Hashable) -> bool:
        return bool(pd.isna(label) or (label == UNKNOWN and self._find(label) is None))


def _has_names(labels: Any) -> bool:
    """Whether these labels hold text or None, and not only numbers."""
    return np.asarray(labels).dtype.kind in "OU" and np.ndim(labels) == 1


def _refuse_repeats(sets: Any) -> None:
    """A row such as [2, 0, 0] is a mistaken mask, or counts of votes, and not a list of labels."""
    for row, labels in enumerate(sets):
        if len(set(labels)) < len(labels) and all(isinstance(label, Real) for label in labels):
            raise InputError(
                f"Row {row} repeats a number. Give a mask of 0 or 1 for every class, or list each "
                "of a row's labels once."
            )


def _index_of_columns(names: Names | None, classes: int, labels: Iterable[Any]) -> ClassIndex:
    if names is None and any(isinstance(label, str) for label in labels):
        raise InputError(
            "Classes are given by name, but the array of probabilities or sets has no column "
            "names. Pass it as pandas.DataFrame(array, columns=class_names)."
        )
    return ClassIndex(names or range(classes))


def label_indices(labels: Any, names: Names | None, classes: int, by_name: bool = False) -> Any:
    """Labels as class indices. Numbers are indices already, unless `by_name` is set."""
    labels = without_tensor(labels)
    if labels is None or not (by_name or _has_names(labels)):
        return labels
    return _index_of_columns(names, classes, labels).indices(labels)


def candidate_mask(candidates: Any, names: Names | None, classes: int) -> Any:
    """Candidates as a mask whose columns are the classes `names`, or else 0 to `classes` − 1."""
    if not is_label_lists(candidates):
        return in_class_order(candidates, names)
    _refuse_repeats(candidates)
    listed = (label for row in candidates for label in row)
    return _index_of_columns(names, classes, listed).mask(candidates)


def checked_candidates_and_labels(
    candidates: Any, labels: Any, names: Names | None, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of this rows × K `shape` and a class index or −1 for each row, from either form."""
    rows, classes = shape
    mask = as_candidates(candidate_mask(candidates, names, classes), shape)
    indices = label_indices(labels, names, classes, by_name=is_label_lists(candidates))
    return mask, as_partial_labels(indices, rows, classes)


def indexed_sets(sets: Any, labels: Any) -> tuple[np.ndarray, list[int] | None, list[Any]]:
    """Lists of labels as a mask, the true `labels` as its column indices, and its classes."""
    labels = without_tensor(labels)
    if isinstance(sets, LabelSets):
        classes = sets.classes
    else:
        _refuse_repeats(sets)
        named = {label for row in sets for label in row}.union(() if labels is None else labels)
        known = [label for label in named if not pd.isna(label) and label != UNKNOWN]
        classes = sorted(known, key=lambda label: (isinstance(label, str), label))
    index = ClassIndex(classes)
    return index.mask(sets), index.indices(labels), classes
