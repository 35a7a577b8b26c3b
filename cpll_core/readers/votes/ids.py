"""Joining votes to the outputs' rows, by ids as crowd tools write them."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import compress
from urllib.parse import unquote

import numpy as np
import pyarrow

from cpll_core.checks import UNKNOWN
from cpll_core.errors import InputError
from cpll_core.readers.labels import spelling_key
from cpll_core.readers.tables.by_id import NO_ROW, RowFinder, unguarded
from cpll_core.readers.tables.coded import Coded
from cpll_core.runs.outputs import Outputs

# Label Studio puts eight random digits before an uploaded file's name, and ?d= before a local one.
_UPLOADED = re.compile(r"^(.*/)?upload/(\d+/)?[0-9a-f]{8}-")
_LOCAL = re.compile(r"^.*/local-files/?\?d=")
_ENDING = re.compile(r"\.[a-z][a-z0-9]{1,4}$")
COMPARED_IDS = 5000
# In standard deviations. Less will do where the row at one end has no vote, as after a shift.
SURE_SHIFT = 4
LIKELY_SHIFT = 1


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


def _numbers(names: pyarrow.Array) -> np.ndarray:
    """Each id as a whole number, or −1."""
    with suppress(pyarrow.ArrowInvalid):
        return names.cast(pyarrow.int64()).to_numpy()
    keys = map(spelling_key, names.to_pylist())
    return np.array([int(key) if key.isdecimal() and len(key) < 19 else -1 for key in keys])


class VoteJoin(RowFinder):
    """Finds rows by id, or else by file name. `first_id` is the votes' number of the first row."""

    def __init__(self, outputs: Outputs, first_id: int | None = None) -> None:
        super().__init__(outputs)
        self.outputs = outputs
        self.first_id = first_id
        self._found: dict[Coded, tuple[np.ndarray, int]] = {}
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

    def _counted(self, names: pyarrow.Array, first_id: int) -> np.ndarray:
        """Numbers that count from `first_id`, as the outputs' own do from their least."""
        numbers = _numbers(names)
        rows = numbers - first_id
        if self.is_numbered:
            rows = self.find(list(map(str, rows + _numbers(self.texts).min())))
        return np.where((numbers >= 0) & (rows >= 0) & (rows < len(self.ids)), rows, NO_ROW)

    def _rows_of(self, names: pyarrow.Array) -> tuple[np.ndarray, int]:
        if self.first_id is not None:
            return self._counted(names, self.first_id), 0
        rows = self.find_exact(names)
        missing = np.flatnonzero(rows == NO_ROW)
        others = [unguarded(name) for name in names.take(missing).to_pylist()]
        rows[missing] = list(map(self.find_spelled, others))
        still = rows[missing] == NO_ROW
        missing = missing[still]
        rows[missing] = list(map(self._by_file, compress(others, still)))
        # Where a/1.jpg and b/1.jpg both fit a row, neither is known to be it.
        claims = np.bincount(rows[rows != NO_ROW], minlength=len(self.ids))
        rows[missing[claims[rows[missing]] > 1]] = NO_ROW
        return rows, int(np.sum(rows[missing] != NO_ROW))

    def rows_of(self, ids: Coded) -> tuple[np.ndarray, int]:
        """Each cell's row, or NO_ROW, and how many distinct ids were found only by file name."""
        if ids not in self._found:
            rows, by_file = self._rows_of(ids.distinct)
            self._found[ids] = ids.spread(rows), by_file
        return self._found[ids]

    def refuse_shift(self, name: str, ids: Coded, sources: np.ndarray, labels: np.ndarray) -> None:
        """Refuse numbers that are one off. Each vote has its row of `ids` in `sources`."""
        if self.first_id is not None or not self.is_numbered:
            return
        own = _numbers(self.texts)
        given = _numbers(ids.distinct)
        if (given < 0).all():
            return
        low = given[given >= 0].min()
        # Votes on one row are alike, so only the last of each is compared with the model.
        sampled = np.full(len(given), UNKNOWN)
        sampled[ids.codes[sources]] = labels
        for shift in (1, -1):
            if shift == 1:
                misses_an_end = low > own.min()
                runs_over = given.max() == own.max() + 1
            else:
                misses_an_end = given.max() < own.max()
                runs_over = low == own.min() - 1
            enough = LIKELY_SHIFT if misses_an_end else SURE_SHIFT
            if (misses_an_end and runs_over) or self._gain(own, given, sampled, shift) > enough:
                first = own.min() + shift
                raise InputError(
                    f"The ids in {name} seem to count from {first}, and the outputs' rows from "
                    f"{own.min()}, so every vote would go to the wrong row. To join the votes' "
                    f"{first} to the first row, give --votes-first-id {first}. If the ids are "
                    f"right as they are, give --votes-first-id {own.min()}."
                )

    def _gain(self, own: np.ndarray, given: np.ndarray, labels: np.ndarray, shift: int) -> float:
        """How much better the labels fit the model's likeliest if `given` is off by `shift`."""
        order = np.argsort(own)
        agree = []
        for numbers in (given[:COMPARED_IDS], given[:COMPARED_IDS] - shift):
            rows = order[np.searchsorted(own[order], numbers).clip(max=len(own) - 1)]
            top = self.outputs.probs[rows].argmax(axis=1)
            agree.append((own[rows] == numbers) & (top == labels[:COMPARED_IDS]))
        gained = np.sum(agree[1] & ~agree[0])
        lost = np.sum(agree[0] & ~agree[1])
        return (gained - lost) / np.sqrt(max(gained + lost, 1))  # McNemar's z
