"""A user's training data, and the split that every method gets of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cpll_core.data import DATASETS, digest
from cpll_core.errors import InputError
from cpll_core.runs.outputs import CALIBRATION, TEST
from cpll_core.runs.run import check_name
from cpll_core.seeding import stream

MIN_ROWS = 8
IMAGE_SIDE = 128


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


def held_out_roles(rows: int) -> np.ndarray:
    """Of the held-out rows, the first half calibrates and the second tests."""
    return np.where(np.arange(rows) < rows / 2, CALIBRATION, TEST).astype(np.int8)


def own_name(path: Path, name: str | None = None) -> str:
    """The data set's name in runs: the one given, or else the file's."""
    from_file = re.sub(r"[^a-z0-9.+_]+", "-", path.stem.lower()).strip("-._+") or "own"
    checked = check_name("data set", name or from_file)
    if checked in DATASETS:
        raise InputError(f"'{checked}' is a built-in data set. Give yours another name.")
    return checked


def read_examples(
    path: Path,
    images: Path | None = None,
    side: int = IMAGE_SIDE,
    variables: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Examples:
    """Read a .mat file, or a table that lists pictures in the folder `images` or in its own."""
    # Imported here so that training nodes can do without the file libraries.
    from cpll_core.readers.image_folder import read_image_folder
    from cpll_core.readers.mat import read_mat

    if path.suffix.lower() == ".mat":
        examples = read_mat(path, variables)
    else:
        examples = read_image_folder(path, images or path.parent, side, encoding)
    if len(examples.labels) < MIN_ROWS:
        raise InputError(f"Training needs {MIN_ROWS} rows or more; {path.name} has fewer.")
    return examples
