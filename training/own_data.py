"""Training on a user's own data, with its real candidate sets."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpll_core.data import DATASETS, digest
from cpll_core.errors import InputError
from cpll_core.readers.image_folder import read_image_folder
from cpll_core.readers.mat import Examples, read_mat
from cpll_core.runs import check_name
from cpll_core.runs.outputs import CALIBRATION, TEST
from cpll_core.seeding import stream
from training.jobs import Job
from training.problems import Pool, Problem, Rows
from training.settings import SMALL_DATA, Overrides, settings_for

IMAGE_SIDES = {"frozen": 128, "paper": 32}
MIN_ROWS = 8
SMALL_ROWS = 10_000


@dataclass(frozen=True)
class OwnData:
    """A user's examples, with the name and profile that their runs get."""

    name: str
    profile: str
    examples: Examples
    pool: Pool

    @classmethod
    def read(
        cls, path: Path, images: Path | None, name: str | None, profile: str | None
    ) -> "OwnData":
        """Read a .mat file, or a table that lists pictures in the folder `images`."""
        name = check_name(
            "data set",
            name or re.sub(r"[^a-z0-9.+_]+", "-", path.stem.lower()).strip("-._+") or "own",
        )
        if name in DATASETS:
            raise InputError(f"'{name}' is a built-in data set. Give yours another --dataset name.")
        is_mat = path.suffix.lower() == ".mat"
        allowed = ["vectors"] if is_mat else list(IMAGE_SIDES)
        profile = profile or allowed[0]
        if profile not in allowed:
            raise InputError(
                f"The profile for {path.name} is {' or '.join(allowed)}, not {profile}."
            )
        examples = (
            read_mat(path)
            if is_mat
            else read_image_folder(path, images or path.parent, IMAGE_SIDES[profile])
        )
        if len(examples.labels) < MIN_ROWS:
            raise InputError(f"Training needs {MIN_ROWS} rows or more; {path.name} has fewer.")
        return cls(name, profile, examples, Pool(examples.values))

    @property
    def training_rows(self) -> int:
        """How many rows each seed trains on."""
        return -(-len(self.examples.labels) // 2)

    def job(self, method: str, seed: int, overrides: Overrides) -> Job:
        """The job for one method on this data."""
        examples = self.examples
        if self.profile == "frozen" and len(examples.labels) < SMALL_ROWS:
            overrides = SMALL_DATA | overrides
        settings = settings_for(method, self.profile, len(examples.class_names), 1, overrides)
        parts = (self.pool.digest, digest(examples.candidates), digest(examples.labels))
        contents = digest(np.array([*parts, *examples.class_names]).view(np.uint8))
        return Job(self.name, method, None, 1, seed, self.profile, settings, data_digest=contents)

    def problem(self, seed: int) -> Problem:
        """A seeded split: half to train, a quarter to calibrate and a quarter to test."""
        examples = self.examples
        train, held = np.array_split(stream(seed, "own split").permutation(len(examples.labels)), 2)
        candidates = examples.candidates[train]
        return Problem(
            train=Rows(self.pool, train),
            candidates=candidates,
            # True labels may be missing, so each row counts as an equal share of its candidates.
            train_counts=np.rint((candidates / candidates.sum(1, keepdims=True)).sum(0)).astype(
                int
            ),
            test=Rows(self.pool, held),
            test_labels=examples.labels[held],
            class_names=examples.class_names,
            test_ids=[examples.ids[row] for row in held],
            test_candidates=examples.candidates[held],
            test_roles=np.where(np.arange(len(held)) < len(held) / 2, CALIBRATION, TEST).astype(
                np.int8
            ),
        )
