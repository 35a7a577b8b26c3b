"""Which labels resemble an image, according to a reference model that is not a PLL method.

`python -m tools.reference` fits that model. Its outputs are shipped as two small matrices of
integers, whose product is exact, so that every machine ranks the labels in the same order.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np

from cpll_core.files.npz import read_npz
from cpll_core.files.storage import shipped_folder


def reference_path(dataset: str) -> Path:
    """The shipped outputs of a built-in data set's reference model."""
    return shipped_folder() / "reference" / f"{dataset}.npz"


@lru_cache(maxsize=2)
def resemblance(dataset: str, split: str) -> np.ndarray:
    """Rows × K scores for the "train" or "test" images in canonical order. Higher is more alike."""
    factors = read_npz(reference_path(dataset), [split, "classes"])
    return factors[split].astype(float) @ factors["classes"].astype(float)
