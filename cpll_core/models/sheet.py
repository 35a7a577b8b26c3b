"""The sheet of rows to verify: writing it, extending it, and taking its labels back in."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, refuse_rows
from cpll_core.errors import InputError
from cpll_core.readers.labels import LabelReader, spelling_key, split_candidates
from cpll_core.readers.outputs.layout import COLUMNS
from cpll_core.readers.tables.by_id import NO_ROW, TextTable, find_rows, read_text_table, row_ids
from cpll_core.runs.outputs import Outputs

HEADER = ["id", "candidates", "label"]
# New votes change a row's candidates, but seldom all of them.
MOST_UNRELATED = 0.15


def read_sheet(path: Path | str, encoding: str | None = None) -> TextTable:
    """Read a sheet, in any format that tables of outputs can have."""
    sheet = read_text_table(Path(path).expanduser(), COLUMNS, (), encoding)
    if {"doubt", "best"} <= {title.casefold() for title in sheet.header}:
        raise InputError(
            f"{sheet.name} comes from `cpll narrow`, which picks doubtful rows. They are no random "
            "sample, so their labels cannot calibrate. Train on them with `cpll-train fit "
            "--corrections`, and let `cpll verify` pick the rows to verify."
        )
    sheet.require("id", "label")
    return sheet


def _check_is_own(outputs: Outputs, sheet: TextTable, rows: np.ndarray) -> None:
    """Any two files share their row numbers. Then only the candidates tell whose sheet this is."""
    are_numbers = all(map(str.isdecimal, sheet.column("id")))
    if outputs.candidates is None or "candidates" not in sheet.roles or not are_numbers:
        return
    names = np.array([spelling_key(name) for name in outputs.class_names])
    unrelated = []
    for cell, now in zip(sheet.column("candidates"), outputs.candidates[rows], strict=True):
        listed = set(map(spelling_key, split_candidates(cell, outputs.class_names)))
        # A spreadsheet can garble names, so only classes count.
        if now.any() and not listed.isdisjoint(names):
            unrelated.append(listed.isdisjoint(names[now]))
    if sum(unrelated) > max(MOST_UNRELATED * len(unrelated), 2):
        raise InputError(
            f"{sum(unrelated):,} rows of {sheet.name} share no candidate with the outputs' row of "
            "that number. Is this the sheet of another file? If not, delete its column "
            "'candidates'."
        )


def _rows_of(outputs: Outputs, sheet: TextTable) -> np.ndarray:
    """For each row of the sheet, its row in the outputs."""
    ids = sheet.column("id")
    rows = find_rows(outputs, ids)
    if (unknown := rows == NO_ROW).any():
        problem = f"has the id '{ids[unknown.argmax()][:80]}', which the outputs do not have."
        refuse_rows(unknown, problem, sheet.name_row)
    _check_is_own(outputs, sheet, rows)
    return rows


def _labels_of(sheet: TextTable, rows: np.ndarray, reader: LabelReader) -> np.ndarray:
    labels, _ = reader.read(sheet.column("label"), [""] * len(rows))
    filled = pd.DataFrame({"row": rows, "label": labels})
    conflicts = (labels != UNKNOWN) & ~filled.duplicated()
    conflicts &= filled["row"].where(labels != UNKNOWN).duplicated()
    refuse_rows(conflicts, "gives an id a second, different label.", sheet.name_row)
    return labels


def with_verified(outputs: Outputs, sheet: TextTable, label_base: int | None = None) -> Outputs:
    """The outputs with the sheet's labels, which replace any that their rows had.

    `label_base` is the number of the first class, for a sheet that is filled with numbers.
    """
    rows = _rows_of(outputs, sheet)
    reader = LabelReader(outputs.class_names, sheet.name_row, label_base)
    labels = _labels_of(sheet, rows, reader)
    filled = labels != UNKNOWN
    if not filled.any():
        raise InputError(f"{sheet.name} has no label yet. Fill in its column 'label'.")
    merged = outputs.labels.copy()
    merged[rows[filled]] = labels[filled]
    notes = [*sheet.notes, f"{sheet.name} verifies {len(set(rows[filled])):,} rows."]
    notes += [note for note in reader.notes if note not in outputs.notes]
    if changed := np.sum((outputs.labels != UNKNOWN) & (outputs.labels != merged)):
        notes.append(f"It changes the label of {changed:,} rows.")
    if skipped := np.sum(~filled[: np.flatnonzero(filled)[-1]]):
        notes.append(
            f"It leaves {skipped:,} rows blank between filled ones. If they were skipped for "
            "being hard, coverage will be lower than it seems."
        )
    return replace(outputs, labels=merged, notes=(*outputs.notes, *notes))


def make_sheet(
    outputs: Outputs, rows: np.ndarray, earlier: TextTable | None = None
) -> pd.DataFrame:
    """A sheet for these rows of the outputs, under all that an `earlier` sheet holds.

    It shows no probabilities, which would sway whoever fills it in.
    """
    if outputs.candidates is None:
        raise InputError("The outputs have no candidates, so there is nothing to verify.")
    ids = row_ids(outputs)
    names = np.array(outputs.class_names, dtype=object)
    header = HEADER
    roles = {role: position for position, role in enumerate(HEADER)}
    lines = []
    if earlier:
        header = earlier.header
        roles = earlier.roles
        lines = list(earlier.rows)
        rows = rows[~np.isin(rows, _rows_of(outputs, earlier))]
    for row in rows:
        label = outputs.labels[row]
        known = {
            "id": ids[row],
            "candidates": "|".join(names[outputs.candidates[row]]),
            "label": "" if label == UNKNOWN else names[label],
        }
        cells = {roles[role]: text for role, text in known.items() if role in roles}
        lines.append([cells.get(position, "") for position in range(len(header))])
    return pd.DataFrame(lines, columns=header)
