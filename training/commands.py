"""What each `cpll-train` command does."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import torch

from cpll_core.checks import check_epsilon, check_seed, choose
from cpll_core.data.grid import Cell
from cpll_core.errors import InputError
from cpll_core.files.storage import user_runs_folder
from training import tuning
from training.devices import choose_device
from training.jobs import Execution, Job, cell_job
from training.methods import METHODS
from training.planning import choose_cells, plan
from training.problems import cache_features
from training.settings import Overrides
from training.slurm import Resources, run_on_slurm
from training.workers import run_locally

MAX_CPU_WORKERS = 4  # each holds up to 2 GB
log = logging.getLogger(__name__)


def run(arguments: Namespace) -> int:
    """Train one cell, or the user's own data."""
    if arguments.data:
        return _run_own_data(arguments)
    if not arguments.dataset or arguments.epsilon is None:
        raise InputError("Give --dataset and --epsilon, or --data FILE for your own data.")
    cell = Cell(arguments.dataset, check_epsilon(arguments.epsilon), arguments.rho)
    return _run_cells([cell], arguments)


def grid(arguments: Namespace) -> int:
    """Train the chosen cells of the grid."""
    return _run_cells(choose_cells(arguments.dataset, arguments.epsilon, arguments.rho), arguments)


def tune(arguments: Namespace) -> int:
    """Print each trial of one cell."""
    cell = Cell(arguments.dataset, arguments.epsilon, arguments.rho)
    device = choose_device(arguments.device[0])
    rates = arguments.learning_rate or tuning.LEARNING_RATES
    for method, rate, accuracy in tuning.trials(cell, _methods(arguments), device, rates):
        print(f"{method:8} learning rate {rate:<5g} held-out top-1 {accuracy:.4f}", flush=True)
    return 0


def _methods(arguments: Namespace) -> list[str]:
    for method in arguments.method:
        choose("method", method, METHODS)
    return list(dict.fromkeys(arguments.method or METHODS))


def _overrides(arguments: Namespace) -> Overrides:
    given = {
        name: getattr(arguments, name)
        for name in ("epochs", "learning_rate", "batch_size", "mixup")
    }
    return {name: value for name, value in given.items() if value is not None}


def _execution(arguments: Namespace) -> Execution:
    folder = (arguments.out or user_runs_folder()).expanduser().resolve()
    return Execution(
        folder, arguments.device[0].lower(), arguments.compile, arguments.checkpoint_seconds
    )


def _still_to_do(jobs: Sequence[Job], execution: Execution, dry_run: bool) -> list[Job]:
    missing = [job for job in jobs if not job.is_finished(execution.folder)]
    if dry_run:
        for job in jobs:
            print(f"{'train' if job in missing else 'skip '} {job}")
    print(
        f"{len(missing)} to train, {len(jobs) - len(missing)} finished, in {execution.folder}",
        flush=True,
    )
    return [] if dry_run else missing


def _exit_status(failed: Sequence[Job]) -> int:
    for job in failed:
        log.error("failed: %s", job)
    return 1 if failed else 0


def worker_devices(names: Sequence[str], workers: int | None, profile: str) -> list[str]:
    """One entry per worker."""
    devices = [str(choose_device(name)) for name in names]
    if devices == ["cuda:0"] and names[0].lower() in ("auto", "cuda"):
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if workers is None:
        # The MLP is too small to share among threads, so a CPU is faster with a run per core.
        small_on_cpu = devices == ["cpu"] and profile == "frozen"
        workers = min(torch.get_num_threads(), MAX_CPU_WORKERS) if small_on_cpu else len(devices)
    if workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    return [devices[index % len(devices)] for index in range(workers)]


def _run_cells(cells: Sequence[Cell], arguments: Namespace) -> int:
    profile = arguments.profile or "frozen"
    execution = _execution(arguments)
    make_job = partial(
        cell_job, profile=profile, overrides=_overrides(arguments), subset=arguments.subset
    )
    planned = plan(cells, _methods(arguments), [check_seed(s) for s in arguments.seed], make_job)
    devices = (
        [] if arguments.slurm else worker_devices(arguments.device, arguments.workers, profile)
    )
    jobs = _still_to_do(planned, execution, arguments.dry_run)
    if not jobs:
        return 0
    if arguments.slurm:
        resources = Resources(
            arguments.partition,
            arguments.minutes,
            arguments.cpus,
            arguments.memory_gb,
            arguments.account,
        )
        return _exit_status(run_on_slurm(jobs, execution, resources))
    if profile == "frozen" and len(devices) > 1:
        for dataset in dict.fromkeys(job.dataset for job in jobs):
            with suppress(InputError, OSError):  # its jobs will fail, and say why
                cache_features(dataset, choose_device(devices[0]))
    return _exit_status(run_locally(jobs, execution, devices))


def _run_own_data(arguments: Namespace) -> int:
    from training.own_data import OwnData  # its readers need packages that GPU nodes may lack

    if arguments.epsilon is not None or arguments.rho != 1 or arguments.subset or arguments.slurm:
        raise InputError("--epsilon, --rho, --subset and --slurm are for the built-in data sets.")
    execution = _execution(arguments)
    device = choose_device(execution.device)
    data = OwnData.read(arguments.data, arguments.images, arguments.dataset, arguments.profile)
    planned = [
        data.job(method, check_seed(seed), _overrides(arguments))
        for seed in arguments.seed
        for method in _methods(arguments)
    ]
    jobs = _still_to_do(planned, execution, arguments.dry_run)
    failed = run_locally(jobs, execution, [str(device)], lambda job: data.problem(job.seed))
    return _exit_status(failed)
