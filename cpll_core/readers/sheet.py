"""The sheet of rows to verify: writing it, extending it, and taking its labels back in."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, refuse_rows
from cpll_core.errors import InputError
from cpll_core.readers.by_id import NO_ROW, TextTable, find_rows, read_text_table, row_ids
from cpll_core.readers.labels import LabelReader
from cpll_core.readers.layout import COLUMNS
from cpll_core.runs.outputs import Outputs

HEADER = ["id", "candidates", "label"]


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


def _joined(outputs: Outputs, sheet: TextTable) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the sheet, its row in the outputs and its label."""
    ids = sheet.column("id")
    rows = find_rows(outputs, ids)
    unknown = rows == NO_ROW
    problem = f"has the id '{ids[unknown.argmax()][:80]}', which the outputs do not have."
    refuse_rows(unknown, problem, sheet.name_row)
    listed = sheet.column("candidates") if "candidates" in sheet.roles else [""] * len(ids)
    reader = LabelReader(outputs.class_names, sheet.name_row, None)
    labels, mask = reader.read(sheet.column("label"), listed)
    if mask is not None and outputs.candidates is not None:
        given = outputs.candidates[rows]
        differs = mask.any(axis=1) & given.any(axis=1) & (mask != given).any(axis=1)
        problem = "has other candidates than the outputs' row. Is this the sheet of another file?"
        refuse_rows(differs, problem, sheet.name_row)
    filled = pd.DataFrame({"row": rows, "label": labels})
    conflicts = (labels != UNKNOWN) & ~filled.duplicated()
    conflicts &= filled["row"].where(labels != UNKNOWN).duplicated()
    refuse_rows(conflicts, "gives an id a second, different label.", sheet.name_row)
    return rows, labels


def with_verified(outputs: Outputs, sheet: TextTable) -> Outputs:
    """The outputs with the sheet's labels, which replace any that their rows had."""
    rows, labels = _joined(outputs, sheet)
    filled = labels != UNKNOWN
    if not filled.any():
        raise InputError(f"{sheet.name} has no label yet. Fill in its column 'label'.")
    merged = outputs.labels.copy()
    merged[rows[filled]] = labels[filled]
    notes = [*sheet.notes, f"{sheet.name} verifies {len(set(rows[filled])):,} rows."]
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
        rows = rows[~np.isin(rows, _joined(outputs, earlier)[0])]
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
