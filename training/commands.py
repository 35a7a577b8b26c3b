"""What each `cpll-train` command does."""

import json
import logging
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import torch

from cpll_core.checks import check_epsilon, check_seed, choose
from cpll_core.conformal.metrics import labels_outside
from cpll_core.data.grid import Cell
from cpll_core.errors import InputError
from cpll_core.files.storage import atomic_write, check_writable, user_runs_folder
from training import tuning
from training.check import check_machine, report_text
from training.devices import choose_device, device_line
from training.jobs import Execution, Job, cell_job
from training.methods import METHODS
from training.own_data import OwnData
from training.planning import choose_cells, plan, training_rows
from training.problems import cache_features
from training.settings import Overrides
from training.slurm import Resources, run_on_slurm
from training.speed import duration_text, estimated_seconds
from training.workers import run_locally

MAX_CPU_WORKERS = 4  # each holds up to 2 GB
SETTINGS_WITH_FLAGS = (
    "epochs",
    "learning_rate",
    "weight_decay",
    "ramp_share",
    "batch_size",
    "dropout",
    "mixup",
)
log = logging.getLogger(__name__)


def run(arguments: Namespace) -> int:
    """Train one cell, or the user's own data."""
    if arguments.data:
        return _run_own_data(arguments)
    if not arguments.dataset or (arguments.epsilon is None and arguments.candidates != "human"):
        raise InputError("Give --dataset and --epsilon, or --data FILE for your own data.")
    epsilon = None if arguments.epsilon is None else check_epsilon(arguments.epsilon)
    cell = Cell(arguments.dataset, epsilon, arguments.rho)
    return _run_cells([cell], arguments)


def grid(arguments: Namespace) -> int:
    """Train the chosen cells of the grid."""
    return _run_cells(choose_cells(arguments.dataset, arguments.epsilon, arguments.rho), arguments)


def tune(arguments: Namespace) -> int:
    """Print each trial of one cell."""
    cell = Cell(arguments.dataset, arguments.epsilon, arguments.rho)
    choices = _overrides(arguments) or {"learning_rate": tuning.LEARNING_RATES}
    device = choose_device(arguments.device[0])
    print(device_line(arguments.device, [device]), flush=True)
    for attempt in tuning.attempts(cell, _methods(arguments), device, choices):
        settings = attempt.settings
        print(
            f"{attempt.method:8} learning rate {settings.learning_rate:<5g} "
            f"held-out top-1 {attempt.accuracy:.4f}  ECE {attempt.ece:.3f}  NLL {attempt.nll:.3f}  "
            f"({settings.epochs} epochs, decay {settings.weight_decay:g}, "
            f"ramp {settings.ramp_share:g}, batch {settings.batch_size}, "
            f"dropout {settings.dropout:g})",
            flush=True,
        )
    return 0


def check(arguments: Namespace) -> int:
    """Test training on this machine. The exit status is 1 if anything failed."""
    device = choose_device(arguments.device[0])
    print(device_line(arguments.device, [device]), flush=True)
    report = check_machine(_methods(arguments), device, arguments.compile)
    print(report_text(report))
    text = json.dumps(report, indent=1)
    if arguments.report:
        with atomic_write(arguments.report) as file:
            file.write(text.encode())
    else:
        print(text)
    return 0 if report["passed"] else 1


def _methods(arguments: Namespace) -> list[str]:
    for method in arguments.method:
        choose("method", method, METHODS)
    return list(dict.fromkeys(arguments.method or METHODS))


def _overrides(arguments: Namespace) -> Overrides:
    given = {name: getattr(arguments, name, None) for name in SETTINGS_WITH_FLAGS}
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
    elif missing:
        check_writable(execution.folder)
    print(
        f"{len(missing)} to train, {len(jobs) - len(missing)} finished, in {execution.folder}",
        flush=True,
    )
    return missing


def _announce(names: Sequence[str], devices: Sequence[str], rows: Mapping[Job, int]) -> None:
    """Name the devices, and warn of a long wait. `rows` has each job's training rows."""
    print(device_line(names, list(map(torch.device, devices))), flush=True)
    slow = {job: count for job, count in rows.items() if job.profile == "paper"}
    if slow and set(devices) == {"cpu"}:
        seconds = estimated_seconds(slow, torch.device("cpu"))
        print(
            f"The paper profile is meant for a GPU. On this CPU, a run takes about "
            f"{duration_text(seconds / len(slow))}, and all {len(slow)} take "
            f"{duration_text(seconds)}. --profile frozen takes minutes.",
            flush=True,
        )


def _exit_status(failed: Sequence[Job]) -> int:
    for job in failed:
        log.error("failed: %s", job)
    return 1 if failed else 0


def worker_devices(names: Sequence[str], workers: int | None, profile: str) -> list[str]:
    """One entry per worker."""
    devices = [str(choose_device(name)) for name in names]
    if devices == ["cuda:0"] and names[0].lower() in ("auto", "cuda"):
        devices = [
            str(choose_device(f"cuda:{index}")) for index in range(torch.cuda.device_count())
        ]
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
        cell_job,
        profile=profile,
        overrides=_overrides(arguments),
        subset=arguments.subset,
        candidates=arguments.candidates,
    )
    planned = plan(cells, _methods(arguments), [check_seed(s) for s in arguments.seed], make_job)
    devices = (
        [] if arguments.slurm else worker_devices(arguments.device, arguments.workers, profile)
    )
    jobs = _still_to_do(planned, execution, arguments.dry_run)
    if devices:
        _announce(arguments.device, devices, {job: training_rows(job) for job in jobs})
    if arguments.dry_run or not jobs:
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
    names_a_cell = arguments.epsilon is not None or arguments.rho != 1
    if names_a_cell or arguments.candidates != "uniform" or arguments.subset or arguments.slurm:
        raise InputError(
            "--epsilon, --rho, --candidates, --subset and --slurm are for the built-in data sets."
        )
    execution = _execution(arguments)
    device = choose_device(execution.device)
    variables = dict(pair.partition("=")[::2] for pair in arguments.variables)
    names = (arguments.dataset, arguments.profile)
    data = OwnData.read(arguments.data, arguments.images, *names, variables, arguments.encoding)
    outside, checked = labels_outside(data.examples.candidates, data.examples.labels)
    if outside:
        print(f"In {outside:,} of {checked:,} rows, the label is not a candidate.")
    planned = [
        data.job(method, check_seed(seed), _overrides(arguments))
        for seed in arguments.seed
        for method in _methods(arguments)
    ]
    jobs = _still_to_do(planned, execution, arguments.dry_run)
    _announce(arguments.device, [str(device)], dict.fromkeys(jobs, len(data.examples.split(0)[0])))
    if arguments.dry_run:
        return 0
    failed = run_locally(jobs, execution, [str(device)], lambda job: data.problem(job.seed))
    return _exit_status(failed)
