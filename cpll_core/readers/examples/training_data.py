"""Reading a user's training data, and naming it."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cpll_core.data import DATASETS
from cpll_core.data.examples import Examples
from cpll_core.errors import InputError
from cpll_core.runs.outputs import CALIBRATION, TEST
from cpll_core.runs.run import check_name

MIN_ROWS = 8
IMAGE_SIDE = 128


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
    from cpll_core.readers.examples.image_folder import read_image_folder
    from cpll_core.readers.examples.mat import read_mat

    if path.suffix.lower() == ".mat":
        examples = read_mat(path, variables)
    else:
        examples = read_image_folder(path, images or path.parent, side, encoding)
    if len(examples.labels) < MIN_ROWS:
        raise InputError(f"Training needs {MIN_ROWS} rows or more; {path.name} has fewer.")
    return examples
