"""Turning the labels and candidates that people write into class numbers."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Container, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from cpll_core.checks import UNKNOWN, RowName
from cpll_core.errors import InputError
from cpll_core.readers.tables.table import text_of

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null", "<na>", "-", "?", "-1"})
BITS = {"0": False, "1": True, "false": False, "true": True}
_BRACKETS = re.compile(r"(array\(|tensor\()?[\[({](?P<items>.*)[\])}](?(1)(, \w+=.*)?\))")
_NUMPY_SCALAR = re.compile(r"np\.(?:\w+\(([^()]*)\)|(True|False)_)")
_QUOTED = re.compile(r"'([^']*)'" + r'|"([^"]*)"')


def spelling_key(text: str) -> str:
    """What two spellings of one name have in common."""
    folded = unicodedata.normalize("NFKC", " ".join(text.split())).casefold()
    if re.fullmatch(r"-?\d(\.\d+)?e[+-]0\d", folded):  # as np.savetxt and spreadsheets write it
        folded = repr(float(folded))
    whole = re.fullmatch(r"([+-]?\d{1,9})([.,]0*)?", folded)
    return str(int(whole[1])) if whole else folded


def abridged(names: Sequence[str]) -> str:
    """The first ten names, for a message."""
    return ", ".join(names[:10]) + (", …" if len(names) > 10 else "")


def as_categorical(labels: Sequence[str]) -> pd.Categorical:
    """Labels with categories of one type, even if there are none, so that any two can be joined."""
    return pd.Categorical(pd.array(labels, dtype="string"))


def labels_in_json(answer: Any) -> list[str]:
    """The labels in an answer such as `{"choices": ["cat"]}`. Raises TypeError for other JSON."""
    if isinstance(answer, list):
        return [label for part in answer for label in labels_in_json(part)]
    if not isinstance(answer, dict):
        return [text_of(answer)]
    if "taxonomy" in answer:  # Label Studio gives the path to each chosen leaf
        return [text_of(path[-1]) for path in answer["taxonomy"] if path]
    for key in ("choices", "labels", "label"):
        if key in answer:
            return labels_in_json(answer[key])
    if all(isinstance(is_ticked, bool) for is_ticked in answer.values()):
        return [text_of(label) for label, is_ticked in answer.items() if is_ticked]
    raise TypeError("This object has no field of labels.")


def bracketed_labels(cell: str) -> list[str] | None:
    """The labels in a list as JSON, Python or NumPy prints it. None for any other cell."""
    listed = _BRACKETS.fullmatch(cell)
    if not listed:
        return None
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        return labels_in_json(json.loads(cell))
    items = _NUMPY_SCALAR.sub(r"\1\2", listed["items"])
    if re.search(r"['\"]\s*:", items):  # a dictionary, which is clear only if it has one text
        field = re.fullmatch(rf"\s*(?:{_QUOTED.pattern})\s*:\s*(?:{_QUOTED.pattern})\s*", items)
        return [text_of(field[3] or field[4]) if field else cell]
    if items.lstrip().startswith(("'", '"')):
        return [text_of(single or double) for single, double in _QUOTED.findall(items)]
    if cell.startswith("(") and "," not in items and items:  # a name, such as "(other)"
        return None
    return split_candidates(items.strip())


def _is_number_or_bit(word: str) -> bool:
    key = spelling_key(word)
    return key.isdecimal() or key in BITS


def split_candidates(cell: str, class_names: Container[str] = ()) -> list[str]:
    """The labels in a cell such as `cat|dog`, `cat; dog` or `['cat', 'dog']`.

    A class's name is never split. Spaces separate only numbers and the names of classes.
    """
    if cell in class_names:
        return [cell]
    if "|" not in cell and (listed := bracketed_labels(cell)) is not None:
        return listed
    for separator in "|;,":
        if separator in cell:
            parts = (part.strip() for part in cell.split(separator))
            return [label for part in parts for label in split_candidates(part, class_names)]
    words = cell.split()
    return words if all(w in class_names or _is_number_or_bit(w) for w in words) else [cell]


class LabelReader:
    """Reads labels as class names in any letter case, or else as class numbers."""

    def __init__(
        self,
        class_names: Sequence[str],
        name_row: RowName,
        label_base: int | None,
        has_names: bool = True,
        is_numeric: bool = False,
    ) -> None:
        """Without `has_names`, the file does not name its classes, so numbers are positions.

        `is_numeric` says that it stores labels as numbers, not as text, which suggests positions.
        """
        if repeated := [name for name, count in Counter(class_names).items() if count > 1]:
            raise InputError(f"The class '{repeated[0]}' appears twice.")
        if label_base not in (None, 0, 1):
            raise InputError(f"Class numbers start at 0 or 1, not {label_base}.")
        self.names = class_names
        self.name_row = name_row
        self.base = label_base
        self.is_numeric = is_numeric
        self.exact = {name: k for k, name in enumerate(class_names)} if has_names else {}
        keys = Counter(map(spelling_key, self.exact))
        self.folded = {
            spelling_key(name): k for name, k in self.exact.items() if keys[spelling_key(name)] == 1
        }
        self.notes: list[str] = []

    def __contains__(self, name: object) -> bool:
        """Whether this is a class's name, in any spelling."""
        return name in self.exact or spelling_key(str(name)) in self.folded

    def split(self, cells: Sequence[str]) -> tuple[np.ndarray, pd.Categorical]:
        """Every label in these cells, in their order, and the position of each one's cell."""
        # Arrow first splits at the bars, so that Python sees each different label only once.
        mark = "\0" if any("|" in name for name in self.names) else "|"
        pieces = pyarrow.compute.split_pattern(pyarrow.array(cells, pyarrow.string()), mark)
        encoded = pieces.flatten().dictionary_encode()
        lists = [split_candidates(piece.strip(), self) for piece in encoded.dictionary.to_pylist()]
        distinct = as_categorical([label for labels in lists for label in labels])
        offsets = np.cumsum([0, *map(len, lists)])
        codes = pyarrow.ListArray.from_arrays(offsets, distinct.codes).take(encoded.indices)
        rows = pieces.value_parent_indices().to_numpy()[codes.value_parent_indices().to_numpy()]
        return rows, pd.Categorical.from_codes(codes.flatten().to_numpy(), distinct.categories)

    def labels(self, cells: Sequence[str]) -> np.ndarray:
        """The class of each cell, which holds one label. It is −1 for a blank."""
        return self.classes_of(np.arange(len(cells)), as_categorical(cells))

    def classes_of(self, rows: np.ndarray, labels: pd.Categorical) -> np.ndarray:
        """The class of each label, or −1. Messages name a label by its entry in `rows`."""
        first = pd.Series(labels.codes).drop_duplicates()
        first_rows = dict(zip(labels.categories[first], rows[first.index].tolist(), strict=True))
        index = self._resolve(first_rows)
        classes = [index.get(label, UNKNOWN) for label in labels.categories]
        return np.array(classes, dtype=np.intp)[labels.codes]

    def _numbers_are_names(self, keys: Collection[str]) -> bool:
        """Where classes are named by numbers, falling back to positions would mix two meanings."""
        if self.base is not None or not any(key.isdecimal() for key in self.folded):
            return False
        numbers = {int(key): self.folded.get(key) for key in keys if key.isdecimal()}
        if not self.is_numeric or not numbers:
            return True
        if None in numbers.values():
            return False
        bases = self._fitting_bases(min(numbers), max(numbers))
        agreeing = [b for b in bases if all(k == number - b for number, k in numbers.items())]
        if bases and not agreeing:
            raise InputError(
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
            raise InputError(
                "The labels are −1 and 1, but −1 means unknown here. For two classes, write their "
                "names, or head their columns -1 and 1. If it does mean unknown, give --label-base."
            )
        self.notes.append("A label of −1 means unknown.")

    def _resolve(self, first_rows: dict[str, int]) -> dict[str, int]:
        """Each label's class, or UNKNOWN. Messages name a label by the first row that has it."""
        keys = set(map(spelling_key, first_rows))
        self._check_minus_one(keys)
        numbers_are_names = self._numbers_are_names(keys)
        index = {}
        numbers = {}
        for label, row in first_rows.items():
            key = spelling_key(label)
            if key.isdecimal() and len(key) < 10 and not numbers_are_names:
                numbers[label] = int(key)
            elif label in self.exact or key in self.folded:
                index[label] = self.exact[label] if label in self.exact else self.folded[key]
            elif key in MISSING:
                index[label] = UNKNOWN
            else:
                raise InputError(
                    f"{self.name_row(row)} names '{label[:80]}', which is not a class "
                    f"({abridged(self.names)})."
                )
        base = self._base(numbers, first_rows) if numbers else 0
        return index | {label: number - base for label, number in numbers.items()}

    def _base(self, numbers: dict[str, int], first_rows: dict[str, int]) -> int:
        low = min(numbers.values())
        high = max(numbers.values())
        classes = len(self.names)
        allowed = (0, 1) if self.base is None else (self.base,)
        fitting = self._fitting_bases(low, high)
        if len(fitting) == 2:
            raise InputError(
                f"Class numbers run from {low} to {high}, which fits {classes} classes counted "
                "from 0 or from 1. Say which, with --label-base 0 or --label-base 1."
            )
        if not fitting:
            label = (min if self.base == 1 and low == 0 else max)(numbers, key=numbers.__getitem__)
            raise InputError(
                f"{self.name_row(first_rows[label])} has class number {label}. Numbers from {low} "
                f"to {high} do not fit {classes} classes counted from "
                f"{' or '.join(map(str, allowed))}."
            )
        self.notes.append(
            f"Numbers are class positions, from {fitting[0]}: {fitting[0]} is '{self.names[0]}'."
        )
        return fitting[0]
