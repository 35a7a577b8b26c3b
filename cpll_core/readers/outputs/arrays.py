"""Outputs from an .npz file."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from cpll_core.checks import as_logits, as_mask, row_index
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.npz import array_shapes, read_npz
from cpll_core.readers.candidates import labels_in_cells
from cpll_core.readers.labels import LabelReader
from cpll_core.readers.outputs.rounding import read_probs
from cpll_core.readers.outputs.split import read_split
from cpll_core.readers.tables.table import text_of
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.run_file import read_run

KEYS = ("probs", "logits", "candidates", "labels", "class_names", "split", "ids")


def _probabilities(arrays: dict[str, np.ndarray]) -> tuple[np.ndarray, int | None, list[str]]:
    if "probs" in arrays:
        return read_probs(arrays["probs"])
    return softmax(as_logits(arrays["logits"]), axis=1), None, []


def array_texts(arrays: dict[str, np.ndarray], key: str, count: int) -> list[str]:
    """The `count` values of one array as text. They are empty if there is no such array."""
    if key not in arrays:
        return [""] * count
    values = arrays[key]
    if values.shape not in ((count,), (count, 1)):
        raise InputError(
            f"'{key}' needs {count} values in one dimension; its shape is {values.shape}."
        )
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    return [text_of(value) for value in values.reshape(-1).tolist()]


def read_array_outputs(path: Path, label_base: int | None) -> Outputs:
    """Read an .npz of arrays, or a run file."""
    shapes = array_shapes(path)
    if {"meta", "gaps"} <= shapes.keys():
        return read_run(path)
    shape = shapes.get("probs", shapes.get("logits"))
    if shape is None:
        raise InputError(
            f"{path.name} needs 'probs' or 'logits'; it has {', '.join(shapes) or 'nothing'}."
        )
    if len(shape) == 2:
        limits.check_shape(*shape)
    arrays = read_npz(path, KEYS)
    probs, decimals, warnings = _probabilities(arrays)
    rows, classes = probs.shape
    has_names = "class_names" in arrays
    names = (
        array_texts(arrays, "class_names", classes) if has_names else list(map(str, range(classes)))
    )
    mask = None
    if "candidates" in arrays and arrays["candidates"].dtype.kind not in "US":
        mask = as_mask(arrays.pop("candidates"), probs.shape)
    is_numeric = "labels" in arrays and arrays["labels"].dtype.kind in "iuf"
    reader = LabelReader(names, row_index, label_base, has_names, is_numeric)
    found = labels_in_cells(
        reader, array_texts(arrays, "labels", rows), array_texts(arrays, "candidates", rows)
    )
    candidates = mask if mask is not None and mask.any() else found.candidates
    notes = list(found.notes)
    if unused := [key for key in shapes if key not in KEYS]:
        notes.append(f"Ignored arrays: {', '.join(unused)}.")
    return Outputs(
        probs=probs,
        labels=found.labels,
        class_names=tuple(names),
        candidates=candidates,
        roles=read_split(array_texts(arrays, "split", rows), row_index),
        ids=tuple(array_texts(arrays, "ids", rows)) if "ids" in arrays else None,
        notes=tuple(notes),
        warnings=tuple(warnings),
        decimals=decimals,
    )
