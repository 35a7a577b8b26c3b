"""Labels given to chosen rows, such as the doubtful ones. They may train, and never calibrate."""

from collections.abc import Sequence
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.readers.by_id import read_text_table
from cpll_core.readers.layout import COLUMNS

CORRECTION_COLUMNS = COLUMNS | {"correction": "correction"}


def read_corrections(path: Path, encoding: str | None = None) -> dict[str, str]:
    """The filled cells of the column `correction`, or else `label`, by id."""
    table = read_text_table(path, CORRECTION_COLUMNS, ("id",), encoding)
    columns: Sequence[list[str]] = [
        table.column(role) for role in ("correction", "label") if role in table.roles
    ]
    if not columns:
        raise InputError(f"{path.name} needs a column 'correction' or 'label'.")
    corrections: dict[str, str] = {}
    for row, (name, *cells) in enumerate(zip(table.column("id"), *columns, strict=True)):
        for label in filter(None, cells):
            if corrections.setdefault(name, label).casefold() != label.casefold():
                raise InputError(f"{table.name_row(row)} gives an id a second, different label.")
    return corrections
