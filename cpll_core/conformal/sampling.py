"""Verified rows as a sample: how many are needed, and whether they look random."""

from bisect import bisect_left

import numpy as np
from scipy.special import betaincinv

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.quantile import conformal_rank, rows_needed
from cpll_core.errors import InputError

OUTER_SHARE = 0.025  # on each side of a 95% range
MOST_LABELS = 10**7
RANDOMNESS_LEVEL = 0.01
FEWEST_TO_COMPARE = 5
USUAL_LABELS = 100


def exact_interval(hits: int, rows: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a share."""
    low = betaincinv(hits, rows - hits + 1, OUTER_SHARE) if hits else 0
    high = betaincinv(hits + 1, rows - hits, 1 - OUTER_SHARE) if hits < rows else 1
    return float(low), float(high)


def coverage_range(
    labels: int, alpha: float = 0.1, confidence: float | None = None
) -> tuple[float, float]:
    """Where the true coverage of the rule `verified` lies in 95% of draws of that many labels.

    Without tied scores, its law is Beta(r, labels + 1 − r) for any model and any candidates.
    `labels` is their number, and `alpha` and `confidence` are as in `calibrate`.

    >>> [round(end, 3) for end in coverage_range(100, alpha=0.1)]
    [0.836, 0.951]
    """
    rank = conformal_rank(labels, alpha, confidence)
    if rank > labels:
        return 1.0, 1.0
    low, high = betaincinv(rank, labels + 1 - rank, [OUTER_SHARE, 1 - OUTER_SHARE])
    return float(low), float(high)


def labels_needed(precision: float, alpha: float = 0.1) -> int:
    """About how many verified labels make `coverage_range` at `alpha` as narrow as ± `precision`.

    >>> labels_needed(0.05)
    127
    """
    if not 0.001 <= precision < 1:
        raise InputError(f"The precision is a share from 0.001 to 1, like 0.03, not {precision}.")
    counts = range(rows_needed(alpha), MOST_LABELS)

    def is_enough(labels: int) -> bool:
        low, high = coverage_range(labels, alpha)
        return high - low <= 2 * precision

    return counts[bisect_left(counts, True, key=is_enough, hi=len(counts) - 1)]


def labels_to_ask_for(alpha: float) -> int:
    """How many labels to advise: 100, or twice the minimum for α if that is more."""
    return max(USUAL_LABELS, 2 * (rows_needed(alpha) + 1))


def sample_warning(
    probs: np.ndarray,
    candidates: np.ndarray,
    labels: np.ndarray,
    undecided: np.ndarray | bool = False,
) -> str | None:
    """A message if the rows whose label is not −1 differ from the others more than by chance.

    `probs` and `candidates` are rows × K. Passing is no proof that the rows were drawn at random.
    Rows that are `undecided` were checked and got no label, so they belong to the sample too.
    """
    known = (labels != UNKNOWN) | undecided
    if min(known.sum(), (~known).sum()) < FEWEST_TO_COMPARE:
        return None
    from scipy.stats import mannwhitneyu  # slow to import, and seldom needed

    traits = {
        "the model's confidence": probs.max(axis=1),
        "their number of candidates": candidates.sum(axis=1),
        "the probability on their candidates": np.sum(probs, axis=1, where=candidates),
    }
    p_values = {
        name: mannwhitneyu(values[known], values[~known], method="asymptotic").pvalue
        for name, values in traits.items()
    }
    p_values["their top labels"] = _class_shares_p(probs, known)
    unusual = [name for name, p in p_values.items() if p < RANDOMNESS_LEVEL / len(p_values)]
    if not unusual:
        return None
    return (
        f"The {known.sum():,} labelled rows do not look like a random sample: they differ from the "
        f"others in {' and in '.join(unusual)}. Their labels describe only rows like "
        "them. Let `cpll verify` pick the rows."
    )


def _class_shares_p(probs: np.ndarray, known: np.ndarray) -> float:
    """Is some top label too common among the known rows? Exact, with Bonferroni's correction."""
    from scipy.stats import hypergeom

    top = probs.argmax(axis=1)
    overall = np.bincount(top)
    sampled = np.bincount(top[known], minlength=len(overall))
    return float(len(overall) * hypergeom.sf(sampled - 1, len(top), overall, known.sum()).min())
