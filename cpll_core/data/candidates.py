"""The kinds of candidate sets, their seeded draws, and long-tailed subsamples."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import as_labels, as_matrix, check_epsilon, choose
from cpll_core.data.human import HUMAN_DATASET
from cpll_core.errors import InputError
from cpll_core.seeding import stream

DROPPED_SHARE = 0.2


def singletons(labels: ArrayLike, classes: int) -> np.ndarray:
    """Candidate sets that hold the true label alone. Calibrating on them gives the oracle.

    Args:
        labels: Shape (rows,). Each row's true class, from 0 to K − 1.
        classes: K, the number of classes.

    Returns:
        A boolean mask of shape (rows, K).

    >>> singletons([2, 0], 3).astype(int).tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    return as_labels(labels, np.size(labels), classes)[:, None] == np.arange(classes)


def uniform_candidates(
    labels: ArrayLike, classes: int, epsilon: float, seed: int = 0
) -> np.ndarray:
    """Candidate sets of the true label, and each other label with probability ε.

    Args:
        labels: Shape (rows,). Each row's true class, from 0 to K − 1.
        classes: K, the number of classes.
        epsilon: ε, from 0 to 1.
        seed: Fixes one uniform number per row and class, so the sets only grow as ε does.

    Returns:
        A boolean mask of shape (rows, K).

    >>> mask = uniform_candidates([3] * 10_000, classes=10, epsilon=0.5)
    >>> bool(mask[:, 3].all()), round(float(mask.sum(axis=1).mean()), 1)  # 1 + 9ε
    (True, 5.5)
    """
    truth = singletons(labels, classes)
    return truth | (stream(seed, "candidates").random(truth.shape) < check_epsilon(epsilon))


def instance_dependent_candidates(
    labels: ArrayLike, resemblance: ArrayLike, epsilon: float, seed: int = 0
) -> np.ndarray:
    """Like `uniform_candidates`, but labels that resemble the image are likelier to join.

    The false label a share x of the way down a row's ranking joins with probability
    (1 − x)^(1/ε − 1), which averages ε.

    Args:
        labels: Shape (rows,). Each row's true class, from 0 to K − 1.
        resemblance: Shape (rows, K), such as a model's probabilities. Only its order counts.
        epsilon: ε, a false label's mean chance of joining, from 0 to 1.
        seed: Fixes the draw.

    Returns:
        A boolean mask of shape (rows, K).
    """
    similarity = as_matrix(resemblance, "resemblance")
    epsilon = check_epsilon(epsilon)
    rows, classes = similarity.shape
    truth = singletons(as_labels(labels, rows, classes), classes)
    if epsilon == 0:
        return truth
    by_rank = -epsilon * (classes - 1) * np.diff(np.linspace(1, 0, classes) ** (1 / epsilon))
    chance = np.empty((rows, classes))
    ranking = np.argsort(np.where(truth, -np.inf, -similarity), axis=1, kind="stable")
    np.put_along_axis(chance, ranking, np.append(1, by_rank)[None], axis=1)
    return truth | (stream(seed, "candidates").random(truth.shape) < chance)


def noisy_candidates(labels: ArrayLike, classes: int, epsilon: float, seed: int = 0) -> np.ndarray:
    """Like `uniform_candidates`, but a fifth of the rows lack their true label.

    A row that would be left empty gets one false label.

    Args:
        labels: Shape (rows,). Each row's true class, from 0 to K − 1.
        classes: K, the number of classes.
        epsilon: ε, each false label's chance of joining, from 0 to 1.
        seed: Fixes the draw.

    Returns:
        A boolean mask of shape (rows, K).
    """
    truth = singletons(labels, classes)
    candidates = uniform_candidates(labels, classes, epsilon, seed)
    rng = stream(seed, "dropped truths")
    candidates &= ~(truth & (rng.random((len(truth), 1)) < DROPPED_SHARE))
    false_labels = (truth.argmax(axis=1) + rng.integers(1, classes, len(truth))) % classes
    return candidates | (singletons(false_labels, classes) & ~candidates.any(1, keepdims=True))


@dataclass(frozen=True)
class CandidateKind:
    """One way in which candidate sets arise.

    `draw` takes (rows,) true labels, K, ε and a seed, and returns a rows × K mask. With
    `needs_resemblance`, rows × K scores stand in the place of K.
    """

    name: str
    title: str  # reads as a noun in a sentence, once it is in lower case
    description: str
    draw: Callable[..., np.ndarray] | None = None
    needs_resemblance: bool = False
    is_uniform: bool = False  # whether it meets the debiased rules' conditions
    is_voted: bool = False  # people gave the labels, which are a download
    only_on: str | None = None  # the one data set that has it
    training_source: str = ""

    @property
    def has_epsilon(self) -> bool:
        """Whether it is drawn, at a chance ε for each false label."""
        return self.draw is not None

    @property
    def comes_with_data(self) -> bool:
        """Whether only a user's own file can supply it."""
        return not self.has_epsilon and not self.is_voted

    @property
    def is_plain(self) -> bool:
        """Whether this is the default kind for its data, so that headings need not name it."""
        return self.is_uniform or self.comes_with_data

    def exists_for(self, dataset: str | None) -> bool:
        """Whether candidates of this kind can be made for a data set."""
        return not self.comes_with_data and self.only_on in (None, dataset)


KINDS = {
    kind.name: kind
    for kind in (
        CandidateKind(
            "uniform",
            "Uniform flips",
            "Every false label is equally likely to be a candidate.",
            uniform_candidates,
            is_uniform=True,
        ),
        CandidateKind(
            "instance",
            "Instance-dependent flips",
            "False labels that resemble the image are likelier candidates.",
            instance_dependent_candidates,
            needs_resemblance=True,
        ),
        CandidateKind(
            "noisy",
            "Noisy flips",
            "Uniform flips, but a fifth of the sets lack the true label.",
            noisy_candidates,
        ),
        CandidateKind(
            "human",
            "People's labels",
            "The labels that people gave the image. For CIFAR-10 only, and with no ε.",
            is_voted=True,
            only_on=HUMAN_DATASET,
            training_source="three people per image; CIFAR-10N, Wei et al. 2022",
        ),
        CandidateKind("real", "The data's own candidates", "The candidates in a user's own file."),
    )
}
USUAL_KIND = "uniform"
BUILT_IN_KINDS = {name: kind for name, kind in KINDS.items() if not kind.comes_with_data}


def drawn_kind(name: str) -> CandidateKind:
    """Look up a kind that is drawn at an ε."""
    drawn = {key: kind for key, kind in KINDS.items() if kind.has_epsilon}
    return choose("kind of candidates", name, drawn)


def draw_candidates(
    kind: str,
    labels: np.ndarray,
    classes: int,
    epsilon: float,
    seed: int,
    resemblance: np.ndarray | None = None,
) -> np.ndarray:
    """A rows × K mask of a `drawn_kind`. Pass `resemblance` to one that needs it."""
    chosen = drawn_kind(kind)
    assert chosen.draw
    return chosen.draw(labels, resemblance if chosen.needs_resemblance else classes, epsilon, seed)


def long_tail_counts(largest: int, classes: int, rho: float) -> list[int]:
    """Class k keeps ⌊largest · (1/ρ)^(k/(K−1))⌋ images."""
    if not 1 <= rho <= largest:
        raise InputError(f"rho, the largest class over the smallest, is 1 to {largest}, not {rho}.")
    return [math.floor(largest * (1 / rho) ** (k / (classes - 1)) + 1e-9) for k in range(classes)]


def long_tail_indices(labels: np.ndarray, classes: int, rho: float, seed: int = 0) -> np.ndarray:
    """Sorted row indices of a long-tailed subsample of a balanced pool. ρ = 1 keeps all rows."""
    rng = stream(seed, "long tail")
    counts = long_tail_counts(len(labels) // classes, classes, rho)
    kept = [rng.permutation(np.flatnonzero(labels == k))[:n] for k, n in enumerate(counts)]
    return np.sort(np.concatenate(kept))
