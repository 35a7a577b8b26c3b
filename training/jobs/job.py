"""One training run, from its description to its run file."""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from cpll_core.checks import choose
from cpll_core.data.candidates import BUILT_IN_KINDS, KINDS, USUAL_KIND
from cpll_core.data.grid import GRID
from cpll_core.data.registry import dataset_spec, dataset_title
from cpll_core.errors import InputError
from cpll_core.files.storage import check_writable, keep_copy, remove_partials
from cpll_core.runs.profiles import KNOWN_PROFILES, USUAL_PROFILE, profile_named
from cpll_core.runs.provenance import current_commit
from cpll_core.runs.run import Meta, run_path
from cpll_core.runs.run_file import read_logits, read_meta, read_run, write_run
from cpll_core.runs.variants import label_in_names, settings_in_record, variant_label
from training.data.features import FROZEN
from training.data.problems import Problem, cell_problem, source_for
from training.engine.checkpoints import Checkpointer
from training.engine.devices import activate, choose_device, describe, should_compile
from training.engine.loop import train
from training.jobs.lookup import NamedMethod, find_method, method_as_planned
from training.jobs.overrides import all_values, settings_read
from training.jobs.settings import own_values, settings_for
from training.methods import Method
from training.recipe import Overrides, Settings, added, recorded

LONGEST_LABEL = 60  # in a file's name
UNSTABLE_LOSS = 100  # every method starts below 30, even with 100 classes
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """Everything that decides a run's outputs."""

    dataset: str
    method: str
    epsilon: float | None
    rho: float
    seed: int
    profile: str
    settings: Settings
    subset: int | None = None
    data_digest: str | None = None  # of the user's own data
    candidates: str = added(USUAL_KIND)  # of a built-in data set
    code: str | None = added(None)  # a digest of a user's own method
    origin: str | None = field(default=None, compare=False)  # its file.py:Class; the file may move
    variant: str = field(default="", compare=False)  # the settings that are not at their default
    variant_name: str = ""  # the user's name for those settings

    def __str__(self) -> str:
        cell = "" if self.epsilon is None else f" ε={self.epsilon:g} ρ={self.rho:g}"
        if not KINDS[self.candidates].is_plain:
            cell += f" {self.candidates}"
        recipe = f"{self.profile}, {self.settings.epochs} epochs"
        method = f"{self.method} ({self.label})" if self.label else self.method
        return f"{self.dataset} {method}{cell} seed={self.seed} ({recipe})"

    @property
    def label(self) -> str:
        """What tells this job from one with the default settings; empty if nothing does."""
        return self.variant_name or self.variant

    def as_variant_of(self, defaults: Settings) -> "Job":
        """The same job, with a record of how its settings differ from these."""
        usual = all_values(self.method_type, defaults)
        values = all_values(self.method_type, self.settings)
        changed = {name: value for name, value in values.items() if value != usual[name]}
        return replace(self, variant=variant_label(changed))

    @property
    def named(self) -> NamedMethod:
        """The job's method."""
        if self.origin:
            return method_as_planned(self.origin, self.code)
        return find_method(self.method)

    @property
    def method_type(self) -> type[Method]:
        """The class of the job's method."""
        return self.named.method_type

    @property
    def meta(self) -> Meta:
        """The job, as its run file records it."""
        meta = recorded(self) | {
            "settings": recorded(self.settings),
            "epochs": self.settings.epochs,
        }
        for name in ("origin", "variant", "variant_name"):  # they do not change the outputs
            del meta[name]
        if profile_named(self.profile).has_backbone:
            meta["features"] = f"timm/{FROZEN.weights} {FROZEN.cache_name}"
        if self.subset:  # its own profile keeps it out of rankings of full runs
            meta["profile"] = f"{self.profile}-subset{self.subset}"
        return json.loads(json.dumps(meta))

    @property
    def fingerprint(self) -> str:
        """A short digest of `meta`, so that a checkpoint resumes only its own job."""
        identity = self.meta | {"rho": float(self.rho)}
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]

    def path(self, folder: Path) -> Path:
        """The job's run file. It never takes the place of a run with other settings or data."""
        usual = run_path(folder, self.meta)
        is_taken = False
        for path in sorted(usual.parent.glob(f"{usual.stem}.*npz")):
            with suppress(InputError):
                if self._has_settings_of(read_meta(path)):
                    return path
                is_taken |= path == usual
        if not (self.label or is_taken):
            return usual
        parts = [label_in_names(self.label)[:LONGEST_LABEL], self.fingerprint, "npz"]
        return usual.with_suffix("." + ".".join(filter(None, parts)))

    def _has_settings_of(self, stored: Meta) -> bool:
        """Whether a stored run is this job, but for the method's code and for unused settings."""
        wanted: Meta = self.meta | {"variant_name": self.variant_name}
        stored = stored | {"variant_name": stored.get("variant_name", "")}
        theirs = settings_in_record(stored.get("settings", {}))
        ours = settings_in_record(wanted.pop("settings"))
        wanted.pop("code", None)
        return all(stored.get(key) == value for key, value in wanted.items()) and all(
            theirs.get(name) == ours.get(name) for name in settings_read(self.named, self.profile)
        )

    def checkpoint_path(self, folder: Path) -> Path:
        """The job's checkpoint in a runs folder."""
        name = f".{self.variant_name}" if self.variant_name else ""
        return run_path(folder, self.meta).with_suffix(f"{name}.{self.fingerprint}.checkpoint")

    def is_finished(self, folder: Path) -> bool:
        """Whether the folder holds this job's run, undamaged and made with the same code."""
        try:
            stored = read_run(self.path(folder)).meta
        except InputError:
            return False
        return stored.get("code") == self.code and self._has_settings_of(stored)


@dataclass(frozen=True)
class Execution:
    """Where and how jobs run."""

    folder: Path
    device: str = "auto"
    compile: bool | None = None  # by default, only a ResNet on CUDA
    checkpoint_seconds: float = 60


def cell_job(
    dataset: str,
    method: str | NamedMethod,
    epsilon: float | None,
    rho: float = 1,
    seed: int = 0,
    profile: str = USUAL_PROFILE,
    overrides: Overrides | None = None,
    subset: int | None = None,
    candidates: str = USUAL_KIND,
) -> Job:
    """The job for one method in one cell. `overrides` replaces any of its settings.

    `method` is a name in `METHODS`, or `file.py:Class`. `candidates` is "uniform", "instance",
    "noisy" or, on CIFAR-10 and with no `epsilon`, "human".
    """
    named = find_method(method)
    spec = dataset_spec(dataset)
    if not choose("profile", profile, KNOWN_PROFILES).takes_pictures:
        fitting = " or ".join(name for name, each in KNOWN_PROFILES.items() if each.takes_pictures)
        raise InputError(f"{spec.title} holds images, so its profile is {fitting}.")
    in_cell = (named.method_type, profile, len(spec.class_names), rho)
    settings = settings_for(*in_cell, overrides, dataset=spec.name, epsilon=epsilon)
    kind = choose("kind of candidates", candidates, BUILT_IN_KINDS)
    if not kind.exists_for(spec.name):
        only = dataset_title(kind.only_on or "")
        raise InputError(f"{kind.title} exist for {only} only, not for {spec.title}.")
    if (epsilon is not None) != kind.has_epsilon:
        raise InputError(f"{kind.title} {'need an' if kind.has_epsilon else 'take no'} epsilon.")
    identity = (spec.name, named.name, epsilon, rho, seed, profile)
    job = Job(
        *identity, settings, subset, candidates=kind.name, code=named.code, origin=named.origin
    )
    return job.as_variant_of(settings_for(*in_cell, dataset=spec.name, epsilon=epsilon))


def _same_ceiling(job: Job, folder: Path) -> Path | None:
    """A finished run of the ceiling at another ε. It trains on true labels, so ε has no effect."""
    if not job.method_type.sees_labels or job.epsilon is None:
        return None
    epsilons = {cell.epsilon for cell in GRID if cell.dataset == job.dataset} - {job.epsilon}
    others = (replace(job, epsilon=epsilon) for epsilon in epsilons)
    return next((other.path(folder) for other in others if other.is_finished(folder)), None)


def _train(
    job: Job, problem: Problem, execution: Execution, checkpointer: Checkpointer
) -> tuple[np.ndarray, Meta]:
    """The test rows' logits, and the record of how they were made."""
    device = choose_device(execution.device)
    commit = current_commit()
    activate(device)
    candidates = problem.candidates_for(job.method_type)
    trained = train(
        job.method_type,
        source_for(problem, job.profile, job.settings, device),
        candidates,
        job.settings,
        job.seed,
        checkpointer=checkpointer,
        compiled=should_compile(execution.compile, job.profile, device),
    )
    if (worst := max(trained.losses)) > UNSTABLE_LOSS:
        log.warning("%s: the loss reached %.0f. A lower learning_rate should help.", job, worst)
    return trained.logits, {
        "name": job.named.title,
        "own_settings": own_values(job.method_type, job.settings),
        "class_names": list(problem.class_names),
        "train_counts": problem.train_counts.tolist(),
        "test_digest": problem.test.pool.digest,
        "device": describe(device),
        "torch": str(torch.__version__),
        "commit": commit,
        "training_seconds": round(trained.seconds, 1),
        "losses": [round(loss, 4) for loss in trained.losses],
    }


def run_job(job: Job, execution: Execution, problem: Problem | None = None) -> Path:
    """Train, or resume from a checkpoint, and write the run file."""
    path = job.path(execution.folder)
    check_writable(path.parent)
    if problem is None:
        if job.epsilon is None and KINDS[job.candidates].has_epsilon:
            raise InputError(f"A run on {job.dataset} needs an epsilon.")
        problem = cell_problem(
            job.dataset,
            job.epsilon,
            job.rho,
            job.seed,
            subset=job.subset,
            candidates=job.candidates,
        )
    checkpoint_path = job.checkpoint_path(execution.folder)
    remove_partials(path)
    remove_partials(checkpoint_path)
    checkpointer = Checkpointer(checkpoint_path, execution.checkpoint_seconds, job.meta)
    if same := _same_ceiling(job, execution.folder):
        logits = read_logits(same)
        record = read_meta(same)
    else:
        logits, record = _train(job, problem, execution, checkpointer)
    if path.exists():  # copied and not moved, in case the new run cannot be written
        kept = keep_copy(path)
        log.warning("The earlier run of this job is kept as %s", kept)
    write_run(
        execution.folder,
        logits,
        problem.test_labels,
        record | job.meta | {"variant": job.variant, "variant_name": job.variant_name},
        candidates=problem.test_candidates,
        roles=problem.test_roles,
        ids=problem.test_ids,
        path=path,
    )
    checkpointer.discard()
    return path
