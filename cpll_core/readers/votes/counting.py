"""Which votes count, with a reason for each one that does not."""

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.readers.ids import NO_ROW
from cpll_core.readers.labels import MISSING, LabelReader, abridged, spelling_key
from cpll_core.readers.votes.listing import VoteList
from cpll_core.readers.votes.options import VoteOptions
from cpll_core.readers.votes.times import time_orders

# "None" and "?" are somebody's answer, and not the lack of one.
NO_ANSWER = MISSING - {"none", "?"}
DROP_REASONS = {
    "rejected": "rejected, skipped or not by a person",
    "unmatched": "for ids that the outputs do not have",
    "left out": "left out as asked",
    "blank": "with no answer",
    "replaced": "replaced by the same person's later answer",
    "repeated": "repeated by the same person",
}


def _disputed(votes: pd.DataFrame) -> pd.DataFrame:
    """The votes of each person who gave one row different labels in different entries."""
    distinct = votes.drop_duplicates(["group", "entry", "class"])
    in_entry = distinct.groupby(["group", "entry"])["class"].transform("size")
    in_group = distinct.groupby("group")["class"].transform("nunique")
    return votes[votes["group"].isin(distinct["group"][in_entry != in_group])]


def _is_latest(votes: pd.DataFrame, order: np.ndarray) -> np.ndarray:
    return order == pd.Series(order).groupby(votes["group"].to_numpy()).transform("max").to_numpy()


class VoteCount:
    """The votes that still count, and how many were dropped for each of `DROP_REASONS`."""

    def __init__(self, listed: VoteList, rows: np.ndarray, reader: LabelReader) -> None:
        """`rows` has the row that each entry votes on, or NO_ROW."""
        self.listed = listed
        self.reader = reader
        self.dropped: dict[str, int] = {}
        self.notes = list(listed.notes)
        self.warnings: list[str] = []
        self.votes = listed.votes(reader)
        self.votes["row"] = rows[self.votes["entry"]]
        self._drop("rejected", np.concatenate(listed.is_rejected)[self.votes["entry"]])
        self._drop("unmatched", self.votes["row"] == NO_ROW)

    @property
    def total(self) -> int:
        """How many votes still count."""
        return int(self.votes["weight"].sum())

    def _drop(self, reason: str, is_dropped: np.ndarray | pd.Series) -> None:
        if is_dropped.any():
            self.dropped[reason] = int(self.votes["weight"][is_dropped].sum())
            self.votes = self.votes[~is_dropped]

    def account(self) -> list[str]:
        """A sentence on the votes that do not count, if there are any."""
        dropped = [f"{count:,} {DROP_REASONS[reason]}" for reason, count in self.dropped.items()]
        total = self.total + sum(self.dropped.values())
        return [f"Of {total:,} in all, it does not count {'; '.join(dropped)}."] if dropped else []

    def read_labels(self, options: VoteOptions) -> None:
        """Give each vote its `class`, and drop those that are left out or blank."""
        keys = {label: spelling_key(label) for label in self.votes["label"].cat.categories}
        left_out = set(map(spelling_key, options.leave_out))
        is_left_out = self.votes["label"].isin([label for label in keys if keys[label] in left_out])
        self._drop("left out", is_left_out)
        not_classes = [
            label
            for label, key in keys.items()
            if not (label in self.reader or key.isdecimal() or key in NO_ANSWER)
        ]
        self._refuse(self.votes[self.votes["label"].isin(not_classes)])
        classes = self.reader.classes_of(self.votes["entry"].to_numpy(), self.votes["label"].array)
        self.votes = self.votes.assign(**{"class": classes})
        self._drop("blank", classes == UNKNOWN)
        self.notes += self.reader.notes
        if not self.total:
            empty = f"No vote in {self.listed.name} has both a label and a known id."
            raise InputError(" ".join([empty, *self.account()]))

    def _refuse(self, votes: pd.DataFrame) -> None:
        """Refuse any votes for something that is not a class."""
        if votes.empty:
            return
        counts = votes.groupby("label", observed=True)["weight"].sum()
        commonest = counts.nlargest(5).index
        entry = votes["entry"][votes["label"] == commonest[0]].min()
        values = " ".join(f'"{label[:80]}"' for label in commonest)
        raise InputError(
            f"{self.listed.name_entry(entry)} names '{commonest[0][:80]}', which is not a class "
            f"({abridged(self.reader.names)}). Votes for no class: {counts.sum():,}. Correct them, "
            f"or leave them out with --leave-out {values}{' …' if len(counts) > 5 else ''}."
        )

    def count_people_once(self, revotes: str | None) -> None:
        """Drop the votes that the same person replaced later, or repeated."""
        people, names = pd.factorize(self.votes["person"])
        is_signed = (names != "")[people]
        if revotes and not is_signed.any():
            raise InputError(
                "--revotes would have no effect: no vote names its annotator. Leave it out, or "
                "give --votes-annotator."
            )
        self._warn_of_similar(names)
        signed = self.votes.assign(group=self.votes["row"] * len(names) + people)[is_signed]
        several = signed[signed["group"].duplicated(keep=False)]
        if revotes != "all" and len(disputed := _disputed(several)):
            replaced = disputed.index.difference(self._last_answers(disputed, revotes).index)
            self._drop("replaced", self.votes.index.isin(replaced))
            several = several.drop(replaced)
        repeated = several.index[several.duplicated(["group", "class"])]
        self._drop("repeated", self.votes.index.isin(repeated))

    def _warn_of_similar(self, people: pd.Index) -> None:
        """An annotator's name is exact text, since the ids aB and Ab can be two people."""
        keys = people.map(lambda name: spelling_key(name).rstrip("."))
        if similar := [f"'{name}'" for name in people[keys.duplicated(keep=False)]]:
            self.warnings.append(
                f"These annotators count as different people: {abridged(sorted(similar))}. If two "
                "are one person, spell the name the same way in every row."
            )

    def _last_answers(self, votes: pd.DataFrame, revotes: str | None) -> pd.DataFrame:
        """Of each person's different answers on a row, the last one by its time.

        Without a time, they could also be labels that were ticked together, so the user is asked.
        """
        codes, times = pd.factorize(self.listed.cells("time")[votes["entry"]])
        readings = [_is_latest(votes, order[codes]) for order in time_orders(times)]
        if any((reading != readings[0]).any() for reading in readings):
            raise InputError(
                f"In {self.listed.name}, the dates could have the day or the month first, and that "
                "decides which vote is the last. Write them as 2024-01-31."
            )
        latest = votes[readings[0]] if readings else votes
        tied = _disputed(latest)
        if len(tied) and revotes is None:
            raise InputError(
                f"{self.listed.name_entry(tied['entry'].min())} is one of several with different "
                "labels from the same person for the same id, and no readable time tells which "
                "came last. If the lowest one corrects the others, give --revotes last. If they "
                "were ticked together, give --revotes all."
            )
        return latest.drop(tied.index[~_is_latest(tied, tied["entry"].to_numpy())])

    def matrix(self, rows: int) -> np.ndarray:
        """The votes that count, as rows × classes."""
        classes = len(self.reader.names)
        cells = self.votes["row"] * classes + self.votes["class"]
        return np.bincount(cells, self.votes["weight"], rows * classes).reshape(rows, classes)
