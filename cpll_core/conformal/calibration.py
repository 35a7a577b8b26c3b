"""Calibration from candidate sets: score once, then answer any α."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.checks import (
    UNKNOWN,
    as_candidates,
    as_partial_labels,
    as_probs,
    as_votes,
    check_alpha,
    check_confidence,
    choose,
)
from cpll_core.conformal import cautions
from cpll_core.conformal.auditing import NEXT_STEP, TRUTH_CONDITION, Z_95, hidden_share
from cpll_core.conformal.columns import column_names, in_class_order
from cpll_core.conformal.draws import Ids
from cpll_core.conformal.flips import FlipTest, flip_test
from cpll_core.conformal.metrics import SetCurves
from cpll_core.conformal.predictor import Predictor
from cpll_core.conformal.quantile import rows_needed
from cpll_core.conformal.reprs import call_text, rounded
from cpll_core.conformal.rules import (
    RULES,
    OrderStatistic,
    PerClass,
    Thresholds,
    calibration_labels,
)
from cpll_core.conformal.sampling import coverage_range, sample_warning
from cpll_core.conformal.scores import Score, ScoredRows, score_calibration_rows
from cpll_core.conformal.temperature import Temperature
from cpll_core.errors import CalibrationWarning, InputError

COMMON_TIES = 0.02  # share of the rows
NOISY_ESTIMATE = 0.25  # standard error, as a share of α
MUCH_HIDDEN = 0.1  # rows with every label as a candidate, as a share of α
PLAIN_PROMISE = "At least 1 − α on average, since every row has one candidate."
FITTED_OFFSETS = "With offsets fitted on the same rows, that is measured and not proved."


class Calibration:
    """Scored calibration rows, ready for any α.

    `probs` and `candidates` are n × K. `probs` may also be another calibration's `scored`, which is
    then not scored again. `drawn_uniformly` vouches that the candidates were drawn at one ε.
    `score`, `rule`, `keep_top`, `class_conditional`, `seed`, `labels`, `confidence`, `ids`,
    `temperature`, `offsets` and `votes` are as in `calibrate`.

    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.4, 0.6]]
    >>> calibration = Calibration(probs, [[1, 0], [1, 1], [0, 1], [1, 0]], "lac")
    >>> calibration
    Calibration(rows=4, classes=2, score='lac', rule='cp-pll')
    >>> calibration.tail_masses([0.2, 0.4])
    array([0.4, 0.7])
    """

    def __init__(
        self,
        probs: ArrayLike | ScoredRows,
        candidates: ArrayLike,
        score: str | Score = "aps",
        rule: str = "cp-pll",
        *,
        keep_top: bool = False,
        class_conditional: bool = False,
        seed: int = 0,
        labels: ArrayLike | None = None,
        confidence: float | None = None,
        ids: Ids = None,
        temperature: Temperature = None,
        offsets: bool = False,
        votes: ArrayLike | None = None,
        drawn_uniformly: bool = False,
    ) -> None:
        self._rule = choose("rule", rule, RULES)
        self.rule = rule.strip().lower()
        self.keep_top = bool(keep_top)
        self.class_conditional = class_conditional
        if class_conditional and not self._rule.allows_per_class:
            allowed = [f"'{name}'" for name, record in RULES.items() if record.allows_per_class]
            raise InputError(
                "Class-conditional calibration needs one label per row, which only the rules "
                f"{' and '.join(allowed)} pick; '{self.rule}' does not."
            )
        self.confidence = check_confidence(confidence)
        self.class_names = column_names(probs)
        candidates = in_class_order(candidates, self.class_names)
        if not isinstance(probs, ScoredRows):
            fitting = (temperature, offsets)
            probs = score_calibration_rows(probs, candidates, score, seed, ids, *fitting)
        self.scored: ScoredRows = probs
        shape = self.scored.probs.shape
        self.candidates = as_candidates(candidates, shape)
        self.drawn_uniformly = drawn_uniformly
        self.votes = None
        if votes is not None and self._rule.uses_votes:
            self.votes = as_votes(in_class_order(votes, self.class_names), self.candidates)
        self.verified_labels = as_partial_labels(labels, *shape)
        self.verified_rows = int(np.sum(self.verified_labels != UNKNOWN))
        self.thresholds = self._fit()

    def __repr__(self) -> str:
        shown = {
            "rows": self.scored.rows,
            "classes": self.scored.classes,
            "score": self.scored.score.brief,
            "rule": self.rule,
            "verified_rows": self.verified_rows or None,
            "class_conditional": self.class_conditional,
            "keep_top": self.keep_top,
            "confidence": self.confidence,
            "temperature": rounded(self.scored.temperature),
            "offsets": self.scored.offsets is not None,
        }
        return call_text("Calibration", shown)

    def _fit(self) -> Thresholds:
        options: dict[str, Any] = {} if self.votes is None else {"votes": self.votes}
        fit = PerClass if self.class_conditional else self._rule.fit
        if self.confidence is not None:
            if not self._rule.takes_confidence:
                raise InputError(f"A confidence needs the rule 'verified', not '{self.rule}'.")
            options["confidence"] = self.confidence
        if self._rule.uses_labels:
            if not self.verified_rows:
                raise InputError(
                    f"The rule '{self.rule}' needs true labels for some calibration rows, and none "
                    f"has one. {NEXT_STEP}"
                )
            return fit(self.scored, self.candidates, self.verified_labels, **options)
        return fit(self.scored, self.candidates, **options)

    @cached_property
    def labels(self) -> np.ndarray:
        """ŷ of Eq. 2."""
        return calibration_labels(self.scored.probs, self.candidates)

    @cached_property
    def flips(self) -> FlipTest:
        """The flip test on the calibration rows."""
        return flip_test(self.scored.order, self.candidates)

    def tail_masses(self, alphas: Iterable[float]) -> np.ndarray:
        """1 − Q for each α (alphas × K if class-conditional), without warnings."""
        return self.thresholds.tails([check_alpha(alpha) for alpha in alphas])

    def predictor(self, alpha: float = 0.1) -> Predictor:
        """The predictor at α, without warnings: `cautions` lists them."""
        tail_mass = self.tail_masses([alpha])[0]
        scored = self.scored
        return Predictor(
            tail_mass=tail_mass if tail_mass.ndim else float(tail_mass),
            alpha=check_alpha(alpha),
            score=scored.score,
            rule=self.rule,
            classes=scored.classes,
            keep_top=self.keep_top,
            seed=scored.seed,
            class_names=self.class_names,
            confidence=self.confidence,
            temperature=scored.temperature,
            offsets=scored.offsets,
        )

    @cached_property
    def sample_warning(self) -> str | None:
        """A message if the rule uses verified rows, and they look like no random sample."""
        if not self._rule.uses_labels:
            return None
        return sample_warning(self.scored.probs, self.candidates, self.verified_labels)

    @cached_property
    def is_ambiguous(self) -> bool:
        """Whether some row has several candidates. If none has, their labels are taken as true."""
        return bool(np.count_nonzero(self.candidates) > self.scored.rows)

    @property
    def promise(self) -> str:
        """What the true label's coverage is promised to be, and on what condition."""
        promise = (
            self._rule.promise if self.is_ambiguous or self._rule.uses_labels else PLAIN_PROMISE
        )
        if self.confidence is not None:
            promise = f"At least 1 − α in {100 * self.confidence:g}% of calibrations."
        if self.scored.offsets is not None and self._rule.promises_truth:
            promise = f"{promise} {FITTED_OFFSETS}"
        if not self._rule.uses_labels:
            return f"{promise} {TRUTH_CONDITION}"
        if self.class_conditional:
            return f"{promise} This holds for each class, if its verified rows are a random sample."
        return f"{promise} This holds only if the verified rows are a random sample."

    def expected_range(self, alpha: float) -> tuple[float, float] | None:
        """Where true coverage lies in about 95% of draws of the verified rows.

        There is none without them, after a `sample_warning`, or with a threshold per class.
        """
        if not self._rule.uses_labels or self.class_conditional or self.sample_warning:
            return None
        is_exact = isinstance(self.thresholds, OrderStatistic)
        if is_exact or np.isinf(self.tail_masses([alpha])[0]):
            return coverage_range(self.thresholds.rows, alpha, self.confidence)
        reach = Z_95 * float(self.thresholds.noise([alpha])[0])
        return max(1 - alpha - reach, 0), min(1 - alpha + reach, 1)

    def cautions(self, alphas: Iterable[float]) -> list[list[str]]:
        """For each α, the reasons to expect less than usual, apart from the flip test."""
        levels = [check_alpha(alpha) for alpha in alphas]
        estimated = self._rule.assumes_uniform_flips and self.is_ambiguous
        noise = self.thresholds.noise(levels) if estimated else np.zeros(len(levels))
        return list(map(self._cautions_at, levels, self.thresholds.ties(levels), noise))

    def _cautions_at(self, alpha: float, ties: int, noise: float) -> list[str]:
        found = []
        if self.class_conditional and not self._rule.uses_labels and self.is_ambiguous:
            found.append(cautions.NO_PROMISE_PER_CLASS)
        if self.thresholds.rows < rows_needed(alpha, self.confidence):
            return [self._too_few_rows(alpha), *found]
        if self._hidden > MUCH_HIDDEN * alpha:
            found.append(cautions.hidden_rows(self._hidden, alpha))
        if ties > COMMON_TIES * self.scored.rows:
            found.append(cautions.tied_scores(ties))
        if noise > NOISY_ESTIMATE * alpha:
            found.append(cautions.noisy_estimate(noise, alpha))
        return found

    @cached_property
    def _hidden(self) -> float:
        """The share of rows whose misses the rule cannot see."""
        if not self._rule.assumes_uniform_flips:
            return 0.0
        return hidden_share(self.candidates, self.drawn_uniformly)

    def _too_few_rows(self, alpha: float) -> str:
        kind = "verified" if self._rule.uses_labels else "calibration"
        if isinstance(self.thresholds, PerClass):
            counts = [statistic.rows for statistic in self.thresholds.classes]
            return cautions.too_few_per_class(alpha, self.confidence, kind, counts)
        rows = self.thresholds.rows
        full = 0 if self._rule.uses_labels else self.scored.rows - rows
        return cautions.too_few_rows(alpha, self.confidence, kind, rows, full)

    def warn(self, alpha: float) -> None:
        """Issue the `cautions` at α as warnings, and test what the rule relies on."""
        for caution in self.cautions([alpha])[0]:
            warnings.warn(caution, CalibrationWarning, stacklevel=3)
        if self._rule.assumes_uniform_flips:
            self.flips.warn()
        if self.sample_warning:
            warnings.warn(self.sample_warning, CalibrationWarning, stacklevel=3)

    def curves(
        self, test_probs: ArrayLike, test_labels: ArrayLike | None, ids: Ids = None
    ) -> SetCurves:
        """Score test rows once, ready to be measured at any threshold."""
        probs = as_probs(in_class_order(test_probs, self.class_names))
        scored = self.scored
        if probs.shape[1] != scored.classes:
            raise InputError(
                f"Calibration rows have {scored.classes} classes, test rows {probs.shape[1]}."
            )
        labels = as_partial_labels(test_labels, *probs.shape)
        return SetCurves(scored.alike(probs, ids), labels, self.keep_top)


def calibrate(
    probs: ArrayLike,
    candidates: ArrayLike,
    alpha: float = 0.1,
    score: str | Score = "aps",
    rule: str = "cp-pll",
    *,
    keep_top: bool = False,
    class_conditional: bool = False,
    seed: int = 0,
    labels: ArrayLike | None = None,
    confidence: float | None = None,
    ids: Ids = None,
    temperature: Temperature = None,
    offsets: bool = False,
    votes: ArrayLike | None = None,
) -> Predictor:
    """Calibrate prediction sets at error rate α. The defaults are the paper's procedure.

    `probs` is n × K, from a model that was not trained on these rows, and `candidates` is an
    n × K mask. DataFrames are matched by column name. `keep_top` adds the likeliest label to every
    set, and `class_conditional` takes one threshold per class. `seed` and the n `ids` fix the draws
    of the randomized scores. `temperature` divides the logits by a number, or by a "fitted" one.
    `offsets` also fits a number to add to each class's logit, for a model that favours some;
    the temperature is then fitted too, unless it is a number. `votes` is n × K counts, by which the
    rule "monte-carlo" draws a candidate.

    The rules `verified` and `assisted` need `labels`: a class index for a random sample of the
    rows, and −1 for the others. With `confidence`, `verified` reaches 1 − α with that probability.
    With `class_conditional`, it promises 1 − α for each class, which no other rule does.

    `score` names one of `Score`. `rule` is the paper's "cp-pll", "debiased" for uniform false
    candidates, "verified" or "assisted" for any, or another that docs/guarantees.md lists.

    >>> probs = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.3, 0.5], [0.5, 0.4, 0.1]]
    >>> candidates = [[1, 1, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]]
    >>> predictor = calibrate(probs, candidates, alpha=0.2, score="lac")
    >>> predictor
    Predictor(alpha=0.2, score='lac', rule='cp-pll', classes=3, tail_mass=0.4)
    >>> predictor.predict([[0.45, 0.45, 0.1], [0.1, 0.1, 0.8]]).astype(int)
    array([[1, 1, 0],
           [0, 0, 1]])
    """
    calibration = Calibration(
        probs,
        candidates,
        score,
        rule,
        keep_top=keep_top,
        class_conditional=class_conditional,
        seed=seed,
        labels=labels,
        confidence=confidence,
        ids=ids,
        temperature=temperature,
        offsets=offsets,
        votes=votes,
    )
    calibration.warn(alpha)
    return calibration.predictor(alpha)


def sweep(
    probs: ArrayLike,
    candidates: ArrayLike,
    test_probs: ArrayLike,
    test_labels: ArrayLike,
    alphas: Iterable[float] = (0.1, 0.2, 0.3, 0.4, 0.5),
    score: str | Score = "aps",
    rule: str = "cp-pll",
    *,
    keep_top: bool = False,
    class_conditional: bool = False,
    seed: int = 0,
    labels: ArrayLike | None = None,
    confidence: float | None = None,
    temperature: Temperature = None,
    offsets: bool = False,
    votes: ArrayLike | None = None,
) -> pd.DataFrame:
    """One row per α: threshold, coverage, mean_size, empty_rate, singleton_rate and tail_mass.

    `probs` and `candidates` are n × K. `test_probs` is rows × K, and `test_labels` has a class
    index, or −1, per row. `alphas` lists the error rates. `score`, `rule`, `keep_top`,
    `class_conditional`, `seed`, `labels`, `confidence`, `temperature`, `offsets` and `votes` are as
    in `calibrate`.

    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.4, 0.6]]
    >>> candidates = [[1, 0], [1, 1], [0, 1], [1, 0]]
    >>> table = sweep(probs, candidates, [[0.55, 0.45], [0.1, 0.9]], [1, 1], [0.2, 0.4], "lac")
    >>> table[["alpha", "coverage", "mean_size"]]
       alpha  coverage  mean_size
    0    0.2       1.0        1.5
    1    0.4       0.5        0.5
    """
    levels = [check_alpha(alpha) for alpha in alphas]
    if not levels:
        raise InputError("alphas is empty; give at least one error rate.")
    calibration = Calibration(
        probs,
        candidates,
        score,
        rule,
        keep_top=keep_top,
        class_conditional=class_conditional,
        seed=seed,
        labels=labels,
        confidence=confidence,
        temperature=temperature,
        offsets=offsets,
        votes=votes,
    )
    calibration.warn(min(levels))
    tail_masses = calibration.tail_masses(levels)
    measured = calibration.curves(test_probs, test_labels).at(tail_masses)
    return pd.DataFrame(
        {
            "alpha": levels,
            "threshold": list(1 - tail_masses),
            **measured,
            "tail_mass": list(tail_masses),
        }
    )
