"""Which column of a table of votes is which: by the user's options, or else by the usual titles.

A column's cells never choose its role. They can only raise a doubt, and then the user is asked.
"""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from cpll_core.errors import InputError
from cpll_core.readers.labels import MISSING, LabelReader, spelling_key
from cpll_core.readers.tables.table import Table, title_key
from cpll_core.readers.votes.options import NO_COLUMN, VoteOptions
from cpll_core.readers.votes.titles import field_name, role_of

SAMPLE_ROWS = 1000
_COUNT_AFFIX = re.compile(r"^(n|num|votes?|counts?)[_ :.]|[_ :.](n|votes?|counts?)$", re.I)
_NO_CLASS = re.compile(r"none( of th.*)?|other|skip(ped)?|unsure", re.I)


@dataclass(frozen=True, eq=False)
class VoteFile:
    """A table of votes, and which of its columns is which."""

    table: Table
    # The positions for "id", "annotator", "labels", "counts", "status" and "time"
    columns: dict[str, list[int]]
    counted_labels: list[str]  # one for each column of "counts"

    def cells(self, role: str) -> np.ndarray:
        """The text of the column with this role. It is empty if there is no such column."""
        found = self.columns[role]
        return np.array(self.table.column(found[0]) if found else [""] * len(self.table), object)

    @cached_property
    def ids(self) -> np.ndarray:
        """The ids' `cells`, which both the join and its checks read."""
        return self.cells("id")

    def notes(self) -> list[str]:
        """Which column was read as what, and which were not used."""
        table = self.table
        read = [f"{role} {table.name_columns(at)}" for role, at in self.columns.items() if at]
        notes = [*table.notes, f"The columns of {table.name} are read as: {'; '.join(read)}."]
        if unused := sorted(set(range(len(table.header))).difference(*self.columns.values())):
            notes.append(
                f"Columns of {table.name} that are not used: {table.name_columns(unused)}."
            )
        return notes


def column_names(table: Table) -> list[str]:
    """How `VoteOptions` can name each column: by its title if that is its own, else by position."""
    header = table.header
    return [
        title if title and header.count(title) == 1 else str(number)
        for number, title in enumerate(header, 1)
    ]


def holds_votes(table: Table) -> bool:
    """Whether a table to train on is a tool's export, or gives labels with their annotators."""
    roles = set(map(role_of, table.header))
    lists_candidates = "candidates" in map(title_key, table.header)
    return "answer" in roles or ({"annotator", "label"} <= roles and not lists_candidates)


def named_position(table: Table, name: str, options: VoteOptions) -> int:
    """The column that one of the options names, by its title or by its position from 1."""
    numbers = [str(number) for number in range(1, len(table.header) + 1)]
    # A file with no header can have numbers in its first row, which must not pass for titles.
    is_numbered = options.id_column is not None and set(options.named_columns) <= set(numbers)
    for spell in () if is_numbered else (str, title_key, lambda text: title_key(field_name(text))):
        found = [at for at, title in enumerate(table.header) if spell(title) == spell(name)]
        if len(found) == 1:
            return found[0]
    if name in numbers:
        return numbers.index(name)
    raise InputError(
        f"'{name}' does not name one column of {table.name}. Give a title, or a position from 1. "
        f"Its first row reads: {', '.join(table.header)[:300]}"
    )


class _Finder:
    """Hands out a table's columns, each to one role."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.free = {at: role_of(title) for at, title in enumerate(table.header)}

    def take(self, positions: Iterable[int]) -> list[int]:
        taken = list(positions)
        for position in taken:
            if position not in self.free:
                raise InputError(f"{self.table.name_columns([position])} is given two roles.")
            del self.free[position]
        return taken

    def titled(self, *roles: str | None) -> list[int]:
        return [position for position, role in self.free.items() if role in roles]

    def fields(self, kind: str, role: str) -> list[int]:
        """A tool's "input" or "answer" fields: those named as usual for `role`, or else all."""
        roles = {at: role_of(field_name(self.table.header[at])) for at in self.titled(kind)}
        usual = [at for at in roles if roles[at] == role]
        return usual or [at for at in roles if roles[at] != "other"] or list(roles)

    def ask(self, question: str, positions: Sequence[int], flag: str, more: str = "") -> NoReturn:
        possible = self.table.name_columns(positions or range(len(self.table.header)))
        raise InputError(
            f"In {self.table.name}, {question}? It could be {possible}. Say which with {flag}, by "
            f"title or by position from 1.{more}"
        )

    def id(self) -> list[int]:
        found = self.fields("input", "id") or self.titled("id")
        if not found and self.table.header[0] == "" and any(self.table.header):
            found = self.titled(None)[:1]  # the index that pandas writes
        if len(found) != 1:
            more = f" Give --votes-id {NO_COLUMN} to join the rows in their order."
            self.ask("which column names the item that was labelled", found, "--votes-id", more)
        return found

    def counts(self, classes: LabelReader) -> list[int]:
        """The columns that are titled by classes, with any such as "None of the above"."""
        header = self.table.header
        found = [at for at in self.free if _counted_label(header[at], classes) in classes]
        if len(found) < 2:
            return []
        if all(header[position].isdecimal() for position in found):
            question = "do the numbered columns hold each class's count, or each person's label"
            self.ask(question, found, "--votes-counts or --votes-labels")
        if len(found) < len(classes.names):
            question = "some classes have no column of counts. Which columns hold the counts"
            self.ask(question, sorted({*found, *self.titled(None, "label")}), "--votes-counts")
        return [at for at in self.free if at in found or _NO_CLASS.fullmatch(header[at])]

    def labels(self, classes: int) -> list[int]:
        """One column of labels, or a numbered series such as label1, label2."""
        answers = self.fields("answer", "label")
        found = answers or self.titled("label", "one person's label")
        series = {re.sub(r"\d+", "", title_key(self.table.header[at])) for at in found}
        sample = self.table.take(slice(SAMPLE_ROWS))
        values = {spelling_key(cell) for at in found for cell in sample.column(at)} - MISSING
        # Beside other columns that hold labels, `label` could be the truth and not a vote.
        others = [at for at in self.titled(None, "answer") if at not in found]
        rivals = [at for at in others if _holds_many(sample.column(at), values)]
        # Numbers under class_0, class_1 and class_2 may be the counts of three classes.
        is_one_per_class = len(found) == len(self.titled("label")) == classes
        could_be_counts = is_one_per_class and all(map(str.isdecimal, values))
        if len(series) != 1 or len(answers) > 1 or rivals or could_be_counts:
            possible = sorted(found + rivals) or self.titled(None)
            more = " For a column of counts per class, give --votes-counts."
            self.ask("which columns hold people's labels", possible, "--votes-labels", more)
        if tallies := self.titled("tally"):
            raise InputError(
                f"{self.table.name} seems to give each label's number of votes, under "
                f"{self.table.name_columns(tallies)}. Save those as a table with a column per "
                "class. If each row is one vote, name its label with --votes-labels."
            )
        return found

    def annotator(self, ids: Sequence[int], classes: Container[str]) -> list[int]:
        """The column that names the person. Without it, a corrected vote would count twice."""
        if found := self.titled("annotator"):
            position = min(found, key=lambda at: "review" in self.table.header[at].casefold())
            names = self.table.take(slice(SAMPLE_ROWS)).column(position)
            if any(name in classes and not name.isdecimal() for name in names):
                raise InputError(
                    f"In {self.table.name}, classes stand where annotators belong. If it gives "
                    "each label's number of votes, save those as a table with a column per class. "
                    "If they are people, name their column with --votes-annotator."
                )
            return [position]
        unknown = [at for at in self.titled(None) if not self.titled("input")]
        if unknown and ids and len(set(self.table.column(ids[0]))) < len(self.table):
            more = f" Give --votes-annotator {NO_COLUMN} to count every row."
            self.ask("which column names the annotator", unknown, "--votes-annotator", more)
        return []

    def time(self) -> list[int]:
        """The time of a vote's last change, if the table has several times."""
        times = self.titled("time")
        updated = [at for at in times if self.table.header[at].casefold().startswith("updated")]
        return (updated or times)[:1]


def _holds_many(cells: Iterable[str], values: Container[str]) -> bool:
    keys = [key for key in map(spelling_key, cells) if key not in MISSING]
    return sum(key in values for key in keys) > len(keys) / 5


def _counted_label(title: str, classes: Container[str]) -> str:
    return title if title in classes else _COUNT_AFFIX.sub("", title)


def find_columns(
    table: Table, options: VoteOptions, classes: LabelReader, named_by: Table | None = None
) -> VoteFile:
    """The columns that `options` names, and the others by their titles.

    For a table with no header, the names are looked up in the first row of `named_by`.
    """
    if options.label_columns and options.count_columns:
        raise InputError("Votes are labels or counts, so give --votes-labels or --votes-counts.")
    finder = _Finder(table)

    def given(*names: str | None) -> list[int]:
        named = (name for name in names if name is not None and name != NO_COLUMN)
        return finder.take(named_position(named_by or table, name, options) for name in named)

    ids = given(options.id_column)
    annotators = given(options.annotator_column)
    labels = given(*options.label_columns)
    counts = given(*options.count_columns)
    if not labels and not counts:
        counts = finder.take(finder.counts(classes))
    if options.id_column is None:
        ids = finder.take(finder.id())
    if not labels and not counts:
        labels = finder.take(finder.labels(len(classes.names)))
    if options.annotator_column is None:
        annotators = finder.annotator(ids, classes)
    counted = [_counted_label(table.header[position], classes) for position in counts]
    if len(counts) == len(classes.names) and not any(label in classes for label in counted):
        counted = list(classes.names)  # no title is a class, so the columns go by their order
    columns = {"id": ids, "annotator": annotators, "labels": labels, "counts": counts}
    return VoteFile(
        table, columns | {"status": finder.titled("status"), "time": finder.time()}, counted
    )
