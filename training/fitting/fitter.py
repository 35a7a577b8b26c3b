"""Fitting a model to a user's rows, and keeping it in a folder."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from cpll_core.checks import UNKNOWN, choose
from cpll_core.errors import InputError
from cpll_core.files.storage import check_writable
from cpll_core.models.folder_writing import earlier_fit, write_folder
from cpll_core.readers.examples.picture_table import LabelledPictures, VoteReading
from cpll_core.readers.examples.training_data import read_training_data
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.label_free import approximated_accuracy, covering_rate
from training.data.backbones import BACKBONES
from training.data.scaling import Matrix
from training.fitting.embedding import THUMBNAILS, open_store
from training.fitting.folds import FOLDS, adapt_to_features, cross_fit, draw_folds, is_informative
from training.fitting.heads import Head, as_head, pack_heads
from training.fitting.model import Model, load_model
from training.fitting.rows import feature_rows, picture_rows
from training.fitting.teaching import plan_labels
from training.fitting.trainer import Trainer
from training.jobs.lookup import NamedMethod, find_method
from training.jobs.overrides import all_values
from training.recipe import USUAL_BACKBONE, USUAL_METHOD, Overrides

LEAST_AGREEMENT = 0.97


def _quality(probs: np.ndarray, candidates: np.ndarray) -> dict[str, float]:
    """Criteria that need no true label, on the rows whose candidates rule out some class."""
    informative = is_informative(candidates)
    given = candidates[informative]
    logits = np.log(np.maximum(probs[informative], np.finfo(float).tiny))
    return {
        "covering_rate": covering_rate(logits, given),
        "constant_covering_rate": float(given.mean(axis=0).max()),
        "approximated_accuracy": approximated_accuracy(logits, given),
    }


def _fit_heads(
    trainer: Trainer, features: np.ndarray, candidates: np.ndarray, folds: np.ndarray
) -> tuple[list[Head], np.ndarray]:
    """A head for each fold, and the N × K held-out probabilities."""
    agreements = []

    def train_head(seen: Matrix, their_candidates: np.ndarray, fold: int) -> Head:
        network = trainer.train(seen, their_candidates, fold)
        head = as_head(network, seen)
        agreements.append(np.mean(head.probs(seen).argmax(1) == network.probs(seen).argmax(1)))
        return head

    fitted = cross_fit(train_head, features, candidates, folds)
    if np.mean(agreements) < LEAST_AGREEMENT:
        warnings.warn(
            f"The folder keeps plain layers, which give {trainer.method.title}'s own top label on "
            f"only {np.mean(agreements):.0%} of the training rows. All figures and sets come from "
            "those layers.",
            stacklevel=3,
        )
    return fitted


def fit(
    data: Path | str,
    out: Path | str,
    *,
    method: str | NamedMethod = USUAL_METHOD,
    backbone: str | None = None,
    images: Path | str | None = None,
    annotations: Sequence[Path | str] = (),
    min_votes: int = 1,
    votes: VoteOptions | None = None,
    corrections: Path | str | None = None,
    labels_are_random: bool = False,
    settings: Overrides | None = None,
    variables: Mapping[str, str] | None = None,
    encoding: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    """Cross-fit a model to ambiguously labelled rows, and keep it in a folder.

    Args:
        data: a table of pictures and their candidates, a labelling tool's export, or a table,
            .npz file or .mat file of features and candidates.
        out: the model's folder. Fitting into it again keeps its verified labels.
        method: a method's name, or `file.py:Class`.
        backbone: the network that turns pictures into features. By default it is that of the
            folder's earlier fit, or else "dinov2-s".
        images: the folder of the pictures, by default the table's own.
        annotations: further files of votes, if `data` holds votes.
        min_votes: the votes that make a label a candidate.
        votes: how to read the files of votes, where their titles do not say.
        corrections: a table of ids and true labels to train on, such as that of `cpll narrow`.
        labels_are_random: whether the true labels in `data` are of a random sample of its rows.
            They then calibrate the model, and do not train it.
        settings: values for any of the method's settings, by name.
        variables: the names of the "data", "candidates" and "labels" in an .npz or .mat file.
        encoding: that of a table that is not Unicode.
        seed: fixes the folds and the training.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".
    """
    data = Path(data).expanduser()
    out = Path(out).expanduser()
    trainer = Trainer.checked(find_method(method), settings, seed, device)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. A model is kept in a folder, so choose another name.")
    earlier = earlier_fit(out)
    usual = (earlier.about.get("backbone") if earlier else None) or USUAL_BACKBONE
    backbone_name = choose("backbone", backbone or usual, {key: key for key in BACKBONES})
    check_writable(out if out.exists() else out.resolve().parent)

    folder = Path(images).expanduser() if images else None
    batches = tuple(Path(path).expanduser() for path in annotations)
    counting = VoteReading(batches, min_votes, votes or VoteOptions())
    read = read_training_data(data, folder, variables, encoding, votes=counting)
    has_pictures = isinstance(read, LabelledPictures)
    if isinstance(read, LabelledPictures):
        rows = picture_rows(read, BACKBONES[backbone_name], trainer.device)
    elif backbone:
        raise InputError(
            f"--backbone would have no effect: {data.name} has features, not pictures."
        )
    else:
        rows = feature_rows(read)
    given = Path(corrections) if corrections else None
    plan = plan_labels(rows, out, earlier, given, labels_are_random, encoding)
    candidates = plan.candidates(rows.candidates)
    folds = draw_folds(rows.groups, candidates, trainer.seed)
    if not has_pictures:  # the usual scaling is known to suit a backbone's features
        trainer = adapt_to_features(trainer, rows.features, candidates, folds)
    heads, probs = _fit_heads(trainer, rows.features, candidates, folds)

    about = rows.about | {
        "method": trainer.method.title,
        "backbone": backbone_name if has_pictures else None,
        "folds": FOLDS,
        "seed": trainer.seed,
        "settings": all_values(trainer.method.method_type, trainer.settings(probs.shape[1])),
        "scaling": asdict(trainer.rule),
        "quality": _quality(probs, rows.candidates),
        "withheld_labels": plan.withheld,
    }
    held_out = Outputs(
        probs=probs,
        labels=plan.calibrating,
        other_labels=plan.other_labels,
        class_names=rows.class_names,
        candidates=rows.candidates,
        roles=plan.roles,
        ids=rows.ids,
    )
    with open_store(THUMBNAILS) as store:
        write_folder(
            out,
            held_out,
            thumbnails=(store[key] for key in rows.thumbnail_keys) if has_pictures else None,
            weights=pack_heads(heads),
            about=about,
            used_in_training=plan.training != UNKNOWN,
            digests=rows.digests,
            groups=rows.groups,
            corrections=plan.new_corrections,
        )
    return load_model(out)
