"""A table of cells, whichever format it was read from."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.export import escape_spreadsheet

BATCH_ROWS = 1000
SPARE_COLUMNS = 100  # for ids, labels and notes
TIDY_TEXT = "^[!-&(-~]*$"  # ASCII with no space or apostrophe, which `text_of` leaves as it is


def text_of(cell: Any, keep_spaces: bool = False) -> str:
    """A cell as trimmed text, without the apostrophe that keeps it from running as a formula."""
    if isinstance(cell, str):
        text = cell.strip() if keep_spaces else " ".join(cell.split())
        is_guarded = text.startswith("'") and escape_spreadsheet(text[1:]) == text
        return text[1:] if is_guarded else text
    if isinstance(cell, list):
        return "|".join(map(text_of, cell))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))  # a spreadsheet stores 3 as 3.0
    return "" if cell is None else str(cell)


def number_of(cell: str) -> float | None:
    """A cell's number, which may have a decimal comma or a percent sign. None if it has none."""
    text = cell.replace(",", ".").replace("−", "-").lstrip("'")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def title_key(title: str) -> str:
    """What "Worker ID", "worker_id" and "WorkerId" have in common."""
    return re.sub(r"[\s_-]", "", title.casefold())


def header_text(header: Sequence[str]) -> str:
    """The start of a header, for a message."""
    return ", ".join(header)[:200]


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is too large even for a probability and a 0/1 mask of each class."""
    most_columns = 2 * min(limits.MAX_CLASSES, limits.MAX_CELLS // max(rows, 1)) + SPARE_COLUMNS
    if columns > most_columns:
        raise InputError(
            f"{name} has {rows:,} rows of up to {columns:,} cells; the limit is "
            f"{limits.MAX_CLASSES:,} classes, and {limits.MAX_CELLS:,} rows × classes."
        )


@dataclass(frozen=True, eq=False)
class TextFile:
    """A text file's content and form. `text.encode(encoding)` gives the file's bytes again."""

    utf8: bytes  # the content, in the encoding that Arrow reads
    encoding: str
    separator: str = ","

    @property
    def text(self) -> str:
        """The content, with its own line breaks and no byte-order mark."""
        return self.utf8.decode()


@dataclass(frozen=True, eq=False)
class Table:
    """N rows of cells under a header.

    Attributes:
        name: the file's name, for messages.
        header: the title of each column.
        columns: one Arrow array for each title. It holds text, or a Parquet file's floats.
        lines: (N,), the line of the file on which each row starts, from 1.
        notes: what was assumed in reading the file.
        source: the file's text and form, if it is a text file.
        row_word: what `lines` counts, for messages.
    """

    name: str
    header: list[str]
    columns: Sequence[pyarrow.ChunkedArray]
    lines: np.ndarray
    notes: tuple[str, ...] = ()
    source: TextFile | None = None
    row_word: str = "Row"

    @classmethod
    def of(
        cls,
        name: str,
        header: Sequence[str],
        rows: Sequence[Sequence[Any]],
        lines: Sequence[int] | np.ndarray | None = None,
    ) -> "Table":
        """A table of these rows. Unless `lines` says otherwise, they start on line 2."""
        columns = []
        for _, *cells in zip_longest(header, *rows):
            texts = [cell if isinstance(cell, str) else text_of(cell) for cell in cells]
            columns.append(pyarrow.chunked_array([texts], pyarrow.string()))
        numbers = np.arange(len(rows)) + 2 if lines is None else np.asarray(lines, dtype=int)
        return cls(name, list(header), columns, numbers)

    def __len__(self) -> int:
        return len(self.lines)

    def name_row(self, row: int) -> str:
        """How messages name a row."""
        return f"{self.row_word} {self.lines[row]} of {self.name}"

    def name_columns(self, positions: Iterable[int]) -> str:
        """How messages name some columns: by their titles, or else by their positions from 1."""
        names = [
            f"'{self.header[at][:60]}'" if self.header[at] else f"column {at + 1}"
            for at in positions
        ]
        return ", ".join(names[:40]) + (", …" if len(names) > 40 else "")

    def position(self, *titles: str) -> int | None:
        """The position of the one column that has any of these titles, or None."""
        keys = set(map(title_key, titles))
        found = [at for at, title in enumerate(self.header) if title_key(title) in keys]
        if len(found) > 1:
            raise InputError(
                f"Two columns of {self.name}, {self.name_columns(found)}, give the {titles[0]}. "
                "Keep one of them."
            )
        return found[0] if found else None

    def require(self, *titles: str) -> int:
        """As `position`, but a table without such a column is refused."""
        position = self.position(*titles)
        if position is None:
            raise InputError(
                f"{self.name} needs a column '{titles[0]}'. "
                f"Its header reads: {header_text(self.header)}"
            )
        return position

    def column(self, position: int, keep_spaces: bool = False) -> list[str]:
        """One column's cells as text. A run of spaces becomes one space, unless they are kept."""
        encoded = self.columns[position].combine_chunks().dictionary_encode("encode")
        distinct = encoded.dictionary
        texts = np.array(distinct.to_pylist(), dtype=object)
        is_tidy = np.zeros(len(texts), dtype=bool)
        if pyarrow.types.is_string(distinct.type):
            matches = pyarrow.compute.match_substring_regex(distinct, TIDY_TEXT)
            is_tidy = np.asarray(matches.fill_null(False))
        texts[~is_tidy] = [text_of(cell, keep_spaces) for cell in texts[~is_tidy]]
        return texts[encoded.indices.to_numpy()].tolist()

    def rows(self) -> list[list[str]]:
        """All the cells as text, row by row."""
        columns = ([text_of(cell) for cell in column.to_pylist()] for column in self.columns)
        return [list(row) for row in zip(*columns, strict=True)]

    def numbers(self, positions: Iterable[int]) -> np.ndarray:
        """These columns as an N × columns array of float64."""
        floats = pyarrow.table({str(at): self._numbers_in(at) for at in positions})
        matrix = np.empty(floats.shape)
        start = 0
        for batch in floats.to_batches(BATCH_ROWS):  # a few rows at a time stay in the CPU's cache
            matrix[start : start + len(batch)] = batch.to_tensor(null_to_nan=True, row_major=False)
            start += len(batch)
        return matrix

    def _numbers_in(self, position: int) -> pyarrow.ChunkedArray | np.ndarray:
        cells = self.columns[position]
        if pyarrow.types.is_string(cells.type) and "," in str(cells[0]):
            cells = pyarrow.compute.replace_substring(cells, ",", ".")
        with suppress(pyarrow.ArrowInvalid):  # plain numbers need no look at each cell
            return cells.cast(pyarrow.float64())
        return self.parsed(position, number_of, "a number")

    def parsed(self, position: int, parse: Callable[[str], Any], expected: str) -> np.ndarray:
        """`parse` of each cell of a column. A cell for which it gives None is refused."""
        codes, texts = pd.factorize(np.array(self.column(position), dtype=object))
        values = list(map(parse, texts))
        if None in values:
            wrong = values.index(None)
            found = f"'{texts[wrong][:80]}'" if texts[wrong] else "nothing"
            raise InputError(
                f"{self.name_row(int(np.argmax(codes == wrong)))} has {found} under "
                f"{self.name_columns([position])}, where {expected} belongs."
            )
        return np.array(values)[codes]

    def take(self, rows: slice | np.ndarray) -> "Table":
        """Only these rows, which are given as a slice, as positions or as a mask."""
        if isinstance(rows, slice):
            columns = [column[rows] for column in self.columns]
        else:
            positions = np.arange(len(self))[rows]
            columns = [column.take(positions) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])
