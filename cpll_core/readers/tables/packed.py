"""Spreadsheets and Parquet files, as numbered rows of cells."""

import fnmatch
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.npz import ZIP_DAMAGE
from cpll_core.readers.tables.text import Row

CHEAP_CELLS = 5_000_000  # 160 MB, even if they are empty
FEWEST_BYTES_PER_CELL = 10
ROW_BATCH = 100
COLUMN_BATCH = 4000  # a power of two would make the columns collide in the processor's cache
Batch = Sequence[pyarrow.Array]  # some rows, with an array per column of the header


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
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except InputError:
        raise
    except (*ZIP_DAMAGE, CalamineError) as error:
        raise InputError(f"{path.name} is truncated or is not a spreadsheet ({error}).") from error
    return {name: sheet for name, sheet in sheets.items() if sheet.height}


def _stored_index(file: pyarrow.parquet.ParquetFile) -> list[Any]:
    """What pandas recorded of its index: the names of columns, or a range."""
    return (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])


def _ranges(file: pyarrow.parquet.ParquetFile) -> list[range]:
    """Any pandas index that is stored as a range, and not as a column."""
    parts = [part for part in _stored_index(file) if isinstance(part, dict)]
    ranges = [range(part["start"], part["stop"], part["step"]) for part in parts]
    return [numbers for numbers in ranges if len(numbers) == file.metadata.num_rows]


def _column_order(file: pyarrow.parquet.ParquetFile) -> list[int]:
    """Any pandas index comes first, as it does in a CSV."""
    index = _stored_index(file)
    stored = file.schema_arrow.names
    return sorted(range(len(stored)), key=lambda position: stored[position] not in index)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path.name} is truncated or is not a Parquet file ({error}).") from error


@contextmanager
def _opened(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    with _naming_damage(path), pyarrow.parquet.ParquetFile(path) as file:
        meta = file.metadata
        classes = max(len(file.schema_arrow.names) - 5, 1)  # some columns are no class
        limits.check_shape(meta.num_rows, classes)
        groups = (meta.row_group(group) for group in range(meta.num_row_groups))
        limits.check_unpacked_size(sum(group.total_byte_size for group in groups))
        yield file


def _batches(path: Path) -> Iterator[Batch]:
    with _opened(path) as file:
        order = _column_order(file)
        ranges = _ranges(file)
        done = 0
        for batch in file.iter_batches(COLUMN_BATCH, use_threads=False):
            parts = [numbers[done : done + len(batch)] for numbers in ranges]
            numbering = [
                pyarrow.array(np.arange(part.start, part.stop, part.step)) for part in parts
            ]
            yield [*numbering, *map(batch.column, order)]
            done += len(batch)
        if done != file.metadata.num_rows:
            raise ValueError(f"it holds {done:,} of its {file.metadata.num_rows:,} rows")


class Parquet:
    """A Parquet file. Its first batch is decoded once, for a look at it and for reading."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _opened(path) as file:
            stored = file.schema_arrow.names
            titles = [stored[position] for position in _column_order(file)]
            titles = ["" if title.startswith("__index_level_") else title for title in titles]
            self.header = [""] * len(_ranges(file)) + titles
            self.length = file.metadata.num_rows
        self._later = _batches(path)
        self._first = list(islice(self._later, 1))

    def batches(self) -> Iterator[Batch]:
        """All the rows, to be read once."""
        return chain(self._first, self._later)

    def rows(self) -> Iterator[Row]:
        """The header as row 0, and then the rows."""
        yield 0, self.header
        line = 1
        for batch in chain(self._first, islice(_batches(self.path), 1, None)):
            for start in range(0, len(batch[0]), ROW_BATCH):
                with _naming_damage(self.path):
                    columns = [column.slice(start, ROW_BATCH).to_pylist() for column in batch]
                yield from enumerate(zip(*columns, strict=True), line)
                line += len(columns[0])
