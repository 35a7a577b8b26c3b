"""Limits on users' files. They sit well above real use, and are checked before allocating."""

import zipfile
from pathlib import Path

from cpll_core.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 2_000_000_000
MAX_ROWS = 2_000_000
MAX_CLASSES = 5_000
MAX_CELLS = 50_000_000
SPARE_LINES = 200  # for titles above the rows


def check_file_size(path: Path) -> None:
    """Refuse a missing, empty or oversized file."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path.name} is empty.")
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path.name} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")


def check_unpacked_size(size: int) -> None:
    """Refuse contents that take too many bytes."""
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The file unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}."
        )


def check_zip(archive: zipfile.ZipFile) -> None:
    """Refuse an archive that unpacks to too many bytes."""
    check_unpacked_size(sum(member.file_size for member in archive.infolist()))


def check_lines(name: str, lines: int) -> None:
    """Refuse a text with too many rows, even if every other line is empty."""
    if lines > 2 * MAX_ROWS + SPARE_LINES:
        raise InputError(f"{name} has over {lines - 1:,} lines; the limit is {MAX_ROWS:,} rows.")


def check_shape(rows: int, classes: int) -> None:
    """Refuse too many rows, classes or cells."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (classes, MAX_CLASSES, "classes"),
        (rows * classes, MAX_CELLS, "rows × classes"),
    ):
        if count > limit:
            raise InputError(f"Found {count:,} {what}; the limit is {limit:,}.")
