"""The field's .mat files: `data`, `partial_target` and, if labels are known, `target`."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from cpll_core.checks import UNKNOWN, as_candidates, as_matrix, refuse_rows
from cpll_core.conformal.metrics import labels_outside
from cpll_core.errors import InputError
from cpll_core.files import limits

CANDIDATE_KEYS = ("partial_target", "p_target", "candidates")


@dataclass(frozen=True)
class Examples:
    """A user's training data: feature vectors or images, with their real candidate sets."""

    values: np.ndarray
    candidates: np.ndarray
    labels: np.ndarray  # UNKNOWN where there is none
    class_names: tuple[str, ...]
    ids: list[str]  # file names, or row numbers as MATLAB counts them


def _load(path: Path) -> dict[str, np.ndarray]:
    limits.check_file_size(path)
    wanted = ("data", "target", *CANDIDATE_KEYS)
    try:
        shapes = {
            name: shape for name, shape, _ in scipy.io.whosmat(path) if name.lower() in wanted
        }
        limits.check_unpacked_size(
            sum(8 * int(np.prod(shape, dtype=object)) for shape in shapes.values())
        )
        contents = scipy.io.loadmat(path, variable_names=list(shapes))
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{path.name} is a MATLAB 7.3 file. Save it again with -v7.") from error
    except (
        scipy.io.matlab.MatReadError,
        ValueError,
        OSError,
        TypeError,
        IndexError,
        zlib.error,
    ) as error:
        raise InputError(f"{path.name} is truncated or is not a .mat file ({error}).") from error
    return {name.lower(): _dense(contents[name]) for name in shapes}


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


def read_mat(path: Path) -> Examples:
    """Matrices may be dense or sparse, and either way round."""
    arrays = _load(path)
    key = next((key for key in CANDIDATE_KEYS if key in arrays), None)
    if key is None or "data" not in arrays:
        raise InputError(f"{path.name} needs the variables 'data' and 'partial_target'.")
    data = as_matrix(arrays["data"], "'data'")
    partial = as_matrix(arrays[key], f"'{key}'")
    rows = max(partial.shape)  # there are more rows than classes
    if rows not in data.shape:
        raise InputError(f"'data' {data.shape} and '{key}' {partial.shape} differ in their rows.")
    limits.check_shape(rows, min(partial.shape))
    data = _rows_first(data, rows)
    mask = _rows_first(partial, rows) > 0  # some copies use −1 and 1
    refuse_rows(~np.isfinite(data).all(axis=1), "of 'data' has a missing (NaN) or infinite value.")
    candidates = np.ascontiguousarray(as_candidates(mask, mask.shape))
    labels = _labels(arrays["target"], candidates) if "target" in arrays else np.full(rows, UNKNOWN)
    names = tuple(f"class {number}" for number in range(1, mask.shape[1] + 1))
    ids = [str(row) for row in range(1, rows + 1)]
    return Examples(np.ascontiguousarray(data, np.float32), candidates, labels, names, ids)
