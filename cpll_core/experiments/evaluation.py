"""Measuring a calibration procedure on a model's outputs, over one split or many."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cpll_core.conformal.auditing import Z_95, coverage_interval
from cpll_core.conformal.band import claimed_band, split_noise, verdict
from cpll_core.conformal.calibration import Calibration
from cpll_core.conformal.metrics import GROUPS, SetCurves, class_groups, hits, set_metrics
from cpll_core.conformal.rules import RULES, PerClass
from cpll_core.conformal.scores import Score
from cpll_core.data.candidates import singletons
from cpll_core.errors import InputError
from cpll_core.experiments.splits import Split, draw_split
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.run_file import Run

ORACLE = "oracle"


@dataclass(frozen=True)
class Setup:
    """All choices but α. The rule may also be "oracle", which calibrates on the true labels."""

    score: str | Score = "aps"
    rule: str = "cp-pll"
    keep_top: bool = False
    class_conditional: bool = False
    epsilon: float | None = None  # of the calibration candidates; by default the run's own
    calibration_size: int | None = None
    flips: str = "uniform"
    seed: int = 0

    def split(self, outputs: Outputs) -> Split:
        size, flips = self.calibration_size, self.flips
        return draw_split(outputs, self.seed, self.epsilon, calibration_size=size, flips=flips)

    def calibrate(self, split: Split) -> Calibration:
        rule, candidates = self.rule, split.candidates
        if rule == ORACLE:
            if split.labels is None:
                raise InputError("The oracle needs a true label for every calibration row.")
            rule, candidates = "cp-pll", singletons(split.labels, split.outputs.classes)
        return Calibration(
            split.probs,
            candidates,
            self.score,
            rule,
            keep_top=self.keep_top,
            class_conditional=self.class_conditional,
            seed=self.seed,
        )


class Trial:
    """One setup on one split. Where test rows lack true labels, coverage is the audit's."""

    def __init__(self, outputs: Outputs, setup: Setup) -> None:
        self.outputs, self.setup = outputs, setup
        self.split = setup.split(outputs)
        self.calibration = setup.calibrate(self.split)

    @cached_property
    def curves(self) -> SetCurves:
        if not len(self.split.test_rows):
            raise InputError("No test row has a label or candidates, so nothing can be measured.")
        return self.calibration.curves(self.split.test_probs, self.split.test_labels)

    @property
    def label_accuracy(self) -> float:
        """How often ŷ is the true label."""
        labels = self.split.labels
        return np.nan if labels is None else float(np.mean(self.calibration.labels == labels))

    def sets(self, alpha: float) -> np.ndarray:
        return self.curves.scored.sets(
            self.calibration.tail_masses([alpha])[0], self.setup.keep_top
        )

    def table(self, alphas: list[float]) -> pd.DataFrame:
        """The columns of `sweep`, with the claimed band, the split's noise and a verdict."""
        tails, calibration = self.calibration.tail_masses(alphas), self.calibration
        measured, threshold_noise = self.curves.at(tails), calibration.thresholds.noise(alphas)
        noise = split_noise(alphas, threshold_noise, len(self.split.test_rows))
        if self.split.test_labels is None:
            candidates = self.split.test_candidates
            audits = np.array([coverage_interval(self.sets(a), candidates) for a in alphas], float)
            measured["coverage"] = audits[:, 0]
            noise = np.hypot(threshold_noise, (audits[:, 2] - audits[:, 1]) / (2 * Z_95))
        low, high = claimed_band(alphas, calibration.scored.rows, self.split.epsilon)
        placed = verdict(measured["coverage"], low, high, noise)
        band = {"low": low, "high": high, "noise": noise, "verdict": placed}
        return pd.DataFrame({"alpha": alphas, "tail_mass": list(tails), **measured, **band})

    def oracle_table(self, alphas: list[float]) -> pd.DataFrame | None:
        """What calibrating on the true labels would give, where they are known."""
        labels, scored = self.split.labels, self.calibration.scored
        if labels is None or self.split.test_labels is None:
            return None
        fit = PerClass if self.setup.class_conditional else RULES["cp-pll"].fit
        tails = fit(scored, singletons(labels, scored.classes)).tails(alphas)
        return pd.DataFrame({"alpha": alphas, **self.curves.at(tails)})

    def measures(self, alpha: float) -> dict[str, float]:
        """Every metric at one α. Those that need true labels are NaN without them."""
        sets, labels = self.sets(alpha), self.split.test_labels
        measures = set_metrics(sets, labels) | dict.fromkeys(GROUPS, np.nan)
        measures["matched_size"] = self.curves.matched_size(alpha)
        measures["label_accuracy"] = self.label_accuracy
        counts = self.outputs.meta.get("train_counts") if isinstance(self.outputs, Run) else None
        if labels is None:
            estimate = coverage_interval(sets, self.split.test_candidates)[0]
            measures["coverage"] = np.nan if estimate is None else estimate
        elif counts:
            covered, groups = hits(sets, labels), class_groups(counts)[labels]
            measures |= {GROUPS[g]: float(covered[groups == g].mean()) for g in np.unique(groups)}
        return measures


def repeat(
    outputs: Outputs, alpha: float = 0.1, setup: Setup | None = None, splits: int = 20
) -> pd.DataFrame:
    """Every metric over fresh splits and candidates: one row per split, from `setup.seed` on."""
    setup = setup or Setup()
    if splits < 1:
        raise InputError(f"splits must be at least 1, not {splits}.")
    seeds = range(setup.seed, setup.seed + splits)
    rows = [Trial(outputs, replace(setup, seed=seed)).measures(alpha) for seed in seeds]
    return pd.DataFrame(rows, index=pd.Index(seeds, name="seed"))
