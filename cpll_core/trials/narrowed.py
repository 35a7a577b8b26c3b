"""The narrowed sets of some outputs, as the table and sentences that commands and pages show."""

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.narrowing import Narrowed, narrow
from cpll_core.errors import InputError
from cpll_core.runs.outputs import PREDICT, Outputs
from cpll_core.trials.set_tables import set_names, table_of_sets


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
    sample = _sample_labels(outputs)
    other_labels = UNKNOWN if outputs.other_labels is None else outputs.other_labels
    return narrow(
        outputs.probs,
        _candidates(outputs),
        sample,
        alpha,
        undecided=outputs.undecided,
        other_labels=np.where(outputs.labels == UNKNOWN, other_labels, outputs.labels),
    )


def narrowed_table(outputs: Outputs, narrowed: Narrowed) -> pd.DataFrame:
    """A line per row, the most doubtful first. Its index is the row's position in the outputs."""
    names = np.array([*outputs.class_names, ""], dtype=object)  # UNKNOWN, or −1, takes the blank
    table = table_of_sets(outputs.ids, narrowed.sets, narrowed.beliefs, outputs.class_names).assign(
        best=names[narrowed.best],
        doubt=narrowed.doubt.round(6),
        candidates=set_names(_candidates(outputs), narrowed.beliefs, outputs.class_names),
        verified=names[outputs.labels],
        correction="",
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
    if known := narrowed.is_known.sum():
        lines.append(f"{known:,} rows have a known label. It is their set, and they come last.")
    if narrowed.is_calibrated:
        among = ""
        if outputs.is_undecided.any():
            among = " That is among the rows to which a person can give one of the classes."
        lines.append(
            f"If the {narrowed.verified_rows:,} verified rows are a random sample, expect at least "
            f"{100 * (1 - narrowed.alpha):g}% of the sets to hold the true label, on average over "
            f"such samples.{among} The doubtful rows have most of the misses."
        )
    else:
        lines.append(f"{narrowed.reason} `cpll verify` picks the rows.")
        lines.append("These sets hold the true label wherever the candidates do.")
    return lines
