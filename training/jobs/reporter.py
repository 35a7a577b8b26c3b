"""Reporting each job of a list as it ends."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.runs.run_file import read_meta
from training.jobs.job import Job
from training.jobs.lookup import explain

log = logging.getLogger(__name__)


class Reporter:
    """Logs each finished job with an estimate of the time left, and collects the failed jobs."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.total = len(jobs)
        self.failed: list[Job] = []
        self._done = 0
        self._started = time.monotonic()
        self._lock = threading.Lock()

    def run(self, job: Job, work: Callable[[], Path]) -> None:
        """Call `work`, which returns the job's run file, and report how it went."""
        try:
            accuracy = read_meta(work())["accuracy"]
            outcome = "done" if accuracy is None else f"top-1 {accuracy:.4f}"
        except Exception as error:  # one failed run must not stop the others
            self.failed.append(job)
            outcome = f"FAILED: {error if isinstance(error, InputError) else explain(error)}"
        with self._lock:
            self._done += 1
            per_job = (time.monotonic() - self._started) / self._done
            eta = timedelta(seconds=round(per_job * (self.total - self._done)))
            log.info("[%d/%d] %s: %s (ETA %s)", self._done, self.total, job, outcome, eta)
