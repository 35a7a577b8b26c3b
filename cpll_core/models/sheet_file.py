"""A sheet as a file that people also edit: only what changes is written, in the file's own form."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cpll_core.files.export import escape_spreadsheet, for_excel
from cpll_core.files.storage import atomic_write
from cpll_core.readers.tables.table import Table

Cells = Mapping[int, str]  # by the column's position


@dataclass(frozen=True)
class SheetFile:
    """A sheet as CSV, with so many `rows`."""

    text: str
    content: bytes  # that text in the file's encoding
    rows: int
    continues_earlier: bool  # whether it holds the file that it was read from, in the same form

    def write(self, path: Path) -> None:
        """Write the sheet. A file at this path that it does not continue is kept beside it."""
        with atomic_write(path, keep_other=not self.continues_earlier) as file:
            file.write(self.content)


def _csv_line(cells: Sequence[object], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def _changed(cells: Sequence[object], changes: Cells) -> list[object]:
    """The cells with these changes. A short row gets blank cells up to the last change."""
    changed = [*cells, *[""] * (max(changes, default=0) + 1 - len(cells))]
    for position, text in changes.items():
        changed[position] = escape_spreadsheet(text)
    return changed


def _change_row(lines: list[str], first: int, changes: Cells, separator: str) -> None:
    """Change the row that starts at `lines[first]`. A quoted cell can span several lines."""
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    row = _csv_line(_changed(next(reader), changes), separator)
    spanned = lines[first : first + reader.line_num]
    line_break = spanned[-1].removeprefix(spanned[-1].rstrip("\r\n"))
    lines[first : first + len(spanned)] = [row + line_break, *[""] * (len(spanned) - 1)]


def edit_table(
    table: Table, changes: Mapping[int, Cells], added: Sequence[Cells], class_names: Sequence[str]
) -> SheetFile:
    """The table's file with `changes` to some of its rows, and with rows `added` under them.

    People will type the `class_names` into it, so its encoding has to hold them.
    """
    length = len(table) + len(added)
    new_rows = [_changed([""] * len(table.header), cells) for cells in added]
    source = table.source
    if source is None:  # a new sheet, or one from a spreadsheet's own format
        rows = [list(map(escape_spreadsheet, row)) for row in (table.header, *table.rows())]
        for row, cells in changes.items():
            rows[row + 1] = _changed(rows[row + 1], cells)
        text = "".join(_csv_line(row, ",") + "\n" for row in (*rows, *new_rows))
        return SheetFile(text, for_excel(text, class_names), length, continues_earlier=False)

    lines = io.StringIO(source.text, newline="").readlines()
    line_break = found[0] if (found := re.search(r"\r\n?|\n", lines[0])) else "\n"
    for row, cells in changes.items():
        _change_row(lines, table.lines[row] - 1, cells, source.separator)
    text = "".join(lines)
    if added and not text.endswith(("\r", "\n")):
        text += line_break
    text += "".join(_csv_line(row, source.separator) + line_break for row in new_rows)
    if source.text.encode(source.encoding).isascii():  # so the file has no encoding to keep
        return SheetFile(text, for_excel(text, class_names), length, continues_earlier=True)
    try:
        return SheetFile(text, text.encode(source.encoding), length, continues_earlier=True)
    except UnicodeEncodeError:  # a new cell has letters that the file's encoding lacks
        return SheetFile(text, for_excel(text, class_names), length, continues_earlier=False)
