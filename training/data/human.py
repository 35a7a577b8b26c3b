"""CIFAR-10N (Wei et al. 2022): three people's labels for each CIFAR-10 training image."""

import numpy as np
import torch

from cpll_core.data.candidates import singletons
from cpll_core.data.human import (
    TRAINING_LABELS,
    download_human,
    human_file,
    human_path,
    to_canonical,
)

CLASSES = 10
ANSWERS = ("random_label1", "random_label2", "random_label3")
# The file is a pickle of NumPy arrays. After its checksum has been checked, torch's restricted
# loader reads it, and may call nothing but what is listed here.
REBUILD_ARRAY = np.empty(0).__reduce__()[0]  # the function that a pickled array names
ARRAY_PARTS: list = [
    REBUILD_ARRAY,
    (REBUILD_ARRAY, "numpy.core.multiarray._reconstruct"),  # its name before NumPy 2
    np.ndarray,
    np.dtype,
    np.dtypes.Int64DType,
]


def human_candidates() -> np.ndarray:
    """The union of the three answers: 50,000 × 10, in canonical order. Downloads on first use."""
    if not human_path(TRAINING_LABELS).exists():
        download_human(TRAINING_LABELS)
    with torch.serialization.safe_globals(ARRAY_PARTS):
        labels = torch.load(human_file(TRAINING_LABELS), weights_only=True)
    union = np.any([singletons(labels[answer], CLASSES) for answer in ANSWERS], axis=0)
    return to_canonical(union, "train")
