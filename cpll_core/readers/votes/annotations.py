"""People's votes as candidate sets, with an account of every vote."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import could_be_guessing
from cpll_core.errors import InputError
from cpll_core.readers.labels import LabelReader, spelling_key
from cpll_core.readers.tables.by_id import NO_ROW, TextTable
from cpll_core.readers.votes.ballots import (
    NOBODY,
    Ballots,
    classes_of,
    counted_statuses,
    read_ballots,
    rejected_rows,
    replaced_votes,
)
from cpll_core.readers.votes.files import read_vote_file
from cpll_core.readers.votes.ids import COMPARED_IDS, VoteJoin
from cpll_core.readers.votes.layout import (
    VoteLayout,
    find_vote_layout,
    shown,
    uncounted_classes,
)
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.readers.votes.titles import TITLES
from cpll_core.runs.outputs import PREDICT, Outputs

COLUMNS = {
    **dict.fromkeys(("id", "item", "task"), "id"),
    **dict.fromkeys(("annotator", "annotator_id", "worker", "worker_id", "rater"), "annotator"),
    **dict.fromkeys(("label", "annotation"), "label"),
}
# A join is refused if it leaves over more than these shares, and more than a few.
MOST_VOTES_OVER = 0.2
MOST_ROWS_OVER = 0.5
FEW = 3
FEWEST_COMPARED = 50
FATES = {
    "rejected": "rejected or cancelled",
    "unmatched": "for ids that the outputs do not have",
    "left out": "left out as asked",
    "blank": "with no answer",
    "replaced": "replaced by the same person's later answer",
    "repeated": "repeated by the same person",
}


@dataclass(eq=False)
class _Account:
    """Which votes still count, how many met each of `FATES`, and what else there is to say."""

    ballots: Ballots
    counted: np.ndarray
    fates: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def drop(self, fate: str, votes: np.ndarray) -> None:
        """Of the votes in this mask, stop counting those that still are."""
        dropped = np.flatnonzero(votes & self.counted)
        self.fates[fate] = int(self.ballots.weight[dropped].sum())
        self.counted[dropped] = False

    @property
    def used(self) -> int:
        return int(self.ballots.weight.sum()) - sum(self.fates.values())

    def sentences(self) -> list[str]:
        dropped = [f"{count:,} {FATES[fate]}" for fate, count in self.fates.items() if count]
        total = self.used + sum(self.fates.values())
        return [f"Of {total:,} in all, it does not count {'; '.join(dropped)}."] if dropped else []


def read_annotations(path: Path | str, encoding: str | None = None) -> TextTable:
    """Read a table or a JSON file of votes. `with_annotations` works out its shape."""
    table = read_vote_file(Path(path).expanduser(), TITLES, encoding)
    titles = [title.casefold() for title in table.header]
    return replace(table, roles={COLUMNS[t]: at for at, t in enumerate(titles) if t in COLUMNS})


def _joined_rows(layout: VoteLayout, join: VoteJoin) -> tuple[np.ndarray, list[str]]:
    """The outputs' row for each row of the table, and a note on how it was found."""
    table = layout.table
    if layout.id is None:
        if len(table.rows) != len(join.ids):
            raise InputError(
                f"{table.name} has {len(table.rows):,} rows and the outputs have "
                f"{len(join.ids):,}, so they cannot be joined in their order."
            )
        return np.arange(len(table.rows)), []
    ids = table.coded(layout.id)
    rows, by_file = join.rows_of(ids)
    notes = []
    if by_file:
        notes.append(
            f"{by_file:,} ids are joined by file name, without a folder, ending or upload prefix "
            "that only one side has."
        )
    return rows, notes


def _leave_out(account: _Account, values: tuple[str, ...] | list[str]) -> None:
    tokens = account.ballots.token.map(spelling_key)
    account.drop("left out", tokens.where(set(map(spelling_key, values)).__contains__))
    if absent := [value for value in values if spelling_key(value) not in tokens.values]:
        account.notes.append(f"No vote has these values to leave out: {', '.join(absent)}.")


def _votes_with_others(rows: np.ndarray, people: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The positions of the counted votes that share their row and person with another."""
    # NO_ROW and NOBODY are −1. A sparse matrix finds repeats faster than a sort.
    rows = np.add(rows, 1, dtype=np.int32)
    people = np.add(people, 1, dtype=np.int32)
    is_shared = scipy.sparse.csr_array((counted.astype(np.int32), (rows, people))) > 1
    suspects = np.flatnonzero(counted & (np.diff(is_shared.indptr) > 0)[rows])
    return suspects[is_shared[rows[suspects], people[suspects]]] if len(suspects) else suspects


def _count_people_once(
    account: _Account,
    layout: VoteLayout,
    rows: np.ndarray,
    classes: np.ndarray,
    revotes: str | None,
) -> None:
    ballots = account.ballots
    is_signed = account.counted & (ballots.person != NOBODY)
    if revotes and not is_signed.any():
        raise InputError(
            "--revotes would have no effect: no vote names its annotator. Leave it out, or give "
            "--votes-annotator."
        )
    signed = _votes_with_others(rows, ballots.person, is_signed)
    groups = rows[signed].astype(np.int64) * (ballots.person.max() + 1) + ballots.person[signed]
    replaced = np.zeros(len(rows), dtype=bool)
    if revotes != "all":
        votes = (groups, ballots.source[signed], classes[signed])
        replaced[signed], by_order = replaced_votes(layout, *votes, is_sure=revotes is not None)
        if by_order and revotes is None:
            account.warnings.append(
                f"{by_order:,} votes count as corrected, since the same person gives that id "
                "another label further down, and no time tells which came last. Give --revotes "
                "last if that is right, or --revotes all to count them all."
            )
    account.drop("replaced", replaced)
    standing = ~replaced[signed]
    repeated = np.zeros(len(rows), dtype=bool)
    pairs = pd.DataFrame({"group": groups[standing], "label": classes[signed[standing]]})
    repeated[signed[standing]] = pairs.duplicated()
    account.drop("repeated", repeated)


def _refuse_leftovers(
    account: _Account, layout: VoteLayout, join: VoteJoin, joined: np.ndarray, options: VoteOptions
) -> None:
    """`joined` has the outputs' row for each row of the table."""
    outputs = join.outputs
    unnamed = np.ones(len(join.ids) + 1, dtype=bool)  # NO_ROW marks the last
    unnamed[joined] = False
    unnamed = unnamed[:-1]
    needs_votes = np.ones(len(unnamed), bool) if outputs.roles is None else outputs.roles != PREDICT
    if outputs.candidates is not None:
        needs_votes &= ~outputs.candidates.any(axis=1)
    votes_over = account.fates["unmatched"]
    rows_over = int(np.sum(unnamed & needs_votes))
    are_many = (
        votes_over > max(MOST_VOTES_OVER * (account.used + votes_over), FEW),
        rows_over > max(MOST_ROWS_OVER * len(unnamed), FEW),
    )
    if layout.id is None or not (unnamed.all() or (any(are_many) and not options.partial)):
        return
    table = layout.table
    ids = table.coded(layout.id)
    found = []
    if votes_over:
        example = ids[int(np.argmax(joined == NO_ROW))][:80]
        found.append(f"{votes_over:,} votes with no row, such as for '{example}'")
    if rows_over or unnamed.all():
        example = join.ids[int(np.argmax(unnamed & needs_votes))][:80]
        found.append(f"{rows_over or len(unnamed):,} rows with no vote, such as '{example}'")
    if outputs.ids is None and not all(map(str.isdecimal, ids.values[:FEW])):
        cause = "The outputs have no ids, so their rows are numbered from 0. Give them a column id."
    elif len(found) == 2:
        cause = (
            "The two files probably name their rows differently, or --votes-id is another column."
        )
    elif votes_over:
        cause = (
            "Either the votes cover more items than the outputs, or --votes-id is another column."
        )
    else:
        cause = "The votes may be only one of several batches."
    advice = "" if unnamed.all() else " If that is as it should be, give --partial-votes."
    raise InputError(
        f"Joining {table.name} on {shown(table, [layout.id])} leaves {', and '.join(found)}. "
        f"{cause}{advice}"
    )


def _columns_read(layout: VoteLayout) -> list[str]:
    table = layout.table
    roles = {
        "id": [layout.id],
        "annotator": [layout.annotator],
        "labels": layout.labels,
        "counts": list(layout.counts),
        "status": layout.statuses,
        "time": [] if layout.annotator is None else [layout.time],
    }
    used = {role: [at for at in found if at is not None] for role, found in roles.items()}
    read = "; ".join(f"{role} {shown(table, found)}" for role, found in used.items() if found)
    notes = [f"Its columns are read as: {read}."]
    taken = {position for found in used.values() for position in found}
    if unused := [position for position in range(len(table.header)) if position not in taken]:
        notes.append(f"Columns of {table.name} that are not used: {shown(table, unused)}.")
    if statuses := counted_statuses(layout):
        notes.append(f"Work with these statuses counts: {', '.join(statuses)[:200]}.")
    return notes


def _tally(
    outputs: Outputs, annotations: TextTable, label_base: int | None, options: VoteOptions
) -> tuple[np.ndarray, _Account]:
    """The N × K counts of the votes that stand, and what became of the others."""
    join = VoteJoin(outputs, options.first_id)
    reader = LabelReader(outputs.class_names, annotations.name_row, label_base)
    layout = find_vote_layout(annotations, join, reader, options)
    reader.name_row = layout.table.name_row
    ballots = read_ballots(layout, reader)
    joined, join_notes = _joined_rows(layout, join)
    rows = joined[ballots.source]

    account = _Account(ballots, np.ones(len(rows), dtype=bool))
    account.notes += [*_columns_read(layout), *join_notes]
    if layout.counts and (lacking := uncounted_classes(layout.counts, outputs.class_names)):
        account.warnings.append(f"{annotations.name} has no column of counts for {lacking}.")
    account.drop("rejected", rejected_rows(layout)[ballots.source])
    account.drop("unmatched", rows == NO_ROW)
    _refuse_leftovers(account, layout, join, joined, options)
    _leave_out(account, list(options.leave_out))
    classes = classes_of(layout, ballots, account.counted, reader)
    account.drop("blank", classes == UNKNOWN)
    if not account.used:
        empty = f"No vote in {annotations.name} has a label and an id of the outputs."
        raise InputError(" ".join([empty, *account.sentences()]))
    if layout.id is not None:
        join.refuse_shift(annotations.name, layout.table.coded(layout.id), ballots.source, classes)
    _count_people_once(account, layout, rows, classes, options.revotes)
    account.notes += reader.notes

    cells = np.where(account.counted, rows * outputs.classes + classes, outputs.probs.size)
    votes = np.bincount(cells, ballots.weight, outputs.probs.size + 1)[:-1]  # less the uncounted
    return votes.reshape(outputs.probs.shape), account


def with_annotations(
    outputs: Outputs,
    annotations: TextTable,
    min_votes: int = 1,
    label_base: int | None = None,
    options: VoteOptions | None = None,
) -> Outputs:
    """The outputs with, as each row's candidates, the labels that got `min_votes` or more.

    A row where none did keeps its most voted labels: leaving out the rows that people disagree on
    would calibrate on the easy ones alone. The `.notes` account for every vote and column.
    """
    if min_votes < 1:
        raise InputError(f"The minimum number of votes is at least 1, not {min_votes}.")
    votes, account = _tally(outputs, annotations, label_base, options or VoteOptions())
    favourites = votes.argmax(axis=1)
    most = np.take_along_axis(votes, favourites[:, None], axis=1)
    candidates = votes >= np.clip(most, 1, min_votes)
    voted = most[:, 0] > 0

    notes = [
        f"{annotations.name} has {account.used:,} votes on {voted.sum():,} rows that count. "
        f"A candidate needs {min_votes} or more.",
        *account.sentences(),
        *annotations.notes,
        *account.notes,
    ]
    if short := np.sum(voted & (most[:, 0] < min_votes)):
        notes.append(f"In {short:,} rows no label has that many, so the most voted ones stand.")
    if unvoted := np.sum(~voted):
        notes.append(f"{unvoted:,} rows have no vote that counts.")
    if outputs.candidates is not None:
        candidates[~voted] = outputs.candidates[~voted]
        notes.append("Where a row has votes, they replace its own candidates.")
    compared = np.flatnonzero(voted)[:COMPARED_IDS]
    if len(compared) > FEWEST_COMPARED and could_be_guessing(
        outputs.probs[compared], favourites[compared]
    ):
        account.warnings.append(
            "The most voted labels agree with the model's likeliest no more than by chance. Check "
            "that the votes are joined to the right rows, and that their labels mean these classes."
        )
    return replace(
        outputs,
        candidates=candidates,
        notes=(*outputs.notes, *notes),
        warnings=(*outputs.warnings, *account.warnings),
        awaits_votes=True,
        votes=votes,
    )
