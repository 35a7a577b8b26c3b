"""Adding your own method: get a cell's training data, and save your outputs as a run."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import as_logits, as_probs, check_epsilon, check_seed, choose
from cpll_core.conformal.metrics import could_be_guessing
from cpll_core.data.candidates import drawn_kind, long_tail_counts
from cpll_core.data.grid import SHIPPED_TITLES, TrainingCell, draw_cell
from cpll_core.data.human import HUMAN_DATASET, to_canonical
from cpll_core.data.registry import DATASETS, dataset_spec
from cpll_core.data.resemblance import resemblance
from cpll_core.data.store import official_order
from cpll_core.errors import InputError
from cpll_core.files.storage import keep_copy, user_runs_folder
from cpll_core.readers.examples.training_data import (
    Examples,
    held_out_roles,
    own_name,
    read_examples,
)
from cpll_core.runs.run import Meta, check_name, run_path
from cpll_core.runs.run_file import read_meta, write_run


def _own_examples(
    dataset: str | Path, images: ArrayLike | Path | None, variables: Mapping[str, str] | None
) -> Examples | None:
    """The examples in a user's file, or None for the name of a built-in data set."""
    path = Path(dataset).expanduser()
    if str(dataset).strip().lower() in DATASETS or not path.suffix:
        return None
    folder = Path(images) if isinstance(images, str | Path) else None
    return read_examples(path, folder, variables=variables)


def _required_epsilon(epsilon: float | None) -> float:
    if epsilon is None:
        raise InputError("A built-in data set needs the epsilon of its candidates.")
    return check_epsilon(epsilon)


def _order_of_copy(
    dataset: str, split: str, images: ArrayLike | Path | None, labels: ArrayLike | None
) -> np.ndarray | None:
    """The canonical order of a user's own copy of one split, if they gave one."""
    if images is None and labels is None:
        return None
    if images is None or labels is None:
        raise InputError("Give both images and labels, such as a data set's .data and .targets.")
    return official_order(dataset_spec(dataset), split, np.asarray(images), np.asarray(labels))


def training_cell(
    dataset: str | Path,
    epsilon: float | None = None,
    rho: float = 1,
    seed: int = 0,
    *,
    images: ArrayLike | Path | None = None,
    labels: ArrayLike | None = None,
    candidates: str = "uniform",
    variables: Mapping[str, str] | None = None,
) -> TrainingCell:
    """The training rows and candidate sets of one cell, as the five methods saw them.

    Args:
        dataset: "cifar10", "cifar100" or "fashion-mnist"; or a .mat file or table of images.
        epsilon: the chance that each false label is a candidate. Files bring their own.
        rho: the ratio of the largest class to the smallest, in a built-in data set.
        seed: fixes the rows and the candidates.
        images, labels: your own copy of a built-in training set, such as torchvision's `.data`
            and `.targets`, to get `.indices` in its order and not in canonical order. For a
            table of images, `images` is their folder.
        candidates: how they are drawn: "uniform", "instance" or "noisy".
        variables: the names of "data", "candidates" and "labels" in a .mat file.

    Returns:
        A record with `indices` (n,), `candidates` (n × K, boolean) and `labels` (n,). For a file,
        it also has `values`, with every row's vector or picture, and the rows `held_out`.

    >>> cell = training_cell("cifar10", epsilon=0.3)
    >>> cell.indices.shape, cell.candidates.shape
    ((50000,), (50000, 10))
    """
    if examples := _own_examples(dataset, images, variables):
        train, held = examples.split(seed)
        known = (examples.candidates[train], examples.labels[train])
        return TrainingCell(train, *known, examples.values, held)
    spec = dataset_spec(str(dataset))
    classes = len(spec.class_names)
    order = _order_of_copy(spec.name, "train", images, labels)
    truth = np.repeat(np.arange(classes), spec.rows["train"] // classes)
    scores = resemblance(spec.name, "train") if drawn_kind(candidates).needs_resemblance else None
    cell = draw_cell(truth, classes, _required_epsilon(epsilon), rho, seed, candidates, scores)
    return (
        cell if order is None else TrainingCell(order[cell.indices], cell.candidates, cell.labels)
    )


def save_run(
    dataset: str | Path,
    method: str,
    *,
    epsilon: float | None = None,
    probs: ArrayLike | None = None,
    logits: ArrayLike | None = None,
    rho: float = 1,
    seed: int = 0,
    profile: str = "custom",
    epochs: int = 0,
    images: ArrayLike | Path | None = None,
    labels: ArrayLike | None = None,
    folder: Path | str | None = None,
    order: str = "canonical",
    candidates: str = "uniform",
    name: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> Path:
    """Save a model's outputs on N rows and K classes, so that every page shows them.

    Args:
        dataset: a built-in data set, whose test images are the rows; or a file as for
            `training_cell`, whose `held_out` rows are.
        method: your method's name, of up to 64 letters, digits and . _ + -
        probs, logits: give one of them, N × K.
        epsilon, rho, seed, candidates, variables: as given to `training_cell`.
        profile: the kind of network. Leaderboards rank a run within its own profile.
        epochs: how long it trained, if that is known.
        images, labels: your own copy of the test set, if the rows are in its order. For a table
            of images, `images` is their folder.
        folder: where to save it, by default the folder of your runs.
        order: of the rows: "canonical" or, for CIFAR-10, torchvision's "official" one.
        name: for a file, the data set's name, as in `cpll-train run --dataset`.

    Returns:
        The run file's path. Saving the same run again replaces it, but a run of `cpll-train` or
        one on other data is never replaced.
    """
    values = _as_logits(probs, logits)
    target = Path(folder or user_runs_folder())
    meta: Meta = {
        "method": check_name("method", method),
        "name": SHIPPED_TITLES.get(method.strip().lower(), method.strip()),
        "profile": check_name("profile", profile),
        "seed": check_seed(seed),
        "epochs": int(epochs),
    }
    if examples := _own_examples(dataset, images, variables):
        meta["dataset"] = own_name(Path(dataset), name)
        return _save_on_own_data(target, values, meta, examples)
    spec = dataset_spec(str(dataset))
    classes = len(spec.class_names)
    _check_shape(values, (spec.rows["test"], classes), spec.title)
    if choose("order", order, {"canonical": False, "official": True}):
        if spec.name != HUMAN_DATASET:
            raise InputError(f"For {spec.title}'s official order, pass images= and labels=.")
        values = to_canonical(values, "test")
    elif (rows := _order_of_copy(spec.name, "test", images, labels)) is not None:
        values = values[rows]
    meta |= {
        "dataset": spec.name,
        "epsilon": _required_epsilon(epsilon),
        "rho": float(rho),
        "candidates": drawn_kind(candidates).name,
        "class_names": list(spec.class_names),
        "train_counts": long_tail_counts(spec.rows["train"] // classes, classes, rho),
        "test_digest": spec.digests["test"],
    }
    truth = np.repeat(np.arange(classes), len(values) // classes)
    _check_before_saving(target, values, truth, meta)
    return write_run(target, values, truth, meta)


def _save_on_own_data(folder: Path, values: np.ndarray, meta: Meta, examples: Examples) -> Path:
    train, held = examples.split(meta["seed"])
    _check_shape(values, examples.candidates[held].shape, "The held-out part")
    meta = meta | {
        "epsilon": None,
        "rho": 1,
        "class_names": list(examples.class_names),
        "train_counts": examples.class_counts(train).tolist(),
        "data_digest": examples.digest,
    }
    _check_before_saving(folder, values, examples.labels[held], meta)
    return write_run(
        folder,
        values,
        examples.labels[held],
        meta,
        candidates=examples.candidates[held],
        roles=held_out_roles(len(held)),
        ids=[examples.ids[row] for row in held],
    )


def _check_shape(values: np.ndarray, shape: tuple[int, ...], what: str) -> None:
    if values.shape != shape:
        raise InputError(f"{what} needs outputs of shape {shape}, not {values.shape}.")


def _keep_earlier_run(path: Path, meta: Meta) -> None:
    """Move or copy the run at this path, unless the new run is a later version of it."""
    try:
        earlier = read_meta(path)
    except InputError:
        keep_copy(path)
        return
    if (digest := earlier.get("data_digest")) != meta.get("data_digest"):
        # The catalogue lists it under a longer name, as it does all runs on an earlier file.
        moved = path.with_suffix(f".{str(digest)[:12]}.npz")
        if moved.exists():
            keep_copy(moved)
        path.replace(moved)
    elif "settings" in earlier:
        raise InputError(
            f"{path} was trained by cpll-train, so it stays as it is. Give yours another method "
            "name or profile."
        )
    elif (name := earlier.get("name", meta["name"])) != meta["name"]:
        warnings.warn(
            f"'{meta['name']}' replaces the run of '{name}', since the names differ only in "
            f"capitals. That run is kept as {keep_copy(path)}.",
            stacklevel=4,
        )


def _check_before_saving(folder: Path, values: np.ndarray, labels: np.ndarray, meta: Meta) -> None:
    if (path := run_path(folder, meta)).exists():
        _keep_earlier_run(path, meta)
    if could_be_guessing(values, labels):
        warnings.warn(
            "These outputs are no better than chance. Are their rows in another order? For "
            'torchvision\'s, pass images= and labels=, or order="official".',
            stacklevel=3,
        )


def _as_logits(probs: ArrayLike | None, logits: ArrayLike | None) -> np.ndarray:
    if probs is not None and logits is None:
        with np.errstate(divide="ignore"):
            return np.log(as_probs(probs))
    if logits is not None and probs is None:
        return as_logits(logits)
    raise InputError("Give either probs or logits.")
