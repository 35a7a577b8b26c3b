"""The sheets of an xlsx or ods file, as tables that have no header yet."""

import fnmatch
import re
import zipfile
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.npz import ZIP_DAMAGE
from cpll_core.readers.tables.table import Table, check_size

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


def read_sheets(path: Path) -> dict[str, Table]:
    """The sheets that have any cell, by name."""
    # Imported here so that training nodes can do without this library.
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_zip(archive)
            _check_used_ranges(archive)
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} is damaged")
        book = CalamineWorkbook.from_path(path)
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
    except InputError:
        raise
    except (*ZIP_DAMAGE, CalamineError) as error:
        raise InputError(f"{path.name} is truncated or is not a spreadsheet ({error}).") from error
    tables = {}
    for sheet in sheets:
        if sheet.height:
            check_size(path.name, sheet.height, sheet.width)
            rows = list(sheet.iter_rows())
            header = [""] * max(map(len, rows))
            tables[sheet.name] = Table.of(path.name, header, rows, range(1, len(rows) + 1))
    return tables
