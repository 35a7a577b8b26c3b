"""A set size that does not reward a sharp or a flat softmax.

The fair size is the mean size of `lac` sets at the fitted temperature, under the smallest threshold
that covers 1 − α of the test rows. `lac` gives the smallest sets when probabilities are right.
"""

import numpy as np

from cpll_core.conformal.metrics import SetCurves
from cpll_core.conformal.scores import Score, ScoredRows
from cpll_core.conformal.temperature import fit_temperature
from cpll_core.trials.splits import Split


def fair_size(split: Split, alpha: float) -> float:
    """The fair size on one split; NaN if no test row has a label."""
    if not split.labelled_test_rows:
        return np.nan
    temperature = fit_temperature(split.probs, split.candidates)
    scored = ScoredRows(split.test_probs, Score("lac"), 0, "test", temperature=temperature)
    return SetCurves(scored, split.partial_test_labels, keep_top=False).matched_size(alpha)
