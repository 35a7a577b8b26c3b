"""A column of text as its distinct values and a code per row, so that each is looked at once."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow


@dataclass(frozen=True, eq=False)
class Coded:
    """N cells. The `values` are distinct, in the order of their first rows, and all occur."""

    codes: np.ndarray  # (N,), positions in `values`
    values: list[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Coded":
        """From one text per row."""
        seen: dict[str, int] = {}
        codes = [seen.setdefault(cell, len(seen)) for cell in cells]
        return cls(np.array(codes, dtype=np.intp), list(seen))

    @classmethod
    def of_arrow(cls, cells: pyarrow.Array) -> "Coded":
        """From an Arrow array of text with no nulls."""
        encoded = cells.dictionary_encode()
        return cls(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> "Coded":
        """Several columns, one under the other."""
        merged = cls.of(value for part in parts for value in part.values)
        ends = np.cumsum([len(part.values) for part in parts])
        codes = map(cls.spread, parts, np.split(merged.codes, ends[:-1]))
        return cls(np.concatenate(list(codes)), merged.values)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return self.values[self.codes[row]]

    def tolist(self) -> list[str]:
        """One text per row."""
        return self.spread(self.values, object).tolist()

    def spread(self, per_value: Sequence[Any] | np.ndarray, dtype: Any = None) -> np.ndarray:
        """(N,) results, from one for each of `values`."""
        return np.asarray(per_value, dtype)[self.codes]

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """(N,), whether each cell passes the test."""
        return self.spread([bool(test(value)) for value in self.values], bool)

    def equals(self, text: str) -> np.ndarray:
        """(N,), whether each cell is this text."""
        return self.codes == (self.values.index(text) if text in self.values else -1)

    def map(self, change: Callable[[str], str]) -> "Coded":
        """The column with each cell changed. Cells that become equal share a code."""
        values = list(map(change, self.values))
        if values == self.values:
            return self
        changed = Coded.of(values)
        return Coded(changed.codes[self.codes], changed.values)

    def take(self, rows: np.ndarray) -> "Coded":
        """Only these rows, given by position or as a mask."""
        kept = pyarrow.array(self.codes[rows]).dictionary_encode()
        values = [self.values[code] for code in kept.dictionary.to_pylist()]
        return Coded(kept.indices.to_numpy(), values)

    def first_rows(self) -> np.ndarray:
        """The first row of each of `values`."""
        return np.searchsorted(np.maximum.accumulate(self.codes), np.arange(len(self.values)))
