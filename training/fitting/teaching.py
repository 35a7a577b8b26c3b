"""Which true labels train a fit, and which calibrate it."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.sampling import USUAL_LABELS
from cpll_core.errors import InputError
from cpll_core.models.answers import NONE_OF_THESE, newer_or_older
from cpll_core.models.corrections import given_corrections, kept_corrections
from cpll_core.models.folder import CORRECTIONS, ModelFolder
from cpll_core.models.folder_sheet import sheet_in, sheet_order
from cpll_core.models.folder_writing import assign_roles
from cpll_core.runs.outputs import Outputs
from training.fitting.rows import FitRows


@dataclass(frozen=True, eq=False)
class LabelPlan:
    """What is known of N rows. Each array of labels has UNKNOWN for a row that it leaves out."""

    roles: np.ndarray
    calibrating: np.ndarray  # the table's labels, if they are a random sample
    other_labels: np.ndarray  # the table's labels, if they are not
    training: np.ndarray
    new_corrections: dict[str, str]  # class names by id, for the folder to keep
    withheld: int  # labels that would have trained, had their rows not been kept for verifying

    def candidates(self, given: np.ndarray) -> np.ndarray:
        """The N × K candidates to train on. A row with a training label has only that one."""
        alone = np.arange(given.shape[1]) == self.training[:, None]
        return np.where((self.training != UNKNOWN)[:, None], alone, given)


def _check_same_content(
    rows: FitRows, earlier: ModelFolder, labels: np.ndarray, file: Path
) -> None:
    """Refuse labels from `file` for ids that stood for other pictures in the earlier fit."""
    before = dict(zip(earlier.held_out.ids or (), earlier.digests, strict=True))
    changed = [
        rows.ids[row]
        for row in np.flatnonzero(labels != UNKNOWN)
        if before.get(rows.ids[row], "") not in ("", rows.digests[row])
    ]
    if changed:
        raise InputError(
            f"{file} has labels for {len(changed):,} rows whose content has changed since the last "
            f"fit, such as '{changed[0]}'. Clear those labels. If they still hold, use that file "
            "with a new folder as --out."
        )


def _warn_of_outdated_answers(rows: FitRows, earlier: ModelFolder, answers: np.ndarray) -> None:
    new_rows = len(set(rows.ids) - set(earlier.held_out.ids or ()))
    if new_rows and (answers != UNKNOWN).any():
        warnings.warn(
            f"The verified rows were drawn before {new_rows:,} of these {len(rows.ids):,} rows "
            "were added. Coverage holds for rows like the earlier ones. If the new ones differ, "
            f"move {earlier.sheet_path} away and verify afresh.",
            stacklevel=2,
        )
    new_classes = set(rows.class_names) - set(earlier.held_out.class_names)
    if new_classes and NONE_OF_THESE in answers:
        warnings.warn(
            f"The answers “none of these” were given before the class '{min(new_classes)}' was "
            f"added. Clear them in {earlier.sheet_path}, and answer those rows again.",
            stacklevel=2,
        )


def plan_labels(
    rows: FitRows,
    out: Path,
    earlier: ModelFolder | None,
    corrections: Path | None,
    labels_are_random: bool,
    encoding: str | None,
) -> LabelPlan:
    """Decide the use of each label in the table, in the folder `out` and in `corrections`.

    A table's labels calibrate if every row has one, or if `labels_are_random`. Otherwise nobody
    knows how their rows were picked, so they train, as corrections do. No label trains on a row
    that calibrates, is in the sheet or is among the first to verify, nor on its near copies.
    """
    unknown = np.full(len(rows.ids), UNKNOWN)
    roles = assign_roles(rows.ids, rows.groups, earlier)
    unfitted = Outputs(
        probs=rows.candidates / rows.candidates.sum(axis=1, keepdims=True),
        labels=unknown,
        class_names=rows.class_names,
        roles=roles,
        ids=rows.ids,
    )
    sheet = sheet_in(out, unfitted, rows.digests, encoding)
    verified = sheet.answers
    kept = kept_corrections(unfitted, out / CORRECTIONS)
    new = given_corrections(unfitted, corrections, encoding) if corrections else unknown
    if earlier:
        if "fingerprint" not in sheet.positions:  # otherwise the sheet has checked its own rows
            _check_same_content(rows, earlier, verified, earlier.sheet_path)
        _check_same_content(rows, earlier, kept, out / CORRECTIONS)
        if corrections:
            _check_same_content(rows, earlier, new, corrections)
        _warn_of_outdated_answers(rows, earlier, verified)

    is_sample = labels_are_random or (rows.labels != UNKNOWN).all()
    calibrating = rows.labels if is_sample else unknown
    other_labels = unknown if is_sample else rows.labels
    offered = newer_or_older(new, newer_or_older(kept, other_labels))
    reserved = calibrating != UNKNOWN
    reserved[sheet.listed_rows] = True
    reserved[sheet_order(sheet)[: min(USUAL_LABELS, len(unknown) // 2)]] = True
    reserved = np.isin(rows.groups, rows.groups[reserved])
    return LabelPlan(
        roles=roles,
        calibrating=calibrating,
        other_labels=other_labels,
        training=np.where(reserved, UNKNOWN, offered),
        new_corrections={
            rows.ids[row]: rows.class_names[new[row]] for row in np.flatnonzero(new != UNKNOWN)
        },
        withheld=int(np.sum(offered[reserved] != UNKNOWN)),
    )
