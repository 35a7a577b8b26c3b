"""Small tables whose rows refer, by id, to the rows of a user's outputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow

from cpll_core.errors import InputError
from cpll_core.files.export import escape_spreadsheet
from cpll_core.readers.labels import spelling_key
from cpll_core.readers.outputs.layout import named_columns
from cpll_core.readers.tables.body import read_body
from cpll_core.readers.tables.cells import Table, read_table
from cpll_core.readers.tables.coded import Coded, as_arrow
from cpll_core.readers.tables.text import Row, Text
from cpll_core.runs.outputs import Outputs

NO_ROW = -1


@dataclass(frozen=True, eq=False)
class ByColumn(Sequence[list[str]]):
    """Rows of text that are held as columns."""

    columns: Sequence[Coded]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, slice):
            return [self[row] for row in range(len(self))[rows]]
        return [column[rows] for column in self.columns]


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that guards a formula-like text."""
    return cell[1:] if cell.startswith("'") and escape_spreadsheet(cell[1:]) == cell else cell


@dataclass(frozen=True)
class TextTable:
    """A table's cells as text. `roles` gives the position of each known column."""

    name: str
    header: list[str]
    roles: dict[str, int]
    lines: Sequence[int] | np.ndarray
    rows: Sequence[list[str]]
    notes: Sequence[str] = ()
    text: Text | None = None  # for a text file
    top: Sequence[Row] = ()  # any titles, the header and its repeats, in case they are rows too
    row_word: str = "Row"  # for what `lines` counts

    def coded(self, position: int) -> Coded:
        """One column, by its position."""
        if isinstance(self.rows, ByColumn):
            return self.rows.columns[position]
        return Coded.of(row[position] for row in self.rows)

    def column(self, role: str) -> list[str]:
        """The cells of a known column, without the apostrophe that guards a formula-like text."""
        return self.coded(self.roles[role]).map(unguarded).tolist()

    def require(self, *roles: str) -> None:
        """Refuse a table that lacks one of these columns."""
        if not set(roles) <= self.roles.keys():
            raise InputError(
                f"{self.name} needs the columns {', '.join(roles)}. "
                f"Its header reads: {', '.join(self.header)[:200]}"
            )

    def name_row(self, row: int) -> str:
        """How messages name a row."""
        return f"{self.row_word} {self.lines[row]} of {self.name}"


def as_text_table(name: str, table: Table, roles: dict[str, int]) -> TextTable:
    """Read all of a table's rows as text."""
    width = len(table.header)
    body = read_body(table, {}, range(width))
    columns = list(body.texts.values())
    titled = zip(columns, table.header, strict=True)
    # Two exports, one pasted under the other
    is_header = np.logical_and.reduce([column.equals(title) for column, title in titled])
    if is_header.any():
        columns = [column.take(~is_header) for column in columns]
    header_lines = (table.header_line, *body.lines[is_header].tolist())
    top = [*table.above, *((line, table.header) for line in header_lines)]
    rows = ByColumn(columns)
    return TextTable(
        name, table.header, roles, body.lines[~is_header], rows, table.notes, table.text, top
    )


def read_text_table(
    path: Path, columns: Mapping[str, str], needed: Sequence[str], encoding: str | None = None
) -> TextTable:
    """`columns` maps lower-case titles to roles, and the file must have the `needed` roles."""
    table = read_table(path, frozenset(columns), encoding)
    read = as_text_table(path.name, table, named_columns(table.header, dict(columns)))
    read.require(*needed)
    return read


def row_ids(outputs: Outputs) -> list[str]:
    """Every row's id, once no two are the same. Without ids, rows are numbered from 0."""
    finder = RowFinder(outputs)
    finder.find([])
    return list(finder.ids)


class RowFinder:
    """Finds the outputs' rows by id."""

    def __init__(self, outputs: Outputs) -> None:
        self.ids = outputs.ids or tuple(map(str, range(len(outputs.labels))))
        self.texts = as_arrow(self.ids)

    @cached_property
    def _spelled(self) -> dict[str, int]:
        spelled: dict[str, int] = {}
        for row, name in enumerate(self.ids):
            key = spelling_key(name)
            spelled[key] = NO_ROW if key in spelled else row
        return spelled

    def find_exact(self, wanted: Sequence[str] | pyarrow.Array) -> np.ndarray:
        """The row with each wanted id, letter for letter, or NO_ROW."""
        texts = wanted if isinstance(wanted, pyarrow.Array) else as_arrow(wanted)
        rows = len(self.ids)
        # With the ids first, each one's code is its row, and any other text has a higher one.
        codes = Coded.of_arrow(pyarrow.concat_arrays([self.texts, texts])).codes
        if codes[rows - 1] != rows - 1:
            repeated, count = Counter(self.ids).most_common(1)[0]
            raise InputError(
                f"{count} rows of the outputs have the id '{repeated[:80]}', so they cannot be "
                "told apart. Give each row its own id, or remove that column."
            )
        return np.where(codes[rows:] < rows, codes[rows:], NO_ROW).astype(np.intp)

    def find(self, wanted: Sequence[str] | pyarrow.Array) -> np.ndarray:
        """The row with each wanted id, or NO_ROW.

        A spreadsheet turns 007 into 7, so another spelling counts where it fits one row only.
        """
        texts = wanted if isinstance(wanted, pyarrow.Array) else as_arrow(wanted)
        rows = self.find_exact(texts)
        missing = np.flatnonzero(rows == NO_ROW)
        rows[missing] = [self.find_spelled(name) for name in texts.take(missing).to_pylist()]
        return rows

    def find_spelled(self, name: str) -> int:
        """The one row whose id is another spelling of this, or NO_ROW."""
        return self._spelled.get(spelling_key(name), NO_ROW)


def find_rows(outputs: Outputs, wanted: Sequence[str]) -> np.ndarray:
    """The row of the outputs with each wanted id, or NO_ROW."""
    return RowFinder(outputs).find(wanted)
