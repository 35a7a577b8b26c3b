"""People's labels for CIFAR-10. Their licences are non-commercial, so users fetch them."""

import hashlib
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np

from cpll_core.checks import choose
from cpll_core.data.download import Progress, downloaded
from cpll_core.errors import InputError
from cpll_core.files import limits
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import atomic_write, data_folder, shipped_folder
from cpll_core.seeding import stream

HUMAN_DATASET = "cifar10"
VOTES = "cifar10h"
TRAINING_LABELS = "cifar10n"


@dataclass(frozen=True)
class HumanLabels:
    """One file of people's labels, in the official order of the images."""

    title: str
    url: str
    file: str
    sha256: str


HUMAN_LABELS = {
    VOTES: HumanLabels(
        title="CIFAR-10H",
        url="https://raw.githubusercontent.com/jcpeterson/cifar-10h/"
        "48da312b193b82e6939ec20f23d1f09cbdd849c8/data/",
        file="cifar10h-counts.npy",
        sha256="9b36b4550349af56c79083356312eb4af856cc5fd3caf1f669d40b9d0bbb69ff",
    ),
    TRAINING_LABELS: HumanLabels(
        title="CIFAR-10N",
        url="https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/"
        "49df7d8a69e355470c77c1c2f2424916325a394b/data/",
        file="CIFAR-10_human.pt",
        sha256="873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310",
    ),
}


def human_path(name: str) -> Path:
    """Where the user's copy of "cifar10h" or "cifar10n" is kept."""
    return data_folder() / choose("set of people's labels", name, HUMAN_LABELS).file


def _checked_bytes(name: str, path: Path) -> bytes:
    spec = HUMAN_LABELS[name]
    limits.check_file_size(path)
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != spec.sha256:
        raise InputError(
            f"{path} is not {spec.title}'s {spec.file}: its checksum differs. "
            f"Get it with: cpll data download {name}"
        )
    return content


def import_human(name: str, source: Path | str) -> Path:
    """Check the authors' file against its checksum, and keep a copy."""
    content = _checked_bytes(name, Path(source).expanduser())
    with atomic_write(human_path(name), keep_other=True) as file:
        file.write(content)
    return human_path(name)


def download_human(name: str, progress: Progress | None = None) -> Path:
    """Fetch the file from its authors."""
    spec = HUMAN_LABELS[name]
    checksums = {spec.file: f"sha256:{spec.sha256}"}
    with downloaded(name, spec.title, spec.url, checksums, progress) as paths:
        return import_human(name, paths[0])


def human_file(name: str) -> BytesIO:
    """The contents of the user's copy, checked against its checksum. This never downloads."""
    if not human_path(name).exists():
        spec = HUMAN_LABELS[name]
        raise InputError(
            f"{spec.title} is not on this machine. Run `cpll data download {name}` or, offline, "
            f"`cpll data import {name} {spec.file}`."
        )
    return BytesIO(_checked_bytes(name, human_path(name)))


def to_canonical(official: np.ndarray, split: str) -> np.ndarray:
    """Rows for CIFAR-10's "train" or "test" images, from the official order to the canonical."""
    places = read_npz(shipped_folder() / "cifar10-official-order.npz", [split])[split]
    return official[np.argsort(places)]


def load_votes() -> np.ndarray:
    """CIFAR-10H (Peterson et al. 2019): 10,000 × 10 counts of votes, in canonical order."""
    return to_canonical(np.load(human_file(VOTES), allow_pickle=False), "test")


def voted_candidates(votes: np.ndarray, people: int | None = None, seed: int = 0) -> np.ndarray:
    """The labels that `people` random voters gave each row, or that anyone did: rows × K.

    `votes` is rows × K counts. A seed fixes the order of the voters, so sets grow with `people`.
    """
    if people is None:
        return votes > 0
    if people < 1:
        raise InputError(f"At least 1 person must be asked, not {people}.")
    rng = stream(seed, "voters")
    left = votes.copy()
    for _ in range(min(people, votes.sum(axis=1).max())):
        rows = np.flatnonzero(left.any(axis=1))
        running = left[rows].cumsum(axis=1)
        voter = rng.integers(running[:, -1])
        left[rows, np.argmax(running > voter[:, None], axis=1)] -= 1
    return left < votes
