"""Writing a command's table, without replacing a file that holds anything else."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cpll_core.errors import InputError
from cpll_core.files.export import for_excel, to_csv
from cpll_core.files.storage import atomic_write, check_replaceable


def refuse_overwriting(targets: Sequence[Path | None], sources: Sequence[Path | None]) -> None:
    """Refuse to write over a file that is read, or to write two things to one file."""
    taken = {path.resolve() for path in sources if path}
    for target in filter(None, targets):
        if target.resolve() in taken:
            raise InputError(f"This command already uses {target}. Write to another name.")
        taken.add(target.resolve())


def check_csv_name(path: Path) -> None:
    """Refuse a file name whose suffix is that of another format."""
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".npz", ".gz"):
        raise InputError(f"The table is written as CSV, so name it {path.with_suffix('.csv')}.")


def _opening(table: pd.DataFrame) -> str:
    """A regular expression for the header, by which an earlier table of this kind is known."""
    return re.escape(to_csv(table[:0]).rstrip("\n")) + r"\r?\n"


def check_table_path(table: pd.DataFrame, path: Path) -> None:
    """Raise now the error that `write_table` would raise for this path."""
    check_csv_name(path)
    check_replaceable(path, _opening(table))


def write_table(table: pd.DataFrame, path: Path | None, filled_with: Sequence[str] = ()) -> None:
    """Write CSV to a file, or else print it. Only a table with the same header is replaced.

    If people will fill in the table, `filled_with` has the class names that they will type. An
    earlier table at that path may hold their answers, so it is then kept as a copy.
    """
    text = to_csv(table)
    if path is None:
        print(text, end="")
        return
    check_table_path(table, path)
    with atomic_write(path, keep_other=bool(filled_with)) as file:
        file.write(for_excel(text, filled_with) if filled_with else text.encode())
