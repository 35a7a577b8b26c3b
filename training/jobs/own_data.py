"""Training on a user's own data, with its real candidate sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpll_core.errors import InputError
from cpll_core.readers.examples.training_data import (
    IMAGE_SIDE,
    Examples,
    held_out_roles,
    own_name,
    read_examples,
)
from cpll_core.runs.profiles import KNOWN_PROFILES
from training.data.problems import Pool, Problem, Rows
from training.engine.recipe import Overrides
from training.jobs.job import Job
from training.jobs.lookup import NamedMethod, find_method
from training.jobs.settings import settings_for

IMAGE_SIDES = {name: each.image_side for name, each in KNOWN_PROFILES.items() if each.image_side}
SMALL_ROWS = 10_000
FOLDS = 5
ENOUGH_JUDGED_ROWS = 2000


def holds_vectors(path: Path) -> bool:
    """Whether a user's file holds feature vectors, and is no table of pictures."""
    return path.suffix.lower() == ".mat"


@dataclass(frozen=True)
class OwnData:
    """A user's examples, with the name and profile that their runs get."""

    name: str
    profile: str
    examples: Examples
    pool: Pool

    @classmethod
    def read(
        cls,
        path: Path,
        images: Path | None,
        name: str | None,
        profile: str | None,
        variables: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> "OwnData":
        """Read a .mat file, or a table that lists pictures in the folder `images`."""
        name = own_name(path, name)
        has_pictures = not holds_vectors(path)
        allowed = [
            key for key, each in KNOWN_PROFILES.items() if each.takes_pictures == has_pictures
        ]
        profile = profile or next(key for key in allowed if KNOWN_PROFILES[key].is_default)
        if profile not in allowed:
            raise InputError(
                f"The profile for {path.name} is {' or '.join(allowed)}, not {profile}."
            )
        side = IMAGE_SIDES.get(profile, IMAGE_SIDE)
        examples = read_examples(path, images, side, variables, encoding)
        return cls(name, profile, examples, Pool(examples.values))

    def job(self, method: str | NamedMethod, seed: int, overrides: Overrides) -> Job:
        """The job for one method on this data."""
        examples = self.examples
        named = find_method(method)
        if len(examples.labels) < SMALL_ROWS:
            overrides = {**KNOWN_PROFILES[self.profile].small_data_settings, **overrides}
        classes = len(examples.class_names)
        settings = settings_for(named.record, self.profile, classes, 1, overrides)
        identity = (self.name, named.name, None, 1, seed, self.profile)
        return Job(
            *identity, settings, data_digest=examples.digest, code=named.code, origin=named.origin
        )

    def problem(self, seed: int) -> Problem:
        """The examples under their seeded split."""
        return self._problem(*self.examples.split(seed))

    def tuning_folds(self, seed: int) -> list[Problem]:
        """The split's training rows alone, with one fifth held out after another.

        There are as many folds as it takes to judge `ENOUGH_JUDGED_ROWS`, and at most five.
        """
        train = self.examples.split(seed)[0]  # in a random order
        parts = np.array_split(train, min(FOLDS, len(train)))
        needed = -(-ENOUGH_JUDGED_ROWS // len(parts[0]))
        return [self._problem(train[~np.isin(train, held)], held) for held in parts[:needed]]

    def _problem(self, train: np.ndarray, held: np.ndarray) -> Problem:
        examples = self.examples
        return Problem(
            train=Rows(self.pool, train),
            candidates=examples.candidates[train],
            train_counts=examples.class_counts(train),
            test=Rows(self.pool, held),
            test_labels=examples.labels[held],
            class_names=examples.class_names,
            test_ids=[examples.ids[row] for row in held],
            test_candidates=examples.candidates[held],
            test_roles=held_out_roles(len(held)),
            train_labels=examples.labels[train],
        )
