"""Outputs from a table: a column of probabilities per class, and a few named columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.special import softmax

from cpll_core.checks import RowName, as_logits, refuse_rows
from cpll_core.errors import InputError
from cpll_core.readers.labels import BITS, MISSING, LabelReader, read_roles, spelling_key
from cpll_core.readers.outputs.layout import (
    COLUMNS,
    SAY_WHICH,
    Layout,
    class_names,
    find_layout,
    first_labels,
)
from cpll_core.readers.outputs.rounding import read_probs
from cpll_core.readers.tables.body import read_body
from cpll_core.readers.tables.cells import Table, read_table
from cpll_core.readers.tables.coded import Coded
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


def _mask(columns: Sequence[Coded], names: Sequence[str], name_row: RowName) -> np.ndarray | None:
    """The candidates, from a column of 0 and 1 per class. An empty cell is 0."""
    mask = []
    for column, name in zip(columns, names, strict=True):
        keys = column.map(spelling_key)
        wrong = keys.where(lambda key: key not in BITS and key not in MISSING)
        found = column[int(wrong.argmax())][:80]
        refuse_rows(wrong, f"has '{found}' in the mask of '{name}', not a 0 or 1.", name_row)
        mask.append(keys.where(BITS.get))
    return np.column_stack(mask) if np.any(mask) else None


def _probabilities(
    values: np.ndarray, names: Sequence[str], name_row: RowName, logits: bool
) -> tuple[np.ndarray, int | None, list[str]]:
    try:
        if logits:
            return softmax(as_logits(values, name_row), axis=1), None, []
        return read_probs(values, name_row, in_place=True)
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
    labelled = [layout.named[role] for role in ("label", "candidates") if role in layout.named]
    names = class_names(table.header, layout.classes, first_labels(table, labelled))
    numbers = dict(zip(layout.classes, names, strict=True))
    body = read_body(table, numbers, [*layout.named.values(), *layout.mask])
    texts = {role: body.texts[position] for role, position in layout.named.items()}

    def name_row(row: int) -> str:
        return f"Row {body.lines[row]}"

    probs, decimals, warnings = _probabilities(body.numbers, names, name_row, options.logits)
    reader = LabelReader(names, name_row, label_base)
    blank = Coded.repeated("", len(probs))
    labels, candidates = reader.read(texts.get("label", blank), texts.get("candidates", blank))
    if layout.mask:
        candidates = _mask([body.texts[position] for position in layout.mask], names, name_row)
    return Outputs(
        probs=probs,
        labels=labels,
        class_names=tuple(names),
        candidates=candidates,
        roles=read_roles(texts["split"].tolist(), name_row) if "split" in texts else None,
        ids=tuple(texts["id"].tolist()) if "id" in texts else None,
        notes=(*table.notes, *reader.notes, *layout.notes, *_layout_notes(layout)),
        warnings=tuple(warnings),
        decimals=decimals,
    )
