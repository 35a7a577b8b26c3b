"""Joining votes to the outputs' rows, by ids as crowd tools write them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

import numpy as np

from cpll_core.errors import InputError
from cpll_core.readers.by_id import NO_ROW, RowFinder, unguarded
from cpll_core.readers.coded import Coded
from cpll_core.readers.labels import spelling_key
from cpll_core.runs.outputs import Outputs

# Label Studio puts eight random digits before an uploaded file's name, and ?d= before a local one.
_UPLOADED = re.compile(r"^(.*/)?upload/(\d+/)?[0-9a-f]{8}-")
_LOCAL = re.compile(r"^.*/local-files/?\?d=")
_ENDING = re.compile(r"\.[a-z][a-z0-9]{1,4}$")
FEWEST_FOR_A_SHIFT = 20


def _path_parts(name: str) -> tuple[list[str], str, str]:
    """The folders, the stem and the ending of a path or an address."""
    name = _LOCAL.sub("", _UPLOADED.sub("", name))
    if "://" in name:
        name = name.partition("?")[0]
    *folders, file = spelling_key(unquote(name)).replace("\\", "/").split("/")
    stem = _ENDING.sub("", file)
    kept = [folder for folder in folders if folder not in ("", ".")]
    return kept, stem.replace(" ", "_"), file.removeprefix(stem)  # as uploads spell a space


def _same_file(one: str, other: str) -> bool:
    """Of two paths with one stem: whether each part that both give is the same."""
    folders, _, ending = _path_parts(one)
    other_folders, _, other_ending = _path_parts(other)
    shared = zip(reversed(folders), reversed(other_folders), strict=False)
    return all(a == b for a, b in shared) and (
        "" in (ending, other_ending) or ending == other_ending
    )


def _number(name: str) -> int | None:
    if name.isdecimal() and len(name) < 19:
        return int(name)
    return int(key) if (key := spelling_key(name)).isdecimal() and len(key) < 19 else None


class VoteJoin(RowFinder):
    """Finds rows by id, or else by file name. `first_id` is the votes' number of the first row."""

    def __init__(self, outputs: Outputs, first_id: int | None = None) -> None:
        super().__init__(outputs)
        self.outputs = outputs
        self.first_id = first_id
        self.is_numbered = all(map(str.isdecimal, self.ids))

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self.ids):
            rows[_path_parts(name)[1]].append(row)
        return dict(rows)

    def _by_file(self, name: str) -> int:
        alike = self._by_stem.get(_path_parts(name)[1], []) if name else []
        rows = [row for row in alike if _same_file(name, self.ids[row])]
        return rows[0] if len(rows) == 1 else NO_ROW

    def _counted(self, names: Sequence[str], first_id: int) -> np.ndarray:
        """Numbers that count from `first_id`, as the outputs' own do from their least."""
        numbers = [_number(name) for name in names]
        if self.is_numbered:
            shift = min(map(int, self.ids)) - first_id
            return self.find(["" if number is None else str(number + shift) for number in numbers])
        rows = np.array([NO_ROW if number is None else number - first_id for number in numbers])
        return np.where((rows >= 0) & (rows < len(self.ids)), rows, NO_ROW)

    def rows_of(self, names: Sequence[str]) -> tuple[np.ndarray, int]:
        """The row of each distinct id, or NO_ROW, and how many were found only by file name."""
        if self.first_id is not None:
            return self._counted(names, self.first_id), 0
        rows = self.find(names)
        missing = np.flatnonzero(rows == NO_ROW)
        rows[missing] = self.find([unguarded(names[position]) for position in missing])
        missing = np.flatnonzero(rows == NO_ROW)
        rows[missing] = [self._by_file(names[position]) for position in missing]
        # Where a/1.jpg and b/1.jpg both fit a row, neither is known to be it.
        claims = np.bincount(rows[rows != NO_ROW], minlength=len(self.ids))
        rows[missing[claims[rows[missing]] > 1]] = NO_ROW
        return rows, int(np.sum(rows[missing] != NO_ROW))

    def refuse_shift(self, name: str, ids: Coded, labels: np.ndarray) -> None:
        """Refuse numbers that are one off. `ids` and `labels` have an entry per vote."""
        if self.first_id is not None or not self.is_numbered:
            return
        numbers = [_number(value) for value in ids.values]
        given = np.array([number for number in numbers if number is not None])
        own = np.array(list(map(int, self.ids)))
        if not len(given) or own.dtype == object:
            return
        for shift in (1, -1):
            # The votes run over one end of the rows, and leave the other out.
            overshoots = (shift * given).max() == (shift * own).max() + 1
            leaves_out = (shift * given).min() > (shift * own).min()
            if (overshoots and leaves_out) or self._agree_if_shifted(ids, numbers, labels, shift):
                first = own.min() + shift
                raise InputError(
                    f"The ids in {name} seem to count from {first}, and the outputs' rows from "
                    f"{own.min()}, so every vote would go to the wrong row. To join the votes' "
                    f"{first} to the first row, give --votes-first-id {first}. If the ids are "
                    f"right as they are, give --votes-first-id {own.min()}."
                )

    def _agree_if_shifted(
        self, ids: Coded, numbers: Sequence[int | None], labels: np.ndarray, shift: int
    ) -> bool:
        """Whether the votes fit the model's likeliest labels far better one row further on."""
        top = self.outputs.probs.argmax(axis=1)
        agree = []
        for moved in (0, shift):
            names = ("" if number is None else str(number - moved) for number in numbers)
            rows = ids.spread([self.exact.get(name, NO_ROW) for name in names])
            agree.append((rows != NO_ROW) & (top[rows] == labels))
        # Votes on one row are alike, so each row counts once.
        gains = np.bincount(ids.codes, agree[1] * 1.0 - agree[0]) / np.bincount(ids.codes)
        return len(gains) >= FEWEST_FOR_A_SHIFT and gains.sum() > 4 * np.sqrt(np.sum(gains**2))
