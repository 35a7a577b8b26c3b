"""CSV, TSV, spreadsheet and Parquet files, as a header and numbered rows of cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.packed import Parquet, read_sheets
from cpll_core.readers.tables.text import Row, Text, likeliest_separator, read_text

SPREADSHEETS = (".xlsx", ".xlsm", ".ods")
LOOKAHEAD = 200  # rows that decide the separator and the kinds of columns
HEADER_ROWS = 60  # of those, the rows that decide which is the header


@dataclass(frozen=True)
class Table:
    """A file's header, and its rows to be read once."""

    header: list[str]
    sample: list[Row]
    rows: Iterator[Row]  # the sample included
    notes: Sequence[str] = ()
    header_line: int = 0
    above: Sequence[Row] = ()  # the rows that were skipped as titles
    text: Text | None = None  # for a text file
    parquet: Parquet | None = None  # for a Parquet file


def text_of(cell: Any) -> str:
    """A cell as trimmed text. A spreadsheet's 3.0 is "3"."""
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, list):
        return "|".join(map(text_of, cell))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def number_of(cell: Any) -> float | None:
    """A cell as a number, allowing a decimal comma and a percent sign."""
    if isinstance(cell, float):
        return cell
    text = text_of(cell).replace(",", ".").replace("−", "-").lstrip("'")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def read_table(
    path: Path, known_columns: frozenset[str], encoding: str | None = None, spaces: bool = False
) -> Table:
    """Skip titles and empty rows. `known_columns`, in lower case, help to find the header.

    `encoding` is that of a text file that is not Unicode. With `spaces`, they part the cells of
    a text that has no other separator.
    """
    suffix = path.suffix.lower()
    if suffix == ".xls":
        raise InputError(f"{path.name} is in the old Excel format. Save it as .xlsx or CSV.")
    limits.check_file_size(path)
    notes: list[str] = []
    text = None
    parquet = None
    if suffix == ".parquet":
        parquet = Parquet(path)
        rows = parquet.rows()
    elif suffix in SPREADSHEETS:
        rows = _sheet_rows(path, known_columns)
    else:
        text, notes = read_text(path, encoding)
        text = _separated(text, known_columns, spaces)
        limits.check_lines(path.name, text.last_line)
        rows = text.rows()
    rows = _filled(rows)
    head = list(islice(rows, LOOKAHEAD))
    if not head:
        raise InputError(f"{path.name} is empty.")
    position = _header_position(head, known_columns)
    header = [text_of(cell) for cell in head[position][1]]
    header[0] = header[0].removeprefix("# ")  # as np.savetxt writes it
    sample = head[position + 1 :]
    if not sample:
        raise InputError(f"{path.name} has a header, but no rows under it.")
    beyond_the_rows = header[max(len(cells) for _, cells in sample) :]
    if _has_fractions(enumerate([beyond_the_rows])):
        raise InputError(f"The header of {path.name} runs on into a row. Add the line break.")
    place = (head[position][0], head[:position])
    return Table(header, sample, chain(sample, rows), notes, *place, text, parquet)


def _separated(text: Text, known_columns: frozenset[str], spaces: bool) -> Text:
    likeness = partial(_likeness, known_columns=known_columns)
    text = replace(text, separator=likeliest_separator(text.lines(), likeness))
    if spaces and not any(likeness(text.rows())[:2]):
        spaced = replace(text, separator=" ")
        return spaced if likeness(spaced.rows())[1] else text
    return text


def _is_filled(cell: Any) -> bool:
    return isinstance(cell, float) or bool(cell.strip() if isinstance(cell, str) else text_of(cell))


def _filled(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(_is_filled, row[1])))


def _width(cells: Sequence[Any]) -> int:
    return sum(map(_is_filled, cells))


def _names_a_column(cells: Sequence[Any], known_columns: frozenset[str]) -> bool:
    return _width(cells) > 1 and any(text_of(cell).casefold() in known_columns for cell in cells)


def _header_position(head: list[Row], known_columns: frozenset[str]) -> int:
    widths = [_width(cells) for _, cells in head[:HEADER_ROWS]]
    usual = Counter(widths).most_common(1)[0][0]
    wide = [i for i, width in enumerate(widths) if width >= max(2, usual - 1)]
    named = [i for i in wide[:10] if _names_a_column(head[i][1], known_columns)]
    return (named or wide or [0])[0]


def _likeness(rows: Iterator[Row], known_columns: frozenset[str]) -> tuple[bool, bool, float]:
    """How much the first rows look like our kind of table: known names, cells, then numbers."""
    head = [cells for _, cells in islice(_filled(rows), 30)]
    parted = [row for row in head if len(row) > 1]
    cells = [cell for row in parted for cell in row[:200] if text_of(cell)]
    numbers = sum(number_of(cell) is not None for cell in cells)
    has_known_column = any(_names_a_column(row, known_columns) for row in head)
    return has_known_column, len(parted) > len(head) / 2, numbers / max(len(cells), 1)


def _has_fractions(rows: Iterator[Row]) -> bool:
    numbers = (number_of(cell) for _, cells in islice(_filled(rows), 30) for cell in cells)
    return any(number is not None and abs(number) % 1 > 0 for number in numbers)


def _sheet_rows(path: Path, known_columns: frozenset[str]) -> Iterator[Row]:
    """The sheet with known columns. Among several, only a table of outputs has fractions."""
    sheets = read_sheets(path)
    if not sheets:
        return iter(())
    scores = {}
    for name, sheet in sheets.items():
        has_known_column, _, numbers = _likeness(enumerate(sheet.iter_rows()), known_columns)
        scores[name] = (has_known_column, _has_fractions(enumerate(sheet.iter_rows())), numbers)
    best = max(scores, key=scores.__getitem__)
    alike = [name for name, score in scores.items() if score[0] and score[:2] == scores[best][:2]]
    if len(alike) > 1:
        raise InputError(f"The sheets {', '.join(alike)} all hold a table. Keep one in the file.")
    return enumerate(sheets[best].iter_rows(), 1)
