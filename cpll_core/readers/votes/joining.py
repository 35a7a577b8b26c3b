"""People's votes as candidates: of a model's outputs, or of the items to train on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import could_be_guessing
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.candidates import Labels
from cpll_core.readers.class_names import find_class_names
from cpll_core.readers.ids import NO_ROW, IdMatcher, row_ids
from cpll_core.readers.labels import LabelReader, spelling_key
from cpll_core.readers.tables.table import Table
from cpll_core.readers.votes.columns import VoteFile, find_columns, named_position
from cpll_core.readers.votes.counting import VoteCount
from cpll_core.readers.votes.join_checks import (
    refuse_leftovers,
    refuse_unclear_start,
    whole_numbers,
)
from cpll_core.readers.votes.listing import VoteList
from cpll_core.readers.votes.options import NO_COLUMN, VoteOptions
from cpll_core.runs.outputs import Outputs

# The votes are compared with the model on this many rows.
FEWEST_COMPARED = 50
MOST_COMPARED = 5000


def _rows_of(
    ids: Sequence[str] | np.ndarray, matcher: IdMatcher, first_id: int | None
) -> np.ndarray:
    """The outputs' row for each id. With `first_id`, ids are numbers that start there."""
    if first_id is None:
        return matcher.find(ids)
    own = whole_numbers(matcher.known)
    steps = np.arange(len(own)) if np.isnan(own).any() else own - own.min()
    rows = pd.Series(np.arange(len(own))).groupby(steps).first()
    return rows.reindex(whole_numbers(ids) - first_id, fill_value=NO_ROW).to_numpy()


def _vote_file(
    table: Table, options: VoteOptions, reader: LabelReader, matcher: IdMatcher
) -> VoteFile:
    """A table with its columns. If it has no header, its first row goes back among the votes."""
    if options.id_column is None:
        has_header = True
    elif options.id_column == NO_COLUMN:
        has_header = len(table) + 1 != len(matcher.known)
    else:
        title = table.header[named_position(table, options.id_column, options)]
        has_header = _rows_of([title], matcher, options.first_id)[0] == NO_ROW
    if has_header:
        return find_columns(table, options, reader)
    cells = [table.header, *table.rows()]
    whole = Table.of(
        table.name, [""] * len(table.header), cells, [table.lines[0] - 1, *table.lines]
    )
    notes = (*table.notes, f"The first row of {table.name} is read as votes, not as titles.")
    whole = replace(whole, notes=notes, source=table.source)
    return find_columns(whole, options, reader, named_by=table)


def _joined_rows(file: VoteFile, matcher: IdMatcher, first_id: int | None) -> np.ndarray:
    """The outputs' row for each row of the file."""
    if file.columns["id"]:
        return _rows_of(file.ids, matcher, first_id)
    if len(file.table) != len(matcher.known):
        raise InputError(
            f"{file.table.name} has {len(file.table):,} rows and the outputs have "
            f"{len(matcher.known):,}, so they cannot be joined in their order."
        )
    return np.arange(len(file.table))


def _candidates(
    count: VoteCount, votes: np.ndarray, min_votes: int
) -> tuple[np.ndarray, list[str]]:
    """The labels with `min_votes` or more, and notes that account for every vote.

    A row where no label has that many keeps its most voted ones. Leaving out the rows that people
    disagree on would calibrate on the easy ones alone.
    """
    if min_votes < 1:
        raise InputError(f"The minimum number of votes is at least 1, not {min_votes}.")
    most = votes.max(axis=1)
    notes = [
        f"{count.listed.name} has {count.total:,} votes on {np.sum(most > 0):,} rows that count. "
        f"A candidate needs {min_votes} or more.",
        *count.account(),
        *count.notes,
    ]
    if short := np.sum((most > 0) & (most < min_votes)):
        notes.append(f"In {short:,} rows no label has that many, so the most voted ones stand.")
    if unvoted := np.sum(most == 0):
        notes.append(f"{unvoted:,} rows have no vote that counts.")
    return votes >= np.clip(most, 1, min_votes)[:, None], notes


def _chance_warnings(votes: np.ndarray, outputs: Outputs) -> list[str]:
    rows = np.flatnonzero(votes.any(axis=1))[:MOST_COMPARED]
    favourites = votes[rows].argmax(axis=1)
    if len(rows) <= FEWEST_COMPARED or not could_be_guessing(outputs.probs[rows], favourites):
        return []
    return [
        "The most voted labels agree with the model's likeliest no more than by chance. Check "
        "that the votes are joined to the right rows, and that their labels mean these classes."
    ]


def with_votes(
    outputs: Outputs,
    tables: Sequence[Table],
    min_votes: int = 1,
    label_base: int | None = None,
    options: VoteOptions | None = None,
) -> Outputs:
    """The outputs with, as each row's candidates, the labels that got `min_votes` or more.

    `tables` come from `read_vote_table`, and are counted together. The result's `.notes` account
    for every vote and every column.
    """
    options = options or VoteOptions()
    matcher = IdMatcher(row_ids(outputs))
    reader = LabelReader(outputs.class_names, str, label_base)
    listed = VoteList([_vote_file(table, options, reader, matcher) for table in tables])
    reader.name_row = listed.name_entry
    rows = np.concatenate([_joined_rows(file, matcher, options.first_id) for file in listed.files])

    count = VoteCount(listed, rows, reader)
    refuse_leftovers(count, rows, outputs, options.partial)
    count.read_labels(options)
    if options.first_id is None:
        refuse_unclear_start(listed.name, listed.ids, matcher.known)
    count.count_people_once(options.revotes)

    votes = count.matrix(len(outputs.labels))
    candidates, notes = _candidates(count, votes, min_votes)
    if outputs.candidates is not None:
        candidates = np.where(votes.any(axis=1, keepdims=True), candidates, outputs.candidates)
        notes.append("Where a row has votes, they replace its own candidates.")
    return replace(
        outputs,
        candidates=candidates,
        notes=(*outputs.notes, *notes),
        warnings=(*outputs.warnings, *count.warnings, *_chance_warnings(votes, outputs)),
        awaits_votes=True,
        votes=votes,
    )


def _voted_classes(listed: VoteList, options: VoteOptions) -> tuple[list[str], tuple[str, ...]]:
    """The classes that the votes name, apart from rejected work, and any warnings."""
    cells: list[str] = []
    for file, is_rejected in zip(listed.files, listed.is_rejected, strict=True):
        cells += file.counted_labels
        for position in file.columns["labels"]:
            cells += compress(file.table.column(position), ~is_rejected)
    names, warnings = find_class_names(listed.name, cells)
    left_out = set(map(spelling_key, options.leave_out))
    return [name for name in names if spelling_key(name) not in left_out], warnings


def labels_from_votes(
    tables: Sequence[Table], min_votes: int = 1, options: VoteOptions | None = None
) -> tuple[list[str], Labels]:
    """For training: the ids of the items that have votes, and their classes and candidates."""
    options = options or VoteOptions()
    no_classes = LabelReader((), str, None)
    listed = VoteList([find_columns(table, options, no_classes) for table in tables])
    names, warnings = _voted_classes(listed, options)
    rows, ids = pd.factorize(pd.Series(listed.ids).replace("", None))  # no id gives NO_ROW
    limits.check_shape(len(ids), len(names))

    count = VoteCount(listed, rows, LabelReader(names, listed.name_entry, None))
    count.read_labels(options)
    count.count_people_once(options.revotes)

    votes = count.matrix(len(ids))
    candidates, notes = _candidates(count, votes, min_votes)
    is_voted = votes.any(axis=1)
    return ids[is_voted].tolist(), Labels(
        class_names=tuple(names),
        labels=np.full(is_voted.sum(), UNKNOWN),
        candidates=candidates[is_voted],
        notes=tuple(notes),
        warnings=(*warnings, *count.warnings),
    )
