"""The tuning of the frozen profile: the same few trials for each method, on training data only."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from scipy.special import softmax

from cpll_core.conformal.metrics import top1
from cpll_core.conformal.reliability import probability_metrics
from cpll_core.data.grid import Cell
from cpll_core.errors import InputError
from training.devices import activate
from training.jobs import cell_job
from training.loop import train
from training.methods import METHODS
from training.problems import cell_problem, source_for
from training.settings import Settings

LEARNING_RATES = (0.05, 0.15, 0.4)


@dataclass(frozen=True)
class Attempt:
    """One method under one choice of settings, measured on held-out training images."""

    method: str
    settings: Settings
    accuracy: float  # NaN, like the others, if the loss diverged
    ece: float
    nll: float


def attempts(
    cell: Cell, methods: Sequence[str], device: torch.device, choices: Mapping[str, Sequence[Any]]
) -> Iterator[Attempt]:
    """Train each method with every combination of `choices`, which lists values by setting."""
    activate(device)
    combinations = [
        dict(zip(choices, values, strict=True)) for values in product(*choices.values())
    ]
    jobs = [
        cell_job(cell.dataset, method, cell.epsilon, cell.rho, overrides=overrides)
        for method, overrides in product(methods, combinations)
    ]
    problem = cell_problem(cell.dataset, cell.epsilon, cell.rho, seed=0, hold_out=True)
    for job in jobs:
        source = source_for(problem, "frozen", job.settings, device)
        try:
            logits = train(METHODS[job.method], source, problem.candidates, job.settings).logits
        except InputError:
            yield Attempt(job.method, job.settings, torch.nan, torch.nan, torch.nan)
            continue
        metrics = probability_metrics(softmax(logits, axis=1), problem.test_labels)
        accuracy = top1(logits, problem.test_labels)
        yield Attempt(job.method, job.settings, accuracy, metrics["ece"], metrics["nll"])


def trials(
    cell: Cell,
    methods: Sequence[str],
    device: torch.device,
    rates: Sequence[float] = LEARNING_RATES,
) -> Iterator[tuple[str, float, float]]:
    """`attempts` over learning rates alone: each method and rate, with its top-1."""
    for attempt in attempts(cell, methods, device, {"learning_rate": rates}):
        yield attempt.method, attempt.settings.learning_rate, attempt.accuracy
