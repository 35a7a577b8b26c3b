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
# By how many standard deviations shifted votes must fit the model better. Less is needed where
# the row at one end has no vote, as happens after a shift.
SURE_SHIFT = 4
LIKELY_SHIFT = 1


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
    unmatched = np.concatenate([file.ids for file in count.listed.files])[rows == NO_ROW]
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


def _gain(votes: pd.DataFrame, likeliest: pd.Series, own: np.ndarray, shift: int) -> float:
    """McNemar's z for how much better the votes fit the model's `likeliest` once shifted."""
    numbers = own[votes["row"]]
    labels = votes["class"].to_numpy()
    fit_now = likeliest.reindex(numbers).to_numpy() == labels
    fit_shifted = likeliest.reindex(numbers - shift).to_numpy() == labels
    gained = np.sum(fit_shifted & ~fit_now)
    lost = np.sum(fit_now & ~fit_shifted)
    return (gained - lost) / np.sqrt(max(gained + lost, 1))


def refuse_shift(count: VoteCount, outputs: Outputs, row_ids: Sequence[str]) -> None:
    """Refuse votes that number the rows from 1 where the outputs do from 0, or the reverse."""
    if not all(map(str.isdecimal, row_ids)):
        return
    own = whole_numbers(row_ids)
    given = pd.Series(whole_numbers(np.concatenate([file.ids for file in count.listed.files])))
    likeliest = pd.Series(outputs.probs.argmax(axis=1)).groupby(own).first()
    one_per_row = count.votes.drop_duplicates("row")  # the votes on one row are not independent
    for shift in (1, -1):
        if shift == 1:
            misses_an_end = given.min() > own.min()
            runs_over = given.max() == own.max() + 1
        else:
            misses_an_end = given.max() < own.max()
            runs_over = given.min() == own.min() - 1
        enough = LIKELY_SHIFT if misses_an_end else SURE_SHIFT
        if (misses_an_end and runs_over) or _gain(one_per_row, likeliest, own, shift) > enough:
            least = int(own.min())
            first = least + shift
            raise InputError(
                f"The ids in {count.listed.name} seem to count from {first}, and the outputs' "
                f"rows from {least}, so every vote would go to the wrong row. To join the votes' "
                f"{first} to the first row, give --votes-first-id {first}. If the ids are right "
                f"as they are, give --votes-first-id {least}."
            )
