"""Which true labels train a fit and which calibrate it. No label does both."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.sampling import USUAL_LABELS
from cpll_core.errors import InputError
from cpll_core.models.corrections import read_corrections
from cpll_core.models.folder import CORRECTIONS, SHEET, ModelFolder
from cpll_core.models.folder_sheet import read_own_sheet, sheet_labels, sheet_order
from cpll_core.models.folder_writing import assign_roles
from cpll_core.models.sheet import with_verified
from cpll_core.readers.tables.by_id import NO_ROW, find_rows
from cpll_core.runs.outputs import Outputs
from training.fitting.rows import FitRows


@dataclass(frozen=True, eq=False)
class Teaching:
    """What is known of N rows. Each array of labels has UNKNOWN for a row that it leaves out."""

    roles: np.ndarray
    calibrating: np.ndarray  # the table's labels, if they are a random sample
    training: np.ndarray
    newly_corrected: np.ndarray  # for the folder to keep
    other_labels: np.ndarray  # the table's labels, if they are no random sample
    new_corrections: dict[str, str]  # class names by id, for the folder to keep
    withheld: int  # labels that would have trained, had their rows not been kept for verifying

    def candidates(self, given: np.ndarray) -> np.ndarray:
        """The N × K candidates to train on: a row's training label stands alone."""
        alone = np.arange(given.shape[1]) == self.training[:, None]
        return np.where((self.training != UNKNOWN)[:, None], alone, given)


def _over(newer: np.ndarray, older: np.ndarray) -> np.ndarray:
    return np.where(newer != UNKNOWN, newer, older)


def _check_same_rows(rows: FitRows, earlier: ModelFolder, labels: np.ndarray, file: str) -> None:
    """A label belongs to a picture, and not to whatever has taken its name."""
    before = dict(zip(earlier.held_out.ids or (), earlier.digests, strict=True))
    changed = [
        rows.ids[row]
        for row in np.flatnonzero(labels != UNKNOWN)
        if before.get(rows.ids[row], "") not in ("", rows.digests[row])
    ]
    if changed:
        raise InputError(
            f"{earlier.path / file} has labels for {len(changed):,} rows whose content has changed "
            f"since the last fit, such as '{changed[0]}'. Clear those labels, or choose another "
            "--out. If they still hold, copy that file into the new folder."
        )


def _warn_of_new_rows(rows: FitRows, earlier: ModelFolder) -> None:
    if new := len(set(rows.ids) - set(earlier.held_out.ids or ())):
        warnings.warn(
            f"The verified rows were drawn before {new:,} of these {len(rows.ids):,} rows were "
            "added. Coverage holds for rows like the earlier ones. If the new ones differ, move "
            f"{earlier.sheet_path} away and verify afresh.",
            stacklevel=2,
        )


def plan_labels(
    rows: FitRows,
    out: Path,
    earlier: ModelFolder | None,
    corrections: Path | None,
    labels_are_random: bool,
    encoding: str | None,
) -> Teaching:
    """Sort the labels of the table, of the folder `out` and of `corrections`.

    A table's labels calibrate if every row has one, or if `labels_are_random`. Otherwise nobody
    knows how their rows were picked, so they train, as corrections do.
    """
    unknown = np.full(len(rows.ids), UNKNOWN)
    roles = assign_roles(rows.ids, rows.groups, earlier)
    blank = Outputs(
        probs=rows.candidates / rows.candidates.sum(axis=1, keepdims=True),
        labels=unknown,
        class_names=rows.class_names,
        roles=roles,
        ids=rows.ids,
    )
    sheet = read_own_sheet(out / SHEET, encoding)
    verified = sheet_labels(blank, sheet)
    has_kept = (out / CORRECTIONS).exists()
    kept = sheet_labels(blank, read_corrections(out / CORRECTIONS) if has_kept else None)
    new = unknown
    if corrections:
        table = read_corrections(corrections, encoding)
        if not table.rows:
            raise InputError(f"{table.name} has no label yet. Fill in its column 'correction'.")
        new = with_verified(blank, table).labels
    if earlier:
        _check_same_rows(rows, earlier, verified, SHEET)
        _check_same_rows(rows, earlier, kept, CORRECTIONS)
        if (verified != UNKNOWN).any():
            _warn_of_new_rows(rows, earlier)

    is_sample = labels_are_random or (rows.labels != UNKNOWN).all()
    calibrating = rows.labels if is_sample else unknown
    offered = _over(new, _over(kept, unknown if is_sample else rows.labels))
    reserved = calibrating != UNKNOWN
    listed = find_rows(blank, sheet.column("id") if sheet else [])
    reserved[listed[listed != NO_ROW]] = True
    reserved[sheet_order(blank, sheet)[: min(USUAL_LABELS, len(unknown) // 2)]] = True
    reserved = np.isin(rows.groups, rows.groups[reserved])  # and their near copies
    withheld = int(np.sum(offered[reserved] != UNKNOWN))
    named = {rows.ids[row]: rows.class_names[new[row]] for row in np.flatnonzero(new != UNKNOWN)}
    training = np.where(reserved, UNKNOWN, offered)
    other_labels = unknown if is_sample else rows.labels
    return Teaching(roles, calibrating, training, new, other_labels, named, withheld)


plan_teaching = plan_labels
