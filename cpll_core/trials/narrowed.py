"""The narrowed sets of some outputs, as the table and sentences that commands and pages show."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.narrowing import Narrowed, narrow
from cpll_core.errors import InputError
from cpll_core.runs.outputs import PREDICT, Outputs


def _sample_labels(outputs: Outputs) -> np.ndarray:
    """Rows that a file marks as predict or train may have been trained on, so do not calibrate."""
    if outputs.roles is None:
        return outputs.labels
    return np.where(outputs.roles == PREDICT, UNKNOWN, outputs.labels)


def _candidates(outputs: Outputs) -> np.ndarray:
    if outputs.candidates is None:
        raise InputError("The outputs have no candidates, so there is nothing to narrow.")
    return outputs.candidates


def narrow_outputs(outputs: Outputs, alpha: float = 0.1) -> Narrowed:
    """`narrow` on every row of the outputs, calibrated on their labels."""
    return narrow(outputs.probs, _candidates(outputs), _sample_labels(outputs), alpha)


def set_names(sets: np.ndarray, probs: np.ndarray, class_names: Sequence[str]) -> list[str]:
    """Each row of an N × K mask as text, such as `cat|dog`, with its likeliest label first."""
    names = np.array(class_names, dtype=object)
    order = np.argsort(-probs, axis=1, kind="stable")
    ranked = np.take_along_axis(sets, order, axis=1)
    return ["|".join(names[row[kept]]) for row, kept in zip(order, ranked, strict=True)]


def narrowed_table(outputs: Outputs, narrowed: Narrowed) -> pd.DataFrame:
    """A line per row, the most doubtful first. Its index is the row's position in the outputs."""
    names = np.array([*outputs.class_names, ""], dtype=object)  # UNKNOWN takes the last
    table = pd.DataFrame(
        {
            "id": outputs.ids or range(len(outputs.labels)),
            "size": narrowed.sets.sum(axis=1),
            "set": set_names(narrowed.sets, narrowed.beliefs, outputs.class_names),
            "best": names[narrowed.best],
            "doubt": narrowed.doubt.round(6),
            "candidates": set_names(_candidates(outputs), narrowed.beliefs, outputs.class_names),
            "verified": names[outputs.labels],
            "correction": "",
        }
    )
    return table.iloc[narrowed.order]


def narrowed_summary(outputs: Outputs, narrowed: Narrowed) -> list[str]:
    """Sentences on what narrowing did."""
    candidates = _candidates(outputs)
    given = candidates.any(axis=1)
    sizes = narrowed.sets.sum(axis=1)[given]
    lines = [
        f"{candidates[given].sum(axis=1).mean():.2f} candidates a row became {sizes.mean():.2f} "
        f"labels, and {np.mean(sizes == 1):.1%} of the rows have one."
    ]
    if outside := np.sum((narrowed.sets & ~candidates).any(axis=1)[given]):
        lines.append(f"Sets with a label that was not among the row's candidates: {outside:,}.")
    if narrowed.is_calibrated:
        lines.append(
            f"If the {narrowed.verified_rows:,} verified rows are a random sample, expect at least "
            f"{100 * (1 - narrowed.alpha):g}% of the sets to hold the true label, on average over "
            "such samples. The doubtful rows have most of the misses."
        )
    else:
        lines.append(f"{narrowed.reason} `cpll verify` picks the rows.")
        lines.append("These sets hold the true label wherever the candidates do.")
    return lines
