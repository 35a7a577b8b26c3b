"""CSV and its kin, as numbered rows of cells."""

import codecs
import csv
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import charset_normalizer

from cpll_core.errors import InputError
from cpll_core.files import limits

Row = tuple[int, Sequence[Any]]  # its number in the file, and its cells

SEPARATORS = (",", ";", "\t", "|")
USUAL_ENCODING = "cp1252"
TRIED_LINES = 200
OTHER_ENCODING = "choose another with --encoding, such as cp1250 for Central Europe"
CLOSE_THE_QUOTE = "Close that quote, or remove it."


def _content(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            content = file.read(limits.MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is truncated or is not a gzip file ({error}).") from error
    if len(content) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{path.name} unpacks to too much; the limit is {limits.MAX_FILE_BYTES:,}."
        )
    return content


def read_lines(path: Path, encoding: str | None) -> tuple[list[str], list[str]]:
    """The file's lines, and a note if it is not Unicode. `encoding` is assumed only then."""
    try:
        assumed = codecs.lookup(encoding or USUAL_ENCODING).name
    except LookupError as error:
        raise InputError(f"There is no encoding '{encoding}'. Try a name like cp1250.") from error
    decoded = charset_normalizer.from_bytes(
        _content(path), cp_isolation=["utf_8", "utf_16", assumed], threshold=1.0
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            f"{path.name} is not a text table in Unicode or {assumed}. If it is text, "
            f"{OTHER_ENCODING}. If not, use CSV, TSV, xlsx, Parquet or .npz."
        )
    notes = []
    if not decoded.encoding.startswith("utf") and not text.isascii():
        notes.append(
            f"{path.name} is not Unicode, so the encoding {assumed} was assumed. If letters look "
            f"wrong, {OTHER_ENCODING}."
        )
    del decoded
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), notes


def _parsed(lines: Sequence[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            yield first, cells
            first = reader.line_num + 1
    except csv.Error as error:
        advice = f" It opens a quote. {CLOSE_THE_QUOTE}" if reader.line_num > first else ""
        raise InputError(f"Row {first} cannot be read: {error}.{advice}") from error


def _without_swallowed_rows(rows: Iterator[Row], separator: str) -> Iterator[Row]:
    """A stray quote makes one cell of the rows after it, with a whole row's separators."""
    for line, cells in rows:
        if "\n" in "".join(cells):
            whole_row = max(len(cells) - 1, 1)
            if any("\n" in cell and cell.count(separator) >= whole_row for cell in cells):
                raise InputError(
                    f"Row {line} opens a quote that runs on over the next rows. {CLOSE_THE_QUOTE}"
                )
        yield line, cells


def text_rows(lines: Sequence[str], likeness: Callable[[Iterator[Row]], Any]) -> Iterator[Row]:
    """The rows, under the separator that gives the first ones the highest `likeness`."""
    scores = {}
    for separator in SEPARATORS:
        with suppress(InputError):  # under a wrong separator, a wide row is one oversized cell
            scores[separator] = likeness(_parsed(lines[:TRIED_LINES], separator))
    separator = max(scores, key=scores.__getitem__, default=SEPARATORS[0])
    return _without_swallowed_rows(_parsed(lines, separator), separator)
