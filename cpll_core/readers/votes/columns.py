"""Which column of a table of votes is which: by the user's options, or else by the usual titles.

A column's cells never choose its role. They can only raise a doubt, and then the user is asked.
"""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from cpll_core.errors import InputError
from cpll_core.readers.labels import MISSING, LabelReader, spelling_key
from cpll_core.readers.tables.table import Table, title_key
from cpll_core.readers.votes.options import NO_COLUMN, VoteOptions
from cpll_core.readers.votes.titles import field_name, role_of

SAMPLE_ROWS = 1000
_COUNT_AFFIX = re.compile(r"^(n|num|votes?|counts?)[_ :.]|[_ :.](n|votes?|counts?)$", re.I)
_NO_CLASS = re.compile(r"none( of th.*)?|other|skip(ped)?|unsure", re.I)


@dataclass(frozen=True)
class VoteColumns:
    """The positions of the columns that are used. There are either `labels` or `counts`."""

    id: int | None  # None if the rows are joined in their order
    annotator: int | None
    labels: Sequence[int]
    counts: dict[int, str]  # the label that each column counts
    statuses: Sequence[int]
    time: int | None


def column_names(table: Table) -> list[str]:
    """How `VoteOptions` can name each column: by its title if that is its own, else by position."""
    header = table.header
    return [
        title if title and header.count(title) == 1 else str(number)
        for number, title in enumerate(header, 1)
    ]


def shown(table: Table, positions: Iterable[int]) -> str:
    """Columns as messages name them."""
    titles = [
        f"'{table.header[at][:60]}'" if table.header[at] else f"column {at + 1}" for at in positions
    ]
    return ", ".join(titles if len(titles) <= 40 else [*titles[:39], f"{len(titles) - 39:,} more"])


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
                raise InputError(f"{shown(self.table, [position])} is given two roles.")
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
        raise InputError(
            f"In {self.table.name}, {question}? It could be "
            f"{shown(self.table, positions or range(len(self.table.header)))}. Say which with "
            f"{flag}, by title or by position from 1.{more}"
        )

    def id(self) -> int:
        found = self.fields("input", "id") or self.titled("id")
        if not found and self.table.header[0] == "" and any(self.table.header):
            found = self.titled(None)[:1]  # the index that pandas writes
        if len(found) != 1:
            more = f" Give --votes-id {NO_COLUMN} to join the rows in their order."
            self.ask("which column names the item that was labelled", found, "--votes-id", more)
        return found[0]

    def counts(self, classes: Container[str]) -> list[int]:
        """The columns that are titled by classes, with any such as "None of the above"."""
        header = self.table.header
        found = [at for at in self.free if _counted_label(header[at], classes) in classes]
        if len(found) < 2:
            return []
        if all(header[position].isdecimal() for position in found):
            question = "do the numbered columns hold each class's count, or each person's label"
            self.ask(question, found, "--votes-counts or --votes-labels")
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
                f"{shown(self.table, tallies)}. Save those as a table with a column per class. If "
                "each row is one vote, name its label with --votes-labels."
            )
        return found

    def annotator(self, id_column: int | None, classes: Container[str]) -> int | None:
        """The column that names the person. Without it, a corrected vote would count twice."""
        if found := self.titled("annotator"):
            position = min(found, key=lambda at: "review" in self.table.header[at].casefold())
            names = self.table.take(slice(SAMPLE_ROWS)).column(position)
            if any(name in classes and not name.isdecimal() for name in names):
                raise InputError(
                    f"In {self.table.name}, classes stand under {shown(self.table, [position])}, "
                    "where annotators belong. If it gives each label's number of votes, save those "
                    "as a table with a column per class. If they are people, give "
                    "--votes-annotator."
                )
            return position
        unknown = [at for at in self.titled(None) if not self.titled("input")]
        ids = [] if id_column is None or not unknown else self.table.column(id_column)
        if len(set(ids)) < len(ids):
            more = f" Give --votes-annotator {NO_COLUMN} to count every row."
            self.ask("which column names the annotator", unknown, "--votes-annotator", more)
        return None

    def time(self) -> int | None:
        """The time of a vote's last change, if the table has several times."""
        times = self.titled("time")
        updated = [at for at in times if self.table.header[at].casefold().startswith("updated")]
        return next(iter(updated or times), None)


def _holds_many(cells: Iterable[str], values: Container[str]) -> bool:
    keys = [key for key in map(spelling_key, cells) if key not in MISSING]
    return sum(key in values for key in keys) > len(keys) / 5


def _counted_label(title: str, classes: Container[str]) -> str:
    return title if title in classes else _COUNT_AFFIX.sub("", title)


def _counted_labels(table: Table, counts: Sequence[int], classes: LabelReader) -> dict[int, str]:
    """Columns of counts go by their titles. If no title is a class, they go by their order."""
    labels = {at: _counted_label(table.header[at], classes) for at in counts}
    if len(counts) == len(classes.names) and not any(label in classes for label in labels.values()):
        return dict(zip(counts, classes.names, strict=True))
    return labels


def find_columns(
    table: Table, options: VoteOptions, classes: LabelReader, named_by: Table | None = None
) -> VoteColumns:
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
        if 0 < len(counts) < len(classes.names):
            question = "some classes have no column of counts. Which columns hold the counts"
            finder.ask(question, sorted(counts + finder.titled(None, "label")), "--votes-counts")
    if options.id_column is None:
        ids = finder.take([finder.id()])
    if not labels and not counts:
        labels = finder.take(finder.labels(len(classes.names)))
    id_column = next(iter(ids), None)
    annotator = next(iter(annotators), None)
    if options.annotator_column is None:
        annotator = finder.annotator(id_column, classes)
    counted = _counted_labels(table, counts, classes)
    return VoteColumns(
        id_column, annotator, labels, counted, finder.titled("status"), finder.time()
    )


def describe_columns(table: Table, columns: VoteColumns) -> list[str]:
    """Notes on which column was read as what, and which were not used."""
    roles = {
        "id": [columns.id],
        "annotator": [columns.annotator],
        "labels": columns.labels,
        "counts": list(columns.counts),
        "status": columns.statuses,
        "time": [] if columns.annotator is None else [columns.time],
    }
    used = {role: [at for at in found if at is not None] for role, found in roles.items()}
    read = "; ".join(f"{role} {shown(table, found)}" for role, found in used.items() if found)
    notes = [f"The columns of {table.name} are read as: {read}."]
    taken = {position for found in used.values() for position in found}
    if unused := [position for position in range(len(table.header)) if position not in taken]:
        notes.append(f"Columns of {table.name} that are not used: {shown(table, unused)}.")
    return notes
