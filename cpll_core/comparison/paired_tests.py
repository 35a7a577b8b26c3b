"""Which method beats which: a paired test for every two methods, with Holm's correction."""

import warnings
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

LEVEL = 0.05
FEWEST_PAIRS = 3  # two differences are too often equal by chance, which gives a p of 0
T_TEST = "paired t-test over training seeds"
WILCOXON = "Wilcoxon's test over cells"
COLUMNS = ["metric", "on", "test", "better", "worse", "pairs", "difference", "p", "p_holm", "beats"]


def holm(p_values: Sequence[float]) -> np.ndarray:
    """The p-values after Holm's correction, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def p_value(differences: pd.Series, test: str) -> float:
    """SciPy's two-sided p-value of `T_TEST` or `WILCOXON`, for paired differences."""
    from scipy.stats import ttest_1samp, wilcoxon  # slow to import

    if not differences.any():
        return 1.0
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # equal differences
        result = ttest_1samp(differences, 0) if test == T_TEST else wilcoxon(differences)
    return float(result.pvalue)


def paired_tests(values: pd.DataFrame, metric: str, on: str, test: str = T_TEST) -> pd.DataFrame:
    """Test every two methods on the seeds or cells that both have.

    Args:
        values: a column per method and a row per training seed or cell, with NaN for no run.
        metric: "accuracy", where more is better, or a size, where less is.
        on: what the values were measured on, such as a cell's title.
        test: `T_TEST` or `WILCOXON`.

    Returns:
        A row for every two methods that share `FEWEST_PAIRS` rows. `better` has the better mean,
        by `difference`. It `beats` the other if `p_holm`, corrected for all these rows, is at
        most 5%.
    """
    sign = 1 if metric == "accuracy" else -1
    best_first = (sign * values.mean()).sort_values(ascending=False, kind="stable").index
    rows = []
    for first, second in combinations(best_first, 2):
        gains = sign * (values[first] - values[second]).dropna()
        if len(gains) >= FEWEST_PAIRS:
            better, worse = (first, second) if gains.mean() >= 0 else (second, first)
            measured = (len(gains), abs(gains.mean()), p_value(gains, test))
            rows.append((metric, on, test, better, worse, *measured))
    table = pd.DataFrame(rows, columns=COLUMNS[:-2])
    corrected = holm(table["p"].tolist())
    return table.assign(p_holm=corrected, beats=corrected <= LEVEL)


def who_beats_whom(tests: pd.DataFrame) -> list[str]:
    """A sentence for each metric and place in some rows of `paired_tests`."""
    sentences = []
    for (metric, on, test), rows in tests.groupby(["metric", "on", "test"], sort=False):
        beaten = rows[rows["beats"]].groupby("better", sort=False)["worse"].agg(", ".join)
        wins = "; ".join(f"{better} beats {worse}" for better, worse in beaten.items())
        sentences.append(
            f"{metric.replace('_', ' ').capitalize()} on {on} ({test}, Holm's correction, 5%): "
            f"{wins or 'no difference is significant'}."
        )
    return sentences
