"""The rows that a fit learns from, made from a user's pictures or features."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from cpll_core.data.store import digest
from cpll_core.readers.examples.copies import group_copies
from cpll_core.readers.examples.picture_table import LabelledPictures
from cpll_core.readers.examples.training_data import LabelledFeatures
from training.data.backbones import Backbone
from training.fitting.embedding import THUMBNAILS, embed_files, fingerprint_key, open_store


@dataclass(frozen=True, eq=False)
class FitRows:
    """N rows with D features and K classes."""

    features: np.ndarray  # N × D
    candidates: np.ndarray  # N × K; every class, where none was given
    labels: np.ndarray  # (N,), UNKNOWN where there is none
    class_names: tuple[str, ...]
    ids: tuple[str, ...]
    digests: list[str]
    groups: np.ndarray  # (N,) numbers from 0; copies and near copies share one
    about: dict[str, Any]  # how they were read, for the record
    thumbnail_keys: Sequence[str] = ()


def vector_digests(vectors: np.ndarray) -> list[str]:
    """A digest of each of the float32 rows."""
    return [digest(row)[:32] for row in vectors]


def feature_rows(read: LabelledFeatures) -> FitRows:
    """Every row of a file of features, whatever split it has."""
    digests = vector_digests(read.features.values)
    return FitRows(
        features=read.features.values,
        candidates=np.asarray(read.labels.candidates),
        labels=read.labels.labels,
        class_names=read.labels.class_names,
        ids=tuple(read.features.ids),
        digests=digests,
        groups=pd.factorize(np.array(digests))[0],
        about={"columns": read.features.columns},
    )


def picture_rows(read: LabelledPictures, backbone: Backbone, device: torch.device) -> FitRows:
    """A row for each picture that can be read. Their thumbnails are cached."""
    with open_store(THUMBNAILS) as thumbnails:
        embedded = embed_files(read.files, backbone, device, thumbnails=thumbnails)
        groups = group_copies([thumbnails[fingerprint_key(key)] for key in embedded.keys])
    return FitRows(
        features=embedded.features,
        candidates=np.asarray(read.labels.candidates)[embedded.rows],
        labels=read.labels.labels[embedded.rows],
        class_names=read.labels.class_names,
        ids=tuple(read.ids[row] for row in embedded.rows),
        digests=embedded.digests,
        groups=groups,
        about={
            "features": backbone.cache_name,
            "recipe": asdict(embedded.recipe),
            "skipped": embedded.skipped,
        },
        thumbnail_keys=embedded.keys,
    )
