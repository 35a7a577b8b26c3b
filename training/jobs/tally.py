"""Progress through a list of jobs."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.runs import read_meta
from training.jobs.job import Job
from training.jobs.lookup import explain

log = logging.getLogger(__name__)


def _cost(job: Job) -> float:
    """Roughly proportional to a job's time: the views that pass through the trunk."""
    method = job.method_type
    share_of_images = 1 if job.rho == 1 else 0.3
    return sum(method.stages(job.settings)) * sum(method.trunk_passes) * share_of_images


class Tally:
    """Reports each finished job with an estimate of the time left, and keeps the failures."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.total = len(jobs)
        self.failed: list[Job] = []
        self._count = 0
        self._cost_left = sum(map(_cost, jobs))
        self._cost_done = 0.0
        self._started = time.monotonic()
        self._lock = threading.Lock()

    def attempt(self, job: Job, work: Callable[[], Path]) -> None:
        """Call `work`, which returns the job's run file, and report how it went."""
        try:
            accuracy = read_meta(work())["accuracy"]
            outcome = "done" if accuracy is None else f"top-1 {accuracy:.4f}"
        except Exception as error:  # whatever one run does, the others go on
            self.failed.append(job)
            outcome = f"FAILED: {error if isinstance(error, InputError) else explain(error)}"
        with self._lock:
            self._count += 1
            self._cost_done += _cost(job)
            self._cost_left -= _cost(job)
            seconds = (time.monotonic() - self._started) * self._cost_left / self._cost_done
            eta = timedelta(seconds=round(max(seconds, 0)))
            log.info("[%d/%d] %s: %s (ETA %s)", self._count, self.total, job, outcome, eta)
