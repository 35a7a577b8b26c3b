"""Checks of the arguments that users pass. Messages count rows from 0, as NumPy does."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.errors import InputError

T = TypeVar("T")
RowName = Callable[[int], str]

UNKNOWN = -1  # the label of a row whose true label is not known
ROUNDING_PER_CLASS = 5e-5  # probabilities saved with four decimals
HALF_PRECISION_SLACK = 4e-3  # a softmax taken in bfloat16


def row_index(row: int) -> str:
    """How messages name a row of an array."""
    return f"Row {row}"


def choose(what: str, name: str, options: Mapping[str, T]) -> T:
    """Look `name` up in a registry, whatever its letter case."""
    key = str(name).strip().lower()
    if key not in options:
        raise InputError(f"Unknown {what} '{name}'. Choose from: {', '.join(options)}.")
    return options[key]


def check_alpha(alpha: float) -> float:
    """Return α as a float. It must be strictly between 0 and 1."""
    if not isinstance(alpha, float | int | np.floating) or not 0 < alpha < 1:
        raise InputError(f"alpha is an error rate strictly between 0 and 1, not {alpha!r}.")
    return float(str(alpha))  # by its decimal form, so that float32(0.1) means 0.1


def check_epsilon(epsilon: float) -> float:
    """Return ε as a float. It must be from 0 to 1."""
    if not isinstance(epsilon, float | int | np.floating) or not 0 <= epsilon <= 1:
        raise InputError(f"epsilon is a probability from 0 to 1, not {epsilon!r}.")
    return float(epsilon)


def check_confidence(confidence: float | None) -> float | None:
    """Return the confidence as a float. It must be None or strictly between 0 and 1."""
    if confidence is None:
        return None
    if not isinstance(confidence, float | int | np.floating) or not 0 < confidence < 1:
        raise InputError(f"confidence is strictly between 0 and 1, like 0.95, not {confidence!r}.")
    return float(confidence)


def check_seed(seed: int) -> int:
    """Return the seed as an int. It must be whole and not negative."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed is a whole number, 0 or more, not {seed!r}.")
    return int(seed)


def is_one_row(values: Any) -> bool:
    """Whether these are the K numbers of a single row, and not rows of numbers."""
    if hasattr(values, "ndim"):
        return bool(values.ndim == 1)
    return isinstance(values, Sequence) and all(map(np.isscalar, values))


def without_tensor(values: Any) -> Any:
    """A torch tensor of any device and precision as a NumPy array. Other values are unchanged."""
    if not hasattr(values, "detach"):
        return values
    on_cpu = values.detach().cpu()
    return (on_cpu.double() if on_cpu.is_floating_point() else on_cpu).numpy()


def as_matrix(values: ArrayLike, what: str) -> np.ndarray:
    """A float64 array, rows × K, with K ≥ 2. `what` names it in errors."""
    try:
        matrix = np.asarray(without_tensor(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rows × classes array of numbers ({error}).") from error
    if matrix.ndim != 2 or matrix.shape[0] < 1 or matrix.shape[1] < 2:
        raise InputError(
            f"{what} must be rows × classes, with at least 1 row and 2 classes; "
            f"the shape is {matrix.shape}."
        )
    return matrix


def sum_tolerance(classes: int) -> float:
    """How far from 1 a row of probabilities may sum."""
    return max(classes * ROUNDING_PER_CLASS, HALF_PRECISION_SLACK)


def as_probs(
    values: ArrayLike, name_row: RowName = row_index, tolerance: float | None = None
) -> np.ndarray:
    """Return float64 probabilities, rows × K, each row renormalised to sum to 1."""
    probs = as_matrix(values, "Probabilities")
    with np.errstate(invalid="ignore", over="ignore"):
        totals = probs.sum(axis=1)
    refuse_rows(~np.isfinite(totals), "has a missing (NaN) or infinite probability.", name_row)
    off = np.abs(totals - 1) > (tolerance or sum_tolerance(probs.shape[1]))
    if off.mean() > 0.5 and (probs.min() < 0 or probs.max() > 1):
        if probs.min() >= 0 and np.allclose(totals, 100, rtol=0.02):
            raise InputError("Rows sum to 100, so these look like percentages. Divide them by 100.")
        raise InputError(
            f"These look like logits, not probabilities ({name_row(int(off.argmax()))} sums to "
            f"{totals[off.argmax()]:.4g}). Apply a softmax first: scipy.special.softmax(x, axis=1)."
        )
    if probs.min() < 0:
        refuse_rows((probs < 0).any(axis=1), "has a negative probability.", name_row)
    refuse_rows(
        off,
        f"sums to {totals[off.argmax()]:.4g}; it must sum to 1, but for rounding.",
        name_row,
    )
    return probs / totals[:, None]


def as_logits(values: ArrayLike, name_row: RowName = row_index) -> np.ndarray:
    """Return float64 logits, rows × K. Probabilities are refused, since a softmax would follow."""
    logits = as_matrix(values, "Logits")
    refuse_rows(
        ~np.isfinite(logits.max(axis=1)), "has a missing (NaN) or infinite logit.", name_row
    )
    if logits.min() >= 0 and np.allclose(logits.sum(axis=1), 1, atol=0.01):
        raise InputError(
            "'logits' holds probabilities: its rows sum to 1. Give it as 'probs', or as a table "
            "without --logits."
        )
    return logits


def as_mask(values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """A boolean mask of the given shape, from booleans or from 0 and 1."""
    mask = values if isinstance(values, np.ndarray) and values.dtype == bool else None
    if mask is None:
        numbers = as_matrix(values, "Candidates (a 0/1 mask)")
        not_binary = ((numbers != 0) & (numbers != 1)).any(axis=1)
        refuse_rows(not_binary, "of the candidate mask has a value other than 0 or 1.")
        mask = numbers == 1
    if mask.shape != shape:
        raise InputError(f"Candidates have shape {mask.shape}, but probabilities have {shape}.")
    return mask


def as_candidates(
    values: ArrayLike, shape: tuple[int, ...], name_row: RowName = row_index
) -> np.ndarray:
    """Return a boolean mask of the given shape, with a candidate in every row."""
    mask = as_mask(values, shape)
    refuse_rows(~mask.any(axis=1), "has no candidate; every row needs one.", name_row)
    return mask


def as_votes(values: ArrayLike, candidates: np.ndarray) -> np.ndarray:
    """Counts or shares of votes in the shape of the mask `candidates`.

    A row with no vote for any candidate gets one for each.
    """
    votes = as_matrix(values, "Votes")
    if votes.shape != candidates.shape:
        raise InputError(f"Votes have shape {votes.shape}, but candidates have {candidates.shape}.")
    is_count = np.isfinite(votes) & (votes >= 0)
    refuse_rows(~is_count.all(axis=1), "has a negative or missing number of votes.")
    return np.where((votes * candidates).any(axis=1, keepdims=True), votes, candidates)


def as_labels(values: ArrayLike, rows: int, classes: int, partial: bool = False) -> np.ndarray:
    """Return one class index, 0 to K − 1, per row. With `partial`, −1 stands for unknown."""
    labels = np.asarray(without_tensor(values))
    if labels.shape != (rows,) or labels.dtype.kind not in "iuf":
        raise InputError(
            f"Labels must be {rows} class numbers, one per row; "
            f"found {labels.dtype} with shape {labels.shape}."
        )
    outside = ~np.isin(labels, np.arange(UNKNOWN if partial else 0, classes))
    allowed = f"0 to {classes - 1}, or -1 for unknown" if partial else f"0 to {classes - 1}"
    refuse_rows(outside, f"has label {labels[outside.argmax()]}, outside {allowed}.")
    return labels.astype(np.intp)


def as_partial_labels(values: ArrayLike | None, rows: int, classes: int) -> np.ndarray:
    """`as_labels` with −1 for an unknown label. None stands for no known label at all."""
    return np.full(rows, UNKNOWN) if values is None else as_labels(values, rows, classes, True)


def as_undecided(values: ArrayLike | None, labels: np.ndarray) -> np.ndarray:
    """A boolean for each of the `labels`, true where a row was checked and got no label."""
    undecided = np.zeros(len(labels), dtype=bool) if values is None else np.asarray(values)
    if undecided.shape != labels.shape or undecided.dtype != bool:
        raise InputError(f"undecided needs {len(labels):,} booleans, one per row.")
    refuse_rows(undecided & (labels != UNKNOWN), "has a label, but is marked as undecided.")
    return undecided


def refuse_rows(bad: ArrayLike, problem: str, name_row: RowName = row_index) -> None:
    """Raise an error that names the first row that the (rows,) mask `bad` marks, if any."""
    if np.any(bad):
        raise InputError(f"{name_row(int(np.argmax(bad)))} {problem}")
