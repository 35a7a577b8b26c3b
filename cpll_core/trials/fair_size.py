"""A set size that does not reward a sharp or a flat softmax.

The fair size is the mean size of `lac` sets at the fitted temperature, under the smallest threshold
that covers 1 − α of the test rows. `lac` gives the smallest sets when probabilities are right.
With class offsets, it does not reward a correction for the training set's class sizes either.
"""

import numpy as np

from cpll_core.conformal.metrics import SetCurves
from cpll_core.conformal.offsets import corrected, fit_offsets
from cpll_core.conformal.scores import Score, ScoredRows
from cpll_core.conformal.temperature import fit_temperature, tempered
from cpll_core.trials.splits import Split


def fair_probs(split: Split, rows: np.ndarray, offsets: bool = False) -> np.ndarray:
    """Some rows' probabilities, with the temperature and any offsets fitted on the split."""
    probs = split.outputs.probs[rows]
    if not offsets:
        return tempered(probs, fit_temperature(split.probs, split.candidates))
    fit = fit_offsets(split.probs, split.candidates)
    return corrected(probs, fit.temperature, fit.offsets)


def fair_size(split: Split, alpha: float, offsets: bool = False) -> float:
    """The fair size on one split, as trained or with `offsets`; NaN if no test row has a label."""
    if not split.labelled_test_rows:
        return np.nan
    scored = ScoredRows(fair_probs(split, split.test_rows, offsets), Score("lac"), 0, "test")
    return SetCurves(scored, split.partial_test_labels, keep_top=False).matched_size(alpha)
