"""What verifying labels gives: the rows to check, and the coverage to expect."""

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.quantile import rows_needed
from cpll_core.conformal.sampling import coverage_range, labels_needed, labels_to_ask_for
from cpll_core.errors import InputError
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.splits import Split

SHOWN_PRECISIONS = (0.05, 0.03, 0.02, 0.01)


def first_rows(calibration: np.ndarray, test: np.ndarray, rows: int, test_rows: int) -> np.ndarray:
    """The first `rows` of the calibration rows, and then the first `test_rows` of the others."""
    if rows < 0 or test_rows < 0 or rows + test_rows == 0:
        raise InputError("Ask for at least 1 row to verify, and for no negative number.")
    return np.concatenate([calibration[:rows], test[:test_rows]])


def unanswered_rows(outputs: Outputs) -> int:
    """How many rows nobody has checked yet."""
    return int(np.sum((outputs.labels == UNKNOWN) & ~outputs.is_undecided))


def labels_missing(outputs: Outputs, alpha: float) -> int:
    """How many more rows to verify for the advised number of labels, if that many are left."""
    verified = int(np.sum(outputs.labels != UNKNOWN))
    return min(max(labels_to_ask_for(alpha) - verified, 0), unanswered_rows(outputs))


def rows_to_verify(split: Split, rows: int, test_rows: int = 0) -> np.ndarray:
    """The first calibration and test rows in the split's random order. More only adds to them."""
    return first_rows(split.calibration_rows, split.test_rows, rows, test_rows)


def sample_size_advice(labels: int, alpha: float) -> list[str]:
    """Sentences on what that many verified calibration rows give, and what more would."""
    low, high = coverage_range(labels, alpha)
    expected = (
        f"With {labels:,} verified rows and a target of {1 - alpha:g}, the rule 'verified' covers "
        f"between {low:.3f} and {high:.3f} in 95% of draws. 'assisted' is usually steadier."
    )
    if labels < rows_needed(alpha):
        expected = f"A target of {1 - alpha:g} needs at least {rows_needed(alpha)} verified rows."
    needs = [f"±{width:g} needs {labels_needed(width, alpha):,}" for width in SHOWN_PRECISIONS]
    return [expected, f"A range of {', '.join(needs)} rows."]
