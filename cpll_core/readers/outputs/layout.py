"""Which column of a table is which."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpll_core.checks import choose
from cpll_core.errors import InputError
from cpll_core.readers.labels import spelling_key, split_candidates
from cpll_core.readers.outputs.rounding import sums_to_one
from cpll_core.readers.tables.cells import Table, number_of, text_of

COLUMNS = {
    **dict.fromkeys(
        ("candidates", "candidate", "candidate labels", "candidate_labels"), "candidates"
    ),
    **dict.fromkeys(("label", "labels", "true label", "true_label"), "label"),
    "split": "split",
    "id": "id",
}
ROLES = {
    "id": "the id",
    "label": "the true label",
    "candidates": "the candidates",
    "split": "the split",
    "class": "a class",
    "ignore": "ignored",
}
SAY_WHICH = (
    "Say which column is which with --id-column, --label-column, --candidates-column, "
    "--class-columns or --ignore-columns."
)
_ROW_INDEX = re.compile(r"|index|unnamed: \d+(\.\d+)?")
# The "P. " of "P. major" is a genus, and stays.
_PREFIX = re.compile(r"(?!p\. )(p|prob|proba|probability|logit)[_ :.]", re.IGNORECASE)
_MASK = re.compile(r"(is_)?(candidates?|cand|mask)[_ :.].", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The positions of a table's named columns and classes, and the titles of the others."""

    named: dict[str, int]
    classes: list[int]
    ignored: list[str]  # these hold no numbers
    surplus: Sequence[str] = ()  # these hold numbers that are no class's
    mask: Sequence[int] = ()  # candidates as a column of 0 and 1 per class
    notes: Sequence[str] = ()

    def role_at(self, position: int) -> str:
        """Which of `ROLES` a column has."""
        roles = dict.fromkeys(self.classes, "class") | dict.fromkeys(self.mask, "candidates")
        return (roles | {at: role for role, at in self.named.items()}).get(position, "ignore")


def _one_each(header: Sequence[str], roles: Mapping[int, str]) -> dict[str, int]:
    named: dict[str, int] = {}
    for position, role in sorted(roles.items()):
        if named.setdefault(role, position) != position:
            titles = f"'{header[named[role]]}' and '{header[position]}'"
            raise InputError(f"Two columns, {titles}, give the {role}.")
    return named


def named_columns(header: Sequence[str], columns: dict[str, str]) -> dict[str, int]:
    """The position of each role in the header. `columns` maps lower-case titles to roles."""
    titles = enumerate(title.casefold() for title in header)
    return _one_each(header, {at: columns[title] for at, title in titles if title in columns})


def class_names(
    header: Sequence[str], classes: Sequence[int], labels: Iterable[str] = ()
) -> list[str]:
    """The titles of the classes' columns, less a prefix such as p_ that they all have.

    It is part of the names if any of the table's `labels` has it too.
    """
    names = [header[position] for position in classes]
    if not all(_PREFIX.match(name) for name in names):
        return names
    if set(map(spelling_key, names)) & set(map(spelling_key, labels)):
        return names
    return [_PREFIX.sub("", name, count=1) for name in names]


def _first_cells(table: Table, position: int) -> list[Any]:
    return [row[position] if position < len(row) else "" for _, row in table.sample]


def first_labels(table: Table, positions: Iterable[int]) -> Iterator[str]:
    """The labels in the first rows of these columns."""
    cells = (text_of(cell) for position in positions for cell in _first_cells(table, position))
    return (label for cell in cells for label in split_candidates(cell))


def _given_roles(header: Sequence[str], columns: Mapping[str, str]) -> dict[int, str]:
    """The roles that the user gave, by position. Letter case counts only where it must."""
    given: dict[int, str] = {}
    for title, role in columns.items():
        choose("role of a column", role, ROLES)
        exact = [at for at, name in enumerate(header) if name == title]
        alike = [
            at for at, name in enumerate(header) if name.casefold() == text_of(title).casefold()
        ]
        if not alike:
            raise InputError(f"There is no column '{title}'. The header reads: {_shown(header)}")
        given |= dict.fromkeys(exact or alike, role.strip().lower())
    return given


def _shown(header: Sequence[str]) -> str:
    return ", ".join(header)[:200]


def _are_classes(values: np.ndarray, logits: bool) -> np.ndarray:
    """Which columns of numbers to keep: all, unless leaving some out makes the rows sum to 1."""
    everything = np.ones(values.shape[1], dtype=bool)
    is_count = (values % 1 == 0).all(axis=0) & values.any(axis=0)
    if logits:
        return ~is_count if (~is_count).sum() > 1 else everything
    is_share = ((values >= 0) & (values <= 1)).mean(axis=0) > 0.9
    for kept in (everything, is_share, is_share & ~is_count):
        if kept.sum() > 1 and sums_to_one(values[:, kept]).mean() > 0.9:
            return kept
    # One more column of shares, such as the top probability
    kept = is_share & ~is_count
    excess = values[:, kept].sum(axis=1, keepdims=True) - 1
    kept[np.argmin(np.where(kept, np.abs(values - excess).mean(axis=0), np.inf))] = False
    return kept if kept.sum() > 1 and sums_to_one(values[:, kept]).all() else everything


def _words(title: str) -> str:
    return " ".join(re.split(r"[_ :.]+", spelling_key(title)))


def _class_ending(title: str, classes: Mapping[str, int]) -> int | None:
    """The class whose name ends the title. Of "lion" and "sea lion", the longer one does."""
    words = _words(title).split(" ")
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next((classes[ending] for ending in endings if ending in classes), None)


def _in_class_order(
    header: Sequence[str], mask: list[int], names: Sequence[str]
) -> tuple[list[int], list[str]]:
    """Mask columns go by the class that ends their title, or by their numbers. Also a note."""
    if len(mask) != len(names):
        raise InputError(
            f"{len(mask)} columns give the candidates, but there are {len(names)} classes. "
            f"Use one column, or one per class. {SAY_WHICH}"
        )
    classes = {_words(name): number for number, name in enumerate(names)}
    found = {_class_ending(header[position], classes): position for position in mask}
    if found.keys() == set(range(len(names))):
        return [found[number] for number in range(len(names))], []
    if found.keys() != {None}:
        lacking = next(name for number, name in enumerate(names) if number not in found)
        raise InputError(f"No column gives the candidates for '{lacking}'.")
    numbers = {at: int(end[0]) for at in mask if (end := re.search(r"\d{1,9}$", header[at]))}
    ordered = sorted(numbers, key=numbers.__getitem__) if len(numbers) == len(mask) else mask
    return ordered, [
        f"The mask's titles name no class, so its columns are taken in order: "
        f"'{header[ordered[0]]}' for '{names[0]}', to '{header[ordered[-1]]}' for '{names[-1]}'."
    ]


def _roles_by_title(header: Sequence[str], given: Mapping[int, str]) -> dict[int, str]:
    """A role that the user gave to one column is not guessed for another."""
    roles = {}
    for position, title in enumerate(header):
        role = "candidates" if _MASK.match(title) else COLUMNS.get(title.casefold())
        if role:
            roles[position] = "ignore" if role in given.values() else role
    masks = [at for at in roles if header[at].casefold() not in COLUMNS]
    has_list = any(COLUMNS.get(title.casefold()) == "candidates" for title in header)
    if len(masks) == 1:  # such as candidate_count
        del roles[masks[0]]
    elif has_list:
        roles |= dict.fromkeys(masks, "ignore")
    return roles | dict(given)


def _check_has_header(header: Sequence[str], classes: Sequence[int]) -> None:
    if len(classes) < 2:
        raise InputError(
            "A table needs a column of probabilities for each class, at least two. "
            f"Its header reads: {_shown(header)}"
        )
    values = [number_of(header[position]) for position in classes]
    numbers = [value for value in values if value is not None]
    if len(numbers) == len(classes) and not all(number.is_integer() for number in numbers):
        raise InputError("The first row holds probabilities. Add a header that names the classes.")


def find_layout(table: Table, columns: Mapping[str, str], logits: bool) -> Layout:
    """`columns` gives some titles one of `ROLES`. Others go by their title and first rows."""
    header = table.header
    roles = _roles_by_title(header, _given_roles(header, columns))
    classes = sorted(position for position, role in roles.items() if role == "class")
    numbers: dict[int, list[float | None]] = {}
    ignored = []
    for position, title in enumerate(header):
        if position in roles:
            continue
        cells = _first_cells(table, position)
        found = list(map(number_of, cells))
        has_fractions = any(number is not None and number % 1 > 0 for number in found)
        if _ROW_INDEX.fullmatch(title.casefold()) and not (title.isalpha() and has_fractions):
            if not numbers and "id" not in roles.values() and all(map(text_of, cells)):
                roles[position] = "id"
        elif any(number is not None for number in found):
            numbers[position] = found
        else:
            ignored.append(title)
    if numbers and not classes:
        values = np.nan_to_num(np.array(list(numbers.values()), dtype=float).T, posinf=0, neginf=0)
        classes = np.array(list(numbers))[_are_classes(values.clip(-1e9, 1e9), logits)].tolist()
    _check_has_header(header, classes)

    mask = sorted(position for position, role in roles.items() if role == "candidates")
    notes: list[str] = []
    if len(mask) > 1 and not all(header[at].casefold() in COLUMNS for at in mask):
        mask, notes = _in_class_order(header, mask, class_names(header, classes))
    else:
        mask = []
    single = {at: role for at, role in roles.items() if role in COLUMNS.values() and at not in mask}
    surplus = [header[position] for position in numbers if position not in classes]
    return Layout(_one_each(header, single), classes, ignored, surplus, mask, notes)
