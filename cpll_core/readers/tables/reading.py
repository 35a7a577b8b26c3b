"""Reading a table of any format: its separator or sheet, its header, and the rows that count."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.compute

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.decoding import read_text
from cpll_core.readers.tables.delimited import first_rows, parse_text
from cpll_core.readers.tables.parquet import read_parquet
from cpll_core.readers.tables.spreadsheet import read_sheets
from cpll_core.readers.tables.table import Table, number_of, title_key

SPREADSHEETS = (".xlsx", ".xlsm", ".ods")
SEPARATORS = ",;\t|"
HEADER_ROWS = 60  # the header is looked for among this many rows
_JSON = re.compile(rb'\s*(\{\s*"|\[\s*[\[{])')
_MARKUP = re.compile(rb"\s*<(!doctype|!--|\?xml|html|head|body|table|div)", re.IGNORECASE)
Rows = Sequence[Sequence[str]]


class NoRowsError(InputError):
    """A table is empty, or has only its header."""


def _width(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _has_title(cells: Sequence[str], titles: Collection[str]) -> bool:
    return _width(cells) > 1 and any(title_key(cell) in titles for cell in cells if cell)


def _numbers_in(rows: Rows) -> list[float | None]:
    return [number_of(cell) for row in rows if _width(row) > 1 for cell in row[:200] if cell]


def _has_fractions(rows: Rows) -> bool:
    return any(number is not None and number % 1 > 0 for number in _numbers_in(rows))


def _table_score(rows: Rows, titles: Collection[str]) -> tuple[bool, bool, float]:
    """Ranks readings of some rows: by a known title, then by having columns, then by numbers."""
    widths = [width for width in map(_width, rows) if width]
    numbers = _numbers_in(rows)
    return (
        any(_has_title(row, titles) for row in rows),
        sum(width > 1 for width in widths) > len(widths) / 2,
        sum(number is not None for number in numbers) / max(len(numbers), 1),
    )


def _read_text_cells(path: Path, titles: Collection[str], encoding: str | None) -> Table:
    source, notes = read_text(path, encoding)
    if _JSON.match(source.utf8):
        raise InputError(
            f"{path.name} holds JSON, and not a table. Save it as CSV, for example with "
            "pandas.read_json(...).to_csv(...). Only votes are read from JSON, in a .json file."
        )
    if _MARKUP.match(source.utf8):
        raise InputError(
            f"{path.name} is a web page or XML, and not a table. If you downloaded it, use the "
            "link to the raw file. Otherwise save the table as CSV."
        )
    separators = SEPARATORS + (" " if path.suffix.lower() == ".txt" else "")
    separator = max(
        separators, key=lambda mark: _table_score(first_rows(path.name, source.utf8, mark), titles)
    )
    table = parse_text(path.name, source.utf8, separator)
    return replace(table, notes=notes + table.notes, source=replace(source, separator=separator))


def _read_sheet_cells(path: Path, titles: Collection[str]) -> Table:
    """The sheet with a known title. Among several, only a table of outputs has fractions."""
    sheets = read_sheets(path)
    if not sheets:
        raise NoRowsError(f"{path.name} is empty.")
    scores = {}
    for name, sheet in sheets.items():
        rows = sheet.take(slice(HEADER_ROWS)).rows()
        has_title, _, share_of_numbers = _table_score(rows, titles)
        scores[name] = (has_title, _has_fractions(rows), share_of_numbers)
    best = max(scores, key=scores.__getitem__)
    alike = [name for name, score in scores.items() if score[0] and score[:2] == scores[best][:2]]
    if len(alike) > 1:
        raise InputError(f"The sheets {', '.join(alike)} all hold a table. Keep one in the file.")
    return sheets[best]


def _without_rows_like(table: Table, cells: Sequence[str]) -> Table:
    """The table without the rows that have exactly these cells."""
    is_alike = np.ones(len(table), dtype=bool)
    for column, cell in zip(table.columns, cells, strict=True):
        texts = pyarrow.compute.utf8_trim_whitespace(column.cast(pyarrow.string()).fill_null(""))
        is_alike &= pyarrow.compute.equal(texts, cell).to_numpy()
        if not is_alike.any():
            return table
    return table.take(~is_alike)


def _has_split_decimals(cells: Sequence[str]) -> bool:
    """Whether a row has two pairs of cells such as 0 and 25, which may once have been 0,25."""
    return len(re.findall(r"(?<![^,])0,\d+(?![^,])", ",".join(cells))) > 1


def _header_row(rows: Rows, titles: Collection[str]) -> int:
    """The first row that is about as wide as most, unless a row near it has a known title."""
    widths = list(map(_width, rows))
    usual = Counter(widths).most_common(1)[0][0]
    wide = [row for row, width in enumerate(widths) if width >= max(2, usual - 1)] or [0]
    titled = [row for row in wide[:10] if _has_title(rows[row], titles)]
    # Decimal commas between separating commas make the rows far wider than their header.
    is_split = not titled and wide[0] > 0 and _has_split_decimals(rows[wide[0]])
    return wide[0] - 1 if is_split else (titled or wide)[0]


def _under_header(cells: Table, titles: Collection[str]) -> Table:
    """Take the header from the rows, and drop any titles above it."""
    rows = cells.take(slice(HEADER_ROWS)).rows()
    position = _header_row(rows, titles)
    width = sum(column[position].is_valid for column in cells.columns)
    header = rows[position][:width]
    header[0] = header[0].removeprefix("# ")  # as np.savetxt writes it
    body = cells.take(slice(position + 1, None))
    _refuse_long_rows(body, width)
    table = replace(body, header=header, columns=[c.fill_null("") for c in body.columns[:width]])
    # Two exports may be pasted one under the other. But votes may have no header, and repeat a row.
    is_header = _has_title(header, titles) or _has_fractions(rows)
    return _without_rows_like(table, header) if is_header else table


def _refuse_long_rows(body: Table, width: int) -> None:
    surplus = replace(body, columns=body.columns[width:])
    too_long = _without_rows_like(surplus, [""] * len(surplus.columns))
    if len(too_long):
        (cells,) = body.take(body.lines == too_long.lines[0]).rows()
        length = max(at + 1 for at, cell in enumerate(cells) if cell)
        advice = "Put quotes round a value that holds the separator."
        if body.source and body.source.separator == "," and _has_split_decimals(cells):
            advice = (
                "Its numbers seem to have decimal commas, while commas also separate the cells. "
                "Save the table with decimal points, or with semicolons between the cells."
            )
        raise InputError(
            f"{too_long.name_row(0)} has {length} cells, but the header has {width}. {advice}"
        )


def read_table(path: Path, titles: Iterable[str] = (), encoding: str | None = None) -> Table:
    """Read a text table, a spreadsheet or a Parquet file, without its empty rows.

    Args:
        path: the file. A text table may be gzipped.
        titles: titles that its columns may have. They help to find the header.
        encoding: that of a text file that is not Unicode, by default Windows-1252.
    """
    suffix = path.suffix.lower()
    if suffix == ".xls":
        raise InputError(f"{path.name} is in the old Excel format. Save it as .xlsx or CSV.")
    if path.is_file() and path.stat().st_size == 0:
        raise NoRowsError(f"{path.name} is empty.")
    limits.check_file_size(path)
    keys = set(map(title_key, titles))
    if suffix == ".parquet":
        table = read_parquet(path)
    elif suffix in SPREADSHEETS:
        table = _read_sheet_cells(path, keys)
    else:
        table = _read_text_cells(path, keys, encoding)
    table = _without_rows_like(table, [""] * len(table.columns))
    if not len(table):
        raise NoRowsError(f"{path.name} is empty.")
    if suffix != ".parquet":
        table = _under_header(table, keys)
    if not len(table):
        raise NoRowsError(f"{path.name} has a header, but no rows under it.")
    limits.check_shape(len(table), 1)
    return table
