"""A table's true labels and candidates. Every command reads them with this code."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from cpll_core.checks import UNKNOWN, refuse_rows
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.class_names import find_class_names
from cpll_core.readers.labels import BITS, MISSING, LabelReader, as_categorical, spelling_key
from cpll_core.readers.tables.table import Table

ID_TITLES = ("id",)
LABEL_TITLES = ("label", "labels", "true label")
CANDIDATE_TITLES = ("candidates", "candidate", "candidate labels")
MASK_PREFIX = re.compile(r"(is_)?(candidates?|cand|mask)[_ :.](?=.)", re.IGNORECASE)
# What a cell says of its column's class, by its `spelling_key`
TICKS = (
    BITS | dict.fromkeys((*MISSING, "no", "off"), False) | dict.fromkeys(("x", "yes", "on"), True)
)


@dataclass(frozen=True, eq=False)
class Labels:
    """What a file says about the classes of its N rows.

    Attributes:
        class_names: the K names.
        labels: (N,) true classes, with −1 where there is none.
        candidates: an N × K mask, or None if no row has a candidate.
        columns: the positions of the table's columns that they were read from.
        notes: what was assumed.
        warnings: what may be a mistake in the file.
    """

    class_names: tuple[str, ...]
    labels: np.ndarray
    candidates: np.ndarray | None
    columns: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def _cells_as_masks(
    reader: LabelReader, rows: np.ndarray, items: pd.Categorical, count: int
) -> np.ndarray | None:
    """The mask of `count` rows, if the cells hold a 0 or 1 for each class and do not list them."""
    keys = [spelling_key(item) for item in items.categories]
    if not keys or not set(keys) - MISSING <= BITS.keys():
        return None
    is_bit = np.array([key in BITS for key in keys])[items.codes]
    bits = np.array([BITS.get(key, False) for key in keys])[items.codes]
    lengths = np.bincount(rows[is_bit], minlength=count)
    classes = len(reader.names)
    if classes > 2 and lengths.max() <= 2:
        return None
    if classes == 2:  # a list of classes never repeats one, and a mask is never short or empty
        ones = np.bincount(rows, bits, minlength=count)[lengths > 0]
        is_pair = lengths[lengths > 0] == 2
        if is_pair.all() and set(ones) == {1} and len(set(bits[is_bit][::2])) == 2:
            reader.notes.append("Candidates such as [0, 1] are read as two classes, not as a mask.")
        if not (is_pair.all() and 2 in ones and 0 not in ones):
            return None
    problem = f"needs a 0 or 1 for each of the {classes} classes, since the candidates are masks."
    refuse_rows((lengths > 0) & (lengths != classes), problem, reader.name_row)
    reader.notes.append("The candidates are read as masks, with a 0 or 1 for each class.")
    mask = np.zeros((count, classes), dtype=bool)
    mask[lengths > 0] = bits[is_bit].reshape(-1, classes)
    return mask


def labels_in_cells(reader: LabelReader, labels: Sequence[str], listed: Sequence[str]) -> Labels:
    """Read each row's label and its cell of candidates, such as `cat|dog` or `[1, 1, 0]`."""
    count = len(labels)
    rows, items = reader.split(listed)
    mask = _cells_as_masks(reader, rows, items, count)
    if mask is not None or not len(items):
        found = reader.labels(labels)
    else:  # class numbers start at the same number in both columns, so they are read together
        both = union_categoricals([as_categorical(labels), items])
        classes = reader.classes_of(np.concatenate([np.arange(count), rows]), both)
        found, members = np.split(classes, [count])
        mask = np.zeros((count, len(reader.names)), dtype=bool)
        mask[rows[members != UNKNOWN], members[members != UNKNOWN]] = True
    candidates = mask if mask is not None and mask.any() else None
    return Labels(tuple(reader.names), found, candidates, notes=tuple(reader.notes))


def _words(title: str) -> str:
    return " ".join(re.split(r"[_ :.]+", spelling_key(title)))


def _class_ending(title: str, classes: Mapping[str, int]) -> int | None:
    """The class whose name ends the title. Of "lion" and "sea lion", the longer one does."""
    words = _words(title).split(" ")
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((classes[ending] for ending in endings if ending in classes), None)


def _in_class_order(
    header: Sequence[str], mask: Sequence[int], names: Sequence[str]
) -> tuple[Sequence[int], tuple[str, ...]]:
    """Order a mask's columns by the class or the number that ends each title. Also gives notes."""
    if len(mask) != len(names):
        raise InputError(
            f"{len(mask)} columns give the candidates, but there are {len(names)} classes. "
            "Use one column, or one per class, and name them with --candidates-column."
        )
    classes = {_words(name): number for number, name in enumerate(names)}
    found = {_class_ending(header[position], classes): position for position in mask}
    if found.keys() == set(range(len(names))):
        return [found[number] for number in range(len(names))], ()
    if found.keys() != {None}:
        lacking = next(name for number, name in enumerate(names) if number not in found)
        raise InputError(f"No column gives the candidates for '{lacking}'.")
    numbers = {at: int(end[0]) for at in mask if (end := re.search(r"\d{1,9}$", header[at]))}
    ordered = sorted(numbers, key=numbers.__getitem__) if len(numbers) == len(mask) else mask
    return ordered, (
        f"The mask's titles name no class, so its columns are taken in order: "
        f"'{header[ordered[0]]}' for '{names[0]}', to '{header[ordered[-1]]}' for '{names[-1]}'.",
    )


def tick_of(cell: str) -> bool | None:
    """Whether a cell such as 1, x or True ticks its column's class. None if it is not a tick."""
    return TICKS.get(spelling_key(cell))


def labels_in_columns(
    table: Table,
    label: int | None,
    candidates: Sequence[int],
    class_names: Sequence[str] | None = None,
    label_base: int | None = None,
) -> Labels:
    """Read the columns at these positions. Several `candidates` are a mask, one for each class.

    Without `class_names`, the classes are those that the columns name.
    """
    blank = [""] * len(table)
    labels = blank if label is None else table.column(label)
    listed = table.column(candidates[0]) if len(candidates) == 1 else blank
    mask = candidates if len(candidates) > 1 else ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    if class_names is None and mask:
        class_names = [MASK_PREFIX.sub("", table.header[position]) for position in mask]
    elif class_names is None:
        class_names, warnings = find_class_names(table.name, listed, labels)
    elif mask:
        mask, notes = _in_class_order(table.header, mask, class_names)
    limits.check_shape(len(table), len(class_names))
    found = labels_in_cells(LabelReader(class_names, table.name_row, label_base), labels, listed)
    if mask:
        ticks = np.column_stack([table.parsed(at, tick_of, "a 0 or 1") for at in mask])
        found = replace(found, candidates=ticks if ticks.any() else None)
    columns = (*candidates, *([] if label is None else [label]))
    return replace(found, columns=columns, notes=found.notes + notes, warnings=warnings)


def _holds_ticks(table: Table, position: int) -> bool:
    keys = set(map(spelling_key, set(table.column(position))))
    return bool(table.header[position]) and keys <= TICKS.keys() and not keys <= MISSING


def read_labels(
    table: Table, class_names: Sequence[str] | None = None, skip: Collection[int] = ()
) -> Labels:
    """Read a table's labels and candidates from the columns that have the usual titles.

    The candidates are in the column `candidates`, or else in columns such as `candidate_cat`, or
    else in all the columns that hold only 0 and 1, apart from those at the positions `skip`.
    """
    label = table.position(*LABEL_TITLES)
    listed = table.position(*CANDIDATE_TITLES)
    if listed is not None:
        return labels_in_columns(table, label, [listed], class_names)
    others = [at for at in range(len(table.header)) if at != label and at not in skip]
    mask = [at for at in others if MASK_PREFIX.match(table.header[at])]
    if len(mask) < 2:
        mask = [at for at in others if _holds_ticks(table, at)]
    return labels_in_columns(table, label, mask if len(mask) > 1 else [], class_names)
