"""Outputs from a table: a column of probabilities per class, and a few named columns."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from cpll_core.checks import RowName, as_logits
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.cells import Table, number_of, read_table, text_of
from cpll_core.readers.labels import LabelReader, read_roles
from cpll_core.readers.layout import COLUMNS as COLUMNS
from cpll_core.readers.layout import SAY_WHICH, class_names, find_layout
from cpll_core.readers.layout import Layout as Layout
from cpll_core.readers.layout import named_columns as named_columns
from cpll_core.readers.rounding import read_probs
from cpll_core.runs.outputs import Outputs


@dataclass(frozen=True)
class TableOptions:
    """What a user says about a table. The fields are those of `read_outputs`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    logits: bool = False

    def open(self, path: Path) -> Table:
        """The file's header and rows."""
        titles = frozenset([*COLUMNS, *(title.casefold() for title in self.columns if title)])
        return read_table(path, titles, self.encoding)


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


def _read_rows(
    table: Table, layout: Layout, names: Sequence[str]
) -> tuple[np.ndarray, dict[str, list[str]], list[int]]:
    """The classes' numbers, the cells of each named column, and each row's number in the file."""
    width = len(table.header)
    values = array("d")
    lines = list[int]()
    pick = itemgetter(*layout.classes)
    texts: dict[str, list[str]] = {role: [] for role in layout.named}
    masks = []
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
        if layout.mask:
            masks.append("|".join(text_of(cells[position]) or "0" for position in layout.mask))
    if layout.mask:
        texts["candidates"] = masks
    return np.frombuffer(values).reshape(len(lines), len(names)), texts, lines


def _probabilities(
    values: np.ndarray, names: Sequence[str], name_row: RowName, logits: bool
) -> tuple[np.ndarray, int | None, list[str]]:
    try:
        if logits:
            return softmax(as_logits(values, name_row), axis=1), None, []
        return read_probs(values, name_row)
    except InputError as error:
        shown = ", ".join(names if len(names) <= 12 else [*names[:6], "…", *names[-5:]])
        advice = SAY_WHICH if logits else f"{SAY_WHICH} For a table of logits, add --logits."
        raise InputError(f"{error} The columns read as classes are: {shown}. {advice}") from error


def _layout_notes(layout: Layout) -> list[str]:
    notes = []
    if layout.surplus:
        notes.append(f"Ignored columns of numbers that are no class: {', '.join(layout.surplus)}.")
    if layout.ignored:
        notes.append(f"Ignored columns with no numbers: {', '.join(layout.ignored)}.")
    return [*notes, SAY_WHICH] if notes else []


def read_table_outputs(
    path: Path, label_base: int | None, options: TableOptions | None = None
) -> Outputs:
    """Read a CSV, TSV, spreadsheet or Parquet file."""
    options = options or TableOptions()
    table = options.open(path)
    layout = find_layout(table, options.columns, options.logits)
    names = class_names(table.header, layout.classes)
    values, texts, lines = _read_rows(table, layout, names)

    def name_row(row: int) -> str:
        return f"Row {lines[row]}"

    probs, decimals, warnings = _probabilities(values, names, name_row, options.logits)
    reader = LabelReader(names, name_row, label_base)
    blank = [""] * len(lines)
    cells = (texts.get("label", blank), texts.get("candidates", blank))
    labels, candidates = reader.read(*cells, as_masks=bool(layout.mask))
    return Outputs(
        probs=probs,
        labels=labels,
        class_names=tuple(names),
        candidates=candidates,
        roles=read_roles(texts.get("split", blank), name_row),
        ids=tuple(texts["id"]) if "id" in texts else None,
        notes=(*table.notes, *reader.notes, *_layout_notes(layout)),
        warnings=tuple(warnings),
        decimals=decimals,
    )
