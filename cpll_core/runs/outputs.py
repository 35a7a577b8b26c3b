"""A model's outputs on some rows, with whatever is known about their labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cpll_core.conformal.draws import distinct_ids
from cpll_core.conformal.metrics import top1
from cpll_core.data.candidates import USUAL_KIND

CALIBRATION = 0
TEST = 1
PREDICT = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Outputs:
    """N rows of probabilities over K classes."""

    probs: np.ndarray  # N × K, float64
    labels: np.ndarray  # (N,), UNKNOWN where there is no true label
    class_names: tuple[str, ...]
    candidates: np.ndarray | None = None  # N × K; an empty row has none given
    roles: np.ndarray | None = None  # (N,), CALIBRATION, TEST or PREDICT, if the split is given
    ids: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()  # what a reader assumed or left out
    warnings: tuple[str, ...] = ()  # what it found that may harm the sets
    decimals: int | None = None  # that the file's probabilities are rounded to, if few

    @property
    def classes(self) -> int:
        """K."""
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

    @cached_property
    def draw_ids(self) -> np.ndarray:
        """(N,) ids under which a row gets one randomized set, in whichever part of a split."""
        return distinct_ids(self.probs, self.ids)

    def row_id(self, row: int) -> str:
        """A row's name in its file, or else its position."""
        return str(row) if self.ids is None else self.ids[row]
