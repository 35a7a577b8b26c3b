"""A user's own data, as the jobs and problems that `run --data` and `tune --data` train on."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cpll_core.checks import UNKNOWN, check_epsilon
from cpll_core.data.candidates import uniform_candidates
from cpll_core.data.examples import Examples
from cpll_core.errors import InputError
from cpll_core.readers.examples.picture_table import LabelledPictures
from cpll_core.readers.examples.training_data import (
    ARRAY_SUFFIXES,
    IMAGE_SIDE,
    MIN_ROWS,
    as_examples,
    held_out_roles,
    own_name,
    read_training_data,
)
from cpll_core.runs.profiles import KNOWN_PROFILES
from training.data.problems import Pool, Problem, Rows
from training.data.scaling import ScalingRule
from training.jobs.job import Job
from training.jobs.lookup import NamedMethod, find_method
from training.jobs.settings import settings_for
from training.recipe import Overrides

SMALL_ROWS = 10_000
FOLDS = 5
ENOUGH_JUDGED_ROWS = 2000


def _check_labelled(examples: Examples, path: Path) -> None:
    if unlabelled := np.sum(examples.labels == UNKNOWN):
        raise InputError(
            f"--epsilon draws candidates from the true labels, and {unlabelled:,} rows of "
            f"{path.name} have none. In a table, they go in the column 'label'."
        )
    if (examples.candidates.sum(axis=1) > 1).any():
        raise InputError(f"{path.name} has candidates of its own, so leave out --epsilon.")


def _check_share(share: float, examples: Examples, path: Path) -> None:
    if examples.training_rows is not None:
        raise InputError(f"{path.name} has its own training part, so leave out --train-share.")
    rows = len(examples.labels)
    fewest = MIN_ROWS // 2
    if not (0 < share < 1 and fewest <= round(share * rows) <= rows - fewest):
        raise InputError(
            f"--train-share must be between 0 and 1, and leave at least {fewest} of the {rows:,} "
            f"rows on each side. {share:g} does not."
        )


def _rate_factor(features: np.ndarray) -> float:
    """Many or correlated columns need a lower learning rate, once each of them is standardised.

    The factor is a power of two, so that rounding errors do not change a run's settings.
    """
    stable_variance = ScalingRule().fit(features)[1].max() ** 2
    return float(2 ** np.floor(np.log2(stable_variance))) if 0 < stable_variance < 1 else 1


@dataclass(frozen=True)
class OwnData:
    """A user's examples, with the name and profile that their runs get."""

    name: str
    profile: str
    examples: Examples
    pool: Pool
    epsilon: float | None = None  # each seed draws its own candidates from the true labels
    train_share: float | None = None  # by default half, or the file's own training part
    rate_factor: float = 1  # on the default learning rate

    @classmethod
    def read(
        cls,
        path: Path,
        images: Path | None,
        name: str | None,
        profile: str | None,
        variables: Mapping[str, str] | None = None,
        encoding: str | None = None,
        *,
        epsilon: float | None = None,
        train_share: float | None = None,
    ) -> "OwnData":
        """Read a file of features, or a table that lists pictures in the folder `images`.

        `epsilon` and `train_share` become part of the name, as in "digits-eps0.3-train0.9", so
        that their runs never replace, or are averaged with, other runs on the same file.
        """
        name = own_name(path, name)
        if encoding and path.suffix.lower() in ARRAY_SUFFIXES:
            raise InputError(f"--encoding would have no effect: {path.name} is not a table.")
        read = read_training_data(path, images, variables, encoding, epsilon is None)
        has_pictures = isinstance(read, LabelledPictures)
        allowed = [
            key for key, each in KNOWN_PROFILES.items() if each.takes_pictures == has_pictures
        ]
        profile = profile or next(key for key in allowed if KNOWN_PROFILES[key].is_default)
        if profile not in allowed:
            raise InputError(
                f"The profile for {path.name} is {' or '.join(allowed)}, not {profile}."
            )
        examples = as_examples(read, KNOWN_PROFILES[profile].image_side or IMAGE_SIDE)
        if epsilon is not None:
            _check_labelled(examples, path)
            name += f"-eps{check_epsilon(epsilon):g}"
        if train_share is not None:
            _check_share(train_share, examples, path)
            name += f"-train{train_share:g}"
        # .mat files keep the profile's rate, so that their finished runs stay finished.
        keeps_rate = has_pictures or path.suffix.lower() == ".mat"
        factor = 1 if keeps_rate else _rate_factor(examples.values)
        return cls(name, profile, examples, Pool(examples.values), epsilon, train_share, factor)

    @property
    def digest(self) -> str:
        """Identifies the examples, together with how they are split and given candidates."""
        if self.epsilon is None and self.train_share is None:
            return self.examples.digest
        described = f"{self.examples.digest} {self.epsilon} {self.train_share}"
        return hashlib.sha256(described.encode()).hexdigest()

    def split(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on and the rows held out, each in a random order."""
        train, held = self.examples.split(seed)
        if self.train_share is None:
            return train, held
        order = np.concatenate([train, held])
        count = round(self.train_share * len(order))
        return order[:count], order[count:]

    def job(self, method: str | NamedMethod, seed: int, overrides: Overrides) -> Job:
        """The job for one method on this data."""
        examples = self.examples
        named = find_method(method)
        if len(examples.labels) < SMALL_ROWS:
            overrides = {**KNOWN_PROFILES[self.profile].small_data_settings, **overrides}
        classes = len(examples.class_names)
        settings = settings_for(named.method_type, self.profile, classes, 1, overrides)
        if self.rate_factor < 1 and "learning_rate" not in overrides:
            settings = replace(settings, learning_rate=settings.learning_rate * self.rate_factor)
        identity = (self.name, named.name, None, 1, seed, self.profile)
        return Job(
            *identity, settings, data_digest=self.digest, code=named.code, origin=named.origin
        )

    def problem(self, seed: int) -> Problem:
        """The examples under their seeded split."""
        return self._problem(*self.split(seed), seed)

    def tuning_folds(self, seed: int) -> list[Problem]:
        """The split's training rows alone, with one fifth held out after another.

        There are as many folds as it takes to judge `ENOUGH_JUDGED_ROWS`, and at most five.
        """
        train = self.split(seed)[0]
        parts = np.array_split(train, min(FOLDS, len(train)))
        needed = -(-ENOUGH_JUDGED_ROWS // len(parts[0]))
        return [self._problem(train[~np.isin(train, held)], held, seed) for held in parts[:needed]]

    def _problem(self, train: np.ndarray, held: np.ndarray, seed: int) -> Problem:
        examples = self.examples
        if self.epsilon is not None:
            classes = len(examples.class_names)
            drawn = uniform_candidates(examples.labels, classes, self.epsilon, seed)
            examples = replace(examples, candidates=drawn)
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
