"""CSV and other delimited text as a table that has no header yet. Arrow does the parsing."""

import io
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.decoding import CHUNK_BYTES
from cpll_core.readers.tables.table import Table, check_size

BLOCK_BYTES = 1 << 21
FIRST_LINES = 60  # these decide the separator, and the usual number of cells in a row
LINE_BREAK = r"\r\n?|\n"
CLOSE_THE_QUOTE = "Close that quote, or remove it."


def _first_lines(content: bytes) -> bytes:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    return "".join(islice(filter(str.strip, lines), FIRST_LINES)).encode()


def _count_lines(content: bytes) -> int:
    pieces = np.array_split(np.frombuffer(content, np.uint8), 1 + len(content) // CHUNK_BYTES)
    breaks = sum(int(np.count_nonzero(piece == ord("\n"))) for piece in pieces)
    if not breaks:
        breaks = content.count(b"\r")
    return breaks + (not content.endswith((b"\n", b"\r")))


def _parse(
    content: bytes, separator: str, width: int, block_bytes: int = BLOCK_BYTES
) -> tuple[pyarrow.Table, list]:
    """The rows that have `width` cells, and Arrow's record of each other row."""
    names = [str(position) for position in range(width)]
    others = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    try:
        rows = pyarrow.csv.read_csv(
            pyarrow.py_buffer(content or b"\n"),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=block_bytes, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.string()), check_utf8=False
            ),
        )
    except pyarrow.ArrowInvalid as error:
        if block_bytes < len(content):  # small blocks are faster, but each row must fit in one
            return _parse(content, separator, width, len(content))
        raise InputError(f"The file cannot be read as a table: {error}") from error
    return rows, others


def _columns(name: str, content: bytes, separator: str) -> list[pyarrow.ChunkedArray]:
    """Arrow reads rows of one width at a time, so titles and short rows are parsed apart."""
    _, first_rows = _parse(_first_lines(content), separator, 1)
    widths = Counter(row.actual_columns for row in first_rows)
    usual_width = max(widths, key=widths.__getitem__, default=1)
    check_size(name, 1, usual_width)
    usual, others = _parse(content, separator, usual_width)
    if not others:
        return usual.columns
    by_width = defaultdict(list)
    for row in others:
        by_width[row.actual_columns].append(row)
    total = len(usual) + len(others)
    check_size(name, total, max(by_width))
    parts = [usual]
    numbers = [np.setdiff1d(np.arange(1, total + 1), [row.number for row in others])]
    for width, rows in by_width.items():
        parts.append(_parse("\n".join(row.text for row in rows).encode(), separator, width)[0])
        numbers.append(np.array([row.number for row in rows]))
    table = pyarrow.concat_tables(parts, promote_options="default")
    return table.take(np.concatenate(numbers).argsort()).columns


def _with_true_lines(table: Table, content: bytes) -> Table:
    """Number the rows of a table whose cells hold line breaks, and refuse a stray quote.

    A stray quote swallows the rows below it. Unlike a quoted cell, it is not properly closed.
    """
    breaks = np.array(
        [
            pyarrow.compute.count_substring_regex(cells.fill_null(""), LINE_BREAK)
            for cells in table.columns
        ]
    )
    spans = 1 + breaks.sum(axis=0)
    table = replace(table, lines=1 + spans.cumsum() - spans)
    multiline = np.flatnonzero(spans > 1)
    searched = 0
    for row, position in np.argwhere(breaks.T).tolist():
        quoted = table.columns[position][row].as_py().replace('"', '""')
        searched = content.find(f'"{quoted}"'.encode(), searched)
        if searched < 0:
            raise InputError(
                f"{table.name_row(row)} opens a quote that runs on over the next rows. "
                f"{CLOSE_THE_QUOTE}"
            )
    notes = (f"{table.name_row(row)} has a quoted cell of several lines." for row in multiline[:1])
    return replace(table, notes=tuple(notes))


def first_rows(name: str, content: bytes, separator: str) -> list[list[str]]:
    """The cells of the first lines, as this separator would split them."""
    columns = _columns(name, _first_lines(content), separator)
    return Table(name, [], columns, np.arange(len(columns[0]))).rows()


def parse_text(name: str, content: bytes, separator: str) -> Table:
    """All the rows. Where a row is shorter than others, its last cells are null."""
    lines = _count_lines(content)
    limits.check_lines(name, lines)
    if b'"' in content:  # Arrow sees a quote only at the very start of a cell
        mark = separator.encode()
        content = re.sub(re.escape(mark) + b' +"', mark + b'"', content)
    columns = _columns(name, content, separator)
    table = Table(name, [""] * len(columns), columns, np.arange(len(columns[0])) + 1)
    return table if len(table) == lines else _with_true_lines(table, content)
