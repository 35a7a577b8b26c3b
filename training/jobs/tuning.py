"""Tuning: the same trials for each method, judged on held-out training rows alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import nan
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from cpll_core.checks import UNKNOWN
from cpll_core.conformal.metrics import top1
from cpll_core.conformal.reliability import probability_metrics
from cpll_core.data.grid import Cell
from cpll_core.runs.profiles import USUAL_PROFILE, profile_named
from cpll_core.trials.label_free import approximated_accuracy, covering_rate
from training.data.problems import Problem, cell_problem, source_for
from training.engine.devices import activate
from training.engine.loop import Diverged, train
from training.engine.recipe import Overrides, Settings
from training.jobs.job import Job, cell_job
from training.jobs.lookup import NamedMethod, find_method
from training.jobs.overrides import meant_for

LEARNING_RATES = (0.05, 0.15, 0.4)
OWN_DATA_RATES = (0.01, 0.03, 0.1)  # users' sets are small, and so are their batches

Choices = Mapping[str, Sequence[Any]]
JobMaker = Callable[[NamedMethod, Overrides], Job]


@dataclass(frozen=True)
class Attempt:
    """One method under one choice of settings, measured on held-out training rows.

    Every figure is NaN if the loss diverged, and the first three are if no row has a true label.
    """

    method: str
    settings: Settings
    accuracy: float = nan
    ece: float = nan
    nll: float = nan
    covering_rate: float = nan
    approximated_accuracy: float = nan
    tried: Overrides = field(default_factory=dict, hash=False)


def own_data_choices(profile: str) -> Choices:
    """What to try on a user's data, when they list nothing."""
    if profile_named(profile).takes_pictures:
        return {"learning_rate": OWN_DATA_RATES}
    return {"learning_rate": OWN_DATA_RATES, "relu": (False, True)}


def planned_trials(
    methods: Sequence[NamedMethod], choices: Choices, make_job: JobMaker
) -> list[tuple[Job, Overrides]]:
    """A job for each method and each mix of the `choices` that it has, with that mix."""
    planned = {}
    for method, values in product(methods, product(*choices.values())):
        mix = meant_for(method, dict(zip(choices, values, strict=True)))
        planned[make_job(method, mix)] = mix
    return list(planned.items())


def attempt(job: Job, tried: Overrides, folds: Sequence[Problem], device: torch.device) -> Attempt:
    """Train on each fold, and judge all their held-out rows together."""
    activate(device)
    parts = []
    for fold in folds:
        source = source_for(fold, job.profile, job.settings, device)
        mask = fold.candidates_for(job.method_type)
        try:
            parts.append(train(job.method_type, source, mask, job.settings, job.seed).logits)
        except Diverged:
            return Attempt(job.method, job.settings, tried=tried)
    logits = np.concatenate(parts)
    if not np.isfinite(logits.max(axis=1)).all():  # the last step can be the one that diverges
        return Attempt(job.method, job.settings, tried=tried)
    labels = np.concatenate([fold.test_labels for fold in folds])
    candidates = np.concatenate([np.asarray(fold.test_candidates) for fold in folds])
    figures = {
        "covering_rate": covering_rate(logits, candidates),
        "approximated_accuracy": approximated_accuracy(logits, candidates),
    }
    if (known := labels != UNKNOWN).any():
        metrics = probability_metrics(softmax(logits[known], axis=1), labels[known])
        figures |= {"accuracy": top1(logits, labels), "ece": metrics["ece"], "nll": metrics["nll"]}
    return Attempt(job.method, job.settings, tried=tried, **figures)


def attempts(
    cell: Cell,
    methods: Sequence[str | NamedMethod],
    device: torch.device,
    choices: Choices,
    seed: int = 0,
    profile: str = USUAL_PROFILE,
) -> Iterator[Attempt]:
    """Train each method with every combination of `choices`, which lists values by setting."""

    def make_job(method: NamedMethod, overrides: Overrides) -> Job:
        return cell_job(cell.dataset, method, cell.epsilon, cell.rho, seed, profile, overrides)

    planned = planned_trials(list(map(find_method, methods)), choices, make_job)
    problem = cell_problem(cell.dataset, cell.epsilon, cell.rho, seed, hold_out=True)
    for job, tried in planned:
        yield attempt(job, tried, [problem], device)
