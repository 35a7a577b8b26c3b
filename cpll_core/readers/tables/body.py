"""The rows under a table's header, column by column.

Arrow reads a regular table. Any other is read row by row, which knows more ways to write a number
and can name the row that is wrong.
"""

import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.cells import Table, number_of, text_of
from cpll_core.readers.tables.coded import Coded
from cpll_core.readers.tables.packed import Batch
from cpll_core.readers.tables.text import Text

BLOCK_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Body:
    """N rows of some columns."""

    lines: np.ndarray  # (N,), each row's number in the file
    numbers: np.ndarray  # N × the columns that were read as numbers
    texts: dict[int, Coded]  # by position in the header


class _IrregularError(Exception):
    """Arrow's reading of this table could differ from reading it row by row."""


def whole_row(cells: Sequence[Any], width: int, line: int) -> Sequence[Any]:
    """A row's cells, padded to the header's width. A longer row is refused."""
    if any(map(text_of, cells[width:])):
        raise InputError(
            f"Row {line} has {len(cells)} cells, but the header has {width}. "
            "Put quotes round a value that holds the separator."
        )
    return cells if len(cells) >= width else [*cells, *[""] * (width - len(cells))]


def _careful_numbers(cells: Sequence[Any], names: Iterable[str], line: int) -> list[float]:
    numbers = []
    for cell, name in zip(cells, names, strict=True):
        if (number := number_of(cell)) is None:
            found = f"'{text_of(cell)[:80]}'" if text_of(cell) else "nothing"
            raise InputError(f"Row {line} has {found} under '{name}', where a probability belongs.")
        numbers.append(number)
    return numbers


def _row_by_row(table: Table, numbers: Mapping[int, str], texts: Sequence[int]) -> Body:
    width = len(table.header)
    values = array("d")
    lines = array("q")
    columns: dict[int, list[str]] = {position: [] for position in texts}
    for line, cells in table.rows:
        limits.check_shape(len(lines) + 1, len(numbers) or width)
        cells = whole_row(cells, width, line)
        picked = [cells[position] for position in numbers]
        try:
            found = list(map(float, picked))
        except (ValueError, TypeError):
            if [text_of(cell) for cell in cells[:width]] == table.header:
                continue  # two exports, one pasted under the other
            found = _careful_numbers(picked, numbers.values(), line)
        values.extend(found)
        lines.append(line)
        for position, column in columns.items():
            column.append(text_of(cells[position]))
    matrix = np.frombuffer(values).reshape(len(lines), len(numbers))
    return Body(np.array(lines), matrix, {at: Coded.of(cells) for at, cells in columns.items()})


def _has_spaced_quote(text: Text) -> bool:
    """Whether a cell starts with spaces and a quote, which only Python's reader takes as one."""
    if b'"' not in text.content or b' "' not in text.content:  # far quicker than the search
        return False
    return bool(re.search(rf'[{re.escape(text.separator)}\r\n] +"'.encode(), text.content))


def _text_batches(
    table: Table, text: Text, numbers: Mapping[int, str], texts: Sequence[int]
) -> Iterator[Batch]:
    first_line, first_cells = table.sample[0]
    content = text.from_line(first_line)
    written = len(first_cells)  # Mechanical Turk's rows stop short of its header
    if _has_spaced_quote(text) or not max(numbers, default=0) < written <= len(table.header):
        raise _IrregularError
    types = {str(at): pyarrow.string() for at in texts if at < written}
    types |= {str(at): pyarrow.float64() for at in numbers}
    has_commas = any("," in first_cells[at] for at in numbers)
    batches = pyarrow.csv.open_csv(
        pyarrow.py_buffer(content),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=BLOCK_BYTES, column_names=list(map(str, range(written)))
        ),
        pyarrow.csv.ParseOptions(delimiter=text.separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[],
            decimal_point="," if has_commas else ".",
        ),
    )
    rows = 0
    for batch in batches:
        rows += len(batch)
        columns = dict(zip(types, batch.columns, strict=True))
        blank = pyarrow.nulls(len(batch), pyarrow.string())
        yield [columns.get(str(position), blank) for position in range(len(table.header))]
    if rows != text.last_line - first_line + 1:  # a quote runs over a line break
        raise _IrregularError


def _coded(cells: pyarrow.Array) -> Coded:
    if pyarrow.types.is_string(cells.type) or pyarrow.types.is_large_string(cells.type):
        coded = Coded.of_arrow(cells.fill_null(""))
        coded.distinct.validate(full=True)  # a damaged Parquet file's text need not be UTF-8
        return coded.trimmed()
    if pyarrow.types.is_integer(cells.type):
        return _coded(cells.cast(pyarrow.string()))
    return Coded.of(map(text_of, cells.to_pylist()))


def _as_matrix(columns: pyarrow.RecordBatch) -> np.ndarray:
    floats = pyarrow.schema([(name, pyarrow.float64()) for name in columns.schema.names])
    columns = columns if columns.schema == floats else columns.cast(floats)
    return columns.to_tensor(row_major=False).to_numpy()


def _by_columns(
    batches: Iterator[Batch],
    lines: range,
    numbers: Mapping[int, str],
    texts: Sequence[int],
) -> Body:
    """`lines` are those that the rows take up, if the table is regular."""
    chunks: dict[int, list[pyarrow.Array]] = {position: [] for position in texts}
    most_rows = min(len(lines), limits.MAX_CELLS // max(len(numbers), 1))
    matrix = np.empty((most_rows, len(numbers)))
    done = 0
    for batch in batches:
        rows = len(batch[0])
        limits.check_shape(done + rows, len(numbers) or len(batch))
        if done + rows > len(lines) or any(batch[position].null_count for position in numbers):
            raise _IrregularError
        if numbers:
            columns = pyarrow.record_batch([batch[at] for at in numbers], list(map(str, numbers)))
            matrix[done : done + rows] = _as_matrix(columns)
        for position, column in chunks.items():
            column.append(batch[position])
        done += rows
    coded = {at: _coded(pyarrow.concat_arrays(column)) for at, column in chunks.items()}
    return Body(np.arange(lines.start, lines.stop), matrix, coded)


def _without_empty_rows(body: Body) -> Body:
    if body.numbers.size:
        return body
    filled = ~np.logical_and.reduce([column.equals("") for column in body.texts.values()])
    if filled.all():
        return body
    texts = {position: column.take(filled) for position, column in body.texts.items()}
    return Body(body.lines[filled], body.numbers[filled], texts)


def read_body(table: Table, numbers: Mapping[int, str], texts: Sequence[int]) -> Body:
    """Read columns by position. `numbers` has the name that messages give each of its columns."""
    first_line = table.sample[0][0]
    with suppress(_IrregularError, pyarrow.ArrowException, UnicodeDecodeError):
        if table.text:
            batches = _text_batches(table, table.text, numbers, texts)
            lines = range(first_line, table.text.last_line + 1)
            return _without_empty_rows(_by_columns(batches, lines, numbers, texts))
        if table.parquet and not table.above and table.header_line == 0:
            batches = table.parquet.batches()
            lines = range(1, table.parquet.length + 1)
            return _without_empty_rows(_by_columns(batches, lines, numbers, texts))
    return _row_by_row(table, numbers, texts)
