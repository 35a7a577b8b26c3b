"""One model under many calibration rules, on the same splits."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from cpll_core.runs.outputs import Outputs
from cpll_core.trials.evaluation import Setup, Trial
from cpll_core.trials.summaries import SPLITS, split_setups

AS_IN_REPEAT = {
    "coverage": "coverage",
    "mean_size": "mean_size",
    "noise": "coverage_noise",
    "high": "band_high",
}


def rules_over_splits(
    outputs: Outputs, alpha: float, setups: Sequence[Setup], splits: int = SPLITS
) -> dict[str, pd.DataFrame]:
    """For each rule, the columns of `over_splits` on coverage and size.

    The `setups` differ only as `Trial.under` allows, so that each split is scored once.
    """
    rows: dict[str, list[pd.DataFrame]] = {setup.rule: [] for setup in setups}
    for first in split_setups(outputs, setups[0], splits):
        trial = Trial(outputs, first)
        for setup in setups:
            table = trial.under(replace(setup, seed=first.seed)).table([alpha])
            rows[setup.rule].append(table[list(AS_IN_REPEAT)])
    return {
        rule: pd.concat(found, ignore_index=True).rename(columns=AS_IN_REPEAT)
        for rule, found in rows.items()
    }
