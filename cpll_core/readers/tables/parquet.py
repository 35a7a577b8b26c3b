"""A Parquet file as a table."""

from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.tables.table import Table, check_size, text_of


def _floats_or_text(cells: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    if pyarrow.types.is_floating(cells.type):
        return cells.cast(pyarrow.float64())
    if cells.type in (pyarrow.string(), pyarrow.large_string()):
        cells.validate(full=True)  # a damaged file's text need not be UTF-8
        return cells.cast(pyarrow.string()).fill_null("")
    return pyarrow.chunked_array([list(map(text_of, cells.to_pylist()))], pyarrow.string())


def _read(path: Path) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        meta = file.metadata
        limits.check_shape(meta.num_rows, 1)
        check_size(path.name, meta.num_rows, meta.num_columns)
        groups = (meta.row_group(group) for group in range(meta.num_row_groups))
        limits.check_unpacked_size(sum(group.total_byte_size for group in groups))
        stored = file.read(use_threads=False)
    if len(stored) != meta.num_rows:
        raise ValueError(f"it holds {len(stored):,} of its {meta.num_rows:,} rows")
    # A pandas index comes first, as it does in a CSV. It is stored as columns, or as a range.
    index = (stored.schema.pandas_metadata or {}).get("index_columns", [])
    columns = sorted(
        zip(stored.column_names, stored.columns, strict=True), key=lambda pair: pair[0] not in index
    )
    for part in index:
        numbers = range(part["start"], part["stop"], part["step"]) if isinstance(part, dict) else ()
        if len(numbers) == len(stored):
            columns.insert(0, ("", pyarrow.chunked_array([list(map(str, numbers))], "string")))
    header = ["" if title.startswith("__index_level_") else text_of(title) for title, _ in columns]
    cells = [_floats_or_text(column) for _, column in columns]
    return Table(path.name, header, cells, np.arange(len(stored)) + 1)


def read_parquet(path: Path) -> Table:
    """The file's rows, under the names of its columns."""
    try:
        return _read(path)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path.name} is truncated or is not a Parquet file ({error}).") from error
