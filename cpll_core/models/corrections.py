"""Labels given to chosen rows, such as the doubtful ones. They may train, and never calibrate."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.files.export import for_excel, to_csv
from cpll_core.files.storage import atomic_write
from cpll_core.models.sheet import Sheet
from cpll_core.readers.candidates import ID_TITLES, LABEL_TITLES
from cpll_core.readers.tables.reading import NoRowsError, read_table
from cpll_core.readers.tables.table import Table
from cpll_core.runs.outputs import Outputs


def _read_corrections(path: Path, encoding: str | None = None) -> Table:
    """The filled cells under `correction` or `label`, as a table of `id` and `label`."""
    table = read_table(path.expanduser(), (*ID_TITLES, *LABEL_TITLES, "correction"), encoding)
    ids = table.column(table.require(*ID_TITLES))
    positions = (table.position("correction"), table.position(*LABEL_TITLES))
    columns = [table.column(position) for position in positions if position is not None]
    if not columns:
        raise InputError(f"{path.name} needs a column 'correction' or 'label'.")
    filled = [(row, column[row]) for row in range(len(ids)) for column in columns if column[row]]
    rows = [[ids[row], label] for row, label in filled]
    return Table.of(table.name, ["id", "label"], rows, [table.lines[row] for row, _ in filled])


def _read_kept(path: Path) -> Table:
    """A folder's own corrections. Their file need not exist, and a person may have emptied it."""
    if path.exists():
        with suppress(NoRowsError):
            return _read_corrections(path)
    return Table.of(path.name, ["id", "label"], [])


def given_corrections(outputs: Outputs, path: Path, encoding: str | None) -> np.ndarray:
    """The class that a user's table gives each of the N rows, or −1."""
    table = _read_corrections(path, encoding)
    if not len(table):
        raise InputError(f"{table.name} has no label yet. Fill in its column 'correction'.")
    return np.maximum(Sheet(outputs, table).answers, UNKNOWN)


def kept_corrections(outputs: Outputs, path: Path) -> np.ndarray:
    """The same for a folder's own file, which can name rows that are gone."""
    return np.maximum(Sheet(outputs, _read_kept(path), outlasts_fits=True).answers, UNKNOWN)


def _content(labels: Mapping[str, str]) -> bytes:
    return for_excel(to_csv(pd.DataFrame(labels.items(), columns=["id", "label"])))


def keep_corrections(path: Path, labels: Mapping[str, str]) -> None:
    """Add class names by id to a folder's own file. If a person has edited it, a copy is kept."""
    earlier = _read_kept(path)
    kept = dict(zip(earlier.column(0), earlier.column(1), strict=True))
    is_edited = path.exists() and path.read_bytes() != _content(kept)
    with atomic_write(path, keep_other=is_edited) as file:
        file.write(_content({**kept, **labels}))
