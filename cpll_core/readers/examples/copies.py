"""Grouping the re-saved and resized copies of a picture, which a digest of the file tells apart.

Pictures are compared by their colours at 16 × 16 pixels. A backbone's features do not serve:
JPEG artefacts can move them further than the distance between two pictures of one class.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

FINGERPRINT_SIDE = 16
# Two fingerprints are of one picture if they pass both limits. Copies at JPEG quality 40 or three
# quarters of the size stay within them, and distinct Fashion-MNIST pictures do not.
LEAST_CORRELATION = 0.995
LARGEST_DIFFERENCE = 24  # in any one value, of 255
# A group that is larger than both of these is no set of copies, but pictures of a fixed scene.
MOST_COPIES = 20
LARGEST_SHARE = 0.1
BLOCK_ROWS = 256


def fingerprint(picture: Image.Image) -> bytes:
    """An RGB picture's 768 values at 16 × 16 pixels."""
    size = (FINGERPRINT_SIDE, FINGERPRINT_SIDE)
    return picture.resize(size, Image.Resampling.BILINEAR).tobytes()


def _similar_groups(values: np.ndarray) -> np.ndarray:
    """Join the N × 768 fingerprints that pass both limits, directly or through others."""
    unit = values.astype(np.float32) - values.mean(axis=1, keepdims=True, dtype=np.float32)
    unit /= np.maximum(np.linalg.norm(unit, axis=1, keepdims=True), 1e-6)
    groups = np.arange(len(values))
    for start in range(0, len(values), BLOCK_ROWS):
        correlations = unit[start : start + BLOCK_ROWS] @ unit[: start + BLOCK_ROWS].T
        pairs = []
        for row, alike in enumerate(correlations >= LEAST_CORRELATION, start):
            others = np.flatnonzero(alike[:row])
            close = np.abs(values[others] - values[row]).max(axis=1) <= LARGEST_DIFFERENCE
            pairs += [(groups[row], other) for other in np.unique(groups[others[close]])]
        if pairs:
            links = coo_array((np.ones(len(pairs)), np.transpose(pairs)), (len(values),) * 2)
            groups = connected_components(links, directed=False)[1][groups]
    return groups


def group_copies(fingerprints: Sequence[bytes]) -> np.ndarray:
    """A group number from 0 for each of N pictures. Near copies share a number."""
    which, distinct = pd.factorize(np.array(fingerprints, dtype=object))
    values = np.stack([np.frombuffer(each, np.uint8) for each in distinct]).astype(np.int16)
    groups = _similar_groups(values)
    is_scene = np.bincount(groups)[groups] > max(MOST_COPIES, LARGEST_SHARE * len(groups))
    if is_scene.any():
        warnings.warn(
            f"{is_scene[which].sum():,} pictures look nearly the same, as from a fixed camera, so "
            "re-saved copies among them cannot be found. Remove any such copies yourself: they "
            "make the model look better than it is.",
            stacklevel=2,
        )
        groups = np.where(is_scene, -1 - np.arange(len(groups)), groups)
    return pd.factorize(groups[which])[0]
