"""Means and spreads over splits and training seeds: the figures of every table of results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.experiments.evaluation import Setup, repeat
from cpll_core.experiments.fair_size import FairSizes, fair_size, resampled_sizes
from cpll_core.experiments.verdict import noise_of_mean, verdict
from cpll_core.runs.catalog import Catalog, RunEntry
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.run import CANDIDATE_KINDS

SPLITS = 10
SPREAD_DECIMALS = 12  # the spread of equal numbers is rounding error, and should read 0


def split_setups(outputs: Outputs, setup: Setup, splits: int = SPLITS) -> list[Setup]:
    """The setup under each split's seed. Data with its own split and candidates has just one."""
    return [replace(setup, seed=setup.seed + i) for i in range(_split_count(outputs, splits))]


def _split_count(outputs: Outputs, splits: int) -> int:
    return min(splits, 1) if outputs.has_own_split else splits


def mean_table(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """`Trial.table` as means over splits, judged as such. `tail_mass` stays the first split's.

    `coverage_sd` is one split's standard deviation: measured, or estimated if there is one table.
    """
    first = tables[0]
    if len(tables) == 1:
        return first.assign(coverage_sd=first["noise"])
    metrics = ("coverage", "mean_size", "empty_rate", "singleton_rate")
    by_split = {metric: np.array([table[metric] for table in tables]) for metric in metrics}
    means = {metric: values.mean(axis=0) for metric, values in by_split.items()}
    spread = by_split["coverage"].std(axis=0, ddof=1)
    noise = noise_of_mean(spread, len(tables))
    placed = verdict(means["coverage"], first["low"], first["high"], noise)
    return first.assign(**means, noise=noise, verdict=placed, coverage_sd=spread)


def fair_sizes(outputs: Outputs, alpha: float, setup: Setup, splits: int = SPLITS) -> FairSizes:
    """The `fair_size` column of `over_splits`, with the resamples that its intervals need."""
    setups = split_setups(outputs, setup, splits)
    by_split = [fair_size(one.split(outputs), alpha) for one in setups]
    return FairSizes(np.array(by_split), resampled_sizes(setup.split(outputs), alpha))


def over_splits(outputs: Outputs, alpha: float, setup: Setup, splits: int = SPLITS) -> pd.DataFrame:
    """`repeat`, but with one row for data that brings its own split and candidates."""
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
    splits = len(per_seed[0])
    if splits == 1:  # the split came with the data, and each seed has its own
        noise = means["coverage_noise"] / np.sqrt(len(per_seed))
    else:  # the seeds share their splits, so more of them do not shrink the noise
        noise = noise_of_mean(spreads["split_sd"]["coverage"], splits)
    summary = means.to_dict()
    for name, spread in spreads.items():
        summary |= spread.round(SPREAD_DECIMALS).add_suffix(f"_{name}").to_dict()
    summary["seeds"] = len(per_seed)
    high = means.get("band_high", np.nan)
    summary["verdict"] = str(verdict(means["coverage"], 1 - alpha, high, noise))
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


def cell_order(entry: RunEntry) -> tuple[object, ...]:
    """A key that sorts entries by their cell, with uniform candidates first."""
    kind = list(CANDIDATE_KINDS).index(entry.candidates)
    return entry.dataset, entry.profile, kind, entry.rho, entry.epsilon or 0


def seed_groups(catalog: Catalog) -> Iterator[list[RunEntry]]:
    """The catalogue's runs, cell by cell, with each method's training seeds together."""
    for entry in sorted(catalog.entries, key=cell_order):
        if (seeds := catalog.seeds_of(entry))[0] == entry:
            yield seeds
