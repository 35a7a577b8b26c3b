"""Means and spreads over splits and training seeds: the figures of every table of results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.captions import idle_choices
from cpll_core.trials.evaluation import Setup, repeat
from cpll_core.trials.verdict import judge_mean

SPLITS = 10
DRAWS = 50  # a draw of 100 verified rows varies much more than a split does
SPREAD_DECIMALS = 12  # the spread of equal numbers is rounding error, and should read 0


def has_other_splits(outputs: Outputs) -> bool:
    """Whether another seed gives the same experiment on other rows.

    It does not if the split and the candidates are given. Nor does it if only some rows with
    candidates have labels: each was verified to calibrate or to test, and must stay there.
    """
    if outputs.candidates is None:
        return True
    is_labelled = outputs.labels != UNKNOWN
    is_partly_labelled = is_labelled.any() and outputs.candidates[~is_labelled].any()
    return not (outputs.has_own_split or is_partly_labelled)


def split_setups(outputs: Outputs, setup: Setup, splits: int = SPLITS) -> list[Setup]:
    """The setup under each split's seed. Without `has_other_splits` there is just one."""
    return [replace(setup, seed=setup.seed + i) for i in range(_split_count(outputs, splits))]


def _split_count(outputs: Outputs, splits: int) -> int:
    return splits if has_other_splits(outputs) else min(splits, 1)


def mean_table(tables: Sequence[pd.DataFrame | Mapping[str, np.ndarray]]) -> pd.DataFrame:
    """`Trial.table` as means over splits, with a verdict on each mean.

    The later tables may be `Trial.counts`, and `tail_mass` stays the first split's.
    `coverage_sd` is one split's standard deviation: measured, or estimated if there is one table.
    `reaching` counts the splits that reach 1 − α.
    """
    first = pd.DataFrame(tables[0])
    metrics = ("coverage", "mean_size", "empty_rate", "singleton_rate")
    by_split = {metric: np.array([table[metric] for table in tables]) for metric in metrics}
    reaching = np.sum(
        by_split["coverage"] >= first["low"].to_numpy().round(SPREAD_DECIMALS), axis=0
    )
    if len(tables) == 1:
        return first.assign(coverage_sd=first["noise"], reaching=reaching)
    means = {metric: values.mean(axis=0) for metric, values in by_split.items()}
    spread = by_split["coverage"].std(axis=0, ddof=1)
    # A few splits can by chance agree more closely than draws of the verified rows do in general.
    allowed = np.maximum(spread, np.mean([table["verified_noise"] for table in tables], axis=0))
    placed, noise = judge_mean(means["coverage"], first["low"], first["high"], allowed, len(tables))
    return first.assign(**means, noise=noise, verdict=placed, coverage_sd=spread, reaching=reaching)


def is_averaged_over_draws(outputs: Outputs, setup: Setup) -> bool:
    """Whether these are a run with its own split, in which a seed still changes the result.

    The seed then draws the verified rows, or the random numbers of a randomized score.
    """
    is_run = outputs.dataset is not None
    return is_run and outputs.has_own_split and "split_seed" not in idle_choices(setup, outputs)


def over_splits(outputs: Outputs, alpha: float, setup: Setup, splits: int = SPLITS) -> pd.DataFrame:
    """`repeat`, but with one row for outputs without `has_other_splits`.

    Where `is_averaged_over_draws`, that row is the mean of `DRAWS` draws. The draws share
    their test rows, so they must not count as independent splits.
    """
    if is_averaged_over_draws(outputs, setup):
        draws = repeat(outputs, alpha, setup, DRAWS)
        return pd.DataFrame([draws.mean()], draws.index[:1])
    return repeat(outputs, alpha, setup, _split_count(outputs, splits))


def summarise(per_seed: Sequence[pd.DataFrame], alpha: float) -> dict[str, Any]:
    """One method's figures, from one table of `repeat` per training seed.

    Each metric has its mean and three standard deviations: `_sd` over all splits of all seeds,
    `_split_sd` over the splits of one seed, and `_seed_sd` over the seeds' means. `verdict`
    judges the mean coverage.
    """
    pooled = pd.concat(per_seed)
    means = pooled.mean()
    spreads = {
        "sd": pooled.std(),
        "split_sd": pd.DataFrame([table.std() for table in per_seed]).mean(),
        "seed_sd": pd.DataFrame([table.mean() for table in per_seed]).std(),
    }
    summary = means.to_dict()
    for name, by_metric in spreads.items():
        summary |= by_metric.round(SPREAD_DECIMALS).add_suffix(f"_{name}").to_dict()
    summary["seeds"] = len(per_seed)
    is_counted = not np.isnan(means.get("ece", 0))  # ECE is known only where test rows have labels
    # Every split audits the same candidates, so more of them do not shrink the audit's error.
    splits = len(per_seed[0]) if is_counted else 1
    spread = means["coverage_noise"] if splits == 1 else spreads["split_sd"]["coverage"]
    spread = np.maximum(spread, means.get("verified_noise", 0))  # as in `mean_table`
    high = means.get("band_high", np.nan)
    seeds = len(per_seed)
    placed, _ = judge_mean(means["coverage"], 1 - alpha, high, spread, splits, seeds, is_counted)
    summary["verdict"] = str(placed)
    summary["undercovers"] = summary["verdict"] == "below"
    return summary


def shown_digits(metric: str) -> int:
    """The decimals that tables give a metric."""
    return 2 if metric.endswith("size") else 3


def summary_text(summary: dict[str, float] | pd.Series, metric: str) -> str:
    """A metric of `summarise` as "mean ± sd". It is empty where the metric is unknown."""
    mean = summary[metric]
    spread = summary[f"{metric}_sd"]
    digits = shown_digits(metric)
    if np.isnan(mean):
        return ""
    return f"{mean:.{digits}f} ± {spread:.{digits}f}" if spread > 0 else f"{mean:.{digits}f}"
