"""A model folder's sheet of verified labels: its order, its answers, and what may calibrate."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.models.folder import ModelFolder
from cpll_core.models.sheet import make_sheet, read_sheet, with_verified
from cpll_core.models.sheet_file import write_sheet
from cpll_core.readers.tables.by_id import NO_ROW, TextTable, find_rows
from cpll_core.runs.outputs import Outputs
from cpll_core.seeding import stream


def read_own_sheet(path: Path, encoding: str | None = None) -> TextTable | None:
    """A folder's sheet, if there is one yet."""
    return read_sheet(path, encoding) if path.exists() else None


def _only(sheet: TextTable, kept: np.ndarray) -> TextTable:
    positions = np.flatnonzero(kept).tolist()
    return replace(
        sheet, lines=[sheet.lines[i] for i in positions], rows=[sheet.rows[i] for i in positions]
    )


def _current(outputs: Outputs, sheet: TextTable) -> TextTable:
    """The part of a sheet that outlasts a refit, which can drop rows and change candidates."""
    roles = {role: position for role, position in sheet.roles.items() if role != "candidates"}
    return _only(replace(sheet, roles=roles), find_rows(outputs, sheet.column("id")) != NO_ROW)


def _has_labels(sheet: TextTable) -> bool:
    return any(sheet.column("label"))


def sheet_labels(outputs: Outputs, sheet: TextTable | None) -> np.ndarray:
    """The label that a folder's sheet gives each of the outputs' N rows, or −1."""
    blank = replace(outputs, labels=np.full(len(outputs.labels), UNKNOWN))
    current = _current(outputs, sheet) if sheet else None
    return (with_verified(blank, current) if current and _has_labels(current) else blank).labels


def sheet_order(outputs: Outputs, sheet: TextTable | None) -> np.ndarray:
    """All N rows: the sheet's own, then the others in the order that `cpll verify` takes them."""
    shuffled = stream(0, "split").permutation(len(outputs.labels))
    by_role = shuffled[np.argsort(np.asarray(outputs.roles)[shuffled], kind="stable")]
    listed = find_rows(outputs, sheet.column("id") if sheet else [])
    return pd.unique(np.concatenate([listed[listed != NO_ROW], by_role]))


def verify_order(folder: ModelFolder) -> np.ndarray:
    """The folder's N rows in the random order to verify them in. Answers do not change it."""
    return sheet_order(folder.held_out, read_own_sheet(folder.sheet_path))


def answers(folder: ModelFolder) -> np.ndarray:
    """The class that the folder's sheet now gives each of its N rows, or −1."""
    return sheet_labels(folder.held_out, read_own_sheet(folder.sheet_path))


def _extended(outputs: Outputs, sheet: TextTable | None, rows: np.ndarray) -> pd.DataFrame:
    """All that the sheet holds, and under it a blank line for each of these rows that it lacks."""
    blank = replace(outputs, labels=np.full(len(outputs.labels), UNKNOWN))
    if sheet is None:
        return make_sheet(blank, rows)
    missing = rows[~np.isin(rows, find_rows(outputs, sheet.column("id")))]
    added = make_sheet(blank, missing).rename(columns=sheet.roles)
    added = added.reindex(columns=range(len(sheet.header)), fill_value="")
    return pd.DataFrame([*sheet.rows, *added.to_numpy().tolist()], columns=sheet.header)


def _lock(folder: ModelFolder) -> FileLock:
    """Two browser tabs, or a tab and a command, must not lose each other's answers."""
    return FileLock(folder.path / ".verified.lock")


def extend_sheet(folder: ModelFolder, rows: np.ndarray, encoding: str | None = None) -> int:
    """List these rows in the folder's sheet, to be filled in by hand. Returns its length."""
    with _lock(folder):
        sheet = read_own_sheet(folder.sheet_path, encoding)
        table = _extended(folder.held_out, sheet, rows)
        write_sheet(folder.sheet_path, table, sheet, folder.held_out.class_names)
    return len(table)


def save_answer(folder: ModelFolder, row: int, label: int | None) -> None:
    """Write one row's true class to the sheet, at once and atomically. None takes it back.

    Rows before it in `verify_order` are listed too, so that a skipped one shows as a blank.
    """
    outputs = folder.held_out
    if not 0 <= row < len(outputs.labels) or not 0 <= (label or 0) < outputs.classes:
        raise InputError(f"{folder.path.name} has no row {row}, or no class {label}.")
    with _lock(folder):
        sheet = read_own_sheet(folder.sheet_path)
        order = sheet_order(outputs, sheet)
        table = _extended(outputs, sheet, order[: np.argmax(order == row) + 1])
        listed = find_rows(outputs, sheet.column("id") if sheet else [])
        lines = np.flatnonzero(listed == row) if row in listed else [len(table) - 1]
        column = sheet.roles["label"] if sheet else table.columns.get_loc("label")
        table.iloc[lines, column] = "" if label is None else outputs.class_names[label]
        write_sheet(folder.sheet_path, table, sheet, outputs.class_names)


def _with_untaught(
    folder: ModelFolder, outputs: Outputs, sheet: TextTable, label_base: int | None
) -> Outputs:
    """Take the sheet's labels down to the first one that trained the model.

    Leaving out just those rows would leave an easy sample, since doubtful rows are what gets
    corrected. The top of a random order is still a random sample.
    """
    filled = np.array([bool(cell) for cell in sheet.column("label")])
    rows = find_rows(outputs, sheet.column("id"))
    unusable = np.logical_or.accumulate(filled & (rows != NO_ROW) & folder.taught[rows])
    if unusable.any():
        warning = (
            f"{sheet.name_row(int(unusable.argmax()))} has a label that trained this model, so "
            f"the {np.sum(filled & unusable):,} labels from there down do not calibrate it. If "
            f"they are a random sample, have them in {folder.sheet_path} and run `cpll-train fit` "
            "again: it never trains on that sheet's rows."
        )
        outputs = replace(outputs, warnings=(*outputs.warnings, warning))
        sheet = _only(sheet, ~unusable)
        if not _has_labels(sheet):
            return outputs
    return with_verified(outputs, sheet, label_base)


def folder_outputs(
    folder: ModelFolder,
    verified: Path | str | None = None,
    encoding: str | None = None,
    label_base: int | None = None,
) -> Outputs:
    """The held-out outputs, with the labels of the folder's sheet and of the sheet `verified`."""
    outputs = folder.held_out
    if sheet := read_own_sheet(folder.sheet_path, encoding):
        current = _current(outputs, sheet)
        if gone := len(sheet.rows) - len(current.rows):
            note = f"{gone:,} rows of {sheet.name} are not among this model's rows."
            outputs = replace(outputs, notes=(*outputs.notes, note))
        if _has_labels(current):
            outputs = _with_untaught(folder, outputs, current, label_base)
    if verified and Path(verified).expanduser().resolve() != folder.sheet_path.resolve():
        outputs = _with_untaught(folder, outputs, read_sheet(verified, encoding), label_base)
    return outputs
