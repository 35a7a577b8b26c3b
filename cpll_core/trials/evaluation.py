"""Measuring a calibration procedure on a model's outputs, over one split or many."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN, as_probs, choose
from cpll_core.conformal.auditing import (
    Z_95,
    Audit,
    audit_sets,
    can_be_audited,
    coverage_bounds,
    coverage_interval,
    hidden_share,
)
from cpll_core.conformal.band import claimed_band
from cpll_core.conformal.calibration import Calibration, score_rows
from cpll_core.conformal.flips import FlipTest
from cpll_core.conformal.metrics import GROUPS, SetCurves, coverage_by_group, set_metrics
from cpll_core.conformal.options import PAPERS_PROCEDURE, SCORING_OPTIONS, CalibrationOptions
from cpll_core.conformal.quantile import spare_rows
from cpll_core.conformal.reliability import PROBABILITY_METRICS, probability_metrics, reliability
from cpll_core.conformal.rules import RULES, Rule
from cpll_core.conformal.sampling import USUAL_LABELS
from cpll_core.conformal.scores import ScoredRows
from cpll_core.conformal.temperature import FITTED, check_temperature, tempered
from cpll_core.data.candidates import singletons
from cpll_core.errors import InputError
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.fair_size import fair_size
from cpll_core.trials.splits import Split, draw_split
from cpll_core.trials.verdict import split_noise, verdict

ORACLE = "oracle"
ORACLE_RULE = "verified"
# The oracle takes every true label by itself, so it asks for no verified ones.
ORACLE_RECORD = replace(RULES[ORACLE_RULE], uses_labels=False, takes_confidence=False)


@dataclass(frozen=True, repr=False, kw_only=True)
class Setup(CalibrationOptions):
    """All choices of a `Trial` but α: the `CalibrationOptions`, and how to draw the split.

    The `rule` may also be "oracle", which calibrates on the true labels. `epsilon`,
    `calibration_size`, `flips`, `people` and `seed` are the arguments of `draw_split`.

    `verified` is how many calibration labels a rule may see, by default all that are known. The
    labels of a stored run serve to measure coverage, so by default "auto" sees none of those.

    >>> Setup("lac", "Debiased", epsilon=0.3)
    Setup(score='lac', rule='debiased', epsilon=0.3)
    """

    epsilon: float | None = None  # of the calibration candidates; by default the run's own
    calibration_size: int | None = None
    flips: str | None = None  # by default the kind that the run was trained on
    people: int | None = None  # whose votes make the candidates; by default everyone's
    verified: int | None = None

    @property
    def rule_record(self) -> Rule:
        """The rule's entry in `RULES`, or the oracle's record."""
        return choose("rule", self.rule, RULES | {ORACLE: ORACLE_RECORD})

    def sees_labels(self, outputs: Outputs) -> bool:
        """Whether the rule is given verified labels of these outputs."""
        is_offered = self.verified is not None or outputs.dataset is None
        return self.needs_labels or (self.rule_record.is_automatic and is_offered)

    def reads_drawn_candidates(self, outputs: Outputs) -> bool:
        """Whether candidates that are drawn for these outputs' labels act on the sets."""
        if self.offsets or check_temperature(self.temperature) == FITTED:
            return True
        if not self.rule_record.is_automatic:
            return self.rule_record.reads_candidates
        sees_every_label = self.sees_labels(outputs) and self.verified is None
        return not (self.needs_labels or sees_every_label)

    def with_usual_labels(self) -> "Setup":
        """This setup with 100 verified labels, if it needs labels and names no number."""
        if self.needs_labels and self.verified is None:
            return replace(self, verified=USUAL_LABELS)
        return self

    def with_rule(self, rule: str) -> "Setup":
        """Another rule, without the options that it does not take."""
        other = replace(self, rule=rule)
        record = other.rule_record
        return replace(
            other,
            class_conditional=self.class_conditional and record.allows_per_class,
            confidence=self.confidence if record.takes_confidence else None,
        )

    def split(self, outputs: Outputs) -> Split:
        """Draw this setup's split and candidates."""
        return draw_split(
            outputs,
            self.seed,
            self.epsilon,
            calibration_size=self.calibration_size,
            flips=self.flips,
            people=self.people,
        )

    def calibrate(
        self, split: Split, scored: ScoredRows | None = None, labels: np.ndarray | None = None
    ) -> Calibration:
        """Calibrate on the split.

        `scored` is its calibration rows, if they are scored already, and `labels` replaces its
        own verified labels.
        """
        if labels is None and self.sees_labels(split.outputs):
            labels = split.verified_labels(self.verified)
        options = {
            name: value for name, value in self.keywords().items() if name not in SCORING_OPTIONS
        }
        candidates = split.candidates
        if self.rule == ORACLE:
            if (labels := split.labels) is None:
                raise InputError("The oracle needs a true label for every calibration row.")
            options["rule"] = ORACLE_RULE
            candidates = singletons(labels, split.outputs.classes)
        if scored is None:  # fitted to the real candidates, for the oracle too
            scored = score_rows(split.probs, split.candidates, split.ids, self)
        return Calibration(
            scored,
            candidates,
            labels=labels,
            undecided=None if labels is None else split.undecided(self.verified),
            votes=split.votes if self.rule_record.uses_votes else None,
            drawn_uniformly=split.drawn_uniformly,
            **options,
        )


PAPER_SETUP = Setup(**PAPERS_PROCEDURE)


class Trial:
    """One `setup` on one split of `outputs`, which is a run or what `read_outputs` gives.

    Coverage is over the test rows that have a true label. If none has, it is the audit's estimate,
    or NaN where it cannot be known.

    >>> from cpll_core import load_run
    >>> trial = Trial(load_run("cifar10", "proden", epsilon=0.5), Setup("lac", "cp-pll"))
    >>> trial.sets(alpha=0.1).shape
    (4000, 10)
    >>> trial.table([0.1])["verdict"].tolist()
    ['below']
    """

    def __init__(self, outputs: Outputs, setup: Setup) -> None:
        self.outputs = outputs
        self.setup = setup
        self.split = setup.split(outputs)
        self.calibration = setup.calibrate(self.split)

    def __repr__(self) -> str:
        return f"Trial({self.setup!r}, {self.split!r})"

    def with_rule(self, rule: str) -> "Trial":
        """The same split under another rule. No row is scored again."""
        return self.under(self.setup.with_rule(rule))

    def under(self, setup: Setup) -> "Trial":
        """The same split under a `setup` that differs only in its rule and that rule's labels."""
        other = copy.copy(self)
        other.curves = self.curves
        other.setup = setup
        other.calibration = other.setup.calibrate(self.split, self.calibration.scored)
        return other

    @cached_property
    def curves(self) -> SetCurves:
        """The scored test rows."""
        if not len(self.split.test_rows):
            raise InputError("No test row has a label or candidates, so nothing can be measured.")
        split = self.split
        return self.calibration.curves(split.test_probs, split.partial_test_labels, split.test_ids)

    @cached_property
    def flips(self) -> FlipTest:
        """The flip test of the split, on which every command and page bases its warning."""
        return self.split.check_flips()

    @property
    def epsilon(self) -> float | None:
        """The ε of the calibration candidates, if they were drawn and act on the sets."""
        return self.split.epsilon if self.setup.reads_drawn_candidates(self.outputs) else None

    @property
    def coverage_source(self) -> str | None:
        """Where coverage comes from: "labels", "audit", or None if it cannot be known."""
        if self.split.labelled_test_rows:
            return "labels"
        if not len(self.split.test_rows):
            return None
        hidden = hidden_share(self.split.test_candidates)
        return "audit" if can_be_audited(self.flips, hidden) else None

    @property
    def label_accuracy(self) -> float:
        """How often the likeliest candidate is the true label, among labelled calibration rows."""
        labels = self.split.verified_labels()
        correct = (self.calibration.likeliest_candidates == labels)[labels != UNKNOWN]
        return float(correct.mean()) if len(correct) else np.nan

    def sets(self, alpha: float) -> np.ndarray:
        """The test rows' sets, as a test rows × K mask."""
        tail_mass = self.calibration.tail_masses([alpha])[0]
        return self.curves.scored.sets(tail_mass, self.setup.keep_top)

    def score_row(self, row: int) -> ScoredRows:
        """Any one row of the outputs, scored as the predictor would score it."""
        probs = as_probs(self.outputs.probs[[row]])
        return self.calibration.scored.score_new_rows(probs, self.outputs.draw_ids[[row]])

    def reliability(self, temperature: float | None) -> tuple[pd.DataFrame, dict[str, float]]:
        """The bins and the probability metrics of the labelled test rows, at any temperature."""
        labels = self.split.partial_test_labels
        known = labels != UNKNOWN
        if not known.any():
            raise InputError("Reliability needs test rows with true labels.")
        probs = tempered(self.split.test_probs[known], temperature)
        return reliability(probs, labels[known]), probability_metrics(probs, labels[known])

    def audit(self, alpha: float) -> Audit:
        """The audit of the test rows, with whatever labels they have."""
        split = self.split
        rows = (self.curves.scored.probs, split.test_candidates, split.partial_test_labels)
        has_undecided = bool(split.test_undecided.any())
        return audit_sets(self.sets(alpha), *rows, self.flips, split.drawn_uniformly, has_undecided)

    def bounds(self, alphas: list[float]) -> np.ndarray:
        """The audit's `bounds` on coverage: alphas × 2."""
        candidates = self.split.test_candidates
        return np.array([coverage_bounds(self.sets(alpha), candidates) for alpha in alphas])

    def counts(self, alphas: list[float]) -> dict[str, np.ndarray]:
        """Only the coverage and the sizes of `table`, which are quicker to compute."""
        counted = self.curves.at(self.calibration.tail_masses(alphas))
        return counted | {"verified_noise": self._verified_noise(alphas)}

    def _verified_noise(self, alphas: list[float]) -> np.ndarray:
        """Coverage's standard deviation over draws of the verified rows, or 0 if none are drawn."""
        is_sample = 0 < self.calibration.rows.verified < self.calibration.scored.rows
        return self.calibration.noise(alphas) if is_sample else np.zeros(len(alphas))

    def _aimed_miss_rates(self, alphas: list[float]) -> list[float]:
        """α, or the lower mean (n + 1 − r)/(n + 1) that a confidence asks for."""
        if self.setup.confidence is None:
            return alphas
        rows = self.calibration.thresholds_at(alphas[0]).rows
        return ((spare_rows(rows, alphas, self.setup.confidence) + 1) / (rows + 1)).tolist()

    def table(self, alphas: list[float]) -> pd.DataFrame:
        """A row per α: the columns of `sweep`, the claimed band, the noise and a verdict.

        A confidence aims above 1 − α, and the noise and the band's upper edge follow that aim.
        """
        aimed = self._aimed_miss_rates(alphas)
        tail_masses = self.calibration.tail_masses(alphas)
        measured = self.counts(alphas)
        if self.setup.confidence is None:
            threshold_noise = self.calibration.noise(alphas)
        else:  # one rule serves every α, and its aim can be a miss rate of 0
            threshold_noise = self.calibration.thresholds_at(alphas[0]).noise(aimed)
        noise = np.full(len(alphas), np.nan)
        keeps_all = np.isneginf(tail_masses).reshape(len(alphas), -1).all(axis=1)
        if self.coverage_source == "labels":
            noise = split_noise(aimed, threshold_noise, self.split.labelled_test_rows)
        elif self.coverage_source == "audit":
            candidates = self.split.test_candidates
            audits = [coverage_interval(self.sets(alpha), candidates) for alpha in alphas]
            estimates, lows, highs = np.array(audits, dtype=float).T
            measured["coverage"] = estimates
            reach = np.maximum(estimates - lows, highs - estimates)  # full rows stretch one side
            noise = np.hypot(threshold_noise, reach / Z_95)
        noise[keeps_all] = 0
        low, _ = claimed_band(alphas, self.calibration.scored.rows, self.epsilon)
        _, high = claimed_band(aimed, self.calibration.scored.rows, self.epsilon)
        placed = verdict(measured["coverage"], low, high, noise, self.coverage_source == "labels")
        band = {"low": low, "high": high, "noise": noise, "verdict": placed}
        return pd.DataFrame({"alpha": alphas, "tail_mass": list(tail_masses), **measured, **band})

    def oracle_table(self, alphas: list[float]) -> pd.DataFrame | None:
        """`table` as calibrating on the true labels would give it, where they are known."""
        if self.split.labels is None or not self.split.labelled_test_rows:
            return None
        return self.with_rule(ORACLE).table(alphas)

    def measures(self, alpha: float) -> dict[str, float]:
        """Every metric at one α. Those that need true labels are NaN without them."""
        sets = self.sets(alpha)
        labels = self.split.partial_test_labels
        judged = self.table([alpha]).iloc[0]
        measures = set_metrics(sets, labels) | dict.fromkeys(GROUPS, np.nan)
        measures["coverage"] = float(judged["coverage"])
        measures["matched_size"] = self.curves.matched_size(alpha)
        measures["label_accuracy"] = self.label_accuracy
        measures["coverage_noise"] = float(judged["noise"])
        measures["verified_noise"] = float(judged["verified_noise"])
        measures["band_high"] = float(judged["high"])
        measures["fair_size"] = fair_size(self.split, alpha)
        measures |= dict.fromkeys(PROBABILITY_METRICS, np.nan)
        if (known := labels != UNKNOWN).any():
            measures |= probability_metrics(self.curves.scored.probs[known], labels[known])
        if counts := self.outputs.train_counts:
            measures |= coverage_by_group(sets, labels, counts)["coverage"].to_dict()
        return measures


def repeat(
    outputs: Outputs, alpha: float = 0.1, setup: Setup | None = None, splits: int = 20
) -> pd.DataFrame:
    """Every metric of `Trial.measures` at `alpha`, over fresh splits and candidates.

    `outputs` is a run, or what `read_outputs` gives. The table has a row for each of the `splits`,
    whose seeds count from `setup.seed` on.
    """
    setup = setup or Setup()
    if splits < 1:
        raise InputError(f"splits must be at least 1, not {splits}.")
    seeds = range(setup.seed, setup.seed + splits)
    rows = [Trial(outputs, replace(setup, seed=seed)).measures(alpha) for seed in seeds]
    table = pd.DataFrame(rows, index=pd.Index(seeds, name="seed"))
    return table.assign(accuracy=outputs.accuracy)
