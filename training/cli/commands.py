"""What each `cpll-train` command does."""

import json
import logging
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields

import torch

from cpll_core.checks import check_epsilon, check_seed
from cpll_core.data.candidates import KINDS, USUAL_KIND
from cpll_core.data.grid import Cell
from cpll_core.errors import InputError
from cpll_core.files.storage import (
    check_replaceable,
    check_writable,
    user_runs_folder,
    write_result,
)
from cpll_core.runs.profiles import KNOWN_PROFILES, USUAL_PROFILE, profile_named
from training.check import check_machine, report_text
from training.cli import flags
from training.data.problems import cache_features
from training.engine.devices import choose_device, device_line, parse_device
from training.jobs.earlier_work import notes_on
from training.jobs.job import Execution, Job, cell_job
from training.jobs.lookup import NamedMethod, find_methods
from training.jobs.overrides import meant_for
from training.jobs.own_data import OwnData
from training.jobs.planning import choose_cells, plan, training_rows
from training.jobs.slurm import Resources, run_on_slurm
from training.jobs.speed import duration_text, estimated_seconds
from training.jobs.workers import run_locally

LONG_WAIT = 600  # seconds
MAX_CPU_WORKERS = 4  # each holds up to 2 GB
REPORT_OPENING = r'\{\s*"passed":'
log = logging.getLogger(__name__)


def run(arguments: Namespace) -> int:
    """Train one cell, or the user's own data."""
    methods = find_methods(arguments.method)
    if data := flags.own_data(arguments):
        return _run_own_data(data, methods, arguments)
    needs_epsilon = KINDS[arguments.candidates or USUAL_KIND].has_epsilon
    if not arguments.dataset or (arguments.epsilon is None and needs_epsilon):
        raise InputError("Give --dataset and --epsilon, or --data FILE for your own data.")
    epsilon = None if arguments.epsilon is None else check_epsilon(arguments.epsilon)
    cell = Cell(arguments.dataset, epsilon, 1 if arguments.rho is None else arguments.rho)
    return _run_cells([cell], methods, arguments)


def grid(arguments: Namespace) -> int:
    """Train the chosen cells of the profile's grid."""
    profile = profile_named(arguments.profile or USUAL_PROFILE)
    cells = choose_cells(profile.grid, arguments.dataset, arguments.epsilon, arguments.rho)
    return _run_cells(cells, find_methods(arguments.method), arguments)


def check(arguments: Namespace) -> int:
    """Test training on this machine. The exit status is 1 if anything failed."""
    methods = find_methods(arguments.method)
    if arguments.report:
        check_replaceable(arguments.report, REPORT_OPENING)
    report = check_machine(methods, flags.one_device(arguments), arguments.compile)
    print(report_text(report))
    text = json.dumps(report, indent=1)
    if arguments.report:
        write_result(arguments.report, text.encode(), REPORT_OPENING)
    else:
        print(text)
    return 0 if report["passed"] else 1


def _resources(arguments: Namespace) -> Resources | None:
    """What to ask Slurm for, or None to train on this machine."""
    names = [entry.name for entry in fields(Resources)]
    if not arguments.slurm:
        flags.refuse_flags(arguments, names, "without --slurm")
        return None
    flags.refuse_flags(arguments, ["workers"], "with --slurm, where each run is a task of its own")
    if len(arguments.device) > 1:
        raise InputError("A second --device has no effect with --slurm, which assigns the GPUs.")
    if parse_device(arguments.device[0])[0] == "mps":
        raise InputError("--slurm asks for CUDA GPUs, or for none with --device cpu.")
    given = {name: getattr(arguments, name) for name in names}
    return Resources(**{name: value for name, value in given.items() if value is not None})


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
    for job in missing:
        for note in notes_on(job, execution.folder):
            print(note)
    print(
        f"{len(missing)} to train, {len(jobs) - len(missing)} finished, in {execution.folder}",
        flush=True,
    )
    return missing


def _announce(names: Sequence[str], devices: Sequence[str], rows: Mapping[Job, int]) -> None:
    """Name the devices, and warn of a long wait. `rows` has each job's training rows."""
    print(device_line(names, list(map(torch.device, devices))), flush=True)
    slow = {job: count for job, count in rows.items() if profile_named(job.profile).has_pixels}
    if not slow or set(devices) != {"cpu"}:
        return
    seconds = estimated_seconds(slow, torch.device("cpu"))
    if seconds <= LONG_WAIT:
        return
    notice = (
        f"On this CPU, a run takes about {duration_text(seconds / len(slow))}, and all "
        f"{len(slow)} take {duration_text(seconds)}."
    )
    profile = profile_named(next(iter(slow)).profile)
    if not profile.is_light:
        light = [each.name for each in KNOWN_PROFILES.values() if each.is_light]
        notice += (
            f" The {profile.name} profile is meant for a GPU; a run of --profile "
            f"{' or '.join(light)} takes minutes."
        )
    print(notice, flush=True)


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
        run_per_core = devices == ["cpu"] and profile_named(profile).is_light
        workers = min(torch.get_num_threads(), MAX_CPU_WORKERS) if run_per_core else len(devices)
    if workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    if workers < len(names):
        raise InputError(f"With --workers {workers}, --device {names[workers]} has no effect.")
    return [devices[index % len(devices)] for index in range(workers)]


def _run_cells(cells: Sequence[Cell], methods: Sequence[NamedMethod], arguments: Namespace) -> int:
    profile = arguments.profile or USUAL_PROFILE
    kind = arguments.candidates or USUAL_KIND
    execution = _execution(arguments)
    resources = _resources(arguments)
    overrides = flags.chosen_overrides(arguments, methods, profile)

    def make_job(dataset: str, method: NamedMethod, epsilon: float, rho: float, seed: int) -> Job:
        own = meant_for(method, overrides)
        return cell_job(dataset, method, epsilon, rho, seed, profile, own, arguments.subset, kind)

    planned = plan(cells, methods, [check_seed(seed) for seed in arguments.seed], make_job)
    devices = [] if resources else worker_devices(arguments.device, arguments.workers, profile)
    jobs = _still_to_do(planned, execution, arguments.dry_run)
    if devices:
        _announce(arguments.device, devices, {job: training_rows(job) for job in jobs})
    if arguments.dry_run or not jobs:
        return 0
    if resources:
        return _exit_status(run_on_slurm(jobs, execution, resources))
    if profile_named(profile).has_backbone and len(devices) > 1 and not arguments.subset:
        for dataset in dict.fromkeys(job.dataset for job in jobs):
            with suppress(InputError, OSError):  # its jobs will fail, and say why
                cache_features(dataset, choose_device(devices[0]))
    return _exit_status(run_locally(jobs, execution, devices))


def _run_own_data(data: OwnData, methods: Sequence[NamedMethod], arguments: Namespace) -> int:
    _resources(arguments)
    execution = _execution(arguments)
    overrides = flags.chosen_overrides(arguments, methods, data.profile)
    seeds = dict.fromkeys(map(check_seed, arguments.seed))
    planned = [
        data.job(method, seed, meant_for(method, overrides)) for seed in seeds for method in methods
    ]
    # One worker by default: several would wait for one of them to extract the pictures' features.
    workers = len(arguments.device) if arguments.workers is None else arguments.workers
    devices = worker_devices(arguments.device, workers, data.profile)
    jobs = _still_to_do(planned, execution, arguments.dry_run)
    _announce(arguments.device, devices, dict.fromkeys(jobs, len(data.examples.split(0)[0])))
    if arguments.dry_run:
        return 0
    return _exit_status(run_locally(jobs, execution, devices, lambda job: data.problem(job.seed)))
