"""Labels given to chosen rows, such as the doubtful ones. They may train, and never calibrate."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.errors import InputError
from cpll_core.files.export import for_excel, to_csv
from cpll_core.files.storage import atomic_write
from cpll_core.readers.outputs.layout import COLUMNS
from cpll_core.readers.tables.by_id import TextTable, read_text_table

CORRECTION_COLUMNS = COLUMNS | {"correction": "correction"}


def read_corrections(path: Path, encoding: str | None = None) -> TextTable:
    """A table as a sheet of `id` and `label`. Its labels are under `correction`, or `label`."""
    table = read_text_table(path.expanduser(), CORRECTION_COLUMNS, ("id",), encoding)
    columns = [table.roles[role] for role in ("correction", "label") if role in table.roles]
    if not columns:
        raise InputError(f"{path.name} needs a column 'correction' or 'label'.")
    filled = [
        (line, [cells[table.roles["id"]], cells[column]])
        for line, cells in zip(table.lines, table.rows, strict=True)
        for column in columns
        if cells[column]
    ]
    return replace(
        table,
        header=["id", "label"],
        roles={"id": 0, "label": 1},
        lines=[line for line, _ in filled],
        rows=[cells for _, cells in filled],
    )


def _content(labels: dict[str, str]) -> bytes:
    return for_excel(to_csv(pd.DataFrame(labels.items(), columns=["id", "label"])))


def keep_corrections(path: Path, ids: np.ndarray, labels: np.ndarray) -> None:
    """Add these ids and class names to a folder's file of corrections, over any that they had."""
    kept = {}
    is_edited = False
    if path.exists():
        earlier = read_corrections(path)
        kept = dict(zip(earlier.column("id"), earlier.column("label"), strict=True))
        is_edited = path.read_bytes() != _content(kept)
    with atomic_write(path, keep_other=is_edited) as file:
        file.write(_content(kept | dict(zip(ids, labels, strict=True))))
