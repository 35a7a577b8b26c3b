"""The options of a calibration, which every function and class that calibrates shares."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from cpll_core.checks import check_confidence, choose
from cpll_core.conformal.auditing import NEXT_STEP
from cpll_core.conformal.reprs import call_text, changed_fields
from cpll_core.conformal.rules import AUTO, RULES, Rule, rules_that
from cpll_core.conformal.scores import SCORE_SETTINGS, Score, as_score, score_kind
from cpll_core.conformal.temperature import FITTED, Temperature, check_temperature
from cpll_core.errors import InputError

SCORING_OPTIONS = ("score", "seed", "temperature", "offsets")  # the others act after scoring


@dataclass(frozen=True, repr=False)
class CalibrationOptions:
    """The keywords of `calibrate`, `sweep`, `Calibration`, `SetClassifier` and `Setup`.

    Attributes:
        score: how poorly a label fits a row: a `Score`, or its name. The paper's is "aps".
        rule: how the threshold is chosen. "auto" takes the best rule whose assumptions it can
            check. The paper's is "cp-pll", and docs/guarantees.md lists the others.
        keep_top: whether the likeliest label is in every set.
        class_conditional: whether each class has its own threshold, and its own promise of 1 − α.
            That needs verified labels.
        seed: fixes every random draw, such as those of the randomized scores.
        confidence: the probability with which to reach 1 − α, in place of reaching it on average.
            That needs verified labels.
        temperature: a number that divides the logits, or "fitted" to fit one to the candidates.
        offsets: whether to fit a number to add to each class's logit, for a model that favours
            some classes. The temperature is then fitted too, unless it is a number.

    >>> CalibrationOptions(keep_top=True)
    CalibrationOptions(score='lac', rule='auto', keep_top=True)
    """

    score: str | Score = "lac"
    rule: str = AUTO
    _: KW_ONLY
    keep_top: bool = False
    class_conditional: bool = False
    seed: int = 0
    confidence: float | None = None
    temperature: Temperature = None
    offsets: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", str(self.rule).strip().lower())
        if self.offsets is True and check_temperature(self.temperature) is None:
            object.__setattr__(self, "temperature", FITTED)

    def __repr__(self) -> str:
        return call_text(type(self).__name__, changed_fields(self, always=("score", "rule")))

    @property
    def rule_record(self) -> Rule:
        """The rule's entry in `RULES`."""
        return choose("rule", self.rule, RULES)

    @property
    def needs_labels(self) -> bool:
        """Whether these choices cannot be met without verified labels."""
        asks_for_more = self.class_conditional or self.confidence is not None
        record = self.rule_record
        return record.uses_labels or (record.is_automatic and asks_for_more)

    def keywords(self) -> dict[str, Any]:
        """The options by name, without any further fields of a subclass."""
        return {name: getattr(self, name) for name in OPTION_NAMES}

    def check(self, labels: object, votes: object, verified_rows: int) -> None:
        """Refuse an argument that would have no effect, or an option that lacks verified labels."""
        score = as_score(self.score)
        for setting in changed_fields(score, always=()).keys() & SCORE_SETTINGS:
            if setting not in score_kind(score.name).reads:
                raise InputError(f"{setting} would have no effect on the score '{score.name}'.")
        given = {
            "class_conditional": (self.class_conditional, "allows_per_class"),
            "confidence": (check_confidence(self.confidence) is not None, "takes_confidence"),
            "labels": (labels is not None, "accepts_labels"),
            "votes": (votes is not None, "uses_votes"),
        }
        for name, (is_given, ability) in given.items():
            if is_given and not getattr(self.rule_record, ability):
                rules = " or ".join(f"'{rule}'" for rule in rules_that(ability))
                raise InputError(
                    f"The rule '{self.rule}' cannot use {name}. Leave that out, or use {rules}."
                )
        if self.needs_labels and not verified_rows:
            subject = f"The rule '{self.rule}'"
            if self.rule_record.is_automatic:
                subject = "A threshold per class" if self.class_conditional else "A confidence"
            raise InputError(
                f"{subject} needs true labels for some calibration rows, and none has one. "
                f"{NEXT_STEP}"
            )


OPTION_NAMES = tuple(field.name for field in fields(CalibrationOptions))
PAPERS_PROCEDURE: dict[str, Any] = {"score": "aps", "rule": "cp-pll"}
