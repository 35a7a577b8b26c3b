"""Sets for new rows, calibrated on all the held-out rows of a cross-fitted model."""

import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, check_alpha
from cpll_core.conformal.calibration import Calibration
from cpll_core.conformal.quantile import rows_needed
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.narrowed import set_names

SCORE = "lac"
NEW_SET_COLUMNS = ("id", "size", "set", "best", "probability")


def verified_count(outputs: Outputs) -> int:
    """How many rows have a label."""
    return int(np.sum(outputs.labels != UNKNOWN))


def folder_calibration(outputs: Outputs, alpha: float = 0.1, keep_top: bool = True) -> Calibration:
    """`assisted` on every row or, with too few labels for α, the paper's rule, which needs none."""
    rule = "assisted" if verified_count(outputs) >= rows_needed(check_alpha(alpha)) else "cp-pll"
    candidates = np.asarray(outputs.candidates)
    return Calibration(
        outputs.probs, candidates, SCORE, rule, keep_top=keep_top, labels=outputs.labels
    )


def expected_coverage(outputs: Outputs, alpha: float = 0.1) -> tuple[float, float] | None:
    """Where coverage lies in about 95% of draws of the verified rows, before any kept top label.

    It is None while too few rows are verified for α, or if they look like no random sample.
    """
    return folder_calibration(outputs, alpha).expected_range(alpha)


def promise(outputs: Outputs, alpha: float, keep_top: bool) -> str | None:
    """A sentence on the coverage to expect, if any can be."""
    if not (expected := expected_coverage(outputs, alpha)):
        return None
    more = " Keeping each row's best label can only add to that." if keep_top else ""
    return (
        f"With {verified_count(outputs):,} verified rows and a target of {1 - alpha:g}, expect a "
        f"coverage of {expected[0]:.3f} to {expected[1]:.3f} on new rows like those of the fit."
        f"{more}"
    )


def calibration_warnings(outputs: Outputs, alpha: float, folder: str) -> list[str]:
    """The reasons to expect less of the sets. `folder` names the model in the next step."""
    calibration = folder_calibration(outputs, alpha)
    verified = verified_count(outputs)
    if verified < rows_needed(alpha):
        folder = shlex.quote(folder)
        found = [
            f"No coverage is promised: α = {alpha:g} needs at least {rows_needed(alpha):,} "
            f"verified rows, and there are {verified:,}. These sets are calibrated on the model's "
            "own guesses among the candidates, so they can miss more often than α. For a promise, "
            f"verify about {max(100, 2 * rows_needed(alpha)):,} random rows: click through them "
            f"in `cpll-dashboard {folder}`, or fill in the sheet of `cpll verify {folder}`."
        ]
    else:
        found = [calibration.sample_warning] if calibration.sample_warning else []
    return [*outputs.warnings, *found, *calibration.cautions([alpha])[0]]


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
    named = set_names(sets, probs, class_names)
    columns = (ids, sets.sum(axis=1), named, best, probs.max(axis=1).round(6))
    return pd.DataFrame(dict(zip(NEW_SET_COLUMNS, columns, strict=True)))
