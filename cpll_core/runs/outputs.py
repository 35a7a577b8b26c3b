"""A model's outputs on some rows, with whatever is known about their labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.draws import distinct_ids
from cpll_core.conformal.metrics import top1
from cpll_core.data.candidates import USUAL_KIND

CALIBRATION = 0
TEST = 1
PREDICT = 2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Outputs:
    """A model's probabilities for N rows and K classes, and what is known of their labels.

    Attributes:
        probs: N × K, float64. Each row sums to 1.
        labels: (N,) class numbers from 0, with −1 where there is no true label.
        class_names: the K names, in the order of the columns.
        candidates: an N × K boolean mask, or None. An empty row has none given.
        roles: (N,) of CALIBRATION, TEST or PREDICT, or None to let a seed split the rows.
        ids: the N rows' names, or None to number them from 0.
        notes: what a reader assumed or left out.
        warnings: what it found that may harm the sets.
        decimals: the number of decimals of the file's probabilities, if they are coarsely rounded.
        awaits_votes: whether more rows may get candidates later. Then every row takes a place in
            the split, so that none moves when they do.
        votes: N × K counts of the votes that the candidates come from, or None.
        undecided: (N,) booleans, or None. True where a person checked the row and gave it no class,
            by answering "can't tell" or "none of these".
        other_labels: (N,) true labels of rows that someone picked, such as corrections, with
            −1 elsewhere, or None. They neither calibrate nor measure coverage.

    >>> probs = np.array([[0.9, 0.1], [0.3, 0.7], [0.6, 0.4]])
    >>> Outputs(probs=probs, labels=np.array([0, 0, -1]), class_names=("cat", "dog"))
    <Outputs: 3 rows × 2 classes, 2 labelled, top-1 0.500>
    """

    probs: np.ndarray
    labels: np.ndarray
    class_names: tuple[str, ...]
    candidates: np.ndarray | None = None
    roles: np.ndarray | None = None
    ids: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    decimals: int | None = None
    awaits_votes: bool = False
    votes: np.ndarray | None = None
    undecided: np.ndarray | None = None
    other_labels: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<Outputs: {self._summary()}>"

    def _summary(self) -> str:
        rows = len(self.labels)
        labelled = np.count_nonzero(self.labels != UNKNOWN)
        parts = [f"{rows:,} rows × {self.classes:,} classes"]
        if self.candidates is not None:
            parts.append(f"{np.count_nonzero(self.candidates.any(axis=1)):,} with candidates")
        if labelled < rows:
            parts.append(f"{labelled:,} labelled")
        if labelled:
            parts.append(f"top-1 {self.accuracy:.3f}")
        if remarks := [name for name in ("notes", "warnings") if getattr(self, name)]:
            parts.append("see ." + " and .".join(remarks))
        return ", ".join(parts)

    @property
    def classes(self) -> int:
        """The number of classes, K."""
        return self.probs.shape[1]

    @property
    def dataset(self) -> str | None:
        """The name of the data set. Only a run knows it."""
        return None

    @property
    def epsilon(self) -> float | None:
        """The ε that the model was trained at. Only a run knows it."""
        return None

    @property
    def trained_on(self) -> str:
        """The kind of candidates that the model was trained on. Only a run knows of another."""
        return USUAL_KIND

    @property
    def train_counts(self) -> list[int] | None:
        """The training rows of each of the K classes. Only a run knows them."""
        return None

    @property
    def has_own_split(self) -> bool:
        """Whether both the split and the candidates are given, so that no seed can vary them."""
        return self.roles is not None and self.candidates is not None

    @property
    def accuracy(self) -> float:
        """Top-1 over the rows with a true label; NaN if there are none."""
        return top1(self.probs, self.labels)

    @property
    def is_undecided(self) -> np.ndarray:
        """`undecided`, with False for every row in place of None."""
        return np.zeros(len(self.labels), dtype=bool) if self.undecided is None else self.undecided

    @cached_property
    def draw_ids(self) -> np.ndarray:
        """(N,) ids that give a row the same randomized set in every part of a split."""
        return distinct_ids(self.probs, self.ids)

    def row_id(self, row: int) -> str:
        """A row's name in its file, or else its position."""
        return str(row) if self.ids is None else self.ids[row]
