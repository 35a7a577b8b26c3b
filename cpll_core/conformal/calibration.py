"""Calibration from candidate sets. The rows are scored once, and then serve any α."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import (
    as_candidates,
    as_matrix,
    as_partial_labels,
    as_probs,
    as_undecided,
    as_votes,
    check_alpha,
    check_confidence,
)
from cpll_core.conformal import cautions
from cpll_core.conformal.auditing import TRUTH_CONDITION, Z_95
from cpll_core.conformal.auto import MOST_FULL_ROWS, Choice, choose_rule
from cpll_core.conformal.columns import column_names, in_class_order
from cpll_core.conformal.draws import Ids
from cpll_core.conformal.flips import one_epsilon_explains_full_rows
from cpll_core.conformal.label_lists import candidate_mask, is_label_lists, label_indices
from cpll_core.conformal.metrics import SetCurves
from cpll_core.conformal.options import SCORING_OPTIONS, CalibrationOptions
from cpll_core.conformal.predictor import Predictor
from cpll_core.conformal.quantile import rows_needed
from cpll_core.conformal.reprs import call_text, rounded
from cpll_core.conformal.rows import CalibrationRows
from cpll_core.conformal.rules import (
    RULES,
    OrderStatistic,
    PerClass,
    Rule,
    Thresholds,
    calibration_labels,
)
from cpll_core.conformal.sampling import coverage_range
from cpll_core.conformal.scores import Score, ScoredRows, score_calibration_rows
from cpll_core.errors import CalibrationWarning, InputError

USUAL_ALPHA = 0.1
COMMON_TIES = 0.02  # warn if this share of the rows has a score equal to the threshold
NOISY_ESTIMATE = 0.25  # warn if the miss rate's standard error is this share of α
SINGLE_CANDIDATE_PROMISE = "At least 1 − α on average, since every row has one candidate."
FITTED_OFFSETS = "With offsets fitted on the same rows, that is measured and not proved."
DECIDABLE_ROWS = "That is among the rows to which a person can give one of the classes."


class Calibration:
    """Scored calibration rows, from which a threshold can be taken at any α.

    `probs`, `candidates`, `score`, `rule`, `labels`, `undecided`, `ids`, `votes` and `options` are
    as in `calibrate`. `probs` may also be the attribute `scored` of another calibration, which
    saves scoring the rows again. Set `drawn_uniformly` if you drew all the candidates at one ε.

    The rule "auto" chooses for each α separately, because a smaller α needs more labels and more
    rows.

    >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.4, 0.6]]
    >>> calibration = Calibration(probs, [[1, 0], [1, 1], [0, 1], [1, 0]], "lac", "cp-pll")
    >>> calibration
    Calibration(rows=4, classes=2, score='lac', rule='cp-pll')
    >>> calibration.tail_masses([0.2, 0.4])
    array([0.4, 0.7])
    """

    def __init__(
        self,
        probs: ArrayLike | ScoredRows,
        candidates: ArrayLike,
        score: str | Score | None = None,
        rule: str = CalibrationOptions.rule,
        *,
        labels: ArrayLike | None = None,
        ids: Ids = None,
        votes: ArrayLike | None = None,
        undecided: ArrayLike | None = None,
        drawn_uniformly: bool = False,
        **options: Any,
    ) -> None:
        if score is not None:
            options["score"] = score
        self.options = CalibrationOptions(rule=rule, **options)
        self.drawn_uniformly = drawn_uniformly
        self.class_names = column_names(probs)
        self._labels_are_names = is_label_lists(candidates)
        given = probs.probs if isinstance(probs, ScoredRows) else probs
        classes = as_matrix(given, "Probabilities").shape[1]
        candidates = candidate_mask(candidates, self.class_names, classes)
        labels = label_indices(labels, self.class_names, classes, self._labels_are_names)
        if isinstance(probs, ScoredRows):
            _refuse_scoring_again(options, ids)
            self.scored = probs
        else:
            self.scored = score_rows(probs, candidates, ids, self.options)
        shape = self.scored.probs.shape
        self.candidates = as_candidates(candidates, shape)
        if votes is not None:
            votes = as_votes(in_class_order(votes, self.class_names), self.candidates)
        known = as_partial_labels(labels, *shape)
        unlabelled = as_undecided(undecided, known)
        self.rows = CalibrationRows(self.scored, self.candidates, known, votes, unlabelled)
        self.options.check(labels, votes, self.rows.verified)
        self._choices: dict[float, Choice] = {}

    def __repr__(self) -> str:
        options = self.options
        shown = {
            "rows": self.scored.rows,
            "classes": self.scored.classes,
            "score": self.scored.score.brief,
            "rule": options.rule,
            "verified_rows": self.rows.verified or None,
            "class_conditional": options.class_conditional,
            "keep_top": options.keep_top,
            "confidence": options.confidence,
            "temperature": rounded(self.scored.temperature),
            "offsets": self.scored.offsets is not None,
        }
        text = call_text("Calibration", shown)
        choice = self.choice(USUAL_ALPHA)
        if choice.reason:
            text += f"\nAt α = {USUAL_ALPHA:g} it takes '{choice.rule}'. {choice.reason}"
        return text

    def choice(self, alpha: float) -> Choice:
        """The rule that sets the threshold at α, and the reason if "auto" took it."""
        if not self.options.rule_record.is_automatic:
            return Choice(self.options.rule)
        alpha = check_alpha(alpha)
        if alpha not in self._choices:
            self._choices[alpha] = choose_rule(self.rows, self.options, alpha)
        return self._choices[alpha]

    def rule_at(self, alpha: float) -> Rule:
        """The entry in `RULES` of the rule that sets the threshold at α."""
        return RULES[self.choice(alpha).rule]

    def thresholds_at(self, alpha: float) -> Thresholds:
        """The rule that sets the threshold at α, fitted to these rows."""
        options = self.options
        rule = self.choice(alpha).rule
        return self.rows.thresholds(rule, options.class_conditional, options.confidence)

    def _for_each(
        self, alphas: Iterable[float], ask: Callable[[Thresholds, list[float]], np.ndarray]
    ) -> np.ndarray:
        """Call `ask` once for each rule in use, and return its answers in the order of `alphas`."""
        levels = [check_alpha(alpha) for alpha in alphas]
        by_rule: dict[str, list[float]] = {}
        for alpha in levels:
            by_rule.setdefault(self.choice(alpha).rule, []).append(alpha)
        answers: dict[float, np.ndarray] = {}
        for group in by_rule.values():
            answers.update(zip(group, ask(self.thresholds_at(group[0]), group), strict=True))
        return np.array([answers[alpha] for alpha in levels])

    def tail_masses(self, alphas: Iterable[float]) -> np.ndarray:
        """1 − Q for each α (alphas × K if class-conditional), without warnings."""
        return self._for_each(alphas, lambda thresholds, group: thresholds.tails(group))

    def noise(self, alphas: Iterable[float]) -> np.ndarray:
        """For each α, the standard deviation of true coverage between calibration sets."""
        return self._for_each(alphas, lambda thresholds, group: thresholds.noise(group))

    @cached_property
    def likeliest_candidates(self) -> np.ndarray:
        """Each row's likeliest candidate, which is ŷ in the paper's Eq. 2: shape (n,)."""
        return calibration_labels(self.scored.probs, self.candidates)

    def predictor(self, alpha: float = USUAL_ALPHA) -> Predictor:
        """The predictor at α, without warnings: `cautions` lists them."""
        tail_mass = self.tail_masses([alpha])[0]
        scored = self.scored
        choice = self.choice(alpha)
        return Predictor(
            tail_mass=tail_mass if tail_mass.ndim else float(tail_mass),
            alpha=check_alpha(alpha),
            score=scored.score,
            rule=choice.rule,
            classes=scored.classes,
            keep_top=bool(self.options.keep_top),
            seed=scored.seed,
            class_names=self.class_names,
            confidence=check_confidence(self.options.confidence),
            temperature=scored.temperature,
            offsets=scored.offsets,
            reason=choice.reason,
        )

    @property
    def promise(self) -> str:
        """The coverage that the rule promises at every α, with its conditions, as sentences."""
        record = self.options.rule_record
        return record.promise if record.is_automatic else self._promise_of(record)

    def promise_at(self, alpha: float) -> str:
        """The coverage that the rule taken at α promises, with its conditions, as sentences."""
        return self._promise_of(self.rule_at(alpha))

    def _promise_of(self, rule: Rule) -> str:
        promise = (
            rule.promise if self.rows.is_ambiguous or rule.uses_labels else SINGLE_CANDIDATE_PROMISE
        )
        if self.options.confidence is not None:
            promise = f"At least 1 − α in {100 * self.options.confidence:g}% of calibrations."
        if self.scored.offsets is not None and rule.promises_truth:
            promise = f"{promise} {FITTED_OFFSETS}"
        if not rule.uses_labels:
            return f"{promise} {TRUTH_CONDITION}"
        if self.rows.undecided_count:
            promise = f"{promise} {DECIDABLE_ROWS}"
        if self.options.class_conditional:
            return f"{promise} This holds for each class, if its verified rows are a random sample."
        return f"{promise} This holds only if the verified rows are a random sample."

    def expected_range(self, alpha: float) -> tuple[float, float] | None:
        """The range that holds the true coverage in about 95% of draws of the verified rows.

        It is None if the rule uses no verified labels, if they do not look like a random sample, or
        if each class has its own threshold.
        """
        if not self.rule_at(alpha).uses_labels:
            return None
        if self.options.class_conditional or self.rows.sample_warning:
            return None
        thresholds = self.thresholds_at(alpha)
        if isinstance(thresholds, OrderStatistic) or np.isinf(self.tail_masses([alpha])[0]):
            return coverage_range(thresholds.rows, alpha, self.options.confidence)
        if self.rows.undecided_count:  # only an order statistic is exact among the decidable rows
            return None
        half_width = Z_95 * float(self.noise([alpha])[0])
        return max(1 - alpha - half_width, 0), min(1 - alpha + half_width, 1)

    def cautions(self, alphas: Iterable[float]) -> list[list[str]]:
        """For each α, messages on why its sets may be worse than usual.

        The results of the flip test and of the test for a random sample are not among them.
        """
        levels = [check_alpha(alpha) for alpha in alphas]
        ties = self._for_each(levels, lambda thresholds, group: thresholds.ties(group))
        estimated = [alpha for alpha in levels if self._estimates_misses(alpha)]
        noise = dict(zip(estimated, self.noise(estimated), strict=True))
        return [
            self._cautions_at(alpha, tied, noise.get(alpha, 0))
            for alpha, tied in zip(levels, ties, strict=True)
        ]

    def _estimates_misses(self, alpha: float) -> bool:
        return self.rule_at(alpha).assumes_uniform_flips and self.rows.is_ambiguous

    def _cautions_at(self, alpha: float, ties: int, noise: float) -> list[str]:
        if self.thresholds_at(alpha).rows < rows_needed(alpha, self.options.confidence):
            return [self._too_few_rows(alpha)]
        found = []
        if self._estimates_misses(alpha) and self._hidden_share > MOST_FULL_ROWS * alpha:
            found.append(cautions.hidden_rows(self._hidden_share, alpha))
        if ties > COMMON_TIES * self.scored.rows:
            found.append(cautions.tied_scores(ties))
        if noise > NOISY_ESTIMATE * alpha:
            found.append(cautions.noisy_estimate(noise, alpha))
        return found

    @cached_property
    def _hidden_share(self) -> float:
        """The share of rows that have every label as a candidate, and so may hide misses.

        It is 0 if chance explains those rows, because they are then like any other row.
        """
        if self.drawn_uniformly or one_epsilon_explains_full_rows(self.candidates):
            return 0.0
        return self.rows.full_share

    def _too_few_rows(self, alpha: float) -> str:
        confidence = self.options.confidence
        thresholds = self.thresholds_at(alpha)
        if isinstance(thresholds, PerClass):
            counts = [statistic.rows for statistic in thresholds.classes]
            return cautions.too_few_per_class(alpha, confidence, counts)
        if self.rule_at(alpha).uses_labels:
            return cautions.too_few_rows(alpha, confidence, "verified", thresholds.rows, full=0)
        full = self.scored.rows - thresholds.rows
        return cautions.too_few_rows(alpha, confidence, "calibration", thresholds.rows, full)

    def warn(self, alpha: float) -> None:
        """Issue a warning for each of the `cautions` at α, and for each assumption that fails."""
        for caution in self.cautions([alpha])[0]:
            warnings.warn(caution, CalibrationWarning, stacklevel=3)
        if self.rule_at(alpha).assumes_uniform_flips:
            self.rows.flips.warn()
        if self.rows.sample_warning:
            warnings.warn(self.rows.sample_warning, CalibrationWarning, stacklevel=3)

    def curves(
        self, test_probs: ArrayLike, test_labels: ArrayLike | None, ids: Ids = None
    ) -> SetCurves:
        """Score test rows once, so that their sets can be measured at any threshold."""
        probs = as_probs(in_class_order(test_probs, self.class_names))
        scored = self.scored
        if probs.shape[1] != scored.classes:
            raise InputError(
                f"Calibration rows have {scored.classes} classes, test rows {probs.shape[1]}."
            )
        indices = label_indices(
            test_labels, self.class_names, scored.classes, self._labels_are_names
        )
        labels = as_partial_labels(indices, *probs.shape)
        return SetCurves(scored.score_new_rows(probs, ids), labels, self.options.keep_top)


def score_rows(
    probs: ArrayLike, candidates: ArrayLike, ids: Ids, options: CalibrationOptions
) -> ScoredRows:
    """Score n × K calibration rows as the options ask."""
    scoring = {name: getattr(options, name) for name in SCORING_OPTIONS}
    return score_calibration_rows(probs, candidates, ids=ids, **scoring)


def _refuse_scoring_again(options: dict[str, Any], ids: Ids) -> None:
    unused = [name for name in SCORING_OPTIONS if name in options]
    if ids is not None:
        unused.append("ids")
    if unused:
        raise InputError(
            f"{', '.join(unused)} would have no effect: these rows are scored already. Pass the "
            "probabilities to score them in another way."
        )
