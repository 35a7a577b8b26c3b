"""Choosing jobs from the grid, and running many on this machine."""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import product
from pathlib import Path

import torch

from cpll_core.data import dataset_spec
from cpll_core.data.grid import GRID, Cell
from cpll_core.errors import InputError
from cpll_core.runs.run_file import read_meta
from training.jobs import Execution, Job, run_job
from training.methods import METHODS

log = logging.getLogger(__name__)


def choose_cells(
    datasets: Sequence[str] = (), epsilons: Sequence[float] = (), rhos: Sequence[float] = ()
) -> list[Cell]:
    """The grid's cells that pass the filters. An empty filter passes all."""
    cells = list(GRID)
    names = [dataset_spec(name).name for name in datasets]
    for field, wanted in (("dataset", names), ("rho", rhos), ("epsilon", epsilons)):
        present = sorted({getattr(cell, field) for cell in cells})
        if missing := [value for value in wanted if value not in present]:
            raise InputError(
                f"No chosen cell of the grid has {field} {missing[0]}; they have "
                f"{', '.join(map(str, present))}. `cpll-train run` trains cells off the grid."
            )
        cells = [cell for cell in cells if not wanted or getattr(cell, field) in wanted]
    return cells


def plan(
    cells: Sequence[Cell],
    methods: Sequence[str],
    seeds: Sequence[int],
    make_job: Callable[..., Job],
) -> list[Job]:
    """All methods of a cell before the next cell, so that a partial grid can be compared."""
    combinations = product(seeds, cells, methods or METHODS)
    jobs = (make_job(c.dataset, method, c.epsilon, c.rho, seed) for seed, c, method in combinations)
    return list(dict.fromkeys(jobs))


def _cost(job: Job) -> float:
    """Roughly proportional to a job's time: the views that pass through the trunk."""
    method = METHODS[job.method]
    share_of_images = 1 if job.rho == 1 else 0.3
    return sum(method.stages(job.settings)) * sum(method.trunk_passes) * share_of_images


class Tally:
    """Reports each finished job with an estimate of the time left, and keeps the failures."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.total, self.failed, self._count = len(jobs), list[Job](), 0
        self._cost_left, self._cost_done = sum(map(_cost, jobs)), 0.0
        self._started, self._lock = time.monotonic(), threading.Lock()

    def attempt(self, job: Job, work: Callable[[], Path]) -> None:
        try:
            accuracy = read_meta(work())["accuracy"]
            outcome = "done" if accuracy is None else f"top-1 {accuracy:.4f}"
        except Exception as error:  # whatever one run does, the others go on
            self.failed.append(job)
            outcome = f"FAILED: {error if isinstance(error, InputError) else repr(error)}"
        with self._lock:
            self._count += 1
            self._cost_done += _cost(job)
            self._cost_left -= _cost(job)
            seconds = (time.monotonic() - self._started) * self._cost_left / self._cost_done
            eta = timedelta(seconds=round(max(seconds, 0)))
            log.info("[%d/%d] %s: %s (ETA %s)", self._count, self.total, job, outcome, eta)


def _start_worker(threads: int) -> None:
    torch.set_num_threads(threads)
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("training").setLevel(logging.INFO)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


@dataclass
class Worker:
    """A process tied to one device. If it dies, only its own job fails."""

    execution: Execution
    threads: int
    _pool: ProcessPoolExecutor | None = None

    def run(self, job: Job) -> Path:
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(1, context, _start_worker, (self.threads,))
        try:
            return self._pool.submit(run_job, job, self.execution).result()
        except (BrokenProcessPool, RuntimeError):  # a CUDA error spoils the whole process
            self.close()
            raise

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None


def run_locally(jobs: Sequence[Job], execution: Execution, devices: Sequence[str]) -> list[Job]:
    """Run the jobs with one worker per entry of `devices`, and return those that failed."""
    tally, devices = Tally(jobs), devices[: len(jobs)]
    if len(devices) == 1:
        for job in jobs:
            tally.attempt(job, partial(run_job, job, replace(execution, device=devices[0])))
        return tally.failed
    waiting: Iterator[Job] = iter(list(jobs))  # a list's iterator is safe to share

    def serve(device: str) -> None:
        worker = Worker(
            replace(execution, device=device), max(1, torch.get_num_threads() // len(devices))
        )
        for job in waiting:
            tally.attempt(job, partial(worker.run, job))
        worker.close()

    threads = [threading.Thread(target=serve, args=(device,), daemon=True) for device in devices]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return tally.failed
