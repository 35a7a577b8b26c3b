"""How well probabilities themselves match the true labels."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.checks import as_labels, as_probs

BINS = 15
PROBABILITY_METRICS = ("ece", "nll", "brier")


def reliability(probs: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    """The top label's mean `confidence` and `accuracy` in 15 bins of equally many `rows`.

    `probs` is rows × K, and `labels` has one class index per row.
    """
    checked = as_probs(probs)
    return _bins(checked, as_labels(labels, *checked.shape))


def _bins(checked: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    confidence = checked.max(axis=1)
    correct = checked.argmax(axis=1) == labels
    bins = np.array_split(np.argsort(confidence, kind="stable"), min(BINS, len(checked)))
    return pd.DataFrame(
        {"confidence": confidence[rows].mean(), "accuracy": correct[rows].mean(), "rows": len(rows)}
        for rows in bins
    )


def probability_metrics(probs: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """`ece` over the bins of `reliability`, the negative log-likelihood `nll`, and `brier`.

    `probs` is rows × K, and `labels` has one class index per row.
    """
    checked = as_probs(probs)
    known = as_labels(labels, *checked.shape)
    truth = checked[np.arange(len(checked)), known]
    bins = _bins(checked, known)
    gaps = (bins["confidence"] - bins["accuracy"]).abs()
    return {
        "ece": float(np.average(gaps, weights=bins["rows"])),
        "nll": float(-np.log(truth.clip(min=np.finfo(float).tiny)).mean()),
        "brier": float(np.mean(np.square(checked).sum(axis=1) - 2 * truth + 1)),
    }
