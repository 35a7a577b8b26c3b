"""Explaining why a job does not use the run or the checkpoint that an earlier command left."""

from collections.abc import Collection
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.runs.run_file import read_meta
from cpll_core.runs.variants import settings_in_record
from training.engine.checkpoints import checkpoint_job
from training.jobs.job import Job
from training.jobs.overrides import as_flags
from training.jobs.settings import SHARED_DEFAULTS


def notes_on(job: Job, folder: Path, planned: Collection[Path]) -> list[str]:
    """Why an unfinished job does not use earlier files, other than the `planned` checkpoints."""
    notes = []
    if job.code and _stored_code(job.path(folder)) not in (None, job.code):
        notes.append(f"{job}: the method's code has changed, so it is trained again.")
    own = job.checkpoint_path(folder)
    of_any_length = own.name.rpartition("_")[0] + "_*ep.*.checkpoint"
    for path in sorted(own.parent.glob(of_any_length)):
        if path not in planned:
            notes.append(f"{job} does not use the checkpoint {path}, {_how_to_resume(job, path)}")
    return notes


def _stored_code(path: Path) -> str | None:
    try:
        return read_meta(path).get("code")
    except InputError:
        return None


def _how_to_resume(job: Job, path: Path) -> str:
    before = (checkpoint_job(path) or {}).get("settings")
    if before is None:
        return "which does not record its settings. The command that made it resumes it."
    before = settings_in_record(before)
    now = settings_in_record(job.meta["settings"])
    defaults = SHARED_DEFAULTS | job.method_type.own_settings
    changed = {
        name: before.get(name, defaults.get(name))
        for name in before | now
        if before.get(name) != now.get(name)
    }
    if not changed:
        return "which was made from other code or data, and can be deleted."
    return f"which has other settings. To resume it, run this job with: {as_flags(changed)}"
