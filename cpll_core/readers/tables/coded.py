"""A column of text as its distinct values and a code per row, so that each is looked at once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

# What Python's `split` takes for a space, but for the plain one
_OTHER_SPACE = r"[\t-\r\x1c-\x1f\x{85}]|[^\PZ ]"
FIRST_CELLS = 1000  # show whether a column repeats itself in runs


def as_arrow(texts: Sequence[str]) -> pyarrow.Array:
    """Texts as an Arrow array."""
    return pyarrow.array(texts, pyarrow.large_string())


def has_byte(texts: pyarrow.Array, test: Callable[[np.ndarray], np.ndarray]) -> bool:
    """Whether any byte of the texts may pass the test. It is far quicker than a search of each."""
    content = texts.buffers()[2]
    return content is not None and bool(test(np.frombuffer(content, np.int8)).any())


@dataclass(frozen=True, eq=False)
class Coded:
    """N cells. The texts are distinct, in the order of their first rows, and all occur."""

    codes: np.ndarray  # (N,), positions in `distinct`
    distinct: pyarrow.Array

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Coded":
        """From one text per row."""
        return cls.of_arrow(as_arrow(list(cells)))

    @classmethod
    def of_arrow(cls, cells: pyarrow.Array) -> "Coded":
        """From an Arrow array of text with no nulls."""
        first = cells[:FIRST_CELLS]
        if len(cells) > FIRST_CELLS > 2 * len(pyarrow.compute.run_end_encode(first).values):
            runs = pyarrow.compute.run_end_encode(cells)  # such as an id over its votes
            once = cls.of_arrow(runs.values)
            return cls(once.codes.repeat(np.diff(runs.run_ends, prepend=0)), once.distinct)
        encoded = cells.dictionary_encode()
        return cls(encoded.indices.to_numpy(), encoded.dictionary.cast(pyarrow.large_string()))

    @classmethod
    def repeated(cls, text: str, rows: int) -> "Coded":
        """One text in every row."""
        return cls(np.zeros(rows, np.int32), as_arrow([text] if rows else []))

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> "Coded":
        """Several columns, one under the other."""
        if len(parts) == 1:
            return parts[0]
        merged = cls.of_arrow(pyarrow.concat_arrays([part.distinct for part in parts]))
        ends = np.cumsum([len(part.distinct) for part in parts])
        codes = map(cls.spread, parts, np.split(merged.codes, ends[:-1]))
        return cls(np.concatenate(list(codes)), merged.distinct)

    @cached_property
    def values(self) -> list[str]:
        """The distinct texts."""
        return self.distinct.to_numpy(zero_copy_only=False).tolist()

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return self.distinct[self.codes[row]].as_py()

    def tolist(self) -> list[str]:
        """One text per row."""
        return self.spread(self.distinct.to_numpy(zero_copy_only=False)).tolist()

    def spread(self, per_value: Sequence[Any] | np.ndarray, dtype: Any = None) -> np.ndarray:
        """(N,) results, from one for each of `values`."""
        return np.asarray(per_value, dtype).take(self.codes)

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """(N,), whether each cell passes the test."""
        passing = [bool(test(value)) for value in self.values]
        return self.spread(passing, bool) if any(passing) else np.zeros(len(self), dtype=bool)

    def equals(self, text: str) -> np.ndarray:
        """(N,), whether each cell is this text."""
        code = self.distinct.index(text).as_py()
        return self.codes == code if code >= 0 else np.zeros(len(self), dtype=bool)

    def map(self, change: Callable[[str], str]) -> "Coded":
        """The column with each cell changed. Cells that become equal share a code."""
        values = list(map(change, self.values))
        if values == self.values:
            return self
        changed = Coded.of(values)
        return Coded(self.spread(changed.codes), changed.distinct)

    def trimmed(self) -> "Coded":
        """With no space round a cell, and single ones within it."""
        # As signed numbers, the bytes of any kind of space are at most that of the plain one.
        if not has_byte(self.distinct, lambda content: content <= ord(" ")):
            return self
        untidy = pyarrow.compute.match_substring_regex(self.distinct, f"^ | $|  |{_OTHER_SPACE}")
        return self.map(lambda cell: " ".join(cell.split())) if untidy.true_count else self

    def take(self, rows: np.ndarray) -> "Coded":
        """Only these rows, given by position or as a mask."""
        if rows.dtype == bool and rows.all():
            return self
        kept = pyarrow.array(self.codes[rows]).dictionary_encode()
        return Coded(kept.indices.to_numpy(), self.distinct.take(kept.dictionary))

    def first_rows(self) -> np.ndarray:
        """The first row of each of `values`."""
        codes = np.arange(len(self.distinct), dtype=self.codes.dtype)
        return np.searchsorted(np.maximum.accumulate(self.codes), codes)
