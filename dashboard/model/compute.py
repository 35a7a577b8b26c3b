"""The library's results for an entry, cached. The larger a result, the fewer are kept."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from threading import Event

import numpy as np
import pandas as pd

from cpll_core.checks import UNKNOWN
from cpll_core.comparison import fair_sizes as measuring
from cpll_core.comparison.fair_sizes import FairSizes
from cpll_core.conformal.auto import Choice
from cpll_core.conformal.metrics import labels_outside
from cpll_core.conformal.narrowing import Narrowed
from cpll_core.data.store import load_pictures, pictures_path
from cpll_core.runs.outputs import Outputs
from cpll_core.trials import summaries
from cpll_core.trials.evaluation import ORACLE, Setup, Trial
from cpll_core.trials.narrowed import narrow_outputs
from cpll_core.trials.report import assumption_warning, label_warnings
from dashboard.model.caching import per_entry
from dashboard.model.entries import Entry
from dashboard.model.state import ALPHAS

Counts = dict[str, np.ndarray]  # as `Trial.counts` gives them
SLOW_SIZE = 500_000  # rows × classes; from this size on, averaging the splits takes seconds


@per_entry(30)
def outputs_of(entry: Entry) -> Outputs:
    """The entry's outputs, loaded once."""
    return entry.load()


@per_entry(6)
def trial(entry: Entry, setup: Setup) -> Trial:
    """The entry's outputs, split and calibrated."""
    return Trial(outputs_of(entry), setup)


@dataclass(frozen=True)
class Curves:
    """One model at every step of the α slider."""

    table: pd.DataFrame
    oracle: pd.DataFrame | None
    cautions: list[list[str]]
    choices: list[Choice]  # the rule taken at each step on the first split, and why
    rules_taken: list[Counter[str]]  # at each step, on how many splits each rule was taken
    label_accuracy: float
    epsilon: float | None
    reads_candidates: bool
    calibration_rows: int
    verified_rows: int
    labelled_calibration_rows: int
    test_rows: int
    labelled_test_rows: int
    coverage_source: str | None
    bounds: np.ndarray | None  # steps × 2, where coverage cannot be known
    looks_uniform: bool  # nothing contradicts the assumptions of the debiased rules
    has_other_splits: bool  # whether averaging more splits would say more about coverage
    splits: int = 1  # how many splits the tables are means over

    @property
    def samples_verified_rows(self) -> bool:
        """Whether the rule sees only some of the known labels, and coverage is measured."""
        is_sample = 0 < self.verified_rows < self.labelled_calibration_rows
        return is_sample and self.coverage_source == "labels"


@per_entry(600)
def curves(entry: Entry, setup: Setup) -> Curves:
    """The entry's figures at every step of α."""
    measured = trial(entry, setup)
    split = measured.split
    outside, _ = labels_outside(split.all_candidates, split.outputs.labels)
    choices = list(map(measured.calibration.choice, ALPHAS))
    return Curves(
        table=summaries.mean_table([measured.table(ALPHAS)]),
        oracle=measured.oracle_table(ALPHAS),
        cautions=measured.calibration.cautions(ALPHAS),
        choices=choices,
        rules_taken=[Counter([choice.rule]) for choice in choices],
        label_accuracy=measured.label_accuracy,
        epsilon=measured.epsilon,
        reads_candidates=setup.reads_drawn_candidates(split.outputs),
        calibration_rows=len(split.calibration_rows),
        verified_rows=measured.calibration.rows.verified,
        labelled_calibration_rows=int(np.sum(split.verified_labels() != UNKNOWN)),
        test_rows=len(split.test_rows),
        labelled_test_rows=split.labelled_test_rows,
        coverage_source=measured.coverage_source,
        bounds=None if measured.coverage_source else measured.bounds(ALPHAS),
        looks_uniform=measured.flips.plausible and not outside,
        has_other_splits=measured.coverage_source == "labels"
        and summaries.has_other_splits(split.outputs),
    )


@per_entry(2000)
def _counts(entry: Entry, setup: Setup) -> tuple[Counts, Counts, list[str]]:
    """One split's counts under the setup's rule and the oracle, and the rule taken at each α."""
    measured = Trial(outputs_of(entry), setup)
    rules = [measured.calibration.choice(alpha).rule for alpha in ALPHAS]
    return measured.counts(ALPHAS), measured.with_rule(ORACLE).counts(ALPHAS), rules


@per_entry(600)
def _averaged(entry: Entry, setup: Setup, splits: int) -> Event:
    """A flag that `mean_curves` sets once it has cached its result for these arguments."""
    return Event()


def is_slow_to_average(entry: Entry, setup: Setup, splits: int) -> bool:
    """Whether `mean_curves` has seconds of work ahead of it."""
    if splits == 1 or _averaged(entry, setup, splits).is_set():
        return False
    return outputs_of(entry).probs.size >= SLOW_SIZE and curves(entry, setup).has_other_splits


@per_entry(600)
def mean_curves(entry: Entry, setup: Setup, splits: int) -> Curves:
    """`curves` with its tables averaged over the splits. Its other fields are the first split's."""
    first = curves(entry, setup)
    if splits == 1 or not first.has_other_splits:
        return first
    later = summaries.split_setups(outputs_of(entry), setup, splits)[1:]
    counts, of_oracle, rules = zip(*(_counts(entry, one) for one in later), strict=True)
    table = summaries.mean_table([first.table, *counts])
    oracle = summaries.mean_table([first.oracle, *of_oracle])
    _averaged(entry, setup, splits).set()
    taken = [own + Counter(others) for own, *others in zip(first.rules_taken, *rules, strict=True)]
    return replace(first, table=table, oracle=oracle, rules_taken=taken, splits=splits)


@per_entry(600)
def data_warnings(entry: Entry, setup: Setup) -> list[str]:
    """Warnings about the labels and candidates, which hold at every α."""
    measured = trial(entry, setup)
    found = [*label_warnings(measured, ALPHAS), assumption_warning(measured, ALPHAS)]
    return [message for message in found if message]


@per_entry(1000)
def over_splits(entry: Entry, setup: Setup, alpha: float) -> pd.DataFrame:
    """Every metric, with a row per split."""
    return summaries.over_splits(outputs_of(entry), alpha, setup)


@per_entry(30)
def narrowed(entry: Entry, alpha: float) -> Narrowed:
    """Every row's smaller set from its own candidates."""
    return narrow_outputs(outputs_of(entry), alpha)


@lru_cache(maxsize=3)
def _pictures(dataset: str, modified: int) -> np.ndarray | None:
    return load_pictures(dataset)


def pictures(dataset: str) -> np.ndarray | None:
    """The test pictures, rows × height × width × channels, if they are at hand."""
    path = pictures_path(dataset)
    return None if path is None else _pictures(dataset, path.stat().st_mtime_ns)


@per_entry(1000)
def fair_sizes(entry: Entry, setup: Setup, alpha: float) -> FairSizes:
    """The fair size on each split and each resample."""
    return measuring.fair_sizes(outputs_of(entry), alpha, setup)
