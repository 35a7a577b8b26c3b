"""A run's fair sizes over splits and resampled images, and the gap between two methods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import stdtrit

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import matched_threshold
from cpll_core.conformal.sampling import OUTER_SHARE
from cpll_core.runs.outputs import Outputs
from cpll_core.seeding import stream
from cpll_core.trials.evaluation import Setup
from cpll_core.trials.fair_size import fair_probs, fair_size
from cpll_core.trials.splits import Split
from cpll_core.trials.summaries import SPLITS, split_setups

RESAMPLES = 200
MOST_RESAMPLED_ROWS = 20_000
NEGLIGIBLE = 0.01  # of the smaller size


@lru_cache(maxsize=2)
def _weights(rows: int) -> np.ndarray:
    """How often each row is drawn in each resample. All methods share them, which pairs them."""
    draws = stream(0, "resampled images").integers(rows, size=(RESAMPLES, rows))
    return np.stack([np.bincount(drawn, minlength=rows) for drawn in draws]).astype(np.float32)


def resampled_sizes(split: Split, alpha: float, offsets: bool = False) -> np.ndarray:
    """The fair size on each of 200 resamples of the rows that can test; NaN if none has a label."""
    outputs = split.outputs
    rows = np.sort(split.test_rows) if outputs.has_own_split else np.arange(len(outputs.labels))
    rows = rows[outputs.labels[rows] != UNKNOWN][:MOST_RESAMPLED_ROWS]
    if not len(rows):
        return np.full(RESAMPLES, np.nan)
    probs = fair_probs(split, rows, offsets)
    truths = probs[np.arange(len(rows)), outputs.labels[rows]]
    weights = _weights(len(rows))
    thresholds = matched_threshold(truths, alpha, weights)
    # Only the few labels between the lowest and the highest threshold differ between resamples.
    always = np.count_nonzero(probs >= thresholds.max(), axis=1)
    row, label = np.nonzero((probs >= thresholds.min()) & (probs < thresholds.max()))
    near = probs[row, label]
    sometimes = [drawn[row] @ (near >= t) for drawn, t in zip(weights, thresholds, strict=True)]
    return (weights @ always + sometimes) / len(rows)


@dataclass(frozen=True, eq=False)
class FairSizes:
    """One run's fair size on each split, and on each resample of the test images."""

    by_split: np.ndarray
    by_resample: np.ndarray


def fair_sizes(
    outputs: Outputs, alpha: float, setup: Setup, splits: int = SPLITS, offsets: bool = False
) -> FairSizes:
    """The `fair_size` column of `over_splits`, with the resamples that its intervals need."""
    setups = split_setups(outputs, setup, splits)
    by_split = [fair_size(one.split(outputs), alpha, offsets) for one in setups]
    return FairSizes(np.array(by_split), resampled_sizes(setup.split(outputs), alpha, offsets))


BySeed = Mapping[int, FairSizes]  # one method in one cell, by training seed


def mean_fair_size(seeds: BySeed) -> float:
    """The mean over splits and training seeds."""
    return float(np.mean([sizes.by_split.mean() for sizes in seeds.values()]))


@dataclass(frozen=True)
class Gap:
    """One method's size minus another's, with its interval. Every tie is decided here."""

    mean: float
    low: float
    high: float
    negligible: float

    @property
    def outcome(self) -> str:
        """For the first method: "win", "loss", or "tie" if the gap is uncertain or negligible."""
        if not (self.low > 0 or self.high < 0) or abs(self.mean) < self.negligible:
            return "tie"
        return "win" if self.mean < 0 else "loss"


def _seed_variance(first: BySeed, second: BySeed) -> tuple[float, int]:
    """The variance of the gap over training seeds, and its degrees of freedom."""
    ours, theirs = (
        np.array([seeds[seed].by_split.mean() for seed in sorted(seeds)])
        for seeds in (first, second)
    )
    # A seed fixes the training candidates for every method, so the same seeds are paired.
    samples = [ours - theirs] if first.keys() == second.keys() else [ours, theirs]
    samples = [sample for sample in samples if len(sample) > 1]
    variance = sum(sample.var(ddof=1) / len(sample) for sample in samples)
    return float(variance), min((len(sample) - 1 for sample in samples), default=1)


def seed_spread(groups: Iterable[BySeed]) -> float:
    """The pooled standard deviation of log fair size over training seeds; 0 if none has two."""
    logs = [np.log([sizes.by_split.mean() for sizes in seeds.values()]) for seeds in groups]
    freedom = sum(len(sample) - 1 for sample in logs)
    return float(np.sqrt(sum(sample.var() * len(sample) for sample in logs) / max(freedom, 1)))


def gap_between(first: BySeed, second: BySeed, seed_noise: float = 0) -> Gap:
    """The paired interval over the test images and the training seeds.

    The spread of a method with one seed cannot be measured. It is taken to be `seed_noise`, as a
    share of the size, or the other method's spread if that is wider.
    """
    ours, theirs = (
        np.mean([sizes.by_resample for sizes in seeds.values()], axis=0)
        for seeds in (first, second)
    )
    single_seeded = [mean_fair_size(seeds) for seeds in (first, second) if len(seeds) == 1]
    noise = max(seed_noise, seed_spread([first, second])) if len(single_seeded) == 1 else seed_noise
    of_images = float(np.var(ours - theirs, ddof=1) + noise**2 * np.square(single_seeded).sum())
    of_seeds, seed_freedom = _seed_variance(first, second)
    variance = of_images + of_seeds
    margin = 0.0
    if variance != 0:
        # Welch and Satterthwaite's degrees of freedom for a sum of two variances
        freedom = variance**2 / (of_images**2 / (RESAMPLES - 1) + of_seeds**2 / seed_freedom)
        margin = float(stdtrit(freedom, 1 - OUTER_SHARE) * np.sqrt(variance))
    sizes = (mean_fair_size(first), mean_fair_size(second))
    mean = sizes[0] - sizes[1]
    return Gap(mean, mean - margin, mean + margin, NEGLIGIBLE * min(sizes))
