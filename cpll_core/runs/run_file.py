"""The run file: one trained model's outputs. docs/formats.md gives the layout."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from cpll_core.checks import as_candidates, as_matrix, refuse_rows
from cpll_core.errors import InputError
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import atomic_write
from cpll_core.runs.outputs import UNKNOWN, Outputs

FORMAT, VERSION = "cpll-run", 1
Meta = dict[str, Any]

_NUMBER = (int, float)
_REQUIRED: dict[str, tuple[type, ...]] = {
    "dataset": (str,),
    "profile": (str,),
    "method": (str,),
    "epsilon": (*_NUMBER, type(None)),
    "rho": _NUMBER,
    "seed": (int,),
    "epochs": (int,),
    "accuracy": (*_NUMBER, type(None)),
    "class_names": (list,),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Run(Outputs):
    meta: Meta


def check_name(what: str, name: str) -> str:
    """Names become file names and URL parameters."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9._+-]{0,63}", cleaned := name.strip().lower()):
        raise InputError(
            f"A {what} name has up to 64 letters, digits and . _ + -, unlike '{name}'."
        )
    return cleaned


def run_path(folder: Path, meta: Meta) -> Path:
    epsilon = "real" if meta["epsilon"] is None else f"{meta['epsilon']:.10g}"
    cell = f"rho{meta['rho']:.10g}_eps{epsilon}"
    name = f"{meta['profile']}_{cell}_{meta['method']}_seed{meta['seed']}_{meta['epochs']}ep.npz"
    return folder / meta["dataset"] / name


def _offsets(rows: int, classes: int) -> np.ndarray:
    """A fixed shift of each value's grid, from −½ to ½ step (subtractive dither).

    On one shared grid, labels with close logits would tie, and ties shrink Eq. 6's sets.
    """
    counter = np.arange(rows * classes, dtype=np.uint32).astype(np.uint16)
    return (counter * np.uint16(40503)).reshape(rows, classes) / 2**16 - 0.5  # wraps at 2¹⁶


def _compact(gaps: np.ndarray, step: float) -> np.ndarray:
    """Whole steps of √gap, as byte planes, which compress better than interleaved bytes."""
    codes = np.rint(np.sqrt(gaps) / step + _offsets(*gaps.shape)).clip(min=1)
    codes[np.arange(len(gaps)), gaps.argmin(axis=1)] = 0  # only the top label, so top-1 is kept
    if not codes.max() < 2**16:
        raise InputError("These outputs span too wide a range for the compact encoding.")
    planes = np.stack(np.divmod(codes.astype(np.uint16), 256)).astype(np.uint8)
    return np.ascontiguousarray(planes.transpose(0, 2, 1))


def write_run(
    folder: Path,
    logits: np.ndarray,
    labels: np.ndarray,
    meta: Meta,
    *,
    candidates: np.ndarray | None = None,
    roles: np.ndarray | None = None,
    ids: Sequence[str] | None = None,
    step: float | None = None,
) -> Path:
    """Write a run atomically: as float32 or, given `step`, in the compact encoding."""
    logits = as_matrix(logits, "Outputs")
    refuse_rows(~np.isfinite(logits.max(axis=1)), "of the outputs is NaN or infinite.")
    gaps = logits.max(axis=1, keepdims=True) - logits
    correct = (logits.argmax(axis=1) == labels)[labels != UNKNOWN]
    accuracy = float(correct.mean()) if correct.size else None
    meta = meta | {"format": FORMAT, "version": VERSION, "accuracy": accuracy, "step": step}
    _check_meta(meta)
    arrays = {
        "meta": np.frombuffer(json.dumps(meta, allow_nan=False).encode(), np.uint8),
        "gaps": gaps.astype(np.float32) if step is None else _compact(gaps, step),
        "labels": labels.astype(np.int16),
        "candidates": candidates,
        "roles": roles,
        "ids": None if ids is None else np.array(ids, dtype=str),
    }
    path = run_path(folder, meta)
    with atomic_write(path) as file:
        present = {name: array for name, array in arrays.items() if array is not None}
        np.savez_compressed(file, allow_pickle=False, **present)
    return path


def _check_meta(meta: Meta) -> None:
    if meta["format"] != FORMAT:
        raise InputError("it is not a run file")
    if meta["version"] > VERSION:
        raise InputError(f"it has format version {meta['version']}; upgrade CP-PLL Explorer")
    for key, types in _REQUIRED.items():
        if not isinstance(meta[key], types):
            raise InputError(f"A run's {key} cannot be {meta[key]!r}.")
    for key in ("dataset", "profile", "method"):
        check_name(key, meta[key])


def _damaged(path: Path, error: Exception) -> InputError:
    cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
    return InputError(f"The run file {path.name} cannot be read: {cause.replace(path.name, 'it')}")


def read_meta(path: Path) -> Meta:
    try:
        meta = json.loads(read_npz(path, ["meta"])["meta"].tobytes())
        _check_meta(meta)
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from error
    return meta


def read_logits(path: Path) -> np.ndarray:
    """The stored logits, N × K, with each row's largest at 0."""
    return _decode(read_npz(path, ["gaps"])["gaps"], read_meta(path)["step"])


def _decode(stored: np.ndarray, step: float | None) -> np.ndarray:
    if step is None:
        return -stored.astype(np.float64)
    high, low = stored
    codes = (high * np.uint16(256) + low).T.copy()
    return -np.square((codes - _offsets(*codes.shape)) * (codes > 0) * step)


def read_run(path: Path | str) -> Run:
    path = Path(path)
    meta = read_meta(path)
    try:
        arrays = read_npz(path)
        probs = softmax(_decode(arrays["gaps"], meta["step"]), axis=1)
        labels, names = arrays["labels"].astype(np.intp), tuple(map(str, meta["class_names"]))
        known = (labels >= UNKNOWN) & (labels < len(names))
        if probs.shape != (len(labels), len(names)) or not known.all() or np.isnan(probs).any():
            raise InputError("its outputs, labels and class names do not fit together")
        given = as_candidates(arrays["candidates"], probs.shape) if "candidates" in arrays else None
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from error
    return Run(
        probs=probs,
        labels=labels,
        class_names=names,
        candidates=given,
        roles=arrays.get("roles"),
        ids=tuple(arrays["ids"].tolist()) if "ids" in arrays else None,
        meta=meta,
    )
