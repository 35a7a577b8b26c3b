"""Training on a user's own data, with its real candidate sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cpll_core.errors import InputError
from cpll_core.readers.examples import IMAGE_SIDE, Examples, held_out_roles, own_name, read_examples
from training.jobs import Job
from training.problems import Pool, Problem, Rows
from training.settings import SMALL_DATA, Overrides, settings_for

IMAGE_SIDES = {"frozen": IMAGE_SIDE, "paper": 32}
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
        allowed = ["vectors"] if path.suffix.lower() == ".mat" else list(IMAGE_SIDES)
        profile = profile or allowed[0]
        if profile not in allowed:
            raise InputError(
                f"The profile for {path.name} is {' or '.join(allowed)}, not {profile}."
            )
        side = IMAGE_SIDES.get(profile, IMAGE_SIDE)
        examples = read_examples(path, images, side, variables, encoding)
        return cls(name, profile, examples, Pool(examples.values))

    def job(self, method: str, seed: int, overrides: Overrides) -> Job:
        """The job for one method on this data."""
        examples = self.examples
        if self.profile == "frozen" and len(examples.labels) < SMALL_ROWS:
            overrides = SMALL_DATA | overrides
        settings = settings_for(method, self.profile, len(examples.class_names), 1, overrides)
        identity = (self.name, method, None, 1, seed, self.profile)
        return Job(*identity, settings, data_digest=examples.digest)

    def problem(self, seed: int) -> Problem:
        """The examples under their seeded split."""
        examples = self.examples
        train, held = examples.split(seed)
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
        )
