"""How well probabilities themselves match the true labels."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpll_core.checks import as_labels, as_probs

BINS = 15


def reliability(probs: ArrayLike, labels: ArrayLike) -> pd.DataFrame:
    """The top label's mean `confidence` and `accuracy` in 15 bins of equally many `rows`.

    `probs` is rows × K, and `labels` has one class index per row.
    """
    checked = as_probs(probs)
    confidence = checked.max(axis=1)
    correct = checked.argmax(axis=1) == as_labels(labels, *checked.shape)
    bins = np.array_split(np.argsort(confidence, kind="stable"), min(BINS, len(checked)))
    return pd.DataFrame(
        {"confidence": confidence[rows].mean(), "accuracy": correct[rows].mean(), "rows": len(rows)}
        for rows in bins
    )


def probability_metrics(probs: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """`ece` over the bins of `reliability`, `nll` and `brier`, from the same arguments."""
    checked = as_probs(probs)
    truth = checked[np.arange(len(checked)), as_labels(labels, *checked.shape)]
    bins = reliability(checked, labels)
    gaps = (bins["confidence"] - bins["accuracy"]).abs()
    return {
        "ece": float(np.average(gaps, weights=bins["rows"])),
        "nll": float(-np.log(truth.clip(min=np.finfo(float).tiny)).mean()),
        "brier": float(np.mean(np.square(checked).sum(axis=1) - 2 * truth + 1)),
    }
