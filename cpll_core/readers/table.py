"""Outputs from a table: a column of probabilities per class, and a few named columns."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from cpll_core.checks import as_probs
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.cells import Table, number_of, read_table, text_of
from cpll_core.readers.labels import LabelReader, read_roles
from cpll_core.runs.outputs import Outputs

COLUMNS = {
    **dict.fromkeys(
        ("candidates", "candidate", "candidate labels", "candidate_labels"), "candidates"
    ),
    **dict.fromkeys(("label", "labels", "true label", "true_label"), "label"),
    "split": "split",
    "id": "id",
}
_ROW_INDEX = re.compile(r"|index|unnamed: \d+(\.\d+)?")
_PREFIX = re.compile(r"(p|prob|proba|probability)[_ :.]", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The positions of a table's named columns and classes, and the titles of the others."""

    named: dict[str, int]
    classes: list[int]
    ignored: list[str]


def named_columns(header: Sequence[str], columns: dict[str, str]) -> dict[str, int]:
    """The position of each role in the header. `columns` maps lower-case titles to roles."""
    named: dict[str, int] = {}
    for position, title in enumerate(header):
        if (role := columns.get(title.casefold())) and named.setdefault(role, position) != position:
            raise InputError(
                f"Two columns, '{header[named[role]]}' and '{title}', give the {role}."
            )
    return named


def _layout(table: Table) -> Layout:
    named = named_columns(table.header, COLUMNS)
    classes = list[int]()
    ignored = list[str]()
    for position, title in enumerate(table.header):
        if position in named.values():
            continue
        cells = [row[position] for _, row in table.sample if position < len(row)]
        if _ROW_INDEX.fullmatch(title.casefold()):
            if not classes and cells and all(map(text_of, cells)):
                named.setdefault("id", position)
        elif any(number_of(cell) is not None for cell in cells):
            classes.append(position)
        else:
            ignored.append(title)
    if len(classes) < 2:
        raise InputError(
            "A table needs a column of probabilities for each class, at least two. "
            f"Its header reads: {', '.join(table.header)[:200]}"
        )
    values = [number_of(table.header[position]) for position in classes]
    numbers = [value for value in values if value is not None]
    if len(numbers) == len(classes) and not all(number.is_integer() for number in numbers):
        raise InputError("The first row holds probabilities. Add a header that names the classes.")
    return Layout(named, classes, ignored)


def _careful_numbers(cells: Sequence[Any], names: Sequence[str], line: int) -> list[float]:
    numbers = []
    for cell, name in zip(cells, names, strict=True):
        if (number := number_of(cell)) is None:
            found = f"'{text_of(cell)[:80]}'" if text_of(cell) else "nothing"
            raise InputError(f"Row {line} has {found} under '{name}', where a probability belongs.")
        numbers.append(number)
    return numbers


def whole_row(cells: Sequence[Any], width: int, line: int) -> Sequence[Any]:
    """A row's cells, padded to the header's width. A longer row is refused."""
    if any(map(text_of, cells[width:])):
        raise InputError(
            f"Row {line} has {len(cells)} cells, but the header has {width}. "
            "Put quotes round a value that holds the separator."
        )
    return cells if len(cells) >= width else [*cells, *[""] * (width - len(cells))]


def read_table_outputs(path: Path, label_base: int | None) -> Outputs:
    """Read a CSV, TSV, spreadsheet or Parquet file."""
    table = read_table(path, frozenset(COLUMNS))
    layout = _layout(table)
    width = len(table.header)
    names = [table.header[position] for position in layout.classes]
    if all(_PREFIX.match(name) for name in names):
        names = [_PREFIX.sub("", name, count=1) for name in names]
    values = array("d")
    lines = list[int]()
    pick = itemgetter(*layout.classes)
    texts: dict[str, list[str]] = {role: [] for role in layout.named}
    for line, cells in table.rows:
        limits.check_shape(len(lines) + 1, len(names))
        cells = whole_row(cells, width, line)
        try:
            numbers = list(map(float, pick(cells)))
        except (ValueError, TypeError):
            if [text_of(cell) for cell in cells[:width]] == table.header:
                continue  # two exports, one pasted under the other
            numbers = _careful_numbers(pick(cells), names, line)
        values.extend(numbers)
        lines.append(line)
        for role, position in layout.named.items():
            texts[role].append(text_of(cells[position]))

    def name_row(row: int) -> str:
        return f"Row {lines[row]}"

    try:
        probs = as_probs(np.frombuffer(values).reshape(len(lines), -1), name_row)
    except InputError as error:
        shown = ", ".join(names if len(names) <= 12 else [*names[:6], "…", *names[-5:]])
        raise InputError(f"{error} The columns read as classes are: {shown}.") from error
    reader = LabelReader(names, name_row, label_base)
    blank = [""] * len(lines)
    labels, candidates = reader.read(texts.get("label", blank), texts.get("candidates", blank))
    notes = list(reader.notes)
    if layout.ignored:
        notes.append(f"Ignored columns with no numbers: {', '.join(layout.ignored)}.")
    return Outputs(
        probs=probs,
        labels=labels,
        class_names=tuple(names),
        candidates=candidates,
        roles=read_roles(texts.get("split", blank), name_row),
        ids=tuple(texts["id"]) if "id" in texts else None,
        notes=tuple(notes),
    )
