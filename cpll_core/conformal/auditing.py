"""True-label coverage of any predictor, from candidate sets and any verified labels."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from math import hypot
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import UNKNOWN, as_probs
from cpll_core.conformal.assisted import assisted_interval, beliefs
from cpll_core.conformal.columns import column_names, in_class_order
from cpll_core.conformal.flips import FlipTest, flip_test
from cpll_core.conformal.label_lists import checked_candidates_and_labels
from cpll_core.conformal.metrics import hits
from cpll_core.conformal.miss_estimate import estimate_miss_rate, miss_rate_interval
from cpll_core.conformal.sampling import exact_interval, sample_warning
from cpll_core.errors import AssumptionWarning, CalibrationWarning, InputError

Z_95 = 1.96
FEWEST_TO_ASSIST = 50  # with fewer verified rows, the assisted interval is unreliable
MOST_HIDDEN = 0.05  # the share of full rows beyond which no estimate is worth giving
CANNOT_BE_KNOWN = "Coverage cannot be known from these candidates."
TRUTH_CONDITION = (
    "This holds only if the true label is always a candidate, which candidates alone cannot show."
)
NEXT_STEP = (
    "Verify about 100 random rows, and calibrate with their labels. "
    "`cpll verify` and the page Your data pick the rows."
)


class SetPredictor(Protocol):
    """Anything that turns probabilities into sets."""

    def predict(self, probs: ArrayLike) -> np.ndarray:
        """A rows × K mask, from rows × K probabilities."""


@dataclass(frozen=True)
class Audit:
    """What `audit` returns: an `estimate` of coverage, and its 95% interval from `low` to `high`.

    With `verified_rows`, they hold for any candidates, and `exact` is Clopper and Pearson's
    interval from those rows alone. With none they need the truth among the candidates and uniform
    false ones, and there is no estimate if every label is always a candidate. `bounds` needs only
    the first of those: it is how often a set holds all the candidates, and how often any.

    `flips` is the result of `check_uniform_flips`.

    `hidden` is the share of rows with every label as a candidate. Their misses cannot be seen,
    so without verified rows the interval allows for all of them to be hits, or all misses.
    """

    estimate: float | None
    low: float
    high: float
    flips: FlipTest
    bounds: tuple[float, float] = (0.0, 1.0)
    verified_rows: int = 0
    exact: tuple[float, float] | None = None
    hidden: float = 0.0

    def __repr__(self) -> str:
        if self.unknowable:
            return self.unknowable
        if self.estimate is None:
            return f"{CANNOT_BE_KNOWN} {NEXT_STEP}"
        found = f"Coverage is {self.estimate:.3f} (95% interval {self.low:.3f} to {self.high:.3f})"
        if self.verified_rows:
            return f"{found}, if the {self.verified_rows:,} verified rows are a random sample."
        return f"{found}, from candidates whose false labels look uniform. {TRUTH_CONDITION}"

    @property
    def uniform_flips_plausible(self) -> bool:
        """Whether the flip test passed. Passing is no proof."""
        return self.flips.plausible

    @property
    def unknowable(self) -> str | None:
        """If coverage cannot be estimated, sentences that say why and what is still known."""
        if self.verified_rows or can_be_audited(self.flips, self.hidden):
            return None
        if not self.flips.plausible:
            return f"{CANNOT_BE_KNOWN} {bounds_text(*self.bounds)} {NEXT_STEP}"
        return (
            f"{CANNOT_BE_KNOWN} In {self.hidden:.0%} of the rows every label is a candidate, which "
            "hides their misses. If the truth is always a candidate and the false ones are "
            f"uniform, coverage is between {self.low:.3f} and {self.high:.3f}. {NEXT_STEP}"
        )


def hidden_share(candidates: np.ndarray, drawn_uniformly: bool = False) -> float:
    """The share of rows that have every label as a candidate, so that their misses cannot be seen.

    If the candidates were drawn at one ε, such rows are like any other, and the share counts as 0.
    """
    return 0.0 if drawn_uniformly else float(candidates.all(axis=1).mean())


def can_be_audited(flips: FlipTest, hidden: float) -> bool:
    """Whether coverage can be estimated from candidates with this flip test and `hidden_share`."""
    return flips.plausible and hidden <= MOST_HIDDEN


def coverage_interval(
    sets: np.ndarray, candidates: np.ndarray, drawn_uniformly: bool = False
) -> tuple[float | None, float, float]:
    """The estimated coverage and its 95% interval, from two rows × K masks and no true label."""
    rate = estimate_miss_rate(sets, candidates)[0]
    if np.isnan(rate):
        return None, 0.0, 1.0
    fewest_misses, most_misses = miss_rate_interval(sets, candidates, Z_95)
    if hidden := hidden_share(candidates, drawn_uniformly):
        # Misses are those of the other rows plus those of the full ones. Each share has its own
        # interval, and the half-widths add in squares, as standard errors do.
        seen = float(np.clip(rate, fewest_misses, most_misses))
        of_full = sets[candidates.all(axis=1)]
        surely = int(np.sum(~of_full.any(axis=1)))
        possibly = int(np.sum(~of_full.all(axis=1)))
        rows = len(sets)
        below = surely / rows - exact_interval(surely, rows)[0]
        above = exact_interval(possibly, rows)[1] - possibly / rows
        others = 1 - hidden
        below = hypot(below, others * (seen - fewest_misses))
        above = hypot(above, others * (most_misses - seen))
        fewest_misses = max(others * seen + surely / rows - below, 0)
        most_misses = min(others * seen + possibly / rows + above, 1)
    low = 1 - most_misses
    high = 1 - fewest_misses
    return float(np.clip(1 - rate, low, high)), low, high


def bounds_text(low: float, high: float) -> str:
    """The result of `coverage_bounds` as a sentence."""
    return (
        f"If the truth is always a candidate, these rows' coverage is between {low:.3f} and "
        f"{high:.3f}."
    )


def coverage_bounds(sets: np.ndarray, candidates: np.ndarray) -> tuple[float, float]:
    """The shares of rows whose set holds all their candidates, and any. Both are rows × K."""
    holds_all = ~(candidates & ~sets).any(axis=1)
    return float(holds_all.mean()), float((candidates & sets).any(axis=1).mean())


def audit_sets(
    sets: np.ndarray,
    probs: np.ndarray,
    candidates: np.ndarray,
    labels: np.ndarray,
    flips: FlipTest,
    drawn_uniformly: bool = False,
    has_undecided: bool = False,
) -> Audit:
    """`audit` on checked arrays: three of rows × K, and a label or −1 for each row.

    If some checked rows got no label, the labels are no sample of all rows, so they count alone.
    """
    result = Audit(
        *coverage_interval(sets, candidates, drawn_uniformly),
        flips,
        coverage_bounds(sets, candidates),
        hidden=hidden_share(candidates, drawn_uniformly),
    )
    covered = hits(sets, labels)[labels != UNKNOWN]
    if not len(covered):
        return result
    estimate = float(covered.mean())
    low, high = exact = exact_interval(int(covered.sum()), len(covered))
    if FEWEST_TO_ASSIST <= len(covered) < len(labels) and not has_undecided:
        q = beliefs(probs, candidates, labels)
        estimate, low, high = assisted_interval(sets, q, labels, Z_95)
    verified = replace(result, verified_rows=len(covered), exact=exact)
    return replace(verified, estimate=estimate, low=low, high=high)


def audit(
    predictor: SetPredictor,
    probs: ArrayLike,
    candidates: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    drawn_uniformly: bool = False,
) -> Audit:
    """Estimate how often `predictor.predict(probs)` holds the true label.

    `probs`, `candidates` and `labels` are as in `calibrate`, and the labelled rows must be a random
    sample. Use rows that the predictor was not calibrated on, and a predictor
    that does not look at their candidates. Set `drawn_uniformly` if you drew all the candidates
    at one ε: rows with every label as a candidate are then known to be like any other.

    >>> from cpll_core import Predictor, Score
    >>> predictor = Predictor(0.3, alpha=0.1, score=Score("lac"), rule="cp-pll", classes=2)
    >>> audit(predictor, [[0.9, 0.1]] * 100, [[1, 1]] * 100, labels=[0] * 92 + [1] * 8)
    Coverage is 0.920 (95% interval 0.848 to 0.965), if the 100 verified rows are a random sample.
    """
    names = getattr(predictor, "class_names", None)
    # Our predictor returns sets in the order of its classes. Any other keeps the columns' order.
    ordered = in_class_order(probs, names) if hasattr(predictor, "class_names") else probs
    names = column_names(ordered) or names
    checked = as_probs(ordered)
    mask, known = checked_candidates_and_labels(candidates, labels, names, checked.shape)
    sets = np.asarray(predictor.predict(probs))
    if sets.shape != mask.shape or (sets.dtype != bool and not np.isin(sets, (0, 1)).all()):
        raise InputError(
            f"predict must return a 0/1 mask of shape {mask.shape}, not {sets.dtype} {sets.shape}."
        )
    flips = flip_test(np.argsort(checked, axis=1), mask)
    result = audit_sets(sets.astype(bool), checked, mask, known, flips, drawn_uniformly)
    if result.unknowable:
        cause = "" if flips.plausible else f" {flips.message}"
        warnings.warn(result.unknowable + cause, AssumptionWarning, stacklevel=2)
    if message := sample_warning(checked, mask, known):
        warnings.warn(message, CalibrationWarning, stacklevel=2)
    return result
