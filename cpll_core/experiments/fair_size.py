"""A set size that does not reward a sharp or a flat softmax, and differences between methods.

The fair size is the mean size of `lac` sets at the fitted temperature, under the smallest threshold
that covers 1 − α of the test rows. `lac` gives the smallest sets when probabilities are right.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import stdtrit

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import SetCurves
from cpll_core.conformal.sampling import OUTER_SHARE
from cpll_core.conformal.scores import Score, ScoredRows
from cpll_core.conformal.temperature import fit_temperature, tempered
from cpll_core.experiments.splits import Split
from cpll_core.seeding import stream

RESAMPLES = 200
MOST_RESAMPLED_ROWS = 20_000
NEGLIGIBLE = 0.01  # of the smaller size


def fair_size(split: Split, alpha: float) -> float:
    """The fair size on one split; NaN if no test row has a label."""
    if not split.labelled_test_rows:
        return np.nan
    temperature = fit_temperature(split.probs, split.candidates)
    scored = ScoredRows(split.test_probs, Score("lac"), 0, "test", temperature=temperature)
    return SetCurves(scored, split.partial_test_labels, keep_top=False).matched_size(alpha)


@lru_cache(maxsize=2)
def _weights(rows: int) -> np.ndarray:
    """How often each row is drawn in each resample. Sharing them pairs methods' errors."""
    draws = stream(0, "resampled images").integers(rows, size=(RESAMPLES, rows))
    return np.stack([np.bincount(drawn, minlength=rows) for drawn in draws]).astype(np.float32)


def resampled_sizes(split: Split, alpha: float) -> np.ndarray:
    """The fair size on each of 200 resamples of the rows that can test; NaN if none has a label."""
    outputs = split.outputs
    rows = np.sort(split.test_rows) if outputs.has_own_split else np.arange(len(outputs.labels))
    rows = rows[outputs.labels[rows] != UNKNOWN][:MOST_RESAMPLED_ROWS]
    if not len(rows):
        return np.full(RESAMPLES, np.nan)
    probs = tempered(outputs.probs[rows], fit_temperature(split.probs, split.candidates))
    truths = probs[np.arange(len(rows)), outputs.labels[rows]]
    weights = _weights(len(rows))
    ascending = np.argsort(truths)
    missed = np.cumsum(weights[:, ascending], axis=1)
    thresholds = truths[ascending][np.argmax(missed > alpha * len(rows) + 1e-6, axis=1)]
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


BySeed = Mapping[int, FairSizes]  # one method in one cell, by training seed


def mean_fair_size(seeds: BySeed) -> float:
    """The mean over splits and training seeds."""
    return float(np.mean([sizes.by_split.mean() for sizes in seeds.values()]))


@dataclass(frozen=True)
class Gap:
    """One method's fair size less another's, with its 95% interval."""

    mean: float
    low: float
    high: float
    negligible: float

    @property
    def outcome(self) -> str:
        """For the first method: "win", "loss", or "tie" if the gap is unsure or negligible."""
        if not (self.low > 0 or self.high < 0) or abs(self.mean) < self.negligible:
            return "tie"
        return "win" if self.mean < 0 else "loss"


def _seed_variance(first: BySeed, second: BySeed) -> tuple[float, int]:
    """Of the gap, from training, and its degrees of freedom. One seed shows none."""
    ours, theirs = (
        np.array([seeds[seed].by_split.mean() for seed in sorted(seeds)])
        for seeds in (first, second)
    )
    # A seed fixes the training candidates for every method, so the same seeds are paired.
    samples = [ours - theirs] if first.keys() == second.keys() else [ours, theirs]
    samples = [sample for sample in samples if len(sample) > 1]
    variance = sum(sample.var(ddof=1) / len(sample) for sample in samples)
    return float(variance), min((len(sample) - 1 for sample in samples), default=1)


def gap_between(first: BySeed, second: BySeed) -> Gap:
    """The paired interval over the test images, and over any several training seeds."""
    ours, theirs = (
        np.mean([sizes.by_resample for sizes in seeds.values()], axis=0)
        for seeds in (first, second)
    )
    of_images = float(np.var(ours - theirs, ddof=1))
    of_seeds, seed_freedom = _seed_variance(first, second)
    variance = of_images + of_seeds
    reach = 0.0
    if variance != 0:
        # Welch and Satterthwaite's degrees of freedom for a sum of two variances
        freedom = variance**2 / (of_images**2 / (RESAMPLES - 1) + of_seeds**2 / seed_freedom)
        reach = float(stdtrit(freedom, 1 - OUTER_SHARE) * np.sqrt(variance))
    sizes = (mean_fair_size(first), mean_fair_size(second))
    mean = sizes[0] - sizes[1]
    return Gap(mean, mean - reach, mean + reach, NEGLIGIBLE * min(sizes))
