"""What each `cpll-train` command does."""

import json
import logging
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from itertools import product

import torch

from cpll_core.checks import check_seed
from cpll_core.cli.command_line import refuse_unused
from cpll_core.data.candidates import KINDS, USUAL_KIND
from cpll_core.data.grid import Cell
from cpll_core.data.registry import dataset_spec
from cpll_core.errors import InputError
from cpll_core.files.storage import (
    check_replaceable,
    check_writable,
    user_runs_folder,
    write_result,
)
from cpll_core.runs.profiles import USUAL_PROFILE, profile_named
from cpll_core.runs.run import check_name
from training.check.report import check_machine, report_text
from training.cli import flags
from training.data.problems import cache_features
from training.engine.devices import choose_device, device_line, parse_device
from training.jobs.earlier_work import notes_on
from training.jobs.job import Execution, Job, cell_job
from training.jobs.lookup import find_methods
from training.jobs.overrides import combinations_for
from training.jobs.own_data import OwnData
from training.jobs.slurm import Resources, run_on_slurm
from training.jobs.workers import run_locally

MAX_CPU_WORKERS = 4  # each needs up to 2 GB of memory
SLOW_ON_CPU = (
    "The paper profile is meant for a GPU. On a CPU, a full run takes days; `cpll-train check` "
    "measures this machine. A run of --profile frozen or small takes minutes."
)
REPORT_OPENING = r'\{\s*"passed":'
log = logging.getLogger(__name__)


def run(arguments: Namespace) -> int:
    """Train on one cell, or on the user's own data."""
    if data := flags.own_data(arguments):
        return _train(arguments, [], data)
    needs_epsilon = KINDS[arguments.candidates or USUAL_KIND].has_epsilon
    return _train(arguments, [flags.chosen_cell(arguments, needs_epsilon)])


def grid(arguments: Namespace) -> int:
    """Train on the chosen cells of the profile's grid."""
    profile = profile_named(arguments.profile or USUAL_PROFILE)
    cells = _choose_cells(profile.grid, arguments.dataset, arguments.epsilon, arguments.rho)
    return _train(arguments, cells)


def _choose_cells(
    grid: Sequence[Cell], datasets: Sequence[str], epsilons: Sequence[float], rhos: Sequence[float]
) -> list[Cell]:
    """The grid's cells that pass the filters. An empty filter passes every cell."""
    cells = list(grid)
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


def check(arguments: Namespace) -> int:
    """Test training on this machine. The exit status is 1 if anything failed."""
    methods = find_methods(arguments.method)
    if arguments.report:
        check_replaceable(arguments.report, REPORT_OPENING)
    report = check_machine(methods, flags.one_device(arguments), arguments.compile)
    text = json.dumps(report, indent=1)
    if arguments.report:
        write_result(arguments.report, text.encode(), REPORT_OPENING)
    else:
        print(text)
    print(report_text(report))
    return 0 if report["passed"] else 1


def _resources(arguments: Namespace) -> Resources | None:
    """What to ask Slurm for, or None to train on this machine."""
    names = [entry.name for entry in fields(Resources)]
    if not arguments.slurm:
        slurm_flags = [f"--{name.replace('_', '-')}" for name in names]
        refuse_unused(arguments, slurm_flags, "there is no --slurm")
        return None
    refuse_unused(arguments, ["--workers"], "with --slurm, each run is a task of its own")
    if len(arguments.device) > 1:
        raise InputError("A second --device has no effect with --slurm, which assigns the GPUs.")
    if parse_device(arguments.device[0])[0] == "mps":
        raise InputError("--slurm asks for CUDA GPUs, or for none with --device cpu.")
    given = {name: getattr(arguments, name) for name in names}
    return Resources(**{name: value for name, value in given.items() if value is not None})


def _still_to_do(jobs: Sequence[Job], execution: Execution, dry_run: bool) -> list[Job]:
    missing = [job for job in jobs if not job.is_finished(execution.folder)]
    if dry_run:
        for job in jobs:
            print(f"{'train' if job in missing else 'skip '} {job}")
    elif missing:
        check_writable(execution.folder)
    checkpoints = {job.checkpoint_path(execution.folder) for job in jobs}
    for job in missing:
        for note in notes_on(job, execution.folder, checkpoints):
            print(note)
    print(
        f"{len(missing)} to train, {len(jobs) - len(missing)} finished, in {execution.folder}",
        flush=True,
    )
    return missing


def worker_devices(names: Sequence[str], workers: int | None, profile: str) -> list[str]:
    """The device of each worker: by default one worker per GPU, or per core for a light profile."""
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


def _plan(
    arguments: Namespace, profile: str, cells: Sequence[Cell], data: OwnData | None
) -> list[Job]:
    """All methods of a cell come before the next cell, so an unfinished grid can be compared."""
    methods = find_methods(arguments.method)
    choices = flags.chosen_values(arguments, methods, profile)
    recipes = [
        (method, values)
        for method in methods
        for values in combinations_for(method, choices, profile)
    ]
    seeds = list(dict.fromkeys(map(check_seed, arguments.seeds)))
    if data:
        return [
            data.job(method, seed, values).as_variant_of(data.job(method, seed, {}).settings)
            for seed, (method, values) in product(seeds, recipes)
        ]
    shared = {"subset": arguments.subset, "candidates": arguments.candidates or USUAL_KIND}
    return [
        cell_job(cell.dataset, method, cell.epsilon, cell.rho, seed, profile, values, **shared)
        for seed, cell, (method, values) in product(seeds, cells, recipes)
    ]


def _train(arguments: Namespace, cells: Sequence[Cell], data: OwnData | None = None) -> int:
    """Train the missing runs on the cells or on the user's data, and return the exit status."""
    profile = data.profile if data else arguments.profile or USUAL_PROFILE
    folder = (arguments.out or user_runs_folder()).expanduser().resolve()
    execution = Execution(
        folder, arguments.device[0].lower(), arguments.compile, arguments.checkpoint_seconds
    )
    resources = _resources(arguments)
    planned = _plan(arguments, profile, cells, data)
    if arguments.name:
        name = check_name("variant", arguments.name)
        planned = [replace(job, variant_name=name) for job in planned]
    workers = arguments.workers
    if data and workers is None:  # more would wait for one of them to extract the features
        workers = len(arguments.device)
    devices = [] if resources else worker_devices(arguments.device, workers, profile)
    jobs = _still_to_do(planned, execution, arguments.dry_run)
    if devices:
        print(device_line(arguments.device, list(map(torch.device, devices))), flush=True)
    if jobs and set(devices) == {"cpu"} and profile_named(profile).is_published:
        print(SLOW_ON_CPU, flush=True)
    if arguments.dry_run or not jobs:
        return 0
    if resources:
        failed = run_on_slurm(jobs, execution, resources)
    elif data:
        failed = run_locally(jobs, execution, devices, lambda job: data.problem(job.seed))
    else:
        if profile_named(profile).has_backbone and len(devices) > 1 and not arguments.subset:
            for dataset in dict.fromkeys(job.dataset for job in jobs):
                with suppress(InputError, OSError):  # the data set's jobs will report the error
                    cache_features(dataset, choose_device(devices[0]))
        failed = run_locally(jobs, execution, devices)
    for job in failed:
        log.error("failed: %s", job)
    return 1 if failed else 0
