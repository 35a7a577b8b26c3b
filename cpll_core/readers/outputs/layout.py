"""Which column of a table of outputs is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cpll_core.checks import choose
from cpll_core.errors import InputError
from cpll_core.readers.candidates import CANDIDATE_TITLES, ID_TITLES, LABEL_TITLES, MASK_PREFIX
from cpll_core.readers.labels import spelling_key, split_candidates
from cpll_core.readers.outputs.rounding import sums_to_one
from cpll_core.readers.tables.table import Table, header_text, number_of, text_of, title_key

SAMPLE_ROWS = 200  # the first rows, which decide what a column without a known title holds
USUAL_TITLES = {
    **dict.fromkeys(map(title_key, CANDIDATE_TITLES), "candidates"),
    **dict.fromkeys(map(title_key, LABEL_TITLES), "label"),
    **dict.fromkeys(ID_TITLES, "id"),
    "split": "split",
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


@dataclass(frozen=True)
class Layout:
    """Which of `ROLES` each column has, the classes' names, and notes on what was left out."""

    roles: Sequence[str]
    class_names: Sequence[str]
    notes: Sequence[str]

    def positions(self, role: str) -> list[int]:
        """The positions of the columns with this role."""
        return [position for position, own in enumerate(self.roles) if own == role]


def _class_names(sample: Table, classes: Sequence[int], roles: Mapping[int, str]) -> list[str]:
    """The classes' titles, without a prefix such as p_ that they all have and no label has."""
    names = [sample.header[position] for position in classes]
    if not all(_PREFIX.match(name) for name in names):
        return names
    columns = [sample.column(at) for at, role in roles.items() if role in ("label", "candidates")]
    labels = {label for cells in columns for cell in cells for label in split_candidates(cell)}
    if set(map(spelling_key, names)) & set(map(spelling_key, labels)):
        return names
    return [_PREFIX.sub("", name, count=1) for name in names]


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
            raise InputError(
                f"There is no column '{title}'. The header reads: {header_text(header)}"
            )
        given |= dict.fromkeys(exact or alike, role.strip().lower())
    return given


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


def _roles_by_title(header: Sequence[str], given: Mapping[int, str]) -> dict[int, str]:
    """The roles that the user gave, and any others from the usual titles."""
    roles = {at: role for at, t in enumerate(header) if (role := USUAL_TITLES.get(title_key(t)))}
    mask = [at for at, title in enumerate(header) if MASK_PREFIX.match(title) and at not in roles]
    if len(mask) > 1:  # one such column, such as candidate_count, is no mask
        roles |= dict.fromkeys(mask, "ignore" if "candidates" in roles.values() else "candidates")
    roles = {at: "ignore" if role in given.values() else role for at, role in roles.items()}
    roles |= given
    for role in USUAL_TITLES.values():
        titles = [header[at] for at in sorted(roles) if roles[at] == role]
        is_mask = role == "candidates" and not set(map(title_key, titles)) <= USUAL_TITLES.keys()
        if len(titles) > 1 and not is_mask:
            raise InputError(f"Two columns, '{titles[0]}' and '{titles[1]}', give the {role}.")
    return roles


def _check_has_header(header: Sequence[str], classes: Sequence[int]) -> None:
    if len(classes) < 2:
        raise InputError(
            "A table needs a column of probabilities for each class, at least two. "
            f"Its header reads: {header_text(header)}"
        )
    values = [number_of(header[position]) for position in classes]
    numbers = [value for value in values if value is not None]
    if len(numbers) == len(classes) and not all(number.is_integer() for number in numbers):
        raise InputError("The first row holds probabilities. Add a header that names the classes.")


def find_layout(table: Table, columns: Mapping[str, str], logits: bool) -> Layout:
    """`columns` gives some titles one of `ROLES`. Other columns go by title and first rows."""
    header = table.header
    sample = table.take(slice(SAMPLE_ROWS))
    roles = _roles_by_title(header, _given_roles(header, columns))
    classes = sorted(position for position, role in roles.items() if role == "class")
    numbers: dict[int, list[float | None]] = {}
    without_numbers = []
    for position, title in enumerate(header):
        if position in roles:
            continue
        cells = sample.column(position)
        found = list(map(number_of, cells))
        has_fractions = any(number is not None and number % 1 > 0 for number in found)
        if _ROW_INDEX.fullmatch(title.casefold()) and not (title.isalpha() and has_fractions):
            if not numbers and "id" not in roles.values() and all(cells):
                roles[position] = "id"
        elif any(number is not None for number in found):
            numbers[position] = found
        elif not any(cells) and (number := number_of(title)) is not None and number % 1 > 0:
            raise InputError(f"The header of {table.name} runs on into a row. Add the line break.")
        else:
            without_numbers.append(title)
    if numbers and not classes:
        values = np.nan_to_num(np.array(list(numbers.values()), dtype=float).T, posinf=0, neginf=0)
        classes = np.array(list(numbers))[_are_classes(values.clip(-1e9, 1e9), logits)].tolist()
    _check_has_header(header, classes)
    roles |= dict.fromkeys(classes, "class")

    notes = []
    if surplus := [header[position] for position in numbers if position not in roles]:
        notes.append(f"Ignored columns of numbers that are no class: {', '.join(surplus)}.")
    if without_numbers:
        notes.append(f"Ignored columns with no numbers: {', '.join(without_numbers)}.")
    return Layout(
        roles=[roles.get(position, "ignore") for position in range(len(header))],
        class_names=_class_names(sample, classes, roles),
        notes=[*notes, SAY_WHICH] if notes else [],
    )
