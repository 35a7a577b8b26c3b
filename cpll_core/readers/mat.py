"""The field's .mat files: data, candidates and, if they are known, labels."""

import subprocess
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from cpll_core.checks import UNKNOWN, as_candidates, as_matrix, choose, refuse_rows
from cpll_core.conformal.metrics import labels_outside
from cpll_core.data.examples import Examples
from cpll_core.errors import InputError
from cpll_core.files import limits

DATA_KEYS = ("data", "x", "features")
CANDIDATE_KEYS = ("partial_target", "p_target", "candidates", "y_p", "partial_labels", "p_labels")
LABEL_KEYS = ("target", "y", "labels")
ROLES = {"data": DATA_KEYS, "candidates": CANDIDATE_KEYS, "labels": LABEL_KEYS}
Arrays = dict[str, np.ndarray]
_DAMAGE = (scipy.io.matlab.MatReadError, ValueError, OSError, TypeError, IndexError, zlib.error)


def _crashes_the_reader(path: Path) -> bool:
    """One wrong type code makes SciPy's reader end its process, so another process goes first."""
    trial = "import sys, scipy.io; scipy.io.loadmat(sys.argv[1])"
    ended = subprocess.run([sys.executable, "-P", "-c", trial, path], capture_output=True)
    return ended.returncode not in (0, 1)  # 1 is an exception, which we can catch ourselves


def _load(path: Path) -> Arrays:
    """Every variable by its lower-case name. A struct's fields count as variables."""
    limits.check_file_size(path)
    try:
        shapes = [shape for _, shape, _ in scipy.io.whosmat(path)]
        limits.check_unpacked_size(sum(8 * int(np.prod(shape, dtype=object)) for shape in shapes))
        if _crashes_the_reader(path):
            raise InputError(f"{path.name} is damaged. Save or download it again.")
        contents = scipy.io.loadmat(path)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{path.name} is a MATLAB 7.3 file. Save it again with -v7.") from error
    except _DAMAGE as error:
        raise InputError(f"{path.name} is truncated or is not a .mat file ({error}).") from error
    arrays: Arrays = {}
    for name, value in contents.items():
        if name.startswith("__"):
            continue
        if value.dtype.names and value.size == 1:
            arrays |= {field.lower(): value[field] for field in value.dtype.names}
        else:
            arrays[name.lower()] = value
    return arrays


def _dense(value: np.ndarray) -> np.ndarray:
    while value.dtype == object and value.size == 1:  # a matrix wrapped in a MATLAB cell
        value = value.item()
    if scipy.sparse.issparse(value):
        limits.check_unpacked_size(8 * value.shape[0] * value.shape[1])
        return scipy.sparse.coo_array(value).toarray()
    return value


def _rows_first(matrix: np.ndarray, rows: int) -> np.ndarray:
    return matrix if len(matrix) == rows else matrix.T


def _labels(target: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    rows, classes = candidates.shape
    if target.size == rows:  # class numbers: the right base puts more of them among the candidates
        numbers = target.reshape(-1).astype(int)
        fitting = [
            labels
            for labels in (numbers - 1, numbers)
            if labels.min() >= 0 and labels.max() < classes
        ]
        fitting.sort(key=lambda labels: labels_outside(candidates, labels))
        misses = [labels_outside(candidates, labels)[0] for labels in fitting]
        if not fitting or (len(fitting) == 2 and misses[1] <= 2 * misses[0]):
            raise InputError(
                "It is unclear whether 'target' counts from 0 or 1. Save it as a 0/1 matrix."
            )
        return fitting[0]
    one_hot = _rows_first(target, rows) > 0
    if one_hot.shape != candidates.shape:
        raise InputError(
            f"'target' has shape {target.shape}, but there are {rows} rows and {classes} classes."
        )
    refuse_rows(one_hot.sum(axis=1) > 1, "of 'target' has more than one true label.")
    return np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), UNKNOWN)


def _part(arrays: Arrays, prefix: str, variables: Mapping[str, str]) -> Arrays:
    """The data, candidates and labels that stand under one prefix, as far as they are there."""
    part = {}
    for role, usual in ROLES.items():
        names = [variables[role].lower()] if role in variables else usual
        if key := next((prefix + name for name in names if prefix + name in arrays), None):
            part[role] = _dense(arrays[key])
    return part


def _examples(part: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Data, candidates and labels, rows first. Where there are only labels, they are candidates."""
    data = as_matrix(part["data"], "The data")
    partial = as_matrix(part.get("candidates", part.get("labels", [])), "The candidates")
    rows = max(partial.shape)  # there are more rows than classes
    if rows not in data.shape:
        raise InputError(f"The data {data.shape} and candidates {partial.shape} differ in rows.")
    limits.check_shape(rows, min(partial.shape))
    data = _rows_first(data, rows)
    mask = _rows_first(partial, rows) > 0  # some copies use −1 and 1
    fits = np.abs(data) <= np.finfo(np.float32).max
    refuse_rows(~fits.all(axis=1), "of the data has a missing, infinite or too large value.")
    candidates = as_candidates(mask, mask.shape)
    labels = _labels(part["labels"], candidates) if "labels" in part else np.full(rows, UNKNOWN)
    return data, candidates, labels


def read_mat(path: Path, variables: Mapping[str, str] | None = None) -> Examples:
    """Matrices may be dense or sparse, either way round, in a struct, or split as train and test.

    `variables` names the "data", "candidates" and "labels" where they have unusual names.
    """
    arrays = _load(path)
    variables = variables or {}
    for role in variables:
        choose("part of a .mat file", role, ROLES)
    parts = [_part(arrays, "", variables)]
    if "data" not in parts[0]:
        parts = [_part(arrays, prefix, variables) for prefix in ("train_", "test_")]
    if not {"data", "candidates", *variables} <= parts[0].keys():
        raise InputError(
            f"{path.name} needs data and candidates, as in 'data' and 'partial_target'. It has: "
            f"{', '.join(arrays)[:300] or 'nothing'}. Name them with --variables data=NAME "
            "candidates=NAME labels=NAME."
        )
    read = [_examples(part) for part in parts if "data" in part]
    if len({(data.shape[1], mask.shape[1]) for data, mask, _ in read}) > 1:
        raise InputError(f"The training and test parts of {path.name} differ in their columns.")
    data, candidates, labels = (np.concatenate(pieces) for pieces in zip(*read, strict=True))
    names = tuple(f"class {number}" for number in range(1, candidates.shape[1] + 1))
    ids = [str(row) for row in range(1, len(data) + 1)]
    given = len(read[0][0]) if len(read) > 1 else None
    return Examples(np.ascontiguousarray(data, np.float32), candidates, labels, names, ids, given)
