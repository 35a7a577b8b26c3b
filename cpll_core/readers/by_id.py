"""Small tables whose rows refer, by id, to the rows of a user's outputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.export import escape_spreadsheet
from cpll_core.readers.cells import read_table, text_of
from cpll_core.readers.labels import spelling_key
from cpll_core.readers.layout import named_columns
from cpll_core.readers.table import whole_row
from cpll_core.runs.outputs import Outputs

NO_ROW = -1


@dataclass(frozen=True)
class TextTable:
    """A table's cells as text. `roles` gives the position of each known column."""

    name: str
    header: list[str]
    roles: dict[str, int]
    lines: list[int]
    rows: list[list[str]]
    notes: Sequence[str] = ()

    def column(self, role: str) -> list[str]:
        """The cells of a known column, without the apostrophe that guards a formula-like text."""
        cells = (row[self.roles[role]] for row in self.rows)
        return [cell[1:] if escape_spreadsheet(cell[1:]) == cell != "" else cell for cell in cells]

    def require(self, *roles: str) -> None:
        """Refuse a table that lacks one of these columns."""
        if not set(roles) <= self.roles.keys():
            raise InputError(
                f"{self.name} needs the columns {', '.join(roles)}. "
                f"Its header reads: {', '.join(self.header)[:200]}"
            )

    def name_row(self, row: int) -> str:
        """How messages name a row."""
        return f"Row {self.lines[row]} of {self.name}"


def read_text_table(
    path: Path, columns: Mapping[str, str], needed: Sequence[str], encoding: str | None = None
) -> TextTable:
    """`columns` maps lower-case titles to roles, and the file must have the `needed` roles."""
    table = read_table(path, frozenset(columns), encoding)
    roles = named_columns(table.header, dict(columns))
    width = len(table.header)
    lines: list[int] = []
    rows = []
    for line, cells in table.rows:
        limits.check_shape(len(lines) + 1, width)
        texts = [text_of(cell) for cell in whole_row(cells, width, line)[:width]]
        if texts != table.header:  # two exports, one pasted under the other
            lines.append(line)
            rows.append(texts)
    read = TextTable(path.name, table.header, roles, lines, rows, table.notes)
    read.require(*needed)
    return read


def row_ids(outputs: Outputs) -> list[str]:
    """Every row's id, once no two are the same. Without ids, rows are numbered from 0."""
    ids = [outputs.row_id(row) for row in range(len(outputs.labels))]
    repeated, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} rows of the outputs have the id '{repeated[:80]}', so they cannot be told "
            "apart. Give each row its own id, or remove that column."
        )
    return ids


def find_rows(outputs: Outputs, wanted: Sequence[str]) -> np.ndarray:
    """The row of the outputs with each wanted id, or NO_ROW.

    A spreadsheet turns 007 into 7, so another spelling counts where it fits one row only.
    """
    exact = {name: row for row, name in enumerate(row_ids(outputs))}
    spelled: dict[str, int] = {}
    if not exact.keys() >= set(wanted):
        for name, row in exact.items():
            key = spelling_key(name)
            spelled[key] = NO_ROW if key in spelled else row
    rows = [exact[n] if n in exact else spelled.get(spelling_key(n), NO_ROW) for n in wanted]
    return np.array(rows, dtype=np.intp)
