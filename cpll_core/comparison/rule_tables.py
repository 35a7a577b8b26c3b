"""One model under many calibration rules, on the same splits."""

from collections.abc import Sequence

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
    outputs: Outputs, alpha: float, setup: Setup, rules: Sequence[str], splits: int = SPLITS
) -> dict[str, pd.DataFrame]:
    """By rule, the columns of `over_splits` on coverage and size. Each split is scored once."""
    rows: dict[str, list[pd.DataFrame]] = {rule: [] for rule in rules}
    for one in split_setups(outputs, setup, splits):
        trial = Trial(outputs, one)
        for rule in rules:
            rows[rule].append(trial.with_rule(rule).table([alpha])[list(AS_IN_REPEAT)])
    return {
        rule: pd.concat(found, ignore_index=True).rename(columns=AS_IN_REPEAT)
        for rule, found in rows.items()
    }
