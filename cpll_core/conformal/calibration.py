"""Calibration from candidate sets: score once, then answer any α."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.checks import (
    UNKNOWN,
    as_candidates,
    as_partial_labels,
    as_probs,
    check_alpha,
    check_confidence,
    choose,
)
from cpll_core.conformal.auditing import NEXT_STEP
from cpll_core.conformal.columns import column_names, in_class_order
from cpll_core.conformal.draws import Ids
from cpll_core.conformal.flips import FlipTest, flip_test
from cpll_core.conformal.metrics import SetCurves
from cpll_core.conformal.predictor import Predictor
from cpll_core.conformal.quantile import rows_needed
from cpll_core.conformal.reprs import call_text, rounded
from cpll_core.conformal.rules import RULES, PerClass, Thresholds, calibration_labels
from cpll_core.conformal.sampling import sample_warning
from cpll_core.conformal.scores import Score, ScoredRows, as_score
from cpll_core.conformal.temperature import Temperature, resolve_temperature
from cpll_core.errors import CalibrationWarning, InputError

COMMON_TIES = 0.02  # share of the rows
NOISY_ESTIMATE = 0.25  # standard error, as a share of α


class Calibration:
    """Scored calibration rows, ready for any α. The arguments are those of `calibrate`.

    `probs` and `candidates` are n × K. `probs` may also be another calibration's `scored`, which is
    then not scored again.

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
    ) -> None:
        self._rule = choose("rule", rule, RULES)
        self.rule = rule.strip().lower()
        self.keep_top = bool(keep_top)
        self.class_conditional = class_conditional
        if class_conditional and not self._rule.allows_per_class:
            raise InputError(
                f"Class-conditional calibration needs one label per row, which only the rule "
                f"'cp-pll' picks; '{self.rule}' does not."
            )
        self.confidence = check_confidence(confidence)
        self.class_names = column_names(probs)
        candidates = in_class_order(candidates, self.class_names)
        if not isinstance(probs, ScoredRows):
            divisor = resolve_temperature(temperature, probs, candidates)
            probs = ScoredRows(as_probs(probs), as_score(score), seed, "calibration", ids, divisor)
        self.scored: ScoredRows = probs
        shape = self.scored.probs.shape
        self.candidates = as_candidates(candidates, shape)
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
        }
        return call_text("Calibration", shown)

    def _fit(self) -> Thresholds:
        options: dict[str, object] = {}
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
            return self._rule.fit(self.scored, self.candidates, self.verified_labels, **options)
        fit = PerClass if self.class_conditional else self._rule.fit
        return fit(self.scored, self.candidates)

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
        )

    def cautions(self, alphas: Iterable[float]) -> list[list[str]]:
        """For each α, the reasons to expect less than usual, apart from the flip test."""
        levels = [check_alpha(alpha) for alpha in alphas]
        estimated = self._rule.assumes_uniform_flips and self.candidates.sum() > self.scored.rows
        noise = self.thresholds.noise(levels) if estimated else np.zeros(len(levels))
        return list(map(self._cautions_at, levels, self.thresholds.ties(levels), noise))

    def _cautions_at(self, alpha: float, ties: int, noise: float) -> list[str]:
        if self.thresholds.rows < (needed := rows_needed(alpha, self.confidence)):
            return [
                self._too_few_rows(alpha, needed, int(np.isinf(self.tail_masses([alpha])).sum()))
            ]
        found = []
        if ties > COMMON_TIES * self.scored.rows:
            found.append(
                f"{ties:,} calibration scores are tied with the threshold, so sets are larger "
                "than α calls for. Rounded or saturated probabilities do this: keep more digits, "
                "or use the score 'aps-randomized'."
            )
        if noise > NOISY_ESTIMATE * alpha:
            found.append(
                f"The miss rate is only known to ±{noise:.3f}, which is large beside "
                f"α = {alpha:g}, so coverage will scatter. More calibration rows would help."
            )
        return found

    def _too_few_rows(self, alpha: float, needed: int, unbounded: int) -> str:
        if self.class_conditional:
            return (
                f"α = {alpha:g} needs n ≥ {needed} calibration rows per class. "
                f"Classes with fewer ({unbounded} of them) are in every set."
            )
        if self._rule.uses_labels:
            sure = "" if self.confidence is None else f" with confidence {self.confidence:g}"
            return (
                f"α = {alpha:g}{sure} needs n ≥ {needed} verified rows, but there are "
                f"{self.thresholds.rows}, so every set holds every label."
            )
        dropped = self.scored.rows - self.thresholds.rows
        aside = f" ({dropped} more have every label as a candidate)" if dropped else ""
        return (
            f"α = {alpha:g} needs n ≥ {needed} calibration rows, but there are "
            f"{self.thresholds.rows}{aside}, so every set holds every label."
        )

    def warn(self, alpha: float) -> None:
        """Issue the `cautions` at α as warnings, and test what the rule relies on."""
        for caution in self.cautions([alpha])[0]:
            warnings.warn(caution, CalibrationWarning, stacklevel=3)
        if self._rule.assumes_uniform_flips:
            self.flips.warn()
        if self._rule.uses_labels and (
            message := sample_warning(self.scored.probs, self.candidates, self.verified_labels)
        ):
            warnings.warn(message, CalibrationWarning, stacklevel=3)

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
) -> Predictor:
    """Calibrate prediction sets at error rate α. The defaults are the paper's procedure.

    `probs` is n × K, from a model that was not trained on these rows, and `candidates` is an
    n × K mask. DataFrames are matched by column name. `keep_top` adds the likeliest label to every
    set, and `class_conditional` takes one threshold per class. `seed` and the n `ids` fix the draws
    of the randomized scores. `temperature` divides the logits by a number, or by a "fitted" one.

    The rules `verified` and `assisted` need `labels`: a class index for a random sample of the
    rows, and −1 for the others. With `confidence`, `verified` reaches 1 − α with that probability.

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
) -> pd.DataFrame:
    """One row per α: threshold, coverage, mean_size, empty_rate, singleton_rate and tail_mass.

    `probs` and `candidates` are n × K. `test_probs` is rows × K, and `test_labels` has a class
    index, or −1, per row. `alphas` lists the error rates. The rest are arguments of `calibrate`.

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
