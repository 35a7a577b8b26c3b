"""The sorts that take most of the debiased rules' time, done faster than by NumPy's argsort."""

from functools import cached_property

import numpy as np


class Ascending:
    """The `order` that sorts some float64 values, found in about half of argsort's time.

    NumPy sorts plain integers far faster than it argsorts. So each value is read as an integer, and
    its lowest bits are replaced by its index. The few values that differ only in those bits are
    sorted again. The values themselves are never rearranged, which would take as long as the sort.
    """

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        index_bits = len(values).bit_length()
        index_mask = (1 << index_bits) - 1
        bits = values.view(np.int64)
        # A float is a sign and a magnitude. As a signed integer, that sorts as the float does.
        keys = bits & (np.iinfo(np.int64).max - index_mask)
        np.negative(keys, out=keys, where=bits < 0)
        keys |= np.arange(len(values), dtype=np.min_scalar_type(-len(values)))
        keys.sort()
        self.order = keys & index_mask
        keys >>= index_bits
        # A mask stays fast on rounded probabilities, where nearly all values are undecided.
        is_undecided = np.append(keys[1:] == keys[:-1], False)
        is_undecided[1:] |= is_undecided[:-1]
        undecided = np.flatnonzero(is_undecided)
        places = self.order[undecided]
        places = places[np.argsort(values[places], kind="stable")]
        self.order[undecided] = places
        self._tied_with_next = undecided[:-1][values[places[1:]] == values[places[:-1]]]

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The values at some positions of the sorted order."""
        return self.values[self.order[positions]]

    def count_up_to(self, limits: np.ndarray) -> np.ndarray:
        """For each limit, how many values are at most that."""
        return np.searchsorted(self.values, limits, "right", sorter=self.order)

    def count_equal(self, targets: np.ndarray) -> np.ndarray:
        """For each target, how many values equal it."""
        below = np.searchsorted(self.values, targets, "left", sorter=self.order)
        return self.count_up_to(targets) - below

    @cached_property
    def group_ends(self) -> np.ndarray | slice:
        """An index that gives each sorted position the last position of its ties."""
        if not len(self._tied_with_next):
            return slice(None)
        ends = np.delete(np.arange(len(self.values)), self._tied_with_next)
        return np.repeat(ends, np.diff(ends, prepend=-1))


def order_in_rows(probs: np.ndarray) -> np.ndarray:
    """Each row's argsort of rows × K float64 probabilities, by sorting as `Ascending` does."""
    class_bits = probs.shape[1].bit_length()
    keys = np.ascontiguousarray(probs).view(np.int64) & ~((1 << class_bits) - 1)
    keys |= np.arange(probs.shape[1])
    keys.sort(axis=1)
    order = keys & ((1 << class_bits) - 1)
    keys >>= class_bits
    undecided = (keys[:, 1:] == keys[:, :-1]).any(axis=1)
    order[undecided] = np.argsort(probs[undecided], axis=1)
    return order


def likeliest_first(mask: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A rows × K mask, rearranged by each row's classes from the least likely to the likeliest."""
    return mask.take(order + np.arange(0, mask.size, mask.shape[1])[:, None])[:, ::-1]
