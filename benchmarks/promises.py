"""Try to break every printed promise. Name any of table, hard and classes to run only those.

python benchmarks/promises.py  # with people's candidates if CIFAR-10H is at hand
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from candidate_cases import Case, Population, Sample, population

from cpll_core import Calibration, Outputs, Setup, Trial
from cpll_core.checks import UNKNOWN
from cpll_core.conformal.auditing import Audit, audit_sets, coverage_interval
from cpll_core.conformal.rules import RULES
from cpll_core.data.human import VOTES, human_path
from cpll_core.files.export import to_markdown
from cpll_core.trials.report import trial_warnings
from cpll_core.trials.verdict import tolerance

ALPHA = 0.1
SURE = 0.95
VERIFIED = 100
VERIFIED_PER_CLASS = 30
FILE_ROWS = 3000  # 1,800 calibrate and 1,200 test
DRAWS = {10: 200, 100: 60}  # by the number of classes
WARNING_DRAWS = 20
LEEWAY = 0.01  # of "about 1 − α"
NOISE_ALLOWANCE = 3  # standard errors of a mean over the draws
HOLDS, WARNED, SILENT = OUTCOMES = ("holds", "warned", "failed in silence")

HAS_VOTES = human_path(VOTES).exists()
HARD_ROWS: list[Case] = [Sample.more_with_doubt]
if HAS_VOTES:
    HARD_ROWS.append(Sample.as_many_as_people)
COLUMNS: dict[str, list[Case]] = {
    "Uniform": [Sample.uniform],
    "More on hard rows": [*HARD_ROWS, Sample.hardest_left_blank],
    "Instance-dependent": [Sample.instance_dependent],
    "People's": [Sample.peoples] if HAS_VOTES else [],
    "Class-dependent": [Sample.confused_classes, Sample.popular_labels, Sample.a_catch_all],
    "Missing truth": [Sample.truth_dropped, Sample.truth_mistaken],
}


class File:
    """One draw, as a user would bring it: with its candidates, and with or without its labels."""

    def __init__(self, source: Population, case: Case, seed: int) -> None:
        sample = Sample(source, FILE_ROWS, np.random.default_rng(seed))
        self.population = source
        labelled = Outputs(
            probs=sample.probs,
            labels=sample.labels,
            class_names=source.class_names,
            candidates=case(sample),
        )
        bare = replace(labelled, labels=np.full(FILE_ROWS, UNKNOWN))
        self.bare = Trial(bare, Setup("lac", "cp-pll"))
        self.labelled = Trial(labelled, Setup("lac", "cp-pll", verified=VERIFIED))

    def trial(self, rule: str, **options: Any) -> Trial:
        """The rule on the same scored rows. It sees labels if it needs them, or is given some."""
        has_labels = RULES[rule].uses_labels or "verified" in options
        trial = self.labelled if has_labels else self.bare
        return trial.under(replace(trial.setup, rule=rule, **options))

    def coverage(self, trial: Trial) -> float:
        return float(self.population.covered(trial.calibration.tail_masses([ALPHA])[0]).mean())

    def audit(self, verified: int) -> Audit:
        """Of the paper's sets, with so many of the test rows' labels."""
        split = self.labelled.split
        is_known = np.arange(len(split.test_rows)) < verified
        labels = np.where(is_known, split.partial_test_labels, UNKNOWN)
        rows = (split.test_probs, split.test_candidates, labels)
        return audit_sets(self.bare.sets(ALPHA), *rows, self.bare.flips)


@dataclass(frozen=True)
class Promise:
    """That the mean of `measure` over the draws lies from `low` to `high`, in each of its parts."""

    measure: Callable[[File], float | np.ndarray]
    warns: Callable[[File], bool]
    low: float
    high: float = 1


def rule_promise(rule: str, is_sure: bool = False, high: float = 1, **options: Any) -> Promise:
    """1 − α on average or, with `is_sure`, in 95% of the draws."""

    def measure(file: File) -> float | np.ndarray:
        trial = file.trial(rule, **options)
        if trial.setup.class_conditional:
            return file.population.coverage_by_class(trial.calibration.tail_masses([ALPHA])[0])
        return file.coverage(trial) >= 1 - ALPHA if is_sure else file.coverage(trial)

    def warns(file: File) -> bool:
        return bool(trial_warnings(file.trial(rule, **options), ALPHA))

    leeway = LEEWAY if high < 1 or RULES[rule].is_automatic else 0
    return Promise(measure, warns, SURE if is_sure else 1 - ALPHA - leeway, high)


def audit_promise(verified: int) -> Promise:
    """Its interval holds the true coverage in 95% of the draws."""

    def measure(file: File) -> float:
        audit = file.audit(verified)
        return audit.low <= file.coverage(file.bare) <= audit.high

    return Promise(measure, lambda file: bool(file.audit(verified).unknowable), SURE)


def verdict_promise(has_labels: bool) -> Promise:
    """In 95% of the draws, it calls no short coverage inside, and no sufficient one below."""

    def verdicts(file: File) -> Iterator[tuple[str, float]]:
        for rule in ("cp-pll", "debiased"):
            trial = (file.labelled if has_labels else file.bare).with_rule(rule)
            yield trial.table([ALPHA])["verdict"].iloc[0], file.coverage(trial)

    def measure(file: File) -> np.ndarray:
        return np.array([_is_right(verdict, truth) for verdict, truth in verdicts(file)])

    def warns(file: File) -> bool:
        return all(verdict == "unknown" for verdict, _ in verdicts(file))

    return Promise(measure, warns, SURE)


def _is_right(verdict: str, truth: float) -> bool:
    if verdict == "inside":
        return bool(truth >= 1 - ALPHA - tolerance(ALPHA))
    return truth < 1 - ALPHA if verdict == "below" else verdict != "unknown"


ABOUT = 1 - ALPHA + LEEWAY
PROMISES = {rule: rule_promise(rule) for rule in RULES} | {
    "debiased": rule_promise("debiased", high=ABOUT),
    "debiased-safe": rule_promise("debiased-safe", is_sure=True),
    "assisted": rule_promise("assisted", high=ABOUT),
    "verified, confidence 0.95": rule_promise("verified", is_sure=True, confidence=SURE),
    "verified, each class": rule_promise("verified", class_conditional=True, verified=None),
    "auto, 100 labels": rule_promise("auto", verified=VERIFIED),
    "audit, no labels": audit_promise(0),
    "audit, 100 labels": audit_promise(VERIFIED),
    "verdict, no labels": verdict_promise(has_labels=False),
    "verdict, test labels": verdict_promise(has_labels=True),
}


def is_kept(promise: Promise, values: np.ndarray) -> bool:
    """Whether the draws × parts `values` are within noise of the promise."""
    is_share = values.dtype == bool
    spread = np.sqrt(SURE * (1 - SURE)) if is_share else values.std(axis=0, ddof=1)
    noise = NOISE_ALLOWANCE * spread / np.sqrt(len(values))
    mean = values.mean(axis=0)
    return bool(np.all((mean >= promise.low - noise) & (mean <= promise.high + noise)))


def judge(source: Population, case: Case) -> Iterator[dict[str, object]]:
    """Each promise's outcome. One that is broken must be warned of in 95% of the draws."""
    values: dict[str, list] = {name: [] for name in PROMISES}
    for seed in range(DRAWS[source.classes]):
        file = File(source, case, seed)
        for name, promise in PROMISES.items():
            values[name].append(promise.measure(file))
    files = [File(source, case, seed) for seed in range(WARNING_DRAWS)]
    for name, promise in PROMISES.items():
        found = {"promise": name, "mean": np.mean(values[name], axis=0).min(), "outcome": HOLDS}
        if not is_kept(promise, np.array(values[name])):
            warned = np.mean([promise.warns(file) for file in files])
            found |= {"warned": warned, "outcome": WARNED if warned >= SURE else SILENT}
        yield found


def table() -> None:
    """The worst outcome of each column's cases, with 10 and with 100 classes."""
    records = []
    for classes, (column, cases) in product(DRAWS, COLUMNS.items()):
        for case in cases:
            if case is not Sample.peoples or classes == 10:
                setting = {"column": column, "case": case.__name__, "classes": classes}
                records += [setting | found for found in judge(population(classes), case)]
    details = pd.DataFrame(records)
    cells = details.groupby(["promise", "column"], sort=False)["outcome"]
    worst = cells.agg(lambda outcomes: max(outcomes, key=OUTCOMES.index)).unstack(sort=False)
    print(to_markdown(worst.reset_index()))
    print(to_markdown(details[details["outcome"] == SILENT].round(3)))


def hard() -> None:
    """`debiased` on 6,000 rows and its audit on 4,000, where hard rows have more candidates."""
    records = []
    for source, case, seed in product(map(population, DRAWS), HARD_ROWS, range(DRAWS[10])):
        rng = np.random.default_rng(seed)
        sample = Sample(source, 6000, rng)
        calibration = Calibration(sample.probs, case(sample), "lac", "debiased")
        tail_mass = calibration.tail_masses([ALPHA])[0]
        truth = source.covered(tail_mass).mean()
        test = Sample(source, 4000, rng)
        _, low, high = coverage_interval(test.probs >= tail_mass, case(test))
        found = {"coverage": truth, "audit holds": low <= truth <= high}
        records.append({"classes": source.classes, "case": case.__name__} | found)
    means = pd.DataFrame(records).groupby(["classes", "case"]).mean()
    print(to_markdown(means.round(3).reset_index()))


def classes() -> None:
    """The worst class's mean coverage on CIFAR-10-LT, with a threshold per class."""
    records = []
    for epsilon in (0.1, 0.3, 0.5):
        source = Population("cifar10", epsilon, rho=100)
        coverages = []
        for seed in range(DRAWS[10]):
            sample = Sample(source, 6000, np.random.default_rng(seed))
            labels = pd.Series(sample.labels)
            known = labels.where(
                labels.groupby(labels).cumcount() < VERIFIED_PER_CLASS, UNKNOWN
            ).to_numpy()
            given = (sample.probs, sample.uniform())
            calibration = Calibration(*given, labels=known, class_conditional=True)
            coverages.append(source.coverage_by_class(calibration.tail_masses([ALPHA])[0]))
        records.append({"ε": epsilon, "worst class": np.mean(coverages, axis=0).min()})
    print(to_markdown(pd.DataFrame(records).round(3)))


if __name__ == "__main__":
    parts = {"table": table, "hard": hard, "classes": classes}
    for name in sys.argv[1:] or parts:
        parts[name]()
