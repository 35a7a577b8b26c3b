"""The calibration rules. Each turns scored rows and their candidates into a threshold for any α.

Thresholds are given as tail masses, 1 − Q, for the reason that scores.py gives. "Eq. 5" is the
paper's conformal quantile: the ⌈(n + 1)(1 − α)⌉-th smallest of n scores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.assisted import CoverageCurve
from cpll_core.conformal.miss_estimate import MissCurve
from cpll_core.conformal.quantile import quantile_tails, spare_rows
from cpll_core.conformal.scores import ScoredRows
from cpll_core.seeding import stream

AUTO = "auto"
SAFE_MARGIN = 1.645  # standard errors: one-sided 95%
# With b verified rows, `assisted` aims at 1 − α + 0.25/b. The 0.25 was chosen by simulation.
ASSISTED_MARGIN = 0.25
MIX_WEIGHT = 0.5  # μ, the weight that `mu-mix` gives to the best candidate's score
# With one candidate per row, the estimating rules must equal Eq. 5 in spite of rounding errors.
ROUNDING_MARGIN = 1e-9


class Thresholds(Protocol):
    """A rule that was fitted to some rows. Each method gives a value for each α in a list."""

    rows: int  # the n of Eq. 5, which is the rarest class's n if each class has its own threshold

    def tails(self, alphas: list[float]) -> np.ndarray:
        """1 − Q: shape (alphas,), or alphas × K with one threshold per class."""

    def noise(self, alphas: list[float]) -> np.ndarray:
        """The standard deviation of true coverage from one calibration set to the next."""

    def ties(self, alphas: list[float]) -> np.ndarray:
        """How many further calibration scores equal the threshold."""


def _binomial_noise(alphas: list[float], rows: int) -> np.ndarray:
    levels = np.array(alphas)
    return np.sqrt(levels * (1 - levels) / max(rows, 1))


class OrderStatistic:
    """Eq. 5 on one calibration score per row."""

    def __init__(self, tail_masses: np.ndarray, confidence: float | None = None) -> None:
        self.confidence = confidence
        self.ascending = np.sort(tail_masses)
        self.rows = len(tail_masses)

    def tails(self, alphas: list[float]) -> np.ndarray:
        """1 − Q: shape (alphas,)."""
        return quantile_tails(self.ascending, alphas, self.confidence)

    def noise(self, alphas: list[float]) -> np.ndarray:
        """The binomial standard deviation: shape (alphas,)."""
        return _binomial_noise(alphas, self.rows)

    def ties(self, alphas: list[float]) -> np.ndarray:
        """Further scores equal to Q: shape (alphas,)."""
        tail_masses = self.tails(alphas)
        below = np.searchsorted(self.ascending, tail_masses, "left")
        return np.maximum(np.searchsorted(self.ascending, tail_masses, "right") - below - 1, 0)


class Pooled(OrderStatistic):
    """Eq. 5 on the scores of all candidates. A row's scores are dependent, so n counts rows."""

    def __init__(self, scored: ScoredRows, candidates: np.ndarray) -> None:
        super().__init__(scored.by_class[candidates])
        self.rows = scored.rows

    def tails(self, alphas: list[float]) -> np.ndarray:
        """1 − Q: shape (alphas,)."""
        return np.where(spare_rows(self.rows, alphas) < 0, -np.inf, super().tails(alphas))


class PerClass:
    """Eq. 5 within each class, by the n `labels`, which are −1 for a row that is not verified."""

    def __init__(
        self,
        scored: ScoredRows,
        candidates: np.ndarray,
        labels: np.ndarray,
        confidence: float | None = None,
    ) -> None:
        tail_masses = scored.of(labels)
        self.classes = [
            OrderStatistic(tail_masses[labels == k], confidence) for k in range(scored.classes)
        ]
        self.rows = min(statistic.rows for statistic in self.classes)

    def tails(self, alphas: list[float]) -> np.ndarray:
        """1 − Q: alphas × K."""
        return np.stack([statistic.tails(alphas) for statistic in self.classes], axis=1)

    def noise(self, alphas: list[float]) -> np.ndarray:
        """The binomial standard deviation over all classes' rows: shape (alphas,)."""
        return _binomial_noise(alphas, sum(statistic.rows for statistic in self.classes))

    def ties(self, alphas: list[float]) -> np.ndarray:
        """Further scores equal to their class's Q: shape (alphas,)."""
        return np.sum([statistic.ties(alphas) for statistic in self.classes], axis=0)


class Debiased:
    """The threshold at which the estimated miss rate R, plus `margin` standard errors, falls to α.

    The estimate is noisy, so it can cross α several times as the threshold rises. The first
    crossing would cover too little, and the last one too much. So the rule counts the k scores at
    which the estimate is too high, and takes the (k + 1)-th smallest score.
    """

    def __init__(self, curve: MissCurve, margin: float) -> None:
        self.curve = curve
        self.margin = margin
        self.rows = curve.rows

    @cached_property
    def _bound(self) -> np.ndarray:
        rate = self.curve.rate
        return rate + self.margin * self.curve.standard_error if self.margin else rate

    @cached_property
    def _sorted_bound(self) -> np.ndarray:
        return np.sort(self._bound)

    def tails(self, alphas: list[float]) -> np.ndarray:
        """1 − Q: shape (alphas,)."""
        if not self.rows:
            return np.full(len(alphas), -np.inf)
        spare = spare_rows(self.rows, alphas)
        allowed = spare / self.rows + ROUNDING_MARGIN
        total = len(self._bound)
        if len(alphas) == 1:  # one pass is cheaper than a sort
            too_high = np.array([np.count_nonzero(self._bound > allowed[0])])
        else:
            too_high = total - np.searchsorted(self._sorted_bound, allowed, side="right")
        found = -self.curve.sorted_scores.at(np.minimum(too_high, total - 1))
        return np.where((spare < 0) | (too_high == total), -np.inf, found)

    def noise(self, alphas: list[float]) -> np.ndarray:
        """R's standard error at each threshold: shape (alphas,)."""
        if not self.rows:
            return np.zeros(len(alphas))
        passed = self.curve.sorted_scores.count_up_to(-self.tails(alphas))
        if len(alphas) == 1:
            return np.array([self.curve.standard_error_after(passed[0])])
        return self.curve.standard_error[passed - 1]

    def ties(self, alphas: list[float]) -> np.ndarray:
        """Further scores equal to Q: shape (alphas,)."""
        return np.maximum(self.curve.sorted_scores.count_equal(-self.tails(alphas)) - 1, 0)


class Assisted:
    """The threshold at which the assisted estimate of coverage reaches 1 − α.

    It is found by counting scores, as in `Debiased`.
    """

    def __init__(self, curve: CoverageCurve) -> None:
        self.curve = curve
        self.rows = len(curve.known)

    def tails(self, alphas: list[float]) -> np.ndarray:
        """1 − Q: shape (alphas,)."""
        total = len(self._sorted_coverage)
        wanted = 1 - np.array(alphas) + ASSISTED_MARGIN / self.rows - ROUNDING_MARGIN
        too_low = np.searchsorted(self._sorted_coverage, wanted)
        found = -self.curve.scored.sorted_scores.at(np.minimum(too_low, total - 1))
        unbounded = (spare_rows(self.rows, alphas) < 0) | (too_low == total)
        return np.where(unbounded, -np.inf, found)

    @cached_property
    def _sorted_coverage(self) -> np.ndarray:
        return np.sort(self.curve.coverage)

    def noise(self, alphas: list[float]) -> np.ndarray:
        """The estimate's standard error at each threshold: shape (alphas,)."""
        return np.array([self.curve.standard_error(tail_mass) for tail_mass in self.tails(alphas)])

    def ties(self, alphas: list[float]) -> np.ndarray:
        """Further scores equal to Q: shape (alphas,)."""
        return np.maximum(self.curve.scored.sorted_scores.count_equal(-self.tails(alphas)) - 1, 0)


def calibration_labels(probs: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Each row's likeliest candidate, which is ŷ in the paper's Eq. 2."""
    return np.where(candidates, probs, -1).argmax(axis=1)


def _cp_pll(scored: ScoredRows, candidates: np.ndarray) -> Thresholds:
    return OrderStatistic(scored.of(calibration_labels(scored.probs, candidates)))


def _mean(scored: ScoredRows, candidates: np.ndarray) -> Thresholds:
    return OrderStatistic(np.mean(scored.by_class, axis=1, where=candidates))


def _of_least_likely(scored: ScoredRows, candidates: np.ndarray) -> np.ndarray:
    return scored.of(np.where(candidates, scored.probs, np.inf).argmin(axis=1))


def _worst_case(scored: ScoredRows, candidates: np.ndarray) -> Thresholds:
    return OrderStatistic(_of_least_likely(scored, candidates))


def _mu_mix(scored: ScoredRows, candidates: np.ndarray) -> Thresholds:
    best = scored.of(calibration_labels(scored.probs, candidates))
    worst = _of_least_likely(scored, candidates)
    return OrderStatistic(worst + MIX_WEIGHT * (best - worst))


def _monte_carlo(
    scored: ScoredRows, candidates: np.ndarray, votes: np.ndarray | None = None
) -> Thresholds:
    weights = candidates if votes is None else votes * candidates
    # Counted along each row's ranking, so that the order of the classes does not matter.
    running = np.take_along_axis(weights, scored.order, axis=1).cumsum(axis=1)
    voter = stream(scored.seed, "monte carlo").random(scored.rows) * running[:, -1]
    position = np.argmax(running > voter[:, None], axis=1)
    return OrderStatistic(scored.tails[np.arange(scored.rows), position])


def _debiased(scored: ScoredRows, candidates: np.ndarray) -> Thresholds:
    return Debiased(MissCurve(scored, candidates), margin=0)


def _debiased_safe(scored: ScoredRows, candidates: np.ndarray) -> Thresholds:
    return Debiased(MissCurve(scored, candidates), margin=SAFE_MARGIN)


def _verified(
    scored: ScoredRows, candidates: np.ndarray, labels: np.ndarray, confidence: float | None = None
) -> Thresholds:
    return OrderStatistic(scored.of(labels)[labels != UNKNOWN], confidence)


def _assisted(scored: ScoredRows, candidates: np.ndarray, labels: np.ndarray) -> Thresholds:
    return Assisted(CoverageCurve(scored, candidates, labels))


@dataclass(frozen=True)
class Rule:
    """An entry of `RULES`. `fit` takes n scored rows and their n × K candidate mask.

    If `uses_labels` is set, `fit` also takes the keyword `labels`, with −1 for a row that is not
    verified. `takes_confidence` and `uses_votes` likewise add `confidence` and the n × K `votes`.
    The rule "auto" has no `fit`, because it uses that of another rule.
    """

    fit: Callable[..., Thresholds] | None
    summary: str
    assumes_uniform_flips: bool = False
    uses_labels: bool = False
    takes_confidence: bool = False
    allows_per_class: bool = False
    uses_votes: bool = False
    reads_candidates: bool = True
    is_rare: bool = False  # whether short lists of rules leave it out
    promises_truth: bool = False  # whether it promises 1 − α for the true label, on its conditions
    promise: str = "Nothing about the true label."
    shortfall: str = "its scores can be lower than the true labels'."  # why it may undercover

    @property
    def is_automatic(self) -> bool:
        """Whether it chooses among the other rules."""
        return self.fit is None

    @property
    def accepts_labels(self) -> bool:
        """Whether verified labels can change its threshold."""
        return self.uses_labels or self.is_automatic

    @property
    def holds_for_any_candidates(self) -> bool:
        """Whether it promises 1 − α however the false candidates came about."""
        return self.promises_truth and not self.assumes_uniform_flips

    @property
    def description(self) -> str:
        """The summary, and what the rule needs."""
        if self.is_automatic:
            return self.summary
        if self.uses_labels:
            return f"{self.summary} Needs a random sample of verified labels, and nothing else."
        uniform = ", and uniform false ones" if self.assumes_uniform_flips else ""
        return f"{self.summary} Needs the truth among the candidates{uniform}."


ESTIMATE_SHORTFALL = "this rule only estimates the miss rate, so it can be unlucky."
SAMPLE_SHORTFALL = "the verified rows may be an unlucky draw. More of them would reduce that risk."

RULES = {
    AUTO: Rule(
        None,
        "Use verified labels if there are enough, else debiased if the false candidates look "
        "uniform, else worst-case.",
        takes_confidence=True,
        allows_per_class=True,
        promises_truth=True,
        promise="About 1 − α or more on average, on the conditions of the rule that it takes. "
        "That depends on α, and `promise_at(alpha)` gives them.",
    ),
    "cp-pll": Rule(
        _cp_pll,
        "The paper's rule: score each row's likeliest candidate.",
        promise="1 − α, less the share of rows whose likeliest candidate is not the true label.",
        shortfall="calibration trusts the likeliest candidate, and where that is a false label it "
        "scores better than the true one, so the threshold comes out too low.",
    ),
    "mean": Rule(
        _mean,
        "Average the candidates' scores (Javanmardi et al. 2023).",
        is_rare=True,
        shortfall="the candidates' mean score can be lower than the true label's.",
    ),
    "worst-case": Rule(
        _worst_case,
        "Score the least likely candidate: safe, but with huge sets.",
        promises_truth=True,
        promise="At least 1 − α on average.",
        shortfall="this split is unlucky, or the truth is not always a candidate.",
    ),
    "debiased": Rule(
        _debiased,
        "Estimate the true miss rate, and bring it down to α.",
        assumes_uniform_flips=True,
        promises_truth=True,
        promise="About 1 − α on average, with false candidates that are uniform.",
        shortfall=ESTIMATE_SHORTFALL,
    ),
    "debiased-safe": Rule(
        _debiased_safe,
        "Debiased, with a margin for its own noise.",
        assumes_uniform_flips=True,
        promises_truth=True,
        promise="1 − α in about 95% of calibrations, with false candidates that are uniform.",
        shortfall=ESTIMATE_SHORTFALL,
    ),
    "verified": Rule(
        _verified,
        "Ordinary conformal prediction on the verified rows.",
        uses_labels=True,
        takes_confidence=True,
        allows_per_class=True,
        reads_candidates=False,
        promises_truth=True,
        promise="At least 1 − α on average.",
        shortfall=SAMPLE_SHORTFALL,
    ),
    "assisted": Rule(
        _assisted,
        "Use the verified rows, and all rows' candidates to reduce the noise.",
        uses_labels=True,
        promises_truth=True,
        promise="About 1 − α on average.",
        shortfall=SAMPLE_SHORTFALL,
    ),
    "mu-mix": Rule(
        _mu_mix,
        "Halfway between the best and the worst candidate's scores (Javanmardi et al. 2023).",
        is_rare=True,
        shortfall="the midpoint of the candidates' scores can be lower than the true label's.",
    ),
    "all": Rule(
        Pooled,
        "Pool every candidate's score (Javanmardi et al. 2023).",
        is_rare=True,
        shortfall="false candidates with high probabilities lower the threshold.",
    ),
    "monte-carlo": Rule(
        _monte_carlo,
        "Draw one candidate per row, by its share of any votes (Stutz et al. 2023).",
        uses_votes=True,
        is_rare=True,
        promise="1 − α for a candidate drawn in that way, and nothing about the true label.",
        shortfall="it covers a randomly drawn candidate, which can score better than the truth.",
    ),
}


def rules_that(ability: str) -> list[str]:
    """The names of the rules whose record has this field or property set."""
    return [name for name, rule in RULES.items() if getattr(rule, ability)]
