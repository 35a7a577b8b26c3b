"""Adding your own method: get a cell's training data, and save your outputs as a run."""

import warnings
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import as_matrix, as_probs, check_epsilon, check_seed
from cpll_core.conformal.metrics import could_be_guessing
from cpll_core.data import dataset_spec, load_dataset, official_order
from cpll_core.data.candidates import long_tail_counts
from cpll_core.data.grid import TrainingCell, draw_cell
from cpll_core.errors import InputError
from cpll_core.files.storage import user_runs_folder
from cpll_core.runs.run import check_name
from cpll_core.runs.run_file import write_run


def _order_of_copy(
    dataset: str, split: str, images: ArrayLike | None, labels: ArrayLike | None
) -> np.ndarray | None:
    """The canonical order of a user's own copy of one split, if they gave one."""
    if images is None and labels is None:
        return None
    if images is None or labels is None:
        raise InputError("Give both images and labels, such as a data set's .data and .targets.")
    return official_order(dataset_spec(dataset), split, np.asarray(images), np.asarray(labels))


def training_cell(
    dataset: str,
    epsilon: float,
    rho: float = 1,
    seed: int = 0,
    *,
    images: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> TrainingCell:
    """The training rows and candidate sets of one cell, as the five methods saw them.

    `.indices` are in canonical order or, given your own copy of the training `images` and
    `labels` (torchvision's `.data` and `.targets`), in that copy's order.
    """
    classes = len(dataset_spec(dataset).class_names)
    order = _order_of_copy(dataset, "train", images, labels)
    if order is None:
        return draw_cell(load_dataset(dataset).y_train, classes, epsilon, rho, seed)
    cell = draw_cell(np.asarray(labels).reshape(-1)[order], classes, epsilon, rho, seed)
    return TrainingCell(order[cell.indices], cell.candidates, cell.labels)


def save_run(
    dataset: str,
    method: str,
    *,
    epsilon: float,
    probs: ArrayLike | None = None,
    logits: ArrayLike | None = None,
    rho: float = 1,
    seed: int = 0,
    profile: str = "custom",
    epochs: int = 0,
    images: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    folder: Path | str | None = None,
) -> Path:
    """Save a model's outputs on the official test images, so that every page shows them.

    Give `probs` or `logits`, rows × K. Rows are in canonical order or, given the test `images` and
    `labels` that they came from, in any. Runs are ranked only against their own `profile`.
    """
    spec = dataset_spec(dataset)
    classes = len(spec.class_names)
    values = _as_logits(probs, logits)
    if values.shape != (spec.rows["test"], classes):
        raise InputError(
            f"{spec.title} needs outputs of shape {spec.rows['test'], classes}, not {values.shape}."
        )
    order = _order_of_copy(dataset, "test", images, labels)
    truth = np.repeat(np.arange(classes), len(values) // classes)
    if order is not None:
        values = values[order]
    elif could_be_guessing(values, truth):
        warnings.warn(
            "These outputs are no better than chance. If their rows are in another order, such as "
            "torchvision's, pass images= and labels= too.",
            stacklevel=2,
        )
    meta = {
        "dataset": spec.name,
        "method": check_name("method", method),
        "profile": check_name("profile", profile),
        "epsilon": check_epsilon(epsilon),
        "rho": float(rho),
        "seed": check_seed(seed),
        "epochs": int(epochs),
        "class_names": list(spec.class_names),
        "train_counts": long_tail_counts(spec.rows["train"] // classes, classes, rho),
        "test_digest": spec.digests["test"],
    }
    return write_run(Path(folder or user_runs_folder()), values, truth, meta)


def _as_logits(probs: ArrayLike | None, logits: ArrayLike | None) -> np.ndarray:
    if probs is not None and logits is None:
        with np.errstate(divide="ignore"):
            return np.log(as_probs(probs))
    if logits is not None and probs is None:
        return as_matrix(logits, "Logits")
    raise InputError("Give either probs or logits.")
