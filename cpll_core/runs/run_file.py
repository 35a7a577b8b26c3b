"""The run file: one trained model's outputs. docs/formats.md gives the layout."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

from cpll_core.checks import UNKNOWN, as_candidates, as_matrix, choose, refuse_rows
from cpll_core.conformal.metrics import top1
from cpll_core.data.candidates import KINDS
from cpll_core.errors import InputError
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import atomic_write
from cpll_core.files.versions import check_format
from cpll_core.runs.run import Meta, Run, candidate_kind, check_name, run_path

FORMAT = "cpll-run"
VERSION = 1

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


def write_run(
    folder: Path,
    logits: np.ndarray,
    labels: np.ndarray,
    meta: Meta,
    *,
    candidates: np.ndarray | None = None,
    roles: np.ndarray | None = None,
    ids: Sequence[str] | None = None,
    path: Path | None = None,
) -> Path:
    """Write a run atomically, under its usual name in `folder` or else at `path`."""
    logits = as_matrix(logits, "Outputs")
    refuse_rows(~np.isfinite(logits.max(axis=1)), "of the outputs is NaN or infinite.")
    accuracy = None if np.isnan(measured := top1(logits, labels)) else measured
    meta = meta | {"format": FORMAT, "version": VERSION, "accuracy": accuracy, "step": None}
    _check_meta(meta)
    arrays = {
        "meta": np.frombuffer(json.dumps(meta, allow_nan=False).encode(), np.uint8),
        "gaps": (logits.max(axis=1, keepdims=True) - logits).astype(np.float32),
        "labels": labels.astype(np.int16),
        "candidates": candidates,
        "roles": roles,
        "ids": None if ids is None else np.array(ids, dtype=str),
    }
    path = path or run_path(folder, meta)
    with atomic_write(path) as file:
        present = {name: array for name, array in arrays.items() if array is not None}
        np.savez_compressed(file, allow_pickle=False, **present)
    return path


def dither(rows: int, classes: int) -> np.ndarray:
    """The fixed shift, from −½ to ½ step, of the grid to which a shipped run's value is rounded.

    On one shared grid, labels with close logits would tie, and ties shrink the prediction sets.
    """
    counter = np.arange(rows * classes, dtype=np.uint32).astype(np.uint16)
    return (counter * np.uint16(40503)).reshape(rows, classes) / 2**16 - 0.5  # wraps at 2¹⁶


def _decode(stored: np.ndarray, step: float | None) -> np.ndarray:
    """The N × K logits, from float32 gaps or from the compact encoding of tools/pack.py."""
    if step is None:
        return -stored.astype(np.float64)
    high, low = stored
    codes = (high * np.uint16(256) + low).T.copy()
    return -np.square((codes - dither(*codes.shape)) * (codes > 0) * step)


def _check_meta(meta: Meta) -> None:
    check_format(meta, FORMAT, VERSION)
    for key, types in _REQUIRED.items():
        if not isinstance(meta[key], types):
            raise InputError(f"A run's {key} cannot be {meta[key]!r}.")
    choose("kind of candidates", candidate_kind(meta), KINDS)
    for key in ("dataset", "profile", "method"):
        check_name(key, meta[key])


def _damaged(path: Path, error: Exception) -> InputError:
    cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
    return InputError(f"The run file {path.name} cannot be read: {cause.replace(path.name, 'it')}")


def read_meta(path: Path) -> Meta:
    """A run's record of its training, without its outputs."""
    try:
        meta = json.loads(read_npz(path, ["meta"])["meta"].tobytes())
        _check_meta(meta)
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from error
    return meta


def read_logits(path: Path) -> np.ndarray:
    """The stored logits, N × K, with each row's largest at 0."""
    return _decode(read_npz(path, ["gaps"])["gaps"], read_meta(path)["step"])


def read_run(path: Path | str) -> Run:
    """Read a run that this release or an earlier one wrote."""
    path = Path(path)
    meta = read_meta(path)
    try:
        arrays = read_npz(path)
        probs = softmax(_decode(arrays["gaps"], meta["step"]), axis=1)
        labels = arrays["labels"].astype(np.intp)
        names = tuple(map(str, meta["class_names"]))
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
