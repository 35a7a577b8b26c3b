"""Running jobs as a Slurm array through submitit, requeued from their checkpoints."""

import logging
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cpll_core.cli.command_line import start_logging
from cpll_core.errors import InputError
from training.engine.devices import choose_device, device_line, parse_device
from training.jobs.job import Execution, Job, run_job
from training.jobs.reporter import Reporter

MAX_REQUEUES = 50
POLL_SECONDS = 5
FILE_POLLS = 6
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Resources:
    """What each array task asks Slurm for."""

    partition: str | None = None
    minutes: int = 240
    cpus: int = 4
    memory_gb: int = 16
    account: str | None = None


@dataclass(frozen=True)
class Task:
    """One job, as submitit sends it to a node."""

    job: Job
    execution: Execution

    def __call__(self) -> Path:
        """Train unless the run is finished, and return its file."""
        start_logging()
        if self.job.is_finished(self.execution.folder):
            return self.job.path(self.execution.folder)
        name = self.execution.device
        log.info("%s. %s", self.job, device_line([name], [choose_device(name)]))
        return run_job(self.job, self.execution)

    def checkpoint(self) -> Any:
        """submitit calls this on time-out or pre-emption. The same task resumes by itself."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def run_on_slurm(jobs: Sequence[Job], execution: Execution, resources: Resources) -> list[Job]:
    """Submit the jobs, wait for them, and return those that failed."""
    try:
        import submitit
    except ImportError as error:
        raise InputError('--slurm needs submitit: pip install "submitit>=1.5.4"') from error
    kind, _ = parse_device(execution.device)
    if kind == "auto":  # a task that is given a GPU must fail if it cannot use it
        execution = replace(execution, device="cuda")
    logs = execution.folder / "slurm-logs"
    try:
        executor = submitit.SlurmExecutor(logs, max_num_timeout=MAX_REQUEUES)
        executor.update_parameters(
            job_name="cpll-train",
            partition=resources.partition,
            account=resources.account,
            time=resources.minutes,
            cpus_per_task=resources.cpus,
            mem=f"{resources.memory_gb}G",
            gpus_per_node=None if kind == "cpu" else 1,
            signal_delay_s=min(90, 15 * resources.minutes),
        )
        submitted = executor.submit_array([Task(job, execution) for job in jobs])
    except RuntimeError as error:
        raise InputError(f"Could not submit to Slurm: {error}") from error
    log.info("Submitted %d jobs, with logs in %s. They go on if you stop waiting.", len(jobs), logs)
    reporter = Reporter(jobs)
    waiting = dict(zip(jobs, submitted, strict=True))
    while waiting:
        time.sleep(POLL_SECONDS)
        if (queued := _queued_ids()) is None:
            continue
        for job in [job for job, task in waiting.items() if task.job_id not in queued]:
            reporter.run(job, partial(_outcome, Task(job, execution), waiting.pop(job)))
    return reporter.failed


def _queued_ids() -> set[str] | None:
    """The ids in Slurm's queue. submitit's own check misses killed jobs if accounting is off."""
    listing = subprocess.run(
        ["squeue", "--me", "--array", "--noheader", "--format=%i"], capture_output=True, text=True
    )
    return None if listing.returncode else set(listing.stdout.split())


def _outcome(task: Task, submitted: Any) -> Path:
    for _ in range(FILE_POLLS):  # a shared file system may show the run file late
        if task.job.is_finished(task.execution.folder):
            return task.job.path(task.execution.folder)
        time.sleep(POLL_SECONDS)
    raise InputError(f"Slurm job {submitted.job_id} left no run. See {submitted.paths.stderr}")
