"""Turning the labels, candidates and split names that people write into indices."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

import numpy as np
import pyarrow
import pyarrow.compute

from cpll_core.checks import UNKNOWN, RowName
from cpll_core.errors import InputError
from cpll_core.readers.tables.coded import Coded, as_arrow
from cpll_core.runs.outputs import CALIBRATION, PREDICT, TEST

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null", "<na>", "-", "?", "-1"})
ROLES = {
    **dict.fromkeys(("calibration", "calibrate", "calib", "cal", "validation", "val"), CALIBRATION),
    **dict.fromkeys(("test", "evaluation", "eval"), TEST),
    **dict.fromkeys(("predict", "train", "training", *MISSING), PREDICT),
}
BITS = {"0": False, "1": True, "false": False, "true": True}
_LIST = re.compile(r"(array\(|tensor\()?[\[({](?P<items>.*)[\])}](?(1)(, \w+=.*)?\))")
_NUMPY_SCALAR = re.compile(r"np\.(?:\w+\(([^()]*)\)|(True|False)_)")
_BARE_GAP = re.compile(r"(?<=['\"\d.]) +(?=['\"\d])|(?<=True) +(?=[TF])|(?<=False) +(?=[TF])")


class AmbiguousLabelsError(InputError):
    """Class numbers fit both 0-based and 1-based counting."""


def spelling_key(text: str) -> str:
    """What two spellings of one name have in common."""
    folded = unicodedata.normalize("NFKC", " ".join(text.split())).casefold()
    if re.fullmatch(r"-?\d(\.\d+)?e[+-]0\d", folded):  # as np.savetxt and spreadsheets write it
        folded = repr(float(folded))
    whole = re.fullmatch(r"([+-]?\d{1,9})([.,]0*)?", folded)
    return str(int(whole[1])) if whole else folded


def split_candidates(cell: str, class_names: Iterable[str] = ()) -> list[str]:
    """The labels in a cell such as `cat|dog`, `cat; dog` or `['cat', 'dog']`."""
    if cell in class_names:
        return [cell]
    if "|" in cell:
        return [part.strip() for part in cell.split("|") if part.strip()]
    if listed := _LIST.fullmatch(cell):
        cell = _NUMPY_SCALAR.sub(r"\1\2", listed["items"])
        cell = _BARE_GAP.sub(",", cell)  # NumPy prints no commas
        return [part.strip(" '\"") for part in cell.split(",") if part.strip()]
    if re.fullmatch(r"[01]( [01])+", cell):
        return cell.split()
    return [part.strip() for part in re.split("[;,]", cell) if part.strip()]


def _split_all(cells: pyarrow.Array, class_names: Collection[str]) -> tuple[np.ndarray, Coded]:
    """`split_candidates` of every cell: the position of each label's cell, and the labels."""
    # Arrow splits the cells with bars, which are nearly all in a large file.
    lists = pyarrow.compute.split_pattern(cells, "|")
    is_whole = pyarrow.compute.equal(lists.value_lengths(), 1)
    if barred := [name for name in class_names if "|" in name]:
        is_whole = pyarrow.compute.or_(is_whole, pyarrow.compute.is_in(cells, as_arrow(barred)))
    whole = is_whole.to_numpy(zero_copy_only=False)
    others = [split_candidates(cell, class_names) for cell in cells.filter(is_whole).to_pylist()]
    if others != lists.filter(is_whole).to_pylist():
        both = pyarrow.concat_arrays([lists, pyarrow.array(others, lists.type)])
        lists = both.take(np.where(whole, len(cells) + whole.cumsum() - 1, np.arange(len(cells))))
    tokens = Coded.of_arrow(lists.flatten()).map(str.strip)
    owners = np.repeat(np.arange(len(cells), dtype=np.int32), lists.value_lengths().to_numpy())
    filled = ~tokens.equals("")
    return (owners, tokens) if filled.all() else (owners[filled], tokens.take(filled))


class LabelReader:
    """Reads labels as class names in any letter case, or else as class numbers."""

    def __init__(
        self,
        class_names: Sequence[str],
        name_row: RowName,
        label_base: int | None,
        named: bool = True,
        numeric: bool = False,
    ) -> None:
        """With `named` false, the file has no names of its own, so numbers are positions.

        With `numeric`, it holds labels as numbers and not as text, which suggests positions.
        """
        if repeated := [name for name, count in Counter(class_names).items() if count > 1]:
            raise InputError(f"The class '{repeated[0]}' appears twice.")
        if label_base not in (None, 0, 1):
            raise InputError(f"Class numbers start at 0 or 1, not {label_base}.")
        self.names = class_names
        self.name_row = name_row
        self.base = label_base
        self.numeric = numeric
        self.exact = {name: k for k, name in enumerate(class_names)} if named else {}
        keys = Counter(map(spelling_key, self.exact))
        self.folded = {
            spelling_key(name): k for name, k in self.exact.items() if keys[spelling_key(name)] == 1
        }
        self.notes: list[str] = []

    def read(
        self,
        labels: Sequence[str] | Coded,
        candidates: Sequence[str] | Coded,
        as_masks: bool = False,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """One index per row, and a mask unless no row has candidates. Empty cells are unknown.

        Candidates list classes or, if they look it or `as_masks` is set, hold a 0 or 1 for each.
        """
        labels = labels if isinstance(labels, Coded) else Coded.of(labels)
        cells = candidates if isinstance(candidates, Coded) else Coded.of(candidates)
        owners, tokens = _split_all(cells.distinct, self.exact)
        if as_masks or set(map(spelling_key, tokens.values)) - MISSING <= BITS.keys():
            distinct = [split_candidates(cell, self.exact) for cell in cells.values]
            if as_masks or self._look_like_masks(distinct):
                given = self._masks(distinct, cells.first_rows())[cells.codes]
                return self.read(labels, [""] * len(labels))[0], given if given.any() else None
        first_rows: dict[str, int] = {}
        rows = [*labels.first_rows(), *cells.first_rows()[owners[tokens.first_rows()]]]
        for row, token in sorted(zip(rows, [*labels.values, *tokens.values], strict=True)):
            first_rows.setdefault(token, int(row))
        index = self.resolve(first_rows)
        classes = tokens.spread([index[token] for token in tokens.values], np.int32)
        if UNKNOWN in (index[token] for token in tokens.values):
            owners = owners[classes != UNKNOWN]
            classes = classes[classes != UNKNOWN]
        mask = np.zeros((len(cells.distinct), len(self.names)), dtype=bool)
        mask.reshape(-1)[owners.astype(np.intp) * len(self.names) + classes] = True
        mask = mask.take(cells.codes, axis=0)
        found = labels.spread([index[label] for label in labels.values], np.intp)
        return found, mask if mask.any() else None

    def knows(self, token: str) -> bool:
        """Whether this is a class's name, in any spelling."""
        return token in self.exact or spelling_key(token) in self.folded

    def _look_like_masks(self, sets: Sequence[Sequence[str]]) -> bool:
        """A list of classes has no need to repeat a 0 or a 1."""
        keys = {token: spelling_key(token) for token in set(chain.from_iterable(sets))}
        if not keys or not set(keys.values()) - MISSING <= BITS.keys():
            return False
        if len(self.names) > 2:
            return any(len(members) > 2 for members in sets)
        pairs = {tuple(BITS.get(keys[token]) for token in members) for members in sets}
        if pairs == {(False, True), (True, False)}:
            self.notes.append("Candidates such as [0, 1] are read as two classes, not as a mask.")
        is_listed = pairs & {(False,), (True,), (False, False)}
        return (True, True) in pairs and not is_listed

    def _masks(self, sets: Sequence[Sequence[str]], rows: np.ndarray) -> np.ndarray:
        bits = {token: BITS.get(spelling_key(token)) for token in set(chain.from_iterable(sets))}
        mask = np.zeros((len(sets), len(self.names)), dtype=bool)
        for row, members in enumerate(sets):
            found = [bits[token] for token in members]
            if len(found) == len(self.names) and None not in found:
                mask[row] = found
            elif not MISSING.issuperset(map(spelling_key, members)):
                raise InputError(
                    f"{self.name_row(rows[row])} has the candidates '{', '.join(members)[:80]}'. "
                    f"As a mask, they need a 0 or 1 for each of the {len(self.names)} classes."
                )
        self.notes.append("The candidates are read as masks, with a 0 or 1 for each class.")
        return mask

    def _numbers_are_names(self, keys: Collection[str]) -> bool:
        """Where classes are named by numbers, falling back to positions would mix two meanings."""
        if self.base is not None or not any(key.isdecimal() for key in self.folded):
            return False
        numbers = {int(key): self.folded.get(key) for key in keys if key.isdecimal()}
        if not self.numeric or not numbers:
            return True
        if None in numbers.values():
            return False
        bases = self._fitting_bases(min(numbers), max(numbers))
        agreeing = [b for b in bases if all(k == number - b for number, k in numbers.items())]
        if bases and not agreeing:
            raise AmbiguousLabelsError(
                "The labels could be class names or class positions. For positions, give "
                f"--label-base {bases[0]}. For names, save the labels as text."
            )
        return True

    def _fitting_bases(self, low: int, high: int) -> list[int]:
        allowed = (0, 1) if self.base is None else (self.base,)
        return [base for base in allowed if base <= low and high < len(self.names) + base]

    def _check_minus_one(self, keys: Collection[str]) -> None:
        if "-1" not in keys or "-1" in self.folded:
            return
        if len(self.names) == 2 and self.base is None and set(keys) - MISSING == {"1"}:
            raise AmbiguousLabelsError(
                "The labels are −1 and 1, but −1 means unknown here. For two classes, write their "
                "names, or head their columns -1 and 1. If it does mean unknown, give --label-base."
            )
        self.notes.append("A label of −1 means unknown.")

    def resolve(self, first_rows: dict[str, int]) -> dict[str, int]:
        """Each token's class, or UNKNOWN. Messages name a token by the first row that has it."""
        keys = set(map(spelling_key, first_rows))
        self._check_minus_one(keys)
        numbers_are_names = self._numbers_are_names(keys)
        index = {}
        numbers = {}
        for token, row in first_rows.items():
            key = spelling_key(token)
            if key.isdecimal() and len(key) < 10 and not numbers_are_names:
                numbers[token] = int(key)
            elif token in self.exact or key in self.folded:
                index[token] = self.exact[token] if token in self.exact else self.folded[key]
            elif key in MISSING:
                index[token] = UNKNOWN
            else:
                shown = ", ".join(self.names[:10]) + (", …" if len(self.names) > 10 else "")
                raise InputError(
                    f"{self.name_row(row)} names '{token[:80]}', which is not a class ({shown})."
                )
        base = self._base(numbers, first_rows) if numbers else 0
        return index | {token: number - base for token, number in numbers.items()}

    def _base(self, numbers: dict[str, int], first_rows: dict[str, int]) -> int:
        low = min(numbers.values())
        high = max(numbers.values())
        classes = len(self.names)
        allowed = (0, 1) if self.base is None else (self.base,)
        fitting = self._fitting_bases(low, high)
        if len(fitting) == 2:
            raise AmbiguousLabelsError(
                f"Class numbers run from {low} to {high}, which fits {classes} classes counted "
                "from 0 or from 1. Say which, with --label-base 0 or --label-base 1."
            )
        if not fitting:
            token = (min if self.base == 1 and low == 0 else max)(numbers, key=numbers.__getitem__)
            raise InputError(
                f"{self.name_row(first_rows[token])} has class number {token}. Numbers from {low} "
                f"to {high} do not fit {classes} classes counted from "
                f"{' or '.join(map(str, allowed))}."
            )
        self.notes.append(
            f"Numbers are class positions, from {fitting[0]}: {fitting[0]} is '{self.names[0]}'."
        )
        return fitting[0]


def read_roles(cells: Sequence[str], name_row: RowName) -> np.ndarray | None:
    """CALIBRATION, TEST or PREDICT for each cell of a split column; None if all are empty."""
    keys = [cell.strip().casefold() for cell in cells]
    if MISSING.issuperset(keys):
        return None
    for row, key in enumerate(keys):
        if key not in ROLES:
            raise InputError(
                f"{name_row(row)} has split '{cells[row][:80]}'. Use calibration, test or predict."
            )
    return np.array([ROLES[key] for key in keys], dtype=np.int8)
