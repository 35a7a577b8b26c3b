"""Sorting steps that dominate the debiased rules, done faster than NumPy's general ones."""

import numpy as np


def sort_with_order(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted float64 values and their argsort, in about two thirds of argsort's time.

    NumPy sorts plain integers far faster than it argsorts. So each value's lowest bits give way
    to its index, and a last pass over the almost sorted result settles what those bits decide.
    """
    index_mask = (1 << len(values).bit_length()) - 1
    bits = values.view(np.int64)
    keys = (bits >> 63) & np.iinfo(np.int64).max  # as integers, negative floats sort backwards
    keys ^= bits
    keys &= ~index_mask
    keys |= np.arange(len(values))
    keys.sort()
    keys &= index_mask
    ordered = values[keys]
    if (ordered[1:] < ordered[:-1]).any():
        repair = np.argsort(ordered, kind="stable")
        return ordered[repair], keys[repair]
    return ordered, keys


def likeliest_first(mask: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A rows × K mask, rearranged by each row's classes from the least likely to the likeliest."""
    return mask.ravel()[order + np.arange(0, mask.size, mask.shape[1])[:, None]][:, ::-1]


def group_ends(ordered: np.ndarray) -> np.ndarray | slice:
    """An index that gives each of the sorted values the last position of its ties."""
    differs = ordered[1:] != ordered[:-1]
    if differs.all():
        return slice(None)
    ends = np.append(np.flatnonzero(differs), len(differs))
    return np.repeat(ends, np.diff(ends, prepend=-1))
