"""How a run stores its logits: as gaps below each row's largest, in float32 or compactly."""

import numpy as np

from cpll_core.errors import InputError


def _offsets(rows: int, classes: int) -> np.ndarray:
    """A fixed shift of each value's grid, from −½ to ½ step (subtractive dither).

    On one shared grid, labels with close logits would tie, and ties shrink Eq. 6's sets.
    """
    counter = np.arange(rows * classes, dtype=np.uint32).astype(np.uint16)
    return (counter * np.uint16(40503)).reshape(rows, classes) / 2**16 - 0.5  # wraps at 2¹⁶


def _compact(gaps: np.ndarray, step: float) -> np.ndarray:
    """Whole steps of √gap, as byte planes, which compress better than interleaved bytes."""
    codes = np.rint(np.sqrt(gaps) / step + _offsets(*gaps.shape)).clip(min=1)
    codes[np.arange(len(gaps)), gaps.argmin(axis=1)] = 0  # only the top label, so top-1 is kept
    if not codes.max() < 2**16:
        raise InputError("These outputs span too wide a range for the compact encoding.")
    planes = np.stack(np.divmod(codes.astype(np.uint16), 256)).astype(np.uint8)
    return np.ascontiguousarray(planes.transpose(0, 2, 1))


def encode(logits: np.ndarray, step: float | None) -> np.ndarray:
    """N × K logits as N × K float32 gaps or, given `step`, as 2 × K × N bytes."""
    gaps = logits.max(axis=1, keepdims=True) - logits
    return gaps.astype(np.float32) if step is None else _compact(gaps, step)


def decode(stored: np.ndarray, step: float | None) -> np.ndarray:
    """The N × K logits behind what `encode` returned, with each row's largest at 0."""
    if step is None:
        return -stored.astype(np.float64)
    high, low = stored
    codes = (high * np.uint16(256) + low).T.copy()
    return -np.square((codes - _offsets(*codes.shape)) * (codes > 0) * step)
