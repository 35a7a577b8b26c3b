"""A table of votes of any shape as one list of votes, and which of those count."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, refuse_rows
from cpll_core.errors import InputError
from cpll_core.readers.labels import LabelReader, spelling_key
from cpll_core.readers.tables.coded import Coded
from cpll_core.readers.votes.cells import NO_ANSWER, count_in, labels_in, time_orders
from cpll_core.readers.votes.layout import VoteLayout, shown
from cpll_core.readers.votes.titles import is_titled, kind_of

NOBODY = -1
REJECTED = re.compile("rejected|declined|cancell?ed|skipped|returned|expired|timed.?out")
UNTICKED = (*NO_ANSWER, "false", "0", "no", "none")


@dataclass(frozen=True, eq=False)
class Ballots:
    """V votes. A cell with two labels is two votes, and a count is one with a weight."""

    source: np.ndarray  # (V,), the table's row
    person: np.ndarray  # (V,), a number per annotator, or NOBODY
    token: Coded  # the label as it is written; "" for none
    weight: np.ndarray  # (V,)


def _people(layout: VoteLayout, position: int, rows: np.ndarray) -> np.ndarray:
    table = layout.table
    if layout.annotator is not None:
        annotators = table.coded(layout.annotator)
        return np.where(annotators.equals(""), NOBODY, annotators.codes)[rows]
    # label2 is some second person, while a column titled Ann is Ann in every row.
    is_person = len(layout.labels) > 1 and kind_of(table.header[position]) != "label"
    return np.full(len(rows), position if is_person else NOBODY)


def _labelled(layout: VoteLayout, position: int, reader: LabelReader) -> tuple[np.ndarray, Coded]:
    """The row and the label of each vote in one column of labels."""
    cells = layout.table.coded(position)
    blank = [""] if len(layout.labels) == 1 else []  # among several columns, a gap is no vote
    listed = [labels_in(cell, reader.exact) or blank for cell in cells.values]
    tokens = Coded.of(token for labels in listed for token in labels)
    lengths = np.array(list(map(len, listed)), dtype=np.intp)
    if (lengths == 1).all():
        return np.arange(len(cells)), Coded(cells.spread(tokens.codes), tokens.distinct)
    per_row = cells.spread(lengths)
    rows = np.repeat(np.arange(len(cells)), per_row)
    within_cell = np.arange(len(rows)) - np.repeat(per_row.cumsum() - per_row, per_row)
    firsts = cells.spread(lengths.cumsum() - lengths)
    return rows, Coded(tokens.codes[firsts[rows] + within_cell], tokens.distinct)


def _counted(layout: VoteLayout, position: int) -> np.ndarray:
    """One column's count in each row."""
    table = layout.table
    cells = table.coded(position)
    wrong = cells.where(lambda cell: count_in(cell) is None)
    found = f"'{cells[int(wrong.argmax())][:80]}' under {shown(table, [position])}"
    refuse_rows(wrong, f"has {found}, where a whole number of votes belongs.", table.name_row)
    return cells.spread([count_in(cell) for cell in cells.values], np.int64)


def read_ballots(layout: VoteLayout, reader: LabelReader) -> Ballots:
    """Every vote in the table, column after column."""
    parts = []
    for position in layout.labels:
        rows, tokens = _labelled(layout, position, reader)
        people = _people(layout, position, rows)
        parts.append(Ballots(rows, people, tokens, np.ones(len(rows), np.int32)))
    for position, number in layout.counts.items():
        counts = _counted(layout, position)
        rows = np.flatnonzero(counts)
        tokens = Coded.repeated(reader.names[number], len(rows))
        parts.append(Ballots(rows, _people(layout, position, rows), tokens, counts[rows]))
    if len(parts) == 1:
        return parts[0]
    return Ballots(
        source=np.concatenate([part.source for part in parts]),
        person=np.concatenate([part.person for part in parts]),
        token=Coded.joined([part.token for part in parts]),
        weight=np.concatenate([part.weight for part in parts]),
    )


def _has_words(layout: VoteLayout, position: int) -> bool:
    """Whether a status is written out, such as "Approved", and is not a tick."""
    return layout.table.header[position].casefold().endswith("status")


def counted_statuses(layout: VoteLayout) -> list[str]:
    """The statuses that are not known to mean rejected work."""
    columns = (layout.table.coded(at) for at in layout.statuses if _has_words(layout, at))
    words = (word for cells in columns for word in cells.values)
    return [word for word in words if word and not REJECTED.fullmatch(spelling_key(word))]


def rejected_rows(layout: VoteLayout) -> np.ndarray:
    """Whether each row of the table is work that was rejected or cancelled."""
    rejected = np.zeros(len(layout.table.rows), dtype=bool)
    for position in layout.statuses:
        cells = layout.table.coded(position).map(spelling_key)
        if _has_words(layout, position):
            rejected |= cells.where(REJECTED.fullmatch)
        else:  # a tick or, in Mechanical Turk's column Reject, the reason
            rejected |= ~cells.where(UNTICKED.__contains__)
    return rejected


def classes_of(
    layout: VoteLayout, ballots: Ballots, counted: np.ndarray, reader: LabelReader
) -> np.ndarray:
    """Each vote's class. It is UNKNOWN for no answer, and for the votes that are not `counted`."""
    tokens = ballots.token.take(counted)
    sources = ballots.source[np.flatnonzero(counted)[tokens.first_rows()]]
    first_rows = dict(zip(tokens.values, sources.tolist(), strict=True))
    strange = tokens.where(lambda token: not reader.knows(token) and not _is_number_or_blank(token))
    if strange.any():
        _refuse_strange(Counter(tokens.take(strange).tolist()), first_rows, reader)
    index = reader.exact if layout.counts else reader.resolve(first_rows)
    classes = np.full(len(counted), UNKNOWN)
    classes[counted] = tokens.spread([index[token] for token in tokens.values], np.intp)
    return classes


def _is_number_or_blank(token: str) -> bool:
    key = spelling_key(token)
    return key.isdecimal() or key in NO_ANSWER


def _refuse_strange(votes: Counter[str], first_rows: dict[str, int], reader: LabelReader) -> None:
    commonest = [token for token, _ in votes.most_common(5)]
    token = commonest[0]
    classes = ", ".join(reader.names[:10]) + (", …" if len(reader.names) > 10 else "")
    flag = " ".join(f'"{value[:80]}"' for value in commonest)
    raise InputError(
        f"{reader.name_row(first_rows[token])} names '{token[:80]}', which is not a class "
        f"({classes}). Votes for no class: {votes.total():,}. Correct them, or leave them out "
        f"with --leave-out {flag}{' …' if len(votes) > 5 else ''}."
    )


def _answer_orders(layout: VoteLayout, sources: np.ndarray) -> list[np.ndarray]:
    """These rows' times, once per way to read them."""
    if layout.time is None:
        return []
    cells = layout.table.coded(layout.time).take(sources)
    is_duration = is_titled(layout.table.header[layout.time], "time") and ":" not in cells[0]
    return [] if is_duration else [cells.spread(order) for order in time_orders(cells.values)]


def _are_latest(groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    return order == pd.Series(order).groupby(groups).transform("max").to_numpy()


def _are_disputed(groups: np.ndarray, sources: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Whether each vote's group has rows with different labels."""
    votes = pd.DataFrame({"group": groups, "source": sources, "label": classes}).drop_duplicates()
    in_row = votes.groupby(["group", "source"])["label"].transform("size")
    in_group = votes.groupby("group")["label"].transform("nunique")
    return np.isin(groups, votes["group"][in_row != in_group])


def replaced_votes(
    layout: VoteLayout, groups: np.ndarray, sources: np.ndarray, classes: np.ndarray, is_sure: bool
) -> tuple[np.ndarray, int]:
    """Whether a later answer replaces each vote, and how many are so only by the rows' order.

    A group is one person's votes on one row of the outputs. Labels that were ticked together can
    also stand in a row each. So unless the user `is_sure`, rows that follow each other with no
    time to tell them apart are asked about.
    """
    replaced = np.zeros(len(groups), dtype=bool)
    disputed = np.flatnonzero(_are_disputed(groups, sources, classes))
    if not len(disputed):
        return replaced, 0
    readings = [
        _are_latest(groups[disputed], order) for order in _answer_orders(layout, sources[disputed])
    ]
    if any((reading != readings[0]).any() for reading in readings):
        raise InputError(
            f"In {layout.table.name}, the dates could have the day or the month first, and that "
            "decides which vote is the last. Write them as 2024-01-31."
        )
    if readings:
        replaced[disputed[~readings[0]]] = True
        disputed = disputed[readings[0]]
    tied = disputed[_are_disputed(groups[disputed], sources[disputed], classes[disputed])]
    rows = pd.Series(sources[tied]).groupby(groups[tied])
    follow_each_other = rows.max() - rows.min() < rows.nunique()
    if not is_sure and len(tied) and follow_each_other.mean() > 0.5:
        raise InputError(
            f"{layout.table.name_row(sources[tied].min())} is one of several with different labels "
            "from the same person for the same id. If the last one corrects the others, give "
            "--revotes last. If they were ticked together, give --revotes all."
        )
    earlier = tied[~_are_latest(groups[tied], sources[tied])]
    replaced[earlier] = True
    return replaced, len(earlier)
