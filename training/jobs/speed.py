"""How fast steps are on this machine, and how long jobs will take."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import cache

import torch
from torch import Tensor, nn

from cpll_core.runs.profiles import profile_named
from training.engine.devices import has_bfloat16
from training.engine.loop import Learner
from training.engine.networks import PIXEL_NETWORKS, PixelNetwork
from training.jobs.job import Job

ROUND_SECONDS = 0.3
PROBE_SIDE = 32
PROBE_IMAGES = 8
LIGHT_PROBE_IMAGES = 256  # with fewer, a small network's time would be mostly overhead
FORWARD_SHARE = 1 / 3  # of a pass with its gradient
UNITS = {"days": 86_400, "hours": 3600, "minutes": 60}


def our_step(learner: Learner) -> None:
    """One training step. A new batch each time: on a repeated one, the model would saturate."""
    method = learner.method
    shape = (method.settings.batch_size,)
    learner.step(torch.randint(method.rows, shape, device=method.candidates.device))


def _passes(trunk: nn.Module, views: Tensor, counts: tuple[int, int]) -> Callable[[], None]:
    with_gradient, without = counts

    def step() -> None:
        trunk.zero_grad()
        torch.stack([trunk(views).mean() for _ in range(with_gradient)]).sum().backward()
        with torch.no_grad():
            for _ in range(without):
                trunk(views)

    return step


def bare_step(learner: Learner, index: Tensor, compiled: bool) -> Callable[[], None]:
    """As many passes through a trunk as the learner's step, with nothing else around them."""
    trunk = learner.source.trunk(learner.method.settings).to(index.device)
    if compiled:
        trunk.compile()
    return _passes(trunk, learner.source.weak(index), learner.method.trunk_passes)


def rates(
    steps: Mapping[str, Callable[[], object]], images: int, rounds: int, device: torch.device
) -> dict[str, float]:
    """Images per second of each step, which handles `images` at a time.

    The steps take turns, so that a busy moment hits them alike. An extra first round warms up.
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


def images_seen(job: Job, rows: int) -> int:
    """How many training images pass through a job with `rows` of them, over all its epochs."""
    return rows * sum(job.method_type.stages(job.settings))


def estimated_seconds(rows: Mapping[Job, int], device: torch.device) -> float:
    """A quick guess at the total time of jobs on pixels, given each one's training rows."""

    @cache
    def rate(network: PixelNetwork, shape: tuple[object, ...], images: int) -> float:
        trunk = network.build(has_bfloat16(device), PROBE_SIDE, *shape).to(device)
        views = torch.rand(images, 3, PROBE_SIDE, PROBE_SIDE, device=device)
        return rates({"one pass": _passes(trunk, views, (1, 0))}, images, 1, device)["one pass"]

    seconds = 0.0
    for job, count in rows.items():
        with_gradient, without = job.method_type.trunk_passes
        passes = images_seen(job, count) * (with_gradient + FORWARD_SHARE * without)
        profile = profile_named(job.profile)
        network = PIXEL_NETWORKS[str(profile.network)]
        images = LIGHT_PROBE_IMAGES if profile.is_light else PROBE_IMAGES
        seconds += passes / rate(network, network.shape(job.settings), images)
    return seconds


def duration_text(seconds: float) -> str:
    """A rough length of time, such as "13 days"."""
    for unit, length in UNITS.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
