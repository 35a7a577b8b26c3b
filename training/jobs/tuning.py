"""Tuning: the same trials for each method, judged on held-out training rows only."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import top1
from cpll_core.conformal.reliability import probability_metrics
from cpll_core.runs.profiles import profile_named
from cpll_core.trials.label_free import approximated_accuracy, covering_rate
from training.data.problems import Problem, source_for
from training.engine.devices import activate
from training.engine.loop import Diverged, train
from training.jobs.job import Job
from training.recipe import Overrides

LEARNING_RATES = (0.05, 0.15, 0.4)
OWN_DATA_RATES = (0.01, 0.03, 0.1)  # users' data is trained in smaller batches, at lower rates


@dataclass(frozen=True)
class Attempt:
    """One method with one choice of settings, measured on held-out training rows.

    Every figure is NaN if the loss diverged, and the first three are if no row has a true label.
    """

    method: str
    accuracy: float = nan
    ece: float = nan
    nll: float = nan
    covering_rate: float = nan
    approximated_accuracy: float = nan
    tried: Overrides = field(default_factory=dict, hash=False)


def own_data_choices(profile: str) -> dict[str, list[Any]]:
    """The values to try on a user's own data when `--set` lists none."""
    if profile_named(profile).takes_pictures:
        return {"learning_rate": list(OWN_DATA_RATES)}
    return {"learning_rate": list(OWN_DATA_RATES), "relu": [False, True]}


def attempt(job: Job, tried: Overrides, folds: Sequence[Problem], device: torch.device) -> Attempt:
    """Train on each fold, and measure on all their held-out rows together."""
    activate(device)
    parts = []
    for fold in folds:
        source = source_for(fold, job.profile, job.settings, device)
        mask = fold.candidates_for(job.method_type)
        try:
            parts.append(train(job.method_type, source, mask, job.settings, job.seed).logits)
        except Diverged:
            return Attempt(job.method, tried=tried)
    logits = np.concatenate(parts)
    if not np.isfinite(logits.max(axis=1)).all():  # the last step can be the one that diverges
        return Attempt(job.method, tried=tried)
    labels = np.concatenate([fold.test_labels for fold in folds])
    candidates = np.concatenate([np.asarray(fold.test_candidates) for fold in folds])
    figures = {
        "covering_rate": covering_rate(logits, candidates),
        "approximated_accuracy": approximated_accuracy(logits, candidates),
    }
    if (known := labels != UNKNOWN).any():
        metrics = probability_metrics(softmax(logits[known], axis=1), labels[known])
        figures |= {"accuracy": top1(logits, labels), "ece": metrics["ece"], "nll": metrics["nll"]}
    return Attempt(job.method, tried=tried, **figures)
