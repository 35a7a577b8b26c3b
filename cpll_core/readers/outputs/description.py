"""What a reader understood from a file."""

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import labels_outside
from cpll_core.readers.labels import abridged
from cpll_core.runs.outputs import Outputs


def describe(outputs: Outputs) -> list[str]:
    """What was understood from a file, in plain sentences."""
    rows = len(outputs.labels)
    labelled = outputs.labels != UNKNOWN
    given = np.zeros(rows, int) if outputs.candidates is None else outputs.candidates.sum(axis=1)
    sizes = f" ({given[given > 0].mean():.2f} on average)" if given.any() else ""
    lines = [
        f"{rows:,} rows and {outputs.classes:,} classes: {abridged(outputs.class_names)}.",
        f"{labelled.sum():,} rows have a true label, {np.count_nonzero(given):,} have "
        f"candidates{sizes}, and {np.sum(~labelled & (given == 0)):,} have neither.",
    ]
    if given.any() and (alone := np.sum(labelled & (given == 0))):
        lines.append(f"In {alone:,} rows the label stands as the only candidate.")
    if outputs.candidates is not None:
        outside, checked = labels_outside(outputs.candidates, outputs.labels)
        if outside:
            lines.append(f"In {outside:,} of {checked:,} rows, the label is not a candidate.")
    return [*lines, *outputs.notes]


def file_warnings(outputs: Outputs) -> list[str]:
    """What in a file may harm its prediction sets, under any rule."""
    is_unused = np.count_nonzero(outputs.probs, axis=0) == 0
    is_unused[outputs.labels[outputs.labels != UNKNOWN]] = False
    if outputs.candidates is not None:
        is_unused &= ~outputs.candidates.any(axis=0)
    found = list(outputs.warnings)
    if names := [outputs.class_names[k] for k in np.flatnonzero(is_unused)]:
        found.append(
            f"These classes are 0 in every row, and never a label or a candidate: "
            f"{', '.join(names)[:200]}. If they are not classes, name them in --ignore-columns."
        )
    return found
