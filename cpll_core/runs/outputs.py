"""A model's outputs on some rows, with whatever is known about their labels."""

from dataclasses import dataclass

import numpy as np

UNKNOWN = -1
CALIBRATION, TEST, PREDICT = 0, 1, 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Outputs:
    probs: np.ndarray  # N × K, float64
    labels: np.ndarray  # (N,), UNKNOWN where there is no true label
    class_names: tuple[str, ...]
    candidates: np.ndarray | None = None  # N × K; an empty row has none given
    roles: np.ndarray | None = None  # (N,), CALIBRATION, TEST or PREDICT, if the split is given
    ids: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()  # what a reader assumed or left out

    @property
    def classes(self) -> int:
        return self.probs.shape[1]

    @property
    def accuracy(self) -> float:
        """Top-1 over the rows with a true label; NaN if there are none."""
        known = self.labels != UNKNOWN
        return (
            float(np.mean((self.probs.argmax(1) == self.labels)[known])) if known.any() else np.nan
        )

    def row_id(self, row: int) -> str:
        return str(row) if self.ids is None else self.ids[row]
