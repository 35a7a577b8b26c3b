"""Annotations in long form, one vote per row, as candidate sets."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.readers.by_id import NO_ROW, TextTable, find_rows, read_text_table
from cpll_core.readers.labels import LabelReader
from cpll_core.runs.outputs import Outputs

COLUMNS = {
    **dict.fromkeys(("id", "item", "task"), "id"),
    **dict.fromkeys(("annotator", "annotator_id", "worker", "worker_id", "rater"), "annotator"),
    **dict.fromkeys(("label", "annotation"), "label"),
}


def read_annotations(path: Path | str, encoding: str | None = None) -> TextTable:
    """Read a table with the columns id and label, and usually annotator."""
    return read_text_table(Path(path).expanduser(), COLUMNS, ("id", "label"), encoding)


def with_annotations(
    outputs: Outputs, annotations: TextTable, min_votes: int = 1, label_base: int | None = None
) -> Outputs:
    """The outputs with, as each row's candidates, the labels that got `min_votes` or more.

    A row where none did keeps its most voted labels: leaving out the rows that people disagree on
    would calibrate on the easy ones alone.
    """
    if min_votes < 1:
        raise InputError(f"The minimum number of votes is at least 1, not {min_votes}.")
    rows = find_rows(outputs, annotations.column("id"))
    reader = LabelReader(outputs.class_names, annotations.name_row, label_base)
    labels, _ = reader.read(annotations.column("label"), [""] * len(rows))
    ballots = pd.DataFrame({"row": rows, "label": labels})
    if "annotator" in annotations.roles:
        voters = pd.Series(annotations.column("annotator")).str.casefold()
        ballots = ballots[(voters == "") | ~ballots.assign(voter=voters).duplicated()]
    ballots = ballots[(ballots["row"] != NO_ROW) & (ballots["label"] != UNKNOWN)]
    if ballots.empty:
        raise InputError(f"No vote in {annotations.name} has a label and an id of the outputs.")
    votes = np.zeros(outputs.probs.shape, dtype=np.int32)
    np.add.at(votes, (ballots["row"], ballots["label"]), 1)
    most = votes.max(axis=1, keepdims=True)
    candidates = votes >= np.clip(most, 1, min_votes)
    voted = most[:, 0] > 0

    notes = [
        f"{annotations.name} has {len(ballots):,} votes on {voted.sum():,} rows. "
        f"A candidate needs {min_votes} or more.",
        *annotations.notes,
        *reader.notes,
    ]
    if short := np.sum(voted & (most[:, 0] < min_votes)):
        notes.append(f"In {short:,} rows no label has that many, so the most voted ones stand.")
    if unmatched := np.sum(rows == NO_ROW):
        notes.append(f"{unmatched:,} votes are for ids that the outputs do not have.")
    if outputs.candidates is not None:
        candidates[~voted] = outputs.candidates[~voted]
        notes.append("Where a row has votes, they replace its own candidates.")
    return replace(outputs, candidates=candidates, notes=(*outputs.notes, *notes))
