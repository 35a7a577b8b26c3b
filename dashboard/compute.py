"""The library's results for a model, cached. Large objects get few entries, small ones many."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from cpll_core.conformal.metrics import set_metrics
from cpll_core.data import load_pictures, pictures_path
from cpll_core.experiments.evaluation import Setup, Trial, repeat
from cpll_core.experiments.published import script_sets
from dashboard.models import Model, outputs_of, per_model
from dashboard.state import ALPHAS

SPLITS = 10


@per_model(6)
def trial(model: Model, setup: Setup) -> Trial:
    return Trial(outputs_of(model), setup)


@dataclass(frozen=True)
class Curves:
    """One model at every step of the α slider."""

    table: pd.DataFrame
    oracle: pd.DataFrame | None
    cautions: list[list[str]]
    flip_warning: str | None
    label_accuracy: float
    epsilon: float | None
    calibration_rows: int
    test_rows: int
    audited: bool  # there are no true labels, so coverage is the audit's estimate


@per_model(600)
def curves(model: Model, setup: Setup) -> Curves:
    run = trial(model, setup)
    split = run.split
    return Curves(
        table=run.table(ALPHAS),
        oracle=run.oracle_table(ALPHAS),
        cautions=run.calibration.cautions(ALPHAS),
        flip_warning=flip_warning(model, setup),
        label_accuracy=run.label_accuracy,
        epsilon=split.epsilon,
        calibration_rows=len(split.calibration_rows),
        test_rows=len(split.test_rows),
        audited=split.test_labels is None,
    )


@per_model(600)
def flip_warning(model: Model, setup: Setup) -> str | None:
    split = trial(model, setup).split
    if split.epsilon is not None and setup.flips == "uniform":
        return None  # drawn uniformly a moment ago, so any alarm would be false
    test = split.check_flips()
    return None if test.plausible else test.message


@per_model(1000)
def over_splits(model: Model, setup: Setup, alpha: float) -> pd.DataFrame:
    """Runs on real data each come with one split, and get their spread from training seeds."""
    outputs = outputs_of(model)
    fixed = outputs.roles is not None and outputs.candidates is not None
    table = repeat(outputs, alpha, setup, 1 if fixed else SPLITS)
    if fixed:
        table["coverage_noise"] = trial(model, setup).table([alpha])["noise"].iat[0]
    return table.assign(accuracy=outputs.accuracy)


@per_model(600)
def script_cut(model: Model, seed: int, alphas: tuple[float, ...]) -> pd.DataFrame:
    run = trial(model, Setup(seed=seed))
    rows = [set_metrics(script_sets(run, alpha), run.split.test_labels) for alpha in alphas]
    return pd.DataFrame(rows).assign(alpha=alphas)


@lru_cache(maxsize=3)
def _pictures(dataset: str, modified: int) -> np.ndarray | None:
    return load_pictures(dataset)


def pictures(dataset: str) -> np.ndarray | None:
    path = pictures_path(dataset)
    return None if path is None else _pictures(dataset, path.stat().st_mtime_ns)
