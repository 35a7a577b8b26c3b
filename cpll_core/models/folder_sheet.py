"""A model folder's sheet of verified labels: its order, its answers, and what they calibrate."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.models.answers import (
    CANT_TELL,
    NONE_OF_THESE,
    answer_text,
    newer_or_older,
    with_answers,
)
from cpll_core.models.corrections import kept_corrections
from cpll_core.models.folder import CORRECTIONS, SHEET, ModelFolder, folder_lock
from cpll_core.models.sheet import Sheet, read_sheet
from cpll_core.readers.tables.reading import NoRowsError
from cpll_core.runs.outputs import Outputs
from cpll_core.seeding import stream

CHANCE_LEVEL = 0.001
FEWEST_DISTINCT_SHARE = 0.8


class AnswerConflictError(InputError):
    """A row has another answer, `current`, than the one that its verifier last saw."""

    def __init__(self, message: str, current: int) -> None:
        super().__init__(message)
        self.current = current


def sheet_in(
    path: Path,
    outputs: Outputs,
    digests: Sequence[str],
    encoding: str | None = None,
    label_base: int | None = None,
) -> Sheet:
    """The sheet of the folder at `path`, matched to these rows. It is empty until it is written."""
    table = None
    if (path / SHEET).exists():
        with suppress(NoRowsError):
            table = read_sheet(path / SHEET, encoding)
    return Sheet(outputs, table, label_base, digests, outlasts_fits=True)


def own_sheet(
    folder: ModelFolder, encoding: str | None = None, label_base: int | None = None
) -> Sheet:
    """The folder's sheet as it is on disk now."""
    return sheet_in(folder.path, folder.held_out, folder.digests, encoding, label_base)


def sheet_order(sheet: Sheet) -> np.ndarray:
    """All N rows: the sheet's own, then the others in the order that `cpll verify` takes them."""
    roles = np.asarray(sheet.outputs.roles)
    shuffled = stream(0, "split").permutation(len(roles))
    by_role = shuffled[np.argsort(roles[shuffled], kind="stable")]
    return pd.unique(np.concatenate([sheet.listed_rows, by_role]))


def verify_order(folder: ModelFolder, encoding: str | None = None) -> np.ndarray:
    """The folder's N rows in the random order to verify them in. Answers do not change it."""
    return sheet_order(own_sheet(folder, encoding))


def extend_sheet(folder: ModelFolder, rows: np.ndarray, encoding: str | None = None) -> int:
    """List these rows in the folder's sheet, to be filled in by hand. Returns its length."""
    with folder_lock(folder.path):
        edited = own_sheet(folder, encoding).edited(rows)
        edited.write(folder.sheet_path)
    return edited.rows


def save_answer(folder: ModelFolder, row: int, answer: int, seen: int = UNKNOWN) -> None:
    """Write one row's answer to the sheet, if the row still has the answer that was `seen`.

    UNKNOWN stands for a blank, so as the `answer` it takes the earlier one back. Rows before this
    one in `verify_order` are listed too, so that a skipped one shows as a blank.
    """
    outputs = folder.held_out
    if not 0 <= row < len(outputs.labels) or not NONE_OF_THESE <= answer < outputs.classes:
        raise InputError(f"{folder.path.name} has no row {row}, or no class {answer}.")
    with folder_lock(folder.path):
        sheet = own_sheet(folder)
        current = int(sheet.answers[row])
        if current != seen:
            text = answer_text(current, outputs.class_names)
            change = f"answered “{text}”" if text else "cleared"
            message = f"{outputs.row_id(row)} was {change} meanwhile, in another tab or in {SHEET}."
            raise AnswerConflictError(message, current)
        order = sheet_order(sheet)
        rows_so_far = order[: np.argmax(order == row) + 1]
        sheet.edited(rows_so_far, {row: answer}).write(folder.sheet_path)


def _refuse_training_labels(folder: ModelFolder, sheet: Sheet) -> None:
    """Refuse a table of corrections that is passed off as a sheet.

    A random sample may well reach rows whose label trained the model, and those count like any
    other: a row's probabilities come from the one fold that never saw its label. Leaving them out
    would make the sample too easy. But a sample has no more of them than chance gives.
    """
    from scipy.stats import hypergeom  # slow to import, and seldom needed

    trained = folder.used_in_training
    is_answered = sheet.answers != UNKNOWN
    both = np.sum(trained & is_answered)
    if hypergeom.sf(both - 1, len(trained), trained.sum(), is_answered.sum()) < CHANCE_LEVEL:
        raise InputError(
            f"{both:,} of the {is_answered.sum():,} labels in {sheet.table.name} trained this "
            "model, so they are not a random sample. Let `cpll verify` pick the rows."
        )


def _contradiction_warning(
    outputs: Outputs, verified: np.ndarray, corrected: np.ndarray, rows: np.ndarray
) -> str:
    names = outputs.class_names
    examples = "; ".join(
        f"{outputs.row_id(row)} is verified as {names[verified[row]]} and corrected to "
        f"{names[corrected[row]]}"
        for row in rows[:3]
    )
    return (
        f"Corrections contradict {len(rows):,} of the verified labels: {examples}. These rows "
        f"count as “can't tell” until you change the wrong label, in {SHEET} or in {CORRECTIONS}."
    )


def _near_copy_warnings(folder: ModelFolder, labels: np.ndarray) -> list[str]:
    groups = folder.groups[labels >= 0]
    distinct = len(set(groups))
    if distinct >= FEWEST_DISTINCT_SHARE * len(groups):
        return []
    return [
        f"Apart from near copies, the {len(groups):,} verified rows are only {distinct:,} "
        "different ones, so coverage on new rows can vary more than its stated range."
    ]


def folder_outputs(
    folder: ModelFolder,
    verified: Path | str | None = None,
    encoding: str | None = None,
    label_base: int | None = None,
) -> Outputs:
    """The held-out outputs, with the answers of the folder's sheet and of the sheet `verified`.

    The folder's corrections are among their `other_labels`.
    """
    outputs = folder.held_out
    sheets = [own_sheet(folder, encoding, label_base)]
    if verified and Path(verified).expanduser().resolve() != folder.sheet_path.resolve():
        further = Sheet(outputs, read_sheet(verified, encoding), label_base, folder.digests)
        further.require_answers()
        _refuse_training_labels(folder, further)
        sheets.append(further)
    sample = outputs.labels  # a fit keeps the table's labels here only if they are a random sample
    for sheet in sheets:
        sample = newer_or_older(sheet.answers, sample)

    warnings = _near_copy_warnings(folder, sample)
    corrected = kept_corrections(outputs, folder.path / CORRECTIONS)
    # The correction cannot simply win. It was made beside the model's guess, on a doubtful row.
    is_disputed = (sample >= 0) & (corrected != UNKNOWN) & (sample != corrected)
    if is_disputed.any():
        disputed = np.flatnonzero(is_disputed)
        warnings.append(_contradiction_warning(outputs, sample, corrected, disputed))
    outputs = replace(
        outputs,
        other_labels=newer_or_older(corrected, np.asarray(outputs.other_labels)),
        notes=tuple(note for sheet in sheets for note in sheet.notes),
        warnings=tuple(warnings),
    )
    return with_answers(outputs, np.where(is_disputed, CANT_TELL, sample))
