"""Refusing a join that would give the votes to the wrong rows, or to few of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cpll_core.errors import InputError
from cpll_core.readers.ids import NO_ROW
from cpll_core.readers.votes.counting import VoteCount
from cpll_core.runs.outputs import PREDICT, Outputs

# A join is refused if it leaves over more than these shares, and more than a few.
MOST_VOTES_OVER = 0.2
MOST_ROWS_OVER = 0.5
FEW = 3


def whole_numbers(ids: Sequence[str] | np.ndarray) -> np.ndarray:
    """Each id as a whole number, or NaN."""
    codes, names = pd.factorize(np.asarray(ids, dtype=object))
    numbers = pd.to_numeric(names, errors="coerce").astype(float)
    return np.where(numbers == np.floor(numbers), numbers, np.nan)[codes]


def refuse_leftovers(
    count: VoteCount, rows: np.ndarray, outputs: Outputs, is_partial: bool
) -> None:
    """Refuse a join that leaves many votes or rows over. `rows` has each entry's row."""
    is_unnamed = ~np.isin(np.arange(len(outputs.labels)), rows)
    lacks_votes = is_unnamed.copy()
    if outputs.roles is not None:
        lacks_votes &= outputs.roles != PREDICT
    if outputs.candidates is not None:
        lacks_votes &= ~outputs.candidates.any(axis=1)
    votes_over = count.dropped.get("unmatched", 0)
    rows_over = int(lacks_votes.sum())
    many_votes = votes_over > max(MOST_VOTES_OVER * (count.total + votes_over), FEW)
    many_rows = rows_over > max(MOST_ROWS_OVER * len(is_unnamed), FEW)
    if not is_unnamed.all() and (is_partial or not (many_votes or many_rows)):
        return
    unmatched = count.listed.ids[rows == NO_ROW]
    found = []
    if votes_over:
        found.append(f"{votes_over:,} votes with no row, such as for '{unmatched[0][:80]}'")
    if rows_over:
        example = outputs.row_id(int(lacks_votes.argmax()))[:80]
        found.append(f"{rows_over:,} rows with no vote, such as '{example}'")
    if outputs.ids is None and not all(map(str.isdecimal, unmatched[:FEW])):
        cause = "The outputs have no ids, so their rows are numbered from 0. Give them a column id."
    elif not votes_over:
        cause = "The votes may be only one of several batches. Give all of their files together."
    elif rows_over:
        cause = "The files probably name their rows differently, or --votes-id is another column."
    else:
        cause = "The votes cover more items than the outputs, or --votes-id is another column."
    advice = "" if is_unnamed.all() else " If that is as it should be, give --partial-votes."
    raise InputError(
        f"Joining {count.listed.name} leaves {', and '.join(found) or 'no vote'}. {cause}{advice}"
    )


def refuse_unclear_start(name: str, vote_ids: np.ndarray, row_ids: Sequence[str]) -> None:
    """Refuse votes that may number the rows from 1 where the outputs do from 0, or the reverse."""
    if not all(map(str.isdecimal, row_ids)):
        return
    own = whole_numbers(row_ids)
    if np.ptp(own) >= len(own):  # the numbers have gaps, so they are names and do not count rows
        return
    given = pd.Series(whole_numbers(vote_ids))
    # A vote for row 0 shows that the votes count from 0. One for row N shows that they do from 1.
    may_count_from_one = own.min() == 0 and given.min() > 0
    may_count_from_zero = own.min() == 1 and (given.min() == 0 or given.max() < own.max())
    if may_count_from_one or may_count_from_zero:
        start = int(own.min())
        raise InputError(
            f"The ids in {name} may count from {1 - start}, and the outputs' rows from {start}. "
            "Then every vote would go to the wrong row. To join the votes' "
            f"{1 - start} to the first row, give --votes-first-id {1 - start}. If the ids are "
            f"right as they are, give --votes-first-id {start}."
        )
