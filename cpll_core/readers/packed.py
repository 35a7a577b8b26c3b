"""Spreadsheets and Parquet files, as numbered rows of cells."""

import fnmatch
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.npz import ZIP_DAMAGE
from cpll_core.readers.text import Row

CHEAP_CELLS = 5_000_000  # 160 MB, even if they are empty
FEWEST_BYTES_PER_CELL = 10


def _check_used_ranges(archive: zipfile.ZipFile) -> None:
    """A sheet is read as one block, so a stray cell far away would cost gigabytes."""
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        with archive.open(name) as sheet:
            used = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
        if used:
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(used[1][::-1]))
            most_filled = archive.getinfo(name).file_size / FEWEST_BYTES_PER_CELL
            if columns * int(used[2]) > max(CHEAP_CELLS, most_filled):
                raise InputError(
                    f"A sheet reaches to cell {(used[1] + used[2]).decode()}, and is nearly all "
                    "empty. Delete any stray cells outside the table."
                )


def read_sheets(path: Path) -> dict[str, CalamineSheet]:
    """The sheets that have any cell, by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_zip(archive)
            _check_used_ranges(archive)
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} is damaged")
        book = CalamineWorkbook.from_path(path)
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except InputError:
        raise
    except (*ZIP_DAMAGE, CalamineError) as error:
        raise InputError(f"{path.name} is truncated or is not a spreadsheet ({error}).") from error
    return {name: sheet for name, sheet in sheets.items() if sheet.height}


def _stored_index(file: pyarrow.parquet.ParquetFile) -> list[Any]:
    """What pandas recorded of its index: the names of columns, or a range."""
    return (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])


def _parquet_cells(file: pyarrow.parquet.ParquetFile) -> Iterator[Any]:
    """The header and then each row, with any pandas index first, as it is in a CSV."""
    index = _stored_index(file)
    stored = file.schema_arrow.names
    order = sorted(range(len(stored)), key=lambda position: stored[position] not in index)
    ranges = [part for part in index if isinstance(part, dict)]
    numbering = [range(part["start"], part["stop"], part["step"]) for part in ranges]
    numbering = [numbers for numbers in numbering if len(numbers) == file.metadata.num_rows]
    titles = ["" if stored[p].startswith("__index_level_") else stored[p] for p in order]
    yield [""] * len(numbering) + titles
    done = 0
    for batch in file.iter_batches(2048):
        columns = [numbers[done : done + len(batch)] for numbers in numbering]
        yield from zip(*columns, *(batch.column(p).to_pylist() for p in order), strict=True)
        done += len(batch)
    if done != file.metadata.num_rows:
        raise ValueError(f"it holds {done:,} of its {file.metadata.num_rows:,} rows")


def parquet_rows(path: Path) -> Iterator[Row]:
    """The header as row 0, and then the rows."""
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            meta = file.metadata
            classes = max(len(file.schema_arrow.names) - 5, 1)  # some columns are no class
            limits.check_shape(meta.num_rows, classes)
            groups = (meta.row_group(group) for group in range(meta.num_row_groups))
            limits.check_unpacked_size(sum(group.total_byte_size for group in groups))
            yield from enumerate(_parquet_cells(file))
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path.name} is truncated or is not a Parquet file ({error}).") from error
