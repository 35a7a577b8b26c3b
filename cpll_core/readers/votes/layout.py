"""Which column of a table of votes is which. Where two readings fit, the user is asked."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from cpll_core.errors import InputError
from cpll_core.readers.labels import LabelReader, spelling_key
from cpll_core.readers.tables.by_id import NO_ROW, TextTable
from cpll_core.readers.tables.cells import text_of
from cpll_core.readers.tables.coded import Coded
from cpll_core.readers.votes.cells import NO_ANSWER, count_in, labels_in
from cpll_core.readers.votes.files import without_header
from cpll_core.readers.votes.ids import VoteJoin
from cpll_core.readers.votes.options import NO_COLUMN, VoteOptions
from cpll_core.readers.votes.titles import family_of, is_titled, kind_of

SAMPLE_ROWS = 400
_COUNT_AFFIX = re.compile(
    r"^(answer\.(.*\.(?!on$))?|(n|num|votes?|counts?)[_ :.])|[_ :.](on|n|votes?|counts?)$", re.I
)


@dataclass(frozen=True, eq=False)
class VoteLayout:
    """The positions of the columns that are used. It has `labels` or `counts`."""

    table: TextTable  # with its first row among the votes, if it has no header
    id: int | None  # None if rows are joined in their order
    annotator: int | None
    labels: Sequence[int]
    counts: dict[int, int]  # the class of each column
    statuses: Sequence[int]
    time: int | None


def vote_columns(table: TextTable) -> list[str]:
    """How `VoteOptions` can name each column: by its title if that is its own, else by position."""
    header = table.header
    return [
        title if title and header.count(title) == 1 else str(number)
        for number, title in enumerate(header, 1)
    ]


def shown(table: TextTable, positions: Iterable[int]) -> str:
    """Columns as messages name them."""
    titles = [
        f"'{table.header[at][:60]}'" if table.header[at] else f"column {at + 1}" for at in positions
    ]
    return ", ".join(titles if len(titles) <= 40 else [*titles[:39], f"{len(titles) - 39:,} more"])


def _position(table: TextTable, title: str) -> int:
    wanted = text_of(title)
    for spell in (str, spelling_key):
        found = [at for at, name in enumerate(table.header) if spell(name) == spell(wanted)]
        if len(found) == 1:
            return found[0]
    if wanted.isdecimal() and 1 <= int(wanted[:9]) <= len(table.header):
        return int(wanted) - 1
    raise InputError(
        f"{table.name} has {'several columns' if found else 'no column'} '{title}'. Give a title, "
        f"or a position from 1. Its first row reads: {', '.join(table.header)[:300]}"
    )


def _is_no_column(title: str | None) -> bool:
    return title is not None and title.strip().casefold() == NO_COLUMN


class _Columns:
    """What the titles and a sample of the cells say about each column."""

    def __init__(self, table: TextTable, join: VoteJoin, reader: LabelReader) -> None:
        self.table = table
        self.join = join
        self.reader = reader
        self.kinds = [kind_of(title) for title in table.header]
        self.free = list(range(len(table.header)))

    def ask(self, question: str, positions: Sequence[int], flag: str) -> NoReturn:
        among = f"It could be {shown(self.table, positions)}. " if positions else ""
        raise InputError(
            f"In {self.table.name}, {question}? {among}Say which with {flag}, by title or by "
            f"position from 1. Its columns are: {shown(self.table, range(len(self.kinds)))}."
        )

    def take(self, positions: Iterable[int]) -> list[int]:
        taken = list(positions)
        for position in taken:
            if position not in self.free:
                raise InputError(f"{shown(self.table, [position])} is given two roles.")
            self.free.remove(position)
        return taken

    def of_kind(self, *kinds: str | None) -> list[int]:
        return [position for position in self.free if self.kinds[position] in kinds]

    @cached_property
    def _sampled_rows(self) -> np.ndarray:
        rows = len(self.table.rows)
        return np.random.default_rng(0).choice(rows, min(rows, SAMPLE_ROWS), replace=False)

    def sample(self, position: int) -> Coded:
        """Some of a column's cells, or all if those are mostly blank, as an annotator's can be."""
        cells = self.table.coded(position)
        sample = cells.take(self._sampled_rows)
        is_sparse = sample.where(lambda cell: spelling_key(cell) in NO_ANSWER).mean() > 0.9
        return cells if is_sparse and len(cells.distinct) <= SAMPLE_ROWS else sample

    def holds_counts(self, position: int) -> bool:
        values = self.sample(position).values
        return any(values) and all(count_in(value) is not None for value in values)

    def count_pairs(self, position: int, other: int) -> int:
        """How many different pairs of cells the two columns have."""
        first, second = map(self.table.coded, (position, other))
        return len(pd.unique(first.codes.astype(np.int64) * len(second.distinct) + second.codes))

    def is_class_number(self, token: str) -> bool:
        key = spelling_key(token)
        return key.isdecimal() and len(key) < 10 and int(key) <= len(self.reader.names)

    def is_class_name(self, token: str) -> bool:
        return self.reader.knows(token) and not spelling_key(token).isdecimal()

    def label_share(self, position: int, by_name: bool) -> float:
        """Of the cells with an answer, the share with a class's name, or else with its number."""
        sample = self.sample(position)
        answered = sample.where(lambda cell: spelling_key(cell) not in NO_ANSWER)

        def has_label(cell: str) -> bool:
            tokens = labels_in(cell, self.reader.exact)
            if by_name:
                return any(map(self.is_class_name, tokens))
            return any(self.is_class_number(token) or self.reader.knows(token) for token in tokens)

        return float(np.sum(sample.where(has_label) & answered) / max(answered.sum(), 1))

    def rows_of(self, position: int) -> np.ndarray:
        """The outputs' row for each cell, if this column were the id."""
        return self.join.rows_of(self.table.coded(position))[0]

    def is_unique(self, position: int) -> bool:
        return len(self.table.coded(position).distinct) == len(self.table.rows)


def _is_vote(columns: _Columns, cells: Sequence[object]) -> bool:
    """Whether a row near the top has a row's id, and beside it a label or a count."""
    texts = list(map(text_of, cells))
    if any(kind_of(text) and not columns.reader.knows(text) for text in texts):
        return False
    has_id = columns.join.rows_of(Coded.of(texts))[0] != NO_ROW
    if all(columns.is_class_number(text) or not text for text in texts) and "" in texts[:1]:
        return False  # pandas' index, and then numbered titles
    for position, text in enumerate(texts[: len(columns.kinds)]):
        recurs = columns.table.coded(position).equals(text).any()
        is_label = any(map(columns.reader.knows, labels_in(text, columns.reader.exact)))
        beside_id = np.delete(has_id, position).any()
        if text and ((recurs and is_label) or (beside_id and (is_label or text.isdecimal()))):
            # Under titles such as "name, 0, 1, 2", only the numbers would look like a vote.
            return not any(_is_title(columns, at, cell) for at, cell in enumerate(texts))
    return False


def _is_title(columns: _Columns, position: int, cell: str) -> bool:
    """Whether a cell is unlike its column's values: text among numbers, or no id among ids."""
    if position >= len(columns.kinds) or spelling_key(cell) in NO_ANSWER:
        return False
    values = columns.sample(position).values
    if columns.holds_counts(position):
        return count_in(cell) is None
    are_ids = np.mean(columns.rows_of(position) != NO_ROW) > 0.9
    is_id = columns.join.rows_of(Coded.of([cell]))[0][0] != NO_ROW
    return bool(are_ids and not is_id and not re.search(r"\d", cell) and cell not in values)


def _with_first_rows(columns: _Columns, options: VoteOptions) -> TextTable:
    """The table, with its header as a row if it is one."""
    table = columns.table
    if not table.top:
        return table
    header_line = next(line for line, cells in table.top if cells is table.header)
    if _is_no_column(options.id_column):
        is_one_short = len(table.rows) + sum(cells is table.header for _, cells in table.top)
        fits = is_one_short == len(columns.join.ids) and not any(columns.kinds)
        return without_header(table, header_line) if fits else table
    if not _is_vote(columns, table.header):
        return table
    lines = [line for line, cells in table.top if _is_vote(columns, cells)]
    return without_header(table, min(lines))


def _class_titled(columns: _Columns, position: int) -> int | None:
    title = columns.table.header[position]
    for name in (title, _COUNT_AFFIX.sub("", title)):
        if columns.reader.knows(name):
            return columns.reader.exact.get(name, columns.reader.folded.get(spelling_key(name)))
    return None


def _given_counts(columns: _Columns, positions: Sequence[int]) -> dict[int, int]:
    titled = {position: _class_titled(columns, position) for position in positions}
    known = {position: number for position, number in titled.items() if number is not None}
    if len(known) == len(titled):
        return known
    if known or len(positions) != len(columns.reader.names):
        unknown = shown(
            columns.table, (position for position in positions if position not in known)
        )
        raise InputError(
            f"In {columns.table.name}, {unknown} is titled by no class. Title the counts by their "
            f"classes, or give all {len(columns.reader.names)} in the order of the outputs."
        )
    return {position: number for number, position in enumerate(positions)}


def _find_counts(columns: _Columns) -> dict[int, int]:
    counts = {}
    for position in columns.free:
        if (number := _class_titled(columns, position)) is not None:
            are_counts = columns.sample(position).where(lambda cell: count_in(cell) is not None)
            if are_counts.mean() > 0.5 or not columns.label_share(position, by_name=True):
                counts[position] = number
    if len(counts) < 2:
        return {}
    are_numbered = all(columns.table.header[position].isdecimal() for position in counts)
    if are_numbered and all(columns.label_share(at, by_name=False) == 1 for at in counts):
        question = "do the numbered columns hold each class's count, or each annotator's label"
        columns.ask(question, [], "--votes-counts or --votes-labels")
    columns.take(counts)
    return counts


def uncounted_classes(counts: dict[int, int], names: Sequence[str]) -> str:
    """The classes that have no column of counts, as messages name them."""
    counted = set(counts.values())
    return ", ".join(f"'{name}'" for k, name in enumerate(names) if k not in counted)[:200]


def _refuse_stray_counts(columns: _Columns, counts: dict[int, int]) -> None:
    """A class with no column, beside a column of no class, is likely a slip in a title."""
    lacking = uncounted_classes(counts, columns.reader.names)
    if lacking and (strays := list(filter(columns.holds_counts, columns.of_kind(None, "label")))):
        raise InputError(
            f"{columns.table.name} has no column of counts for {lacking}, and "
            f"{shown(columns.table, strays)} is titled by no class. Correct the title, or name the "
            "columns to count with --votes-counts."
        )


def _refuse_tallies(columns: _Columns, labels: int) -> None:
    """Refuse a row per label with its number of votes, which would pass for one vote."""
    kinds = ("count", "label") if columns.kinds[labels] == "annotator" else ("count",)
    if tallies := list(filter(columns.holds_counts, columns.of_kind(*kinds))):
        raise InputError(
            f"{columns.table.name} seems to give each label's number of votes, under "
            f"{shown(columns.table, tallies)}. Save those as a table with a column per class. If "
            "each row is one vote, name its label with --votes-labels."
        )


def _find_id(columns: _Columns) -> int:
    titled = columns.of_kind("id", "input")
    if any(is_titled(title, "annotationid") for title in columns.table.header):
        # Label Studio's id is its own number for a task.
        others = [
            at for at in columns.of_kind("id", "input", None) if columns.table.header[at] != "id"
        ]
        titled = others if columns.join.is_numbered and len(others) > 1 else titled
    untitled = [at for at in columns.of_kind(None) if at not in titled]
    rows = {at: columns.rows_of(at) for at in titled}
    shares = {at: np.mean(found != NO_ROW) for at, found in rows.items()}
    fitting = [at for at in titled if shares[at] > 0.5]
    # A vote's own number is unique, and looks like an id where the outputs are numbered.
    is_doubtful = columns.join.is_numbered and all(map(columns.is_unique, fitting))
    if not fitting or (is_doubtful and columns.of_kind("annotator")):
        rows |= {at: columns.rows_of(at) for at in untitled}
        shares = {at: np.mean(found != NO_ROW) for at, found in rows.items()}
        rivals = [at for at in untitled if shares[at] > 0.5]
        if columns.join.is_numbered or columns.join.first_id is not None:
            rivals = _most_varied(columns, rivals)
        fitting += rivals
    if fitting and all(np.array_equal(rows[fitting[0]], rows[at]) for at in fitting[1:]):
        return fitting[0]
    best = [at for at, share in shares.items() if share == max(shares.values()) > 0]
    if not fitting and len(best) == 1 and (best[0] in titled or not columns.join.is_numbered):
        return best[0]  # the join will say what is left over
    if not fitting and len(titled) == 1:
        return titled[0]
    question = f"which column names the outputs' rows, such as '{columns.join.ids[0][:80]}'"
    columns.ask(question, fitting, f"--votes-id ('{NO_COLUMN}' joins the rows in their order)")


def _most_varied(columns: _Columns, positions: Sequence[int]) -> list[int]:
    """Small numbers fit any numbered rows, so an untitled id has to name half of them or more."""
    least = len(columns.join.ids) / 2
    return [at for at in positions if len(columns.table.coded(at).distinct) >= least]


def _find_labels(columns: _Columns, has_annotator: bool) -> list[int]:
    header = columns.table.header
    possible = columns.of_kind("label", "annotator", "id", None)
    found = [at for at in possible if columns.label_share(at, by_name=True) > 0.3]
    is_by_name = bool(found)
    titled = columns.of_kind("label")
    if not found:
        found = [at for at in titled if columns.label_share(at, by_name=False) > 0.3] or titled
    if not found:
        found = [at for at in columns.of_kind(None) if columns.label_share(at, by_name=False) > 0.9]
    families = {family_of(header[position]) for position in found if header[position]}
    found = [
        at for at in possible if at in found or (header[at] and family_of(header[at]) in families)
    ]
    is_family = len(families) == 1 and all(header[position] for position in found)
    # Beside "label", other columns of labels could be anything, such as a model's guess.
    is_wide = not has_annotator and (is_by_name or len(found) > 2)
    is_wide = is_wide and not any(position in titled for position in found)
    inputs = [family_of(header[at]) for at, kind in enumerate(columns.kinds) if kind == "input"]
    has_several_items = len(set(inputs)) < len(inputs)  # a task that showed image1, image2, …
    # Numbers in a column per class, and perhaps a total, could be counts.
    could_be_counts = not is_by_name and len(found) - len(columns.reader.names) in (0, 1)
    could_be_counts = could_be_counts and "annotator" not in (columns.kinds[at] for at in found)
    # Such as a person who skipped most rows
    others = [at for at in possible if at not in found] if is_wide else []
    doubtful = [at for at in others if columns.label_share(at, by_name=True)]
    is_clear = (is_family or is_wide) and not (has_several_items or could_be_counts or doubtful)
    if len(found) == 1 or (found and is_clear):
        return found
    classes = ", ".join(columns.reader.names[:5])
    question = f"which columns hold people's labels ({classes[:200]})"
    columns.ask(question, [*found, *doubtful], "--votes-labels or --votes-counts")


def _find_annotator(columns: _Columns, id_column: int | None, is_long: bool) -> int | None:
    """By its title. Any other that could be it is asked about, if it would change the count."""
    table = columns.table
    if titled := columns.of_kind("annotator"):
        return max(titled, key=lambda position: len(table.coded(position).distinct))
    untitled = columns.of_kind(None)
    if id_column is None or not is_long:
        return None
    if not any(table.header) and len(untitled) == 1:
        return untitled[0]
    items = table.coded(id_column)
    doubtful = []
    for position in untitled:
        cells = table.coded(position)
        pairs = columns.count_pairs(id_column, position)
        tells_votes_apart = len(items.distinct) < pairs and pairs >= len(cells) / 2
        if tells_votes_apart and pairs < len(cells) and cells.equals("").mean() < 0.1:
            doubtful.append(position)
    if doubtful:
        flag = f"--votes-annotator ('{NO_COLUMN}' counts every row)"
        columns.ask("which column names the annotator", doubtful, flag)
    return None


def _find_time(columns: _Columns) -> int | None:
    """The time of a vote's last change, if there are several."""
    times = columns.of_kind("time")
    updated = [at for at in times if columns.table.header[at].casefold().startswith("updated")]
    return next(iter(updated or times), None)


def find_vote_layout(
    table: TextTable, join: VoteJoin, reader: LabelReader, options: VoteOptions
) -> VoteLayout:
    """The columns that `options` names, and the others by their titles and cells."""
    if options.label_columns and options.count_columns:
        raise InputError("Votes are labels or counts, so give --votes-labels or --votes-counts.")
    columns = _Columns(_with_first_rows(_Columns(table, join, reader), options), join, reader)
    # A first row that proves to be a vote still names its columns, as the dashboard lists them.
    named_by = columns.table if _are_positions(options) else table

    def given(*titles: str | None) -> list[int]:
        named = [title for title in titles if title is not None and not _is_no_column(title)]
        return columns.take(_position(named_by, title) for title in named)

    ids = given(options.id_column)
    annotators = given(options.annotator_column)
    labels = given(*options.label_columns)
    counts = _given_counts(columns, given(*options.count_columns)) if options.count_columns else {}
    if not labels and not counts:
        counts = _find_counts(columns)
    if options.id_column is None:
        ids = columns.take([_find_id(columns)])
    if counts and not options.count_columns:
        _refuse_stray_counts(columns, counts)
    if not labels and not counts:
        has_annotator = bool(annotators or columns.of_kind("annotator"))
        labels = columns.take(_find_labels(columns, has_annotator))
        if len(labels) == 1:
            _refuse_tallies(columns, labels[0])
    id_column = next(iter(ids), None)
    annotator = next(iter(annotators), None)
    if options.annotator_column is None:
        annotator = _find_annotator(columns, id_column, is_long=len(labels) == 1)
    statuses = columns.of_kind("status")
    return VoteLayout(
        columns.table, id_column, annotator, labels, counts, statuses, _find_time(columns)
    )


def _are_positions(options: VoteOptions) -> bool:
    titles = (
        options.id_column,
        options.annotator_column,
        *options.label_columns,
        *options.count_columns,
    )
    return all(title is None or _is_no_column(title) or title.isdecimal() for title in titles)
