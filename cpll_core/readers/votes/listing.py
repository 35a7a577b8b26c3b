"""Tables of votes, whatever their shape, as one list with a row for each vote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from cpll_core.errors import InputError
from cpll_core.readers.candidates import TICKS
from cpll_core.readers.labels import LabelReader, as_categorical, spelling_key
from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.columns import VoteColumns, describe_columns, shown
from cpll_core.readers.votes.titles import role_of

REJECTED = re.compile(
    "reject(ed)?|declined|cancell?ed|skipped|ignored?|returned|expired|timed.?out|model-labelled"
)


@dataclass(frozen=True, eq=False)
class VoteFile:
    """A table of votes, and which of its columns is which."""

    table: Table
    columns: VoteColumns

    def cells(self, position: int | None) -> np.ndarray:
        """One column's text. It is empty in every row if there is no such column."""
        texts = [""] * len(self.table) if position is None else self.table.column(position)
        return np.array(texts, dtype=object)

    @cached_property
    def ids(self) -> np.ndarray:
        """Each row's id."""
        return self.cells(self.columns.id)

    def _has_words(self, position: int) -> bool:
        """Whether a status is written out, such as "Approved", and is not a tick."""
        return self.table.header[position].casefold().endswith("status")

    @cached_property
    def is_rejected(self) -> np.ndarray:
        """Whether each row is work that was rejected or skipped."""
        rejected = np.zeros(len(self.table), dtype=bool)
        for position in self.columns.statuses:
            codes, statuses = pd.factorize(self.cells(position))
            keys = map(spelling_key, statuses)
            if self._has_words(position):
                verdicts = [bool(REJECTED.fullmatch(key)) for key in keys]
            else:  # a tick or, in Mechanical Turk's column Reject, the reason
                verdicts = [TICKS.get(key, True) for key in keys]
            rejected |= np.array(verdicts)[codes]
        return rejected

    def notes(self) -> list[str]:
        """How the file was read."""
        notes = [*self.table.notes, *describe_columns(self.table, self.columns)]
        columns = (self.cells(at) for at in self.columns.statuses if self._has_words(at))
        counted = dict.fromkeys(word for cells in columns for word in cells[~self.is_rejected])
        if words := ", ".join(filter(None, counted)):
            notes.append(f"Work with these statuses counts: {words[:200]}.")
        return notes


def _labelled(file: VoteFile, position: int, reader: LabelReader) -> pd.DataFrame:
    """The votes in one column of labels. A cell with two labels is two votes."""
    cells = file.table.column(position)
    if file.table.source and file.table.source.separator != ",":  # 3,0 has a decimal comma there
        cells = [re.sub(r"^(-?\d+),0+$", r"\1", cell) if "," in cell else cell for cell in cells]
    rows, labels = reader.split(cells)
    votes = pd.DataFrame({"entry": rows, "label": labels, "weight": 1})
    if len(file.columns.labels) > 1:
        return votes  # among several people's columns, an empty cell is not an answer left blank
    blank = np.flatnonzero(np.bincount(rows, minlength=len(cells)) == 0)
    return _stacked([votes, _votes_for("", blank, 1)])


def _votes_for(label: str, rows: np.ndarray, weight: np.ndarray | int) -> pd.DataFrame:
    labels = as_categorical([label]).repeat(len(rows))
    return pd.DataFrame({"entry": rows, "label": labels, "weight": weight})


def _counted(file: VoteFile, position: int) -> pd.DataFrame:
    """The votes in one class's column of counts or ticks."""
    codes, cells = pd.factorize(file.cells(position))
    keys = map(spelling_key, cells)
    counts = [int(key) if re.fullmatch(r"\d{1,9}", key) else TICKS.get(key) for key in keys]
    if None in counts:
        wrong = counts.index(None)
        raise InputError(
            f"{file.table.name_row(int(np.argmax(codes == wrong)))} has '{cells[wrong][:80]}' "
            f"under {shown(file.table, [position])}, where a whole number of votes belongs."
        )
    weights = np.array(counts, dtype=np.int64)[codes]
    rows = np.flatnonzero(weights)
    return _votes_for(file.columns.counts[position], rows, weights[rows])


def _stacked(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The parts one under the other. `pd.concat` alone would turn their labels into objects."""
    labels = union_categoricals([part["label"] for part in parts])
    others = [part.drop(columns="label") for part in parts]
    return pd.concat(others, ignore_index=True).assign(label=labels)


def _votes_in(file: VoteFile, reader: LabelReader) -> list[pd.DataFrame]:
    columns = file.columns
    annotators = file.cells(columns.annotator)
    parts = []
    for position in (*columns.labels, *columns.counts):
        votes = _labelled(file, position, reader) if columns.labels else _counted(file, position)
        people = annotators[votes["entry"]]
        title = file.table.header[position]
        # label2 is some second person, while a column titled Ann is Ann in every row.
        if columns.annotator is None and len(columns.labels) > 1 and role_of(title) != "label":
            people[:] = title or f"column {position + 1}"
        parts.append(votes.assign(person=pd.Series(people, dtype=object)))
    return parts


@dataclass(frozen=True, eq=False)
class VoteList:
    """The votes of one or more files. An entry is a row of a file, numbered through all files."""

    files: Sequence[VoteFile]

    def __post_init__(self) -> None:
        for one, other in combinations((file.table for file in self.files), 2):
            if one.header == other.header and list(one.columns) == list(other.columns):
                raise InputError(
                    f"{one.name} and {other.name} hold the same votes, which would count twice. "
                    "Give only one of them."
                )

    @property
    def name(self) -> str:
        """How messages name the files."""
        return " + ".join(file.table.name for file in self.files)

    def name_entry(self, entry: int) -> str:
        """How messages name an entry."""
        for file in self.files:
            if entry < len(file.table):
                break
            entry -= len(file.table)
        return file.table.name_row(entry)

    def ids(self) -> np.ndarray:
        """Each entry's id."""
        return np.concatenate([file.ids for file in self.files])

    def times(self) -> np.ndarray:
        """Each entry's time, as it is written."""
        return np.concatenate([file.cells(file.columns.time) for file in self.files])

    def votes(self, reader: LabelReader) -> pd.DataFrame:
        """Each vote's `entry`, its `label` as written, its `weight` and its `person`, if any."""
        parts = []
        first_entry = 0
        for file in self.files:
            parts += [
                part.assign(entry=part["entry"] + first_entry) for part in _votes_in(file, reader)
            ]
            first_entry += len(file.table)
        return _stacked(parts)
