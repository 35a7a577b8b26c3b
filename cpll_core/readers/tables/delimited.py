"""CSV and other delimited text as a table that has no header yet. Arrow does the parsing."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.table import Table, check_size

LONGEST_ROW_BYTES = 1 << 24
FIRST_LINES = re.compile(r"(?:[^\r\n]*(?:\r\n?|\n|$)){1,60}")
LINE_BREAK = r"\r\n?|\n"
CLOSE_THE_QUOTE = "Close that quote, or remove it."


def _parse(text: str, separator: str, width: int) -> tuple[pyarrow.Table, list]:
    """The rows that have `width` cells, and Arrow's record of each other row."""
    others = []
    names = [str(position) for position in range(width)]
    rows = pyarrow.csv.read_csv(
        pyarrow.py_buffer(text.encode() or b"\n"),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=LONGEST_ROW_BYTES, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: others.append(row) or "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pyarrow.string()), check_utf8=False
        ),
    )
    return rows, others


def _columns(name: str, text: str, separator: str) -> list[pyarrow.ChunkedArray]:
    """Arrow reads rows of one width at a time, so titles and short rows are parsed apart."""
    _, first_rows = _parse(FIRST_LINES.match(text)[0], separator, 1)  # type: ignore[index]
    widths = Counter(row.actual_columns for row in first_rows)
    usual_width = max(widths, key=widths.__getitem__, default=1)
    check_size(name, 1, usual_width)
    usual, others = _parse(text, separator, usual_width)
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
        parts.append(_parse("\n".join(row.text for row in rows), separator, width)[0])
        numbers.append(np.array([row.number for row in rows]))
    table = pyarrow.concat_tables(parts, promote_options="default")
    return table.take(np.concatenate(numbers).argsort()).columns


def _with_true_lines(table: Table, text: str) -> Table:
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
    searched = 0
    for row, position in np.argwhere(breaks.T).tolist():
        quoted = table.columns[position][row].as_py().replace('"', '""')
        searched = text.find(f'"{quoted}"', searched)
        if searched < 0:
            raise InputError(
                f"{table.name_row(row)} opens a quote that runs on over the next rows. "
                f"{CLOSE_THE_QUOTE}"
            )
    note = f"{table.name_row(int(np.argmax(spans > 1)))} has a quoted cell of several lines."
    return replace(table, notes=(note,))


def first_rows(name: str, text: str, separator: str) -> list[list[str]]:
    """The cells of the first lines, as this separator would split them."""
    columns = _columns(name, FIRST_LINES.match(text)[0], separator)  # type: ignore[index]
    return Table(name, [], columns, np.arange(len(columns[0]))).rows()


def parse_text(name: str, text: str, separator: str) -> Table:
    """All the rows. Where a row is shorter than others, its last cells are null."""
    lines = text.count("\n") + (not text.endswith(("\n", "\r")))
    if "\r" in text:
        lines += text.count("\r") - text.count("\r\n")
    limits.check_lines(name, lines)
    if '"' in text:  # Arrow sees a quote only at the very start of a cell
        text = re.sub(f'{re.escape(separator)} +"', f'{separator}"', text)
    try:
        columns = _columns(name, text, separator)
    except pyarrow.ArrowInvalid as error:
        raise InputError(
            f"{name} has a row of over {LONGEST_ROW_BYTES:,} bytes, which probably opens a quote. "
            f"{CLOSE_THE_QUOTE}"
        ) from error
    table = Table(name, [""] * len(columns), columns, np.arange(len(columns[0])) + 1)
    return table if len(table) == lines else _with_true_lines(table, text)
