"""Running many jobs on this machine."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from cpll_core.cli.command_line import start_logging
from cpll_core.errors import InputError
from training.data.problems import Problem
from training.jobs.job import Execution, Job, run_job
from training.jobs.reporter import Reporter


def _start_worker(threads: int) -> None:
    torch.set_num_threads(threads)
    start_logging()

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

    def run(self, job: Job, problem: Problem | None = None) -> Path:
        """Train one job, in a new process if the last one failed, and return its run file."""
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(1, context, _start_worker, (self.threads,))
        task = self._pool.submit(run_job, job, self.execution, problem)
        try:
            return task.result()
        except InputError:
            raise
        except Exception:  # after a CUDA error, the process cannot use the GPU again
            self.close()
            raise

    def close(self) -> None:
        """End the process."""
        if self._pool:
            self._pool.shutdown()
            self._pool = None


def run_locally(
    jobs: Sequence[Job],
    execution: Execution,
    devices: Sequence[str],
    problem_of: Callable[[Job], Problem | None] = lambda job: None,
) -> list[Job]:
    """Run the jobs with one worker per entry of `devices`, and return those that failed.

    `problem_of` supplies the data of jobs that are not on a built-in data set.
    """
    reporter = Reporter(jobs)
    devices = list(devices[: len(jobs)])
    if devices == ["cpu"]:  # an error on a CPU cannot affect later jobs, so no worker is needed
        on_cpu = replace(execution, device="cpu")
        for job in jobs:
            reporter.run(job, partial(run_job, job, on_cpu, problem_of(job)))
        return reporter.failed
    waiting: Iterator[Job] = iter(list(jobs))  # threads can safely share a list's iterator

    def serve(device: str) -> None:
        threads = max(1, torch.get_num_threads() // len(devices))
        worker = Worker(replace(execution, device=device), threads)
        for job in waiting:
            reporter.run(job, partial(worker.run, job, problem_of(job)))
        worker.close()

    threads = [threading.Thread(target=serve, args=(device,), daemon=True) for device in devices]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return reporter.failed
