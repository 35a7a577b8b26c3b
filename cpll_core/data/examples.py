"""A user's training data, and the split that every method gets of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cpll_core.data.store import digest
from cpll_core.seeding import stream


@dataclass(frozen=True)
class Examples:
    """N feature vectors or images, with their real N × K candidates."""

    values: np.ndarray
    candidates: np.ndarray
    labels: np.ndarray  # UNKNOWN where there is none
    class_names: tuple[str, ...]
    ids: list[str]  # file names, or row numbers as MATLAB counts them
    training_rows: int | None = None  # the first rows, if the file brings its own split

    @cached_property
    def digest(self) -> str:
        """Tells these examples from any others."""
        parts = (digest(self.values), digest(self.candidates), digest(self.labels))
        return digest(np.array([*parts, *self.class_names]).view(np.uint8))

    def split(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on and those held out: the file's own parts, or else seeded halves."""
        order = stream(seed, "own split").permutation(len(self.labels))
        if self.training_rows is None:
            train, held = np.array_split(order, 2)
            return train, held
        return order[order < self.training_rows], order[order >= self.training_rows]

    def class_counts(self, rows: np.ndarray) -> np.ndarray:
        """(K,) sizes of the classes. Labels may be missing, so candidates share their row."""
        candidates = self.candidates[rows]
        return np.rint((candidates / candidates.sum(1, keepdims=True)).sum(0)).astype(int)
