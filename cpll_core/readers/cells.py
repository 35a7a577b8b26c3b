"""CSV, TSV, spreadsheet and Parquet files, as a header and numbered rows of cells."""

import csv
import fnmatch
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from cpll_core.errors import InputError
from cpll_core.files import limits

Row = tuple[int, Sequence[Any]]  # its number in the file, and its cells

SEPARATORS = (",", ";", "\t", "|")
SPREADSHEETS = (".xlsx", ".xlsm", ".ods")
LOOKAHEAD = 200  # rows that decide the separator, the header and the kinds of columns


@dataclass(frozen=True)
class Table:
    """A file's header, and its rows to be read once."""

    header: list[str]
    sample: list[Row]
    rows: Iterator[Row]  # the sample included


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
    text = text_of(cell).replace(",", ".").replace("−", "-").lstrip("'")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def read_table(path: Path, known_columns: frozenset[str]) -> Table:
    """Skip titles and empty rows. `known_columns`, in lower case, help to find the header."""
    limits.check_file_size(path)
    if path.suffix.lower() == ".parquet":
        rows = _parquet_rows(path)
    elif path.suffix.lower() in SPREADSHEETS:
        rows = _sheet_rows(path, known_columns)
    else:
        rows = _text_rows(path, known_columns)
    rows = _filled(rows)
    head = list(islice(rows, LOOKAHEAD))
    if not head:
        raise InputError(f"{path.name} is empty.")
    position = _header_position(head, known_columns)
    header = [text_of(cell) for cell in head[position][1]]
    sample = head[position + 1 :]
    if not sample:
        raise InputError(f"{path.name} has a header, but no rows under it.")
    return Table(header, sample, chain(sample, rows))


def _filled(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(text_of, row[1])))


def _width(cells: Sequence[Any]) -> int:
    return sum(1 for cell in cells if text_of(cell))


def _names_a_column(cells: Sequence[Any], known_columns: frozenset[str]) -> bool:
    return _width(cells) > 1 and any(text_of(cell).casefold() in known_columns for cell in cells)


def _header_position(head: list[Row], known_columns: frozenset[str]) -> int:
    usual = Counter(_width(cells) for _, cells in head).most_common(1)[0][0]
    wide = [i for i, (_, cells) in enumerate(head) if _width(cells) >= max(2, usual - 1)]
    named = [i for i in wide[:10] if _names_a_column(head[i][1], known_columns)]
    return (named or wide or [0])[0]


def _likeness(rows: Iterator[Row], known_columns: frozenset[str]) -> tuple[bool, float]:
    """How much the first rows look like our kind of table: known names, then numbers."""
    head = [cells for _, cells in islice(_filled(rows), 30)]
    cells = [cell for row in head if len(row) > 1 for cell in row[:200] if text_of(cell)]
    numbers = sum(number_of(cell) is not None for cell in cells)
    return any(_names_a_column(row, known_columns) for row in head), numbers / max(len(cells), 1)


def _text_rows(path: Path, known_columns: frozenset[str]) -> Iterator[Row]:
    decoded = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    text = "\0" if decoded is None else str(decoded)
    del decoded
    if "\0" in text:
        raise InputError(f"{path.name} is not a text table. Use CSV, TSV, xlsx, Parquet or .npz.")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def parse(separator: str) -> Iterator[Row]:
        reader = csv.reader(
            (line + "\n" for line in lines), delimiter=separator, skipinitialspace=True
        )
        try:
            yield from ((reader.line_num, cells) for cells in reader)
        except csv.Error as error:
            raise InputError(f"Row {reader.line_num} cannot be read: {error}.") from error

    def likeness(separator: str) -> tuple[bool, float]:
        try:
            return _likeness(parse(separator), known_columns)
        except InputError:  # under a wrong separator, a wide row is one oversized cell
            return False, -1

    return parse(max(SEPARATORS, key=likeness))


def _check_used_ranges(archive: zipfile.ZipFile) -> None:
    """A sheet is read as one block, so a stray cell far away would cost gigabytes."""
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        with archive.open(name) as sheet:
            used = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
        if used:
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(used[1][::-1]))
            if columns * int(used[2]) > 2 * limits.MAX_CELLS:
                raise InputError(
                    f"A sheet reaches to cell {(used[1] + used[2]).decode()}, and the limit is "
                    f"{limits.MAX_CELLS:,} cells. Delete any stray cells outside the table."
                )


def _sheet_rows(path: Path, known_columns: frozenset[str]) -> Iterator[Row]:
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_zip(archive)
            _check_used_ranges(archive)
        book = CalamineWorkbook.from_path(path)
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except (zipfile.BadZipFile, CalamineError) as error:
        raise InputError(f"{path.name} is truncated or is not a spreadsheet ({error}).") from error
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    scores = {
        name: _likeness(enumerate(sheet.iter_rows()), known_columns)
        for name, sheet in sheets.items()
    }
    named = [name for name, (has_known_column, _) in scores.items() if has_known_column]
    if len(named) > 1:
        raise InputError(f"The sheets {', '.join(named)} all hold a table. Keep one in the file.")
    return (
        enumerate(sheets[max(scores, key=scores.__getitem__)].iter_rows(), 1)
        if sheets
        else iter(())
    )


def _parquet_rows(path: Path) -> Iterator[Row]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            meta = file.metadata
            names = file.schema_arrow.names
            limits.check_shape(meta.num_rows, max(len(names) - 5, 1))  # some columns are no class
            groups = (meta.row_group(group) for group in range(meta.num_row_groups))
            limits.check_unpacked_size(sum(group.total_byte_size for group in groups))
            yield 0, ["" if name.startswith("__index_level_") else name for name in names]
            batches = (
                [column.to_pylist() for column in batch.columns]
                for batch in file.iter_batches(2048)
            )
            yield from enumerate(
                (row for columns in batches for row in zip(*columns, strict=True)), 1
            )
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is truncated or is not a Parquet file ({error}).") from error
