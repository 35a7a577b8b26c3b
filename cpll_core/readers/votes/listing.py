"""Tables of votes, whatever their shape, as one list with a row for each vote."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from cpll_core.errors import InputError
from cpll_core.readers.candidates import tick_of
from cpll_core.readers.labels import LabelReader, as_categorical, spelling_key
from cpll_core.readers.votes.columns import VoteFile
from cpll_core.readers.votes.titles import role_of

BLANK = "<NA>"  # stands for an empty cell, so that it is in the account of the votes
REJECTED = re.compile(
    "reject(ed)?|declined|cancell?ed|skipped|ignored?|returned|expired|timed.?out|model-labelled"
)


def _count_of(cell: str) -> int | None:
    key = spelling_key(cell)
    return int(key) if re.fullmatch(r"\d{1,9}", key) else tick_of(cell)


def _counted_votes(file: VoteFile, annotators: np.ndarray) -> Iterator[pd.DataFrame]:
    """The votes in each class's column of counts or ticks."""
    for position, label in zip(file.columns["counts"], file.counted_labels, strict=True):
        counts = file.table.parsed(position, _count_of, "a whole number of votes").astype(int)
        rows = np.flatnonzero(counts)
        labels = as_categorical([label]).repeat(len(rows))
        people = annotators[rows]
        yield pd.DataFrame(
            {"entry": rows, "label": labels, "weight": counts[rows], "person": people}
        )


def _labelled_votes(
    file: VoteFile, annotators: np.ndarray, reader: LabelReader
) -> Iterator[pd.DataFrame]:
    """The votes in each column of labels. A cell with two labels is two votes."""
    table = file.table
    has_several = len(file.columns["labels"]) > 1
    for position in file.columns["labels"]:
        cells = table.column(position)
        if table.source and table.source.separator != ",":  # 3,0 has a decimal comma there
            cells = [re.sub(r"^(-?\d+),0+$", r"\1", cell) for cell in cells]
        if not has_several:  # among several people's columns, an empty cell is no answer at all
            cells = [cell or BLANK for cell in cells]
        rows, labels = reader.split(cells)
        people = annotators[rows]
        # label2 is some second person, while a column titled Ann is Ann in every row.
        if (
            has_several
            and not file.columns["annotator"]
            and role_of(table.header[position]) != "label"
        ):
            people[:] = table.header[position] or table.name_columns([position])
        yield pd.DataFrame({"entry": rows, "label": labels, "weight": 1, "person": people})


class VoteList:
    """The votes of one or more files. An entry is a row of a file, numbered through all files."""

    def __init__(self, files: Sequence[VoteFile]) -> None:
        for one, other in combinations((file.table for file in files), 2):
            if one.header == other.header and list(one.columns) == list(other.columns):
                raise InputError(
                    f"{one.name} and {other.name} hold the same votes, which would count twice. "
                    "Give only one of them."
                )
        self.files = files
        self.name = " + ".join(file.table.name for file in files)
        self.notes = [note for file in files for note in file.notes()]
        self.first_entries = np.cumsum([0, *(len(file.table) for file in files)])
        self.ids = np.concatenate([file.ids for file in files])
        self.is_rejected = [self._rejected_rows(file) for file in files]

    def _rejected_rows(self, file: VoteFile) -> np.ndarray:
        """Whether each row is work that was rejected or skipped. Other statuses get a note."""
        is_rejected = np.zeros(len(file.table), dtype=bool)
        for position in file.columns["status"]:
            cells = file.table.column(position)
            statuses = sorted(set(cells) - {""})
            if file.table.header[position].casefold().endswith("status"):
                rejected = [word for word in statuses if REJECTED.fullmatch(spelling_key(word))]
                if counted := ", ".join(word for word in statuses if word not in rejected):
                    self.notes.append(f"Work with these statuses counts: {counted[:200]}.")
            else:  # a tick or, in Mechanical Turk's column Reject, the reason
                rejected = [cell for cell in statuses if tick_of(cell) is not False]
            is_rejected |= pd.Series(cells).isin(rejected).to_numpy()
        return is_rejected

    def cells(self, role: str) -> np.ndarray:
        """Each entry's text in the column with this role."""
        return np.concatenate([file.cells(role) for file in self.files])

    def name_entry(self, entry: int) -> str:
        """How messages name an entry."""
        number = int(np.searchsorted(self.first_entries, entry, side="right")) - 1
        return self.files[number].table.name_row(entry - self.first_entries[number])

    def votes(self, reader: LabelReader) -> pd.DataFrame:
        """Each vote's `entry`, its `label` as written, its `weight` and its `person`, if any."""
        parts = []
        for file, first_entry in zip(self.files, self.first_entries, strict=False):
            people = file.cells("annotator")
            for part in (*_labelled_votes(file, people, reader), *_counted_votes(file, people)):
                parts.append(part.assign(entry=part["entry"] + first_entry))
        # pd.concat alone would turn the labels' categories into objects.
        labels = union_categoricals([part.pop("label") for part in parts])
        return pd.concat(parts, ignore_index=True).assign(label=labels)
