"""The paper's published set sizes, and the cut that its authors' script applies."""

import numpy as np
import pandas as pd

from cpll_core.conformal.metrics import set_metrics
from cpll_core.data.grid import Cell
from cpll_core.files.storage import shipped_folder
from cpll_core.trials.evaluation import Trial
from cpll_core.trials.verdict import verdict

FIGURE_CELLS = {
    3: Cell("cifar10", 0.5),
    4: Cell("cifar100", 0.1),
    5: Cell("cifar10", 0.5, 100),
    6: Cell("cifar100", 0.1, 20),
}


def published_sizes() -> pd.DataFrame:
    """Tables 1–4 of Gong, Bisht and Xu, "Conformal Prediction for Partial Label Learning"."""
    table = pd.read_csv(shipped_folder() / "published_set_sizes.csv")
    return table.assign(method=table["method"].str.lower())


def script_sets(trial: Trial, alpha: float) -> np.ndarray:
    """The test sets as the authors' script (kalpiree/CP-PLL) cuts them. It differs from Eq. 6.

    Test row i borrows the candidates of calibration row i, an unrelated image. Labels ranked below
    the best of those are dropped, and the top label is always kept.
    """
    probs = trial.curves.scored.probs
    candidates = trial.calibration.candidates
    borrowed = candidates[np.arange(len(probs)) % len(candidates)]
    best_borrowed = np.where(borrowed, probs, -1).max(axis=1, keepdims=True)
    return (trial.sets(alpha) & (probs >= best_borrowed)) | (probs == probs.max(1, keepdims=True))


def script_table(trial: Trial, alphas: list[float]) -> pd.DataFrame:
    """A row per α: the measures of `script_sets`, with the claimed band and their verdict."""
    labels = trial.split.test_labels
    cut = pd.DataFrame([set_metrics(script_sets(trial, alpha), labels) for alpha in alphas])
    table = trial.table(alphas)[["alpha", "low", "high", "noise"]].join(cut)
    placed = verdict(table["coverage"], table["low"], table["high"], table["noise"])
    return table.assign(verdict=placed)
