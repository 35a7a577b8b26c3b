"""The tuning of the frozen profile: the same few trials for each method, on training data only."""

from collections.abc import Iterator, Sequence

import torch

from cpll_core.data.grid import Cell
from training.devices import activate
from training.loop import train
from training.methods import METHODS
from training.problems import cell_problem, source_for
from training.settings import settings_for

LEARNING_RATES = (0.05, 0.15, 0.4)


def trials(
    cell: Cell,
    methods: Sequence[str],
    device: torch.device,
    rates: Sequence[float] = LEARNING_RATES,
) -> Iterator[tuple[str, float, float]]:
    """Yield each method and learning rate with its top-1 on held-out training images."""
    activate(device)
    problem = cell_problem(cell.dataset, cell.epsilon, cell.rho, seed=0, hold_out=True)
    for method in methods:
        for rate in rates:
            overrides = {"learning_rate": rate}
            settings = settings_for(method, "frozen", len(problem.class_names), cell.rho, overrides)
            source = source_for(problem, "frozen", settings, device)
            logits = train(METHODS[method], source, problem.candidates, settings).logits
            yield method, rate, float((logits.argmax(1) == problem.test_labels).mean())
