"""The rows that a fit learns from, out of a table of pictures or a .mat file."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from cpll_core.checks import UNKNOWN, refuse_rows
from cpll_core.data import digest
from cpll_core.errors import InputError
from cpll_core.readers.examples.image_folder import read_picture_table, warn_of_rare_classes
from cpll_core.readers.examples.mat import read_mat
from training.data.backbones import Backbone
from training.fitting.embedding import THUMBNAILS, embed_files, open_store, warn_of_skipped


@dataclass(frozen=True, eq=False)
class FitRows:
    """N rows with D features and K classes."""

    features: np.ndarray  # N × D
    candidates: np.ndarray  # N × K; every class, where none was given
    labels: np.ndarray  # (N,), UNKNOWN where there is none
    class_names: tuple[str, ...]
    ids: tuple[str, ...]
    digests: list[str]

    @property
    def groups(self) -> np.ndarray:
        """(N,) numbers from 0. Copies of one row share a number."""
        return pd.factorize(np.array(self.digests))[0]


def vector_digests(vectors: np.ndarray) -> list[str]:
    """What tells each of the float32 rows from any other."""
    return [digest(row)[:32] for row in vectors]


def vector_rows(path: Path, variables: Mapping[str, str] | None) -> FitRows:
    """Every row of a .mat file, whatever split it has."""
    read = read_mat(path, variables)
    digests = vector_digests(read.values)
    return FitRows(
        read.values, read.candidates, read.labels, read.class_names, tuple(read.ids), digests
    )


def picture_rows(
    path: Path, folder: Path, encoding: str | None, backbone: Backbone, device: torch.device
) -> FitRows:
    """A row per picture that the table lists and that can be read. Their thumbnails get cached."""
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Name the table that lists its pictures, with the columns 'file' "
            "and 'candidates'."
        )
    table = read_picture_table(path, folder, encoding)
    names, given_labels, given = table.classes()
    refuse_rows([not name for name in table.ids], "names no file.", table.name_row)

    # A picture can have several rows, such as one per person who labelled it.
    picture, _ = pd.factorize(np.array(table.files, dtype=object))
    first = np.unique(picture, return_index=True)[1]
    candidates = np.zeros((len(first), len(names)), dtype=bool)
    np.logical_or.at(candidates, picture, given)
    labels = np.full(len(first), UNKNOWN)
    np.maximum.at(labels, picture, given_labels)
    differs = (given_labels != UNKNOWN) & (given_labels != labels[picture])
    refuse_rows(differs, "gives a picture another label than a further row does.", table.name_row)
    ids = [table.ids[row] for row in first]
    alike = pd.Series(table.ids).duplicated() & ~pd.Series(picture).duplicated()
    refuse_rows(alike, "names a file that differs from another in spaces only.", table.name_row)
    if repeated := np.sum(np.bincount(picture) > 1):
        message = f"{repeated:,} pictures have several rows, whose candidates are joined."
        warnings.warn(message, stacklevel=2)
    warn_of_rare_classes(names, candidates)
    if blank := np.sum(~candidates.any(axis=1)):
        message = f"{blank:,} pictures have no candidates, so every class counts as one."
        warnings.warn(message, stacklevel=2)
    candidates[~candidates.any(axis=1)] = True

    with open_store(THUMBNAILS) as thumbnails:
        embedded = embed_files([table.files[row] for row in first], backbone, device, thumbnails)
    warn_of_skipped(ids, embedded.skipped)
    kept = embedded.rows
    kept_ids = tuple(ids[row] for row in kept)
    return FitRows(
        embedded.features, candidates[kept], labels[kept], names, kept_ids, embedded.digests
    )
