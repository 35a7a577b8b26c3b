"""The uniform random number u that the randomized scores use for each row.

It is a hash of the seed, the row's probabilities and its id, so a row gets the same set in any
batch. Equal rows with the same u would all be hits or all be misses, so a row that repeats an
earlier one of its batch also has its position hashed.
"""

import zlib

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.errors import InputError

Ids = ArrayLike | None

# A model's batch size can change the last bits of its outputs, so only the leading bits of the few
# largest probabilities are hashed.
HASHED_LABELS = 4
HASHED_BITS = 14


def distinct_ids(probs: np.ndarray, ids: Ids) -> np.ndarray:
    """A text for each row of rows × K `probs`: its id, and its position if it repeats a row."""
    texts = np.full(len(probs), "", dtype=object)
    if ids is not None:
        if np.shape(ids) != (len(probs),):
            raise InputError(f"ids needs {len(probs)} values, one per row, not {np.shape(ids)}.")
        texts[:] = [str(name) for name in np.asarray(ids, dtype=object)]
    may_repeat = pd.DataFrame({"top": probs.max(axis=1), "id": texts}).duplicated(keep=False)
    suspects = np.flatnonzero(may_repeat)
    repeats = suspects[pd.DataFrame(probs[suspects]).assign(id=texts[suspects]).duplicated()]
    texts[repeats] = [f"{texts[row]}, repeated in row {row}" for row in repeats]
    return texts


def uniform_draws(ascending: np.ndarray, ids: np.ndarray, seed: int, role: str) -> np.ndarray:
    """u, rows × 1, from probabilities sorted upwards within each row and their `distinct_ids`."""
    likeliest = np.ascontiguousarray(ascending[:, -HASHED_LABELS:]).view(np.uint64)
    dropped = 52 - HASHED_BITS  # of a float64's fraction
    rounded = (likeliest + 2 ** (dropped - 1)) >> dropped
    hashed = pd.util.hash_array(ids) ^ np.uint64(zlib.crc32(f"{seed} {role}".encode()))
    for column in rounded.T:
        hashed = pd.util.hash_array(hashed ^ column)
    return (hashed >> 11)[:, None] / 2**53
