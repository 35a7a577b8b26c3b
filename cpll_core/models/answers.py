"""What a person can answer about a row: one of the classes, "can't tell" or "none of these"."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, RowName, refuse_rows
from cpll_core.errors import InputError
from cpll_core.readers.labels import LabelReader, spelling_key
from cpll_core.runs.outputs import Outputs

# An answer is a class number, one of these two, or UNKNOWN for a blank.
CANT_TELL = -2
NONE_OF_THESE = -3
UNDECIDED_ANSWERS = {CANT_TELL: "can't tell", NONE_OF_THESE: "none of these"}
SPELLINGS = {
    **dict.fromkeys(("cant tell", "cannot tell", "?"), CANT_TELL),
    **dict.fromkeys(("none of these", "none", "!"), NONE_OF_THESE),
}


def answer_text(answer: int, class_names: Sequence[str]) -> str:
    """An answer as it is written in a sheet."""
    return class_names[answer] if answer >= 0 else UNDECIDED_ANSWERS.get(answer, "")


def undecided_answer(cell: str, class_keys: set[str]) -> int:
    """CANT_TELL or NONE_OF_THESE if the cell says so and is no class's name, else UNKNOWN.

    `class_keys` has the `spelling_key` of each class.
    """
    key = spelling_key(cell)
    if key in class_keys:
        return UNKNOWN
    return SPELLINGS.get(key.replace("'", "").replace("’", ""), UNKNOWN)


def read_answers(cells: Sequence[str], reader: LabelReader) -> np.ndarray:
    """The answer in each cell."""
    class_keys = set(map(spelling_key, reader.names))
    undecided = np.array([undecided_answer(cell, class_keys) for cell in cells], dtype=int)
    try:
        labels = reader.labels(np.where(undecided == UNKNOWN, np.array(cells, object), "").tolist())
    except InputError as error:
        others = " and ".join(f"“{text}”" for text in UNDECIDED_ANSWERS.values())
        raise InputError(f"{error} Besides the classes, {others} are answers.") from error
    return np.where(undecided == UNKNOWN, labels, undecided)


def answers_by_row(
    answers: np.ndarray, rows: np.ndarray, row_count: int, name_line: RowName
) -> np.ndarray:
    """An answer for each of `row_count` rows, from a table's lines, which may repeat a row."""
    is_filled = answers != UNKNOWN
    lines = pd.DataFrame({"row": rows, "answer": answers}).where(pd.Series(is_filled))
    is_second = is_filled & lines["row"].duplicated() & ~lines.duplicated()
    refuse_rows(is_second, "gives an id a second, different label.", name_line)
    by_row = np.full(row_count, UNKNOWN)
    by_row[rows[is_filled]] = answers[is_filled]
    return by_row


def newer_or_older(newer: np.ndarray, older: np.ndarray) -> np.ndarray:
    """Each row's newer answer, or its older one where the newer is blank."""
    return np.where(newer != UNKNOWN, newer, older)


def with_answers(outputs: Outputs, answers: np.ndarray) -> Outputs:
    """The outputs with the N answers of a random sample as their only labels.

    The rows that got a class are a random sample of the rows that can get one, so the usual
    promise holds exactly among those. Counting the others as misses in the calibration would put
    every class in every set as soon as their share reached α.
    """
    undecided = answers < UNKNOWN
    warnings = list(outputs.warnings)
    if undecided.any():
        checked = np.sum(answers != UNKNOWN)
        warnings.append(
            f"Of {checked:,} checked rows, {undecided.sum():,} got “can't tell” or “none of "
            "these”. So the coverage that the verified labels promise or measure is among the rows "
            "to which a person can give one of the classes. To count the other rows as misses, "
            f"multiply it by about {1 - undecided.sum() / checked:.3f}."
        )
    labels = np.maximum(answers, UNKNOWN)
    return replace(outputs, labels=labels, undecided=undecided, warnings=tuple(warnings))
