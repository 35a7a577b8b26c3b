"""How fast training steps are on this machine, and how many a job needs."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

from cpll_core.data.candidates import long_tail_counts
from cpll_core.data.registry import dataset_spec
from training.engine.loop import Learner
from training.jobs.job import Job

ROUND_SECONDS = 0.3
UNITS = {"days": 86_400, "hours": 3600, "minutes": 60}


def our_step(learner: Learner) -> None:
    """One training step on a new random batch. On a repeated batch, the model would saturate."""
    method = learner.method
    shape = (method.settings.batch_size,)
    learner.step(torch.randint(method.rows, shape, device=method.candidates.device))


def rates(
    steps: Mapping[str, Callable[[], object]], images: int, rounds: int, device: torch.device
) -> dict[str, float]:
    """Images per second of each step, which handles `images` at a time.

    The steps take turns, so that a busy moment slows them equally. An extra first round warms up.
    """
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(rounds + 1):
        for name, step in steps.items():
            started = time.perf_counter()
            count = 0
            while time.perf_counter() - started < ROUND_SECONDS:
                step()
                count += 1
            if device.type != "cpu":
                torch.accelerator.synchronize(device)
            times[name].append((time.perf_counter() - started) / count)
    return {name: images / statistics.median(found[1:]) for name, found in times.items()}


def images_seen(job: Job) -> int:
    """How many training images a job on a built-in data set passes through, over all epochs."""
    spec = dataset_spec(job.dataset)
    classes = len(spec.class_names)
    rows = sum(long_tail_counts(spec.rows["train"] // classes, classes, job.rho))
    return rows * sum(job.method_type.stages(job.settings))


def duration_text(seconds: float) -> str:
    """A rough length of time, such as "13 days"."""
    for unit, length in UNITS.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
