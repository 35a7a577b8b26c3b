"""A sheet as a file that people also edit: only what changes is written, in the file's own form."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from cpll_core.files.export import escape_spreadsheet, for_excel, to_csv
from cpll_core.files.storage import atomic_write
from cpll_core.readers.tables.by_id import TextTable
from cpll_core.readers.tables.text import Text


def _line(cells: Iterable[object], separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(cells)
    return line.getvalue().removesuffix("\r\n")


def _change_row(lines: list[str], first: int, changes: dict[int, object], separator: str) -> None:
    """Write some cells of the row that starts at this line, counted from 0."""
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    cells = dict(enumerate(next(reader))) | changes
    spanned = lines[first : first + reader.line_num]
    ending = spanned[-1].removeprefix(spanned[-1].rstrip("\r\n"))
    row = _line((cells.get(position, "") for position in range(max(cells) + 1)), separator)
    lines[first : first + len(spanned)] = [row + ending, *[""] * (len(spanned) - 1)]


def _edited(table: pd.DataFrame, earlier: TextTable, text: Text) -> str:
    """The earlier file's text, with the cells that differ changed and the new rows added."""
    lines = list(text.lines())
    line_break = found[0] if (found := re.search(r"\r\n?|\n", lines[0])) else "\n"
    rows = table.to_numpy(object).tolist()
    for line, old, new in zip(earlier.lines, earlier.rows, rows, strict=False):
        if old != new:
            changes = {
                at: escape_spreadsheet(new[at]) for at in range(len(old)) if old[at] != new[at]
            }
            _change_row(lines, line - 1, changes, text.separator)
    edited = "".join(lines)
    added = [
        _line(map(escape_spreadsheet, row), text.separator) for row in rows[len(earlier.rows) :]
    ]
    if added and not edited.endswith(("\r", "\n")):
        edited += line_break
    return edited + "".join(row + line_break for row in added)


def _content(
    table: pd.DataFrame, earlier: TextTable | None, class_names: Sequence[str]
) -> tuple[bytes, bool]:
    """The file's bytes, and whether they keep the earlier file's."""
    if earlier is None or (text := earlier.text) is None:
        return for_excel(to_csv(table), class_names), False
    edited = _edited(table, earlier, text)
    if not text.mark and text.content.isascii():
        return for_excel(edited, class_names), True
    try:
        return text.mark + edited.encode(text.encoding), True
    except UnicodeEncodeError:  # a new row has letters that the file's encoding lacks
        return for_excel(edited, class_names), False


def sheet_content(
    table: pd.DataFrame, earlier: TextTable | None = None, class_names: Sequence[str] = ()
) -> bytes:
    """A sheet as CSV. Its first rows are those of `earlier`, whose titles and form are kept."""
    return _content(table, earlier, class_names)[0]


def write_sheet(
    path: Path,
    table: pd.DataFrame,
    earlier: TextTable | None = None,
    class_names: Sequence[str] = (),
) -> None:
    """Write `sheet_content`. A file at this path that it does not carry on is kept beside it."""
    content, keeps_earlier = _content(table, earlier, class_names)
    with atomic_write(path, keep_other=not keeps_earlier) as file:
        file.write(content)
