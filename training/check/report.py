"""Running every check on every method, and reporting the results."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from cpll_core.data.grid import GRID
from cpll_core.files.export import to_text
from training.check.gradients import gradient_error
from training.check.pictures import CLASSES, Pictures, resume_error
from training.check.speed import duration_text, images_seen, our_step, rates
from training.data.sources import CachedViews
from training.engine.devices import (
    activate,
    describe,
    has_bfloat16,
    should_compile,
    why_not_compile,
)
from training.engine.loop import Learner
from training.jobs.job import cell_job
from training.jobs.lookup import NamedMethod, explain
from training.jobs.settings import settings_for
from training.recipe import Overrides

Json = dict[str, Any]

GRADIENT_TOLERANCE = 1e-4
RESUME_TOLERANCE = 0.05  # allows for a GPU's rounding; lost momentum gives a far larger error
LEAST_ACCURACY = 0.3  # chance is 0.1; on a CPU's short run, sound methods reach 0.4 to 0.7
BUDGET_SECONDS = 9 * 60
SPEED_ROUNDS = 2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Size:
    """How much a check trains: its rows, and its changes to the paper profile's settings."""

    rows: int
    learning: Overrides
    timing: Overrides


SHORT_RUN: Overrides = {"milestones": (), "key_momentum": 0.9, "ramp_share": 1}
ON_GPU: Overrides = SHORT_RUN | {"epochs": 8, "learning_rate": 0.02}
ON_CPU: Overrides = SHORT_RUN | {
    "epochs": 8,
    "learning_rate": 0.05,
    "batch_size": 32,
    "queue": 256,
    "widths": (8, 16, 32),
    "blocks": 1,
}
SHORT_CHECK = Size(1500, ON_CPU, {"batch_size": 16})
SIZES = {"cuda": Size(9000, ON_GPU, ON_GPU), "mps": SHORT_CHECK, "cpu": SHORT_CHECK}


def _images_per_second(learner: Learner) -> float:
    learner.start_epoch(1)
    batch_size = learner.method.settings.batch_size
    steps = {"step": partial(our_step, learner)}
    return rates(steps, batch_size, SPEED_ROUNDS, learner.source.train.device)["step"]


def _frozen_learner(named: NamedMethod, pictures: Pictures) -> Learner:
    """A learner of the frozen profile on random features. It is only used for timing."""
    settings = settings_for(named.method_type, "frozen", CLASSES)
    device = pictures.train.device
    views = torch.randn(2, len(pictures.train), settings.components, device=device)
    source = CachedViews(views[0], views[0], views, views)
    method = named.method_type(source.trunk(settings), pictures.candidates, settings)
    return Learner(method.to(device), source)


def _measure(named: NamedMethod, result: Json, pictures: Pictures, can_compile: bool) -> None:
    """Fill `result` in step by step, so that an error keeps what came before it."""
    device = pictures.train.device
    size = SIZES[device.type]
    if can_compile:
        result["gradient_error"] = gradient_error(named.method_type, device)
    settings = settings_for(named.method_type, "paper", CLASSES, overrides=size.learning)
    learner = pictures.learner(named.method_type, settings, result["compiled"])
    result["accuracy_before"] = pictures.accuracy(learner)
    for epoch in range(1, settings.epochs):
        learner.run_epoch(epoch)
    result["accuracy_after"] = pictures.accuracy(learner)
    result["resume_error"] = resume_error(learner, pictures)
    if size.timing != size.learning:
        settings = settings_for(named.method_type, "paper", CLASSES, overrides=size.timing)
        learner = pictures.learner(named.method_type, settings, result["compiled"])
    result["paper"] = _images_per_second(learner)
    result["frozen"] = _images_per_second(_frozen_learner(named, pictures))


def _faults(result: Json) -> list[str]:
    """Each comparison is written so that a NaN fails it."""
    faults = []
    if not result.get("gradient_error", 0) <= GRADIENT_TOLERANCE:
        faults.append("the compiled gradient is wrong, so train with --no-compile")
    if not result.get("accuracy_after", 1) >= LEAST_ACCURACY:
        faults.append(f"top-1 stayed under {LEAST_ACCURACY}")
    if not result.get("resume_error", 0) <= RESUME_TOLERANCE:
        faults.append("a resumed step differs from an unbroken one")
    return faults


def _check_method(
    named: NamedMethod, pictures: Pictures, can_compile: bool, compiled: bool
) -> Json:
    log.info("Checking %s", named.title)
    result: Json = {"method": named.name, "title": named.title, "compiled": compiled}
    started = time.monotonic()
    errors = []
    try:
        _measure(named, result, pictures, can_compile)
    except Exception as error:  # any error is reported as a failed check
        errors.append(" ".join(explain(error).split()))
    result |= {"faults": _faults(result) + errors, "seconds": round(time.monotonic() - started, 1)}
    return {  # JSON has no NaN
        key: None if isinstance(value, float) and not np.isfinite(value) else value
        for key, value in result.items()
    }


def _grid_seconds(
    methods: Sequence[NamedMethod], results: Sequence[Json], profile: str
) -> float | None:
    if not all(profile in result for result in results):
        return None
    speeds = {result["method"]: result[profile] for result in results}
    jobs = [
        cell_job(cell.dataset, method, cell.epsilon, cell.rho, profile=profile)
        for cell in GRID
        for method in methods
    ]
    return sum(images_seen(job) / speeds[job.method] for job in jobs)


def check_machine(
    methods: Sequence[NamedMethod], device: torch.device, compile: bool | None
) -> Json:
    """Check each method, and return the report. `compile` is the flag of `cpll-train run`."""
    started = time.monotonic()
    activate(device)
    pictures = Pictures.load(SIZES[device.type].rows, device)
    obstacle = "--no-compile was given" if compile is False else why_not_compile(device)
    compiled = should_compile(compile, "paper", device)
    results: list[Json] = []
    for named in methods:
        # Compiling the ResNet's step takes most of the time, so it is skipped when time is short.
        slowest = max((result["seconds"] for result in results), default=0)
        has_time = time.monotonic() - started + 2 * slowest < BUDGET_SECONDS
        results.append(_check_method(named, pictures, obstacle is None, compiled and has_time))
    return {
        "passed": not any(result["faults"] for result in results),
        "device": describe(device),
        "precision": "bf16" if has_bfloat16(device) else "float32",
        "torch": str(torch.__version__),
        "gradients_skipped": obstacle,
        "methods": results,
        "grid_seconds": {
            profile: _grid_seconds(methods, results, profile) for profile in ("frozen", "paper")
        },
        "seconds": round(time.monotonic() - started, 1),
    }


def _row(result: Json) -> dict[str, str]:
    def shown(key: str, form: str) -> str:
        return "-" if result.get(key) is None else format(result[key], form)

    step = "compiled" if result["compiled"] else "eager"
    return {
        "method": result["title"],
        "gradient error": shown("gradient_error", ".0e"),
        "top-1": f"{shown('accuracy_before', '.2f')} to {shown('accuracy_after', '.2f')}",
        "resume error": shown("resume_error", ".0e"),
        "paper images/s": f"{shown('paper', ',.0f')} ({step})",
        "result": "FAILED" if result["faults"] else "ok",
    }


def report_text(report: Json) -> str:
    """The report as a table, with any faults and the grid's estimated time under it."""
    lines = [to_text(pd.DataFrame(map(_row, report["methods"])))]
    for result in report["methods"]:
        lines += [f"{result['title']}: {fault}." for fault in result["faults"]]
    if report["gradients_skipped"]:
        lines.append(f"Gradients were not compared: {report['gradients_skipped']}.")
    for profile, seconds in report["grid_seconds"].items():
        if seconds is not None:
            lines.append(
                f"One seed of the {profile} grid, for these methods, takes about "
                f"{duration_text(seconds)} on one worker."
            )
    lines.append("Passed." if report["passed"] else "FAILED.")
    return "\n".join(lines)
