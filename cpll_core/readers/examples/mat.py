"""Reading the .mat files of PLL research: features, candidates and any true labels."""

import math
import subprocess
import sys
import warnings
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from cpll_core.checks import UNKNOWN, as_candidates, as_matrix, choose, refuse_rows
from cpll_core.conformal.metrics import labels_outside
from cpll_core.data.examples import Examples
from cpll_core.errors import InputError
from cpll_core.files import limits

VARIABLE_NAMES: dict[str, tuple[str, ...]] = {
    "data": ("data", "x", "features"),
    "candidates": ("partial_target", "p_target", "candidates", "y_p", "partial_labels", "p_labels"),
    "labels": ("target", "y", "labels"),
}
OBJECTS = "MATLAB strings or other objects"
Arrays = dict[str, np.ndarray]
_DAMAGE = (scipy.io.matlab.MatReadError, ValueError, OSError, TypeError, IndexError, zlib.error)


def _crashes_the_reader(path: Path) -> bool:
    """Try the file in another process, since a wrong type code in it crashes SciPy's reader."""
    trial = "import sys, scipy.io; scipy.io.loadmat(sys.argv[1])"
    ended = subprocess.run([sys.executable, "-P", "-c", trial, path], capture_output=True)
    return ended.returncode not in (0, 1)  # 1 is an exception, which we can catch ourselves


def _shapes(path: Path) -> list[tuple[int, ...]]:
    """The variables' shapes, read from their headers alone."""
    try:
        return [shape for _, shape, _ in scipy.io.whosmat(path)]
    except TypeError:  # a MATLAB string or other object has no shape, so read each by itself
        shapes = []
        with path.open("rb") as file:
            for _, variable in scipy.io.matlab.varmats_from_mat(file):
                with suppress(TypeError):
                    shapes.append(scipy.io.whosmat(variable)[0][1])
        return shapes


def _flattened(contents: Arrays) -> Arrays:
    """A struct's fields count as variables. If names clash, train.data becomes train_data."""
    plain = {}
    fields: dict[tuple[str, str], np.ndarray] = {}
    for name, value in contents.items():
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            plain[OBJECTS] = value
        elif value.dtype.names and value.size == 1:
            fields |= {(name.lower(), key.lower()): value[key] for key in value.dtype.names}
        else:
            plain[name.lower()] = value
    names = [*plain, *(key for _, key in fields)]
    if len(set(names)) < len(names):
        return plain | {f"{struct}_{key}": value for (struct, key), value in fields.items()}
    return plain | {key: value for (_, key), value in fields.items()}


def _load(path: Path) -> Arrays:
    """Every variable by its lower-case name."""
    limits.check_file_size(path)
    try:
        limits.check_unpacked_size(sum(8 * math.prod(map(int, shape)) for shape in _shapes(path)))
        if _crashes_the_reader(path):
            raise InputError(f"{path.name} is damaged. Save or download it again.")
        with warnings.catch_warnings():  # SciPy calls every object "None", and warns of the second
            warnings.simplefilter("ignore", scipy.io.matlab.MatReadWarning)
            contents = scipy.io.loadmat(path)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{path.name} is a MATLAB 7.3 file. Save it again with -v7.") from error
    except _DAMAGE as error:
        raise InputError(f"{path.name} is truncated or is not a .mat file ({error}).") from error
    return _flattened({name: value for name, value in contents.items() if name[:2] != "__"})


def _dense(name: str, value: np.ndarray) -> np.ndarray:
    while value.dtype == object and value.size == 1:  # a matrix wrapped in a MATLAB cell
        value = value.item()
    if scipy.sparse.issparse(value):
        limits.check_unpacked_size(8 * value.shape[0] * value.shape[1])
        value = scipy.sparse.coo_array(value).toarray()
    if value.dtype.kind not in "biuf":
        raise InputError(
            f"'{name}' holds text or cells, and not numbers. Save labels as class numbers, and "
            "candidates as a 0/1 matrix."
        )
    return value


def _mask(partial: np.ndarray) -> np.ndarray:
    """The candidates as booleans. Some files hold −1 and 1, or each candidate's share."""
    values = np.unique(partial)
    are_shares = values[0] >= 0 and values[-1] <= 1
    if not (are_shares or (len(values) == 2 and values[0] <= 0 < values[1])):
        raise InputError(
            f"The candidates hold the values {', '.join(f'{value:g}' for value in values[:6])}, "
            "but a mask holds only two. If they are lists of class numbers, save them as a 0/1 "
            "matrix with a column per class."
        )
    return partial > 0


def _rows_first(matrix: np.ndarray, rows: int) -> np.ndarray:
    return matrix if len(matrix) == rows else matrix.T


def _labels(target: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    rows, classes = candidates.shape
    if target.size == rows:  # class numbers, which may count from 0 or from 1
        flat = target.reshape(-1)
        refuse_rows(~np.isin(flat, np.arange(classes + 1)), "of 'target' is not a class number.")
        numbers = flat.astype(int)
        fitting = [
            labels
            for labels in (numbers - 1, numbers)
            if labels.min() >= 0 and labels.max() < classes
        ]
        # Counted the right way, far fewer labels lie outside their candidates.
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


def _part(arrays: Arrays, prefix: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The names of the data, candidates and labels under one prefix, as far as they are there."""
    part = {}
    for role, usual in VARIABLE_NAMES.items():
        names = [variables[role].lower().replace(".", "_")] if role in variables else usual
        if key := next((prefix + name for name in names if prefix + name in arrays), None):
            part[role] = key
    return part


def _parts(
    path: Path, variables: Mapping[str, str] | None, needed: Sequence[str]
) -> tuple[list[Arrays], list[str]]:
    """The file's one part, or its training and test parts, and the names of unused variables."""
    arrays = _load(path)
    variables = variables or {}
    for role in variables:
        choose("part of a .mat file", role, VARIABLE_NAMES)
    parts = [_part(arrays, "", variables)]
    if "data" not in parts[0]:
        parts = [_part(arrays, prefix, variables) for prefix in ("train_", "test_")]
    roles = VARIABLE_NAMES if len(needed) > 1 else needed  # new rows need only their data
    if not {*needed, *variables} <= parts[0].keys():
        raise InputError(
            f"{path.name} needs {' and '.join(needed)}, as in 'data' and 'partial_target'. It has: "
            f"{', '.join(arrays)[:300] or 'nothing'}. Name them with --variables data=NAME "
            "candidates=NAME labels=NAME."
        )
    parts = [part for part in parts if "data" in part]
    used = {name for part in parts for name in part.values()}
    values = [
        {role: _dense(name, arrays[name]) for role, name in part.items() if role in roles}
        for part in parts
    ]
    return values, [name for name in arrays if name not in used]


def _examples(part: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A part's data, candidates and labels. Without candidates, its labels serve as them."""
    data = as_matrix(part["data"], "The data")
    partial = as_matrix(part.get("candidates", part.get("labels", [])), "The candidates")
    rows = max(partial.shape)  # there are more rows than classes
    if rows not in data.shape:
        raise InputError(f"The data {data.shape} and candidates {partial.shape} differ in rows.")
    limits.check_shape(rows, min(partial.shape))
    data = _rows_first(data, rows)
    mask = _mask(_rows_first(partial, rows))
    fits = np.abs(data) <= np.finfo(np.float32).max
    refuse_rows(~fits.all(axis=1), "of the data has a missing, infinite or too large value.")
    candidates = as_candidates(mask, mask.shape)
    labels = _labels(part["labels"], candidates) if "labels" in part else np.full(rows, UNKNOWN)
    return data, candidates, labels


def read_mat(
    path: Path, variables: Mapping[str, str] | None = None, needs_candidates: bool = True
) -> Examples:
    """Read a .mat file's examples.

    Its matrices may be dense or sparse, transposed, in a struct, or split into train and test.
    `variables` names the "data", "candidates" and "labels" where they have unusual names. Without
    `needs_candidates`, the labels may stand in for them.
    """
    parts, unused = _parts(
        path, variables, ["data", "candidates" if needs_candidates else "labels"]
    )
    read = list(map(_examples, parts))
    if unused:
        has_labels = any("labels" in part for part in parts)
        advice = "" if has_labels else " If one holds the true labels, add --variables labels=NAME."
        left_out = ", ".join(unused)[:300]
        warnings.warn(f"Variables of {path.name} left out: {left_out}.{advice}", stacklevel=2)
    if len({(data.shape[1], mask.shape[1]) for data, mask, _ in read}) > 1:
        raise InputError(f"The training and test parts of {path.name} differ in their columns.")
    data, candidates, labels = (np.concatenate(pieces) for pieces in zip(*read, strict=True))
    names = tuple(f"class {number}" for number in range(1, candidates.shape[1] + 1))
    ids = [str(row) for row in range(1, len(data) + 1)]
    given = len(read[0][0]) if len(read) > 1 else None
    return Examples(np.ascontiguousarray(data, np.float32), candidates, labels, names, ids, given)


def read_mat_vectors(
    path: Path, width: int, variables: Mapping[str, str] | None = None
) -> np.ndarray:
    """Only the data of a .mat file, as rows × `width`."""
    pieces = []
    for part in _parts(path, variables, ["data"])[0]:
        data = part["data"]
        if data.ndim != 2 or width not in data.shape:
            raise InputError(
                f"The data of {path.name} has shape {data.shape}, but the model takes {width} "
                "features a row."
            )
        pieces.append(data if data.shape[1] == width else data.T)
    return np.concatenate(pieces)
