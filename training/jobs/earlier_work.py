"""Saying why a job does not use the run or the checkpoint that an earlier command left."""

from dataclasses import replace
from pathlib import Path

from cpll_core.data import DATASETS
from cpll_core.errors import InputError
from cpll_core.runs import Meta, read_meta
from training.engine.checkpoints import checkpoint_job
from training.engine.recipe import Settings
from training.jobs.job import Job, cell_job
from training.jobs.overrides import all_values, as_flags


def notes_on(job: Job, folder: Path) -> list[str]:
    """A sentence on each earlier file that a job which is still to train passes over."""
    notes = []
    if job.code and _stored_code(job.path(folder)) not in (None, job.code):
        notes.append(f"{job}: the method's code has changed, so it is trained again.")
    own = job.checkpoint_path(folder)
    of_any_length = own.name.rpartition("_")[0] + "_*ep.*.checkpoint"
    for path in sorted(own.parent.glob(of_any_length)):
        if path != own:
            notes.append(f"{job} passes over the checkpoint {path}, {_way_back(job, path)}")
    return notes


def _stored_code(path: Path) -> str | None:
    try:
        return read_meta(path).get("code")
    except InputError:
        return None


def _way_back(job: Job, path: Path) -> str:
    record = checkpoint_job(path)
    for settings in [_settings_in(record)] if record else _earlier_defaults(job):
        if settings and replace(job, settings=settings).checkpoint_path(Path()).name == path.name:
            before = all_values(job.method_type, settings)
            now = all_values(job.method_type, job.settings)
            changed = {name: value for name, value in before.items() if value != now[name]}
            return f"which has other settings. To resume it, run this job with: {as_flags(changed)}"
    if record:
        return "which was made from other code or data, and can be deleted."
    return "which does not record its settings. The command that made it resumes it."


def _settings_in(record: Meta) -> Settings | None:
    def frozen(value: object) -> object:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    values: dict = {name: frozen(value) for name, value in record["settings"].items()}
    try:
        return Settings(**values)
    except TypeError:  # a later release's
        return None


def _earlier_defaults(job: Job) -> list[Settings]:
    """The first checkpoints record no settings. In the first release, ε chose none of them."""
    if job.dataset not in DATASETS:
        return []
    return [
        cell_job(job.dataset, job.named, epsilon, job.rho, profile=job.profile).settings
        for epsilon in (0, job.epsilon or 0)
    ]
