"""Outputs from a table: a column of probabilities per class, and a few named columns."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.special import softmax

from cpll_core.checks import as_logits
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.readers.candidates import labels_in_columns
from cpll_core.readers.outputs.layout import SAY_WHICH, USUAL_TITLES, Layout, find_layout
from cpll_core.readers.outputs.rounding import read_probs
from cpll_core.readers.outputs.split import read_split
from cpll_core.readers.tables.reading import read_table
from cpll_core.readers.tables.table import Table
from cpll_core.runs.outputs import Outputs


def open_output_table(path: Path, columns: Mapping[str, str], encoding: str | None) -> Table:
    """The cells of a table of outputs. `columns` has the titles that the user gave a role."""
    return read_table(path, [*USUAL_TITLES, *columns], encoding)


def _probabilities(
    table: Table, layout: Layout, logits: bool
) -> tuple[np.ndarray, int | None, list[str]]:
    values = table.numbers(layout.positions("class"))
    try:
        if logits:
            return softmax(as_logits(values, table.name_row), axis=1), None, []
        return read_probs(values, table.name_row)
    except InputError as error:
        names = layout.class_names
        shown = ", ".join(names if len(names) <= 12 else [*names[:6], "…", *names[-5:]])
        advice = SAY_WHICH if logits else f"{SAY_WHICH} For a table of logits, add --logits."
        raise InputError(f"{error} The columns read as classes are: {shown}. {advice}") from error


def table_outputs(
    table: Table, label_base: int | None, columns: Mapping[str, str], logits: bool
) -> Outputs:
    """The outputs that a table holds. The other arguments are those of `read_outputs`."""
    layout = find_layout(table, columns, logits)
    limits.check_shape(len(table), len(layout.class_names))
    probs, decimals, warnings = _probabilities(table, layout, logits)
    single = {role: position for position, role in enumerate(layout.roles)}
    found = labels_in_columns(
        table, single.get("label"), layout.positions("candidates"), layout.class_names, label_base
    )
    texts = {role: table.column(single[role]) for role in ("split", "id") if role in single}
    return Outputs(
        probs=probs,
        labels=found.labels,
        class_names=found.class_names,
        candidates=found.candidates,
        roles=read_split(texts.get("split", ()), table.name_row),
        ids=tuple(texts["id"]) if "id" in texts else None,
        notes=(*table.notes, *found.notes, *layout.notes),
        warnings=tuple(warnings),
        decimals=decimals,
    )
