"""Sets for new rows, calibrated on all the held-out rows of a cross-fitted model."""

import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cpll_core.conformal.calibration import Calibration
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.set_tables import table_of_sets

NEW_SET_COLUMNS = ("id", "size", "set", "best", "probability")


def folder_calibration(outputs: Outputs, keep_top: bool = True) -> Calibration:
    """The default score and rule, on every row and with whatever labels the rows have."""
    candidates = np.asarray(outputs.candidates)
    return Calibration(
        outputs.probs,
        candidates,
        keep_top=keep_top,
        labels=outputs.labels,
        undecided=outputs.undecided,
    )


def promise(calibration: Calibration, alpha: float) -> str:
    """A sentence or two on the coverage to expect."""
    if not (expected := calibration.expected_range(alpha)):
        return f"Promised coverage: {calibration.promise_at(alpha)}"
    text = (
        f"With {calibration.rows.verified:,} verified rows and a target of {1 - alpha:g}, expect a "
        f"coverage of {expected[0]:.3f} to {expected[1]:.3f} on new rows like those of the fit."
    )
    if undecided := calibration.rows.undecided_count:
        decided_share = calibration.rows.verified / (calibration.rows.verified + undecided)
        text += (
            " That is among the rows to which a person can give one of the classes. With the other "
            f"rows counted as misses, it is about {(1 - alpha) * decided_share:.3f}."
        )
    if calibration.options.keep_top:
        text += " Keeping each row's best label can only add to that."
    return text


def how_to_verify(folder: str) -> str:
    """The next step for a model whose `folder` has too few verified labels."""
    name = shlex.quote(folder)
    return (
        f"To verify rows, click through them in `cpll-dashboard {name}`, or fill in the sheet of "
        f"`cpll verify {name}`."
    )


def calibration_warnings(outputs: Outputs, calibration: Calibration, alpha: float) -> list[str]:
    """The reasons to expect less of the sets."""
    found = [*outputs.warnings, calibration.rows.sample_warning, *calibration.cautions([alpha])[0]]
    return [message for message in found if message]


def new_sets_table(
    calibration: Calibration,
    alpha: float,
    probs: np.ndarray,
    ids: Sequence[str],
    class_names: Sequence[str],
) -> pd.DataFrame:
    """The `id`, `size`, `set`, `best` label and its `probability` for new rows × K `probs`."""
    sets = calibration.predictor(alpha).predict(probs)
    best = np.array(class_names, dtype=object)[probs.argmax(axis=1)]
    table = table_of_sets(ids, sets, probs, class_names)
    return table.assign(best=best, probability=probs.max(axis=1).round(6))
