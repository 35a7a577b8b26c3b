"""Seeded candidate sets and long-tailed subsamples."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cpll_core.checks import as_labels, as_matrix, check_epsilon, choose
from cpll_core.errors import InputError
from cpll_core.seeding import stream

DRAWN_KINDS = ("uniform", "instance", "noisy")
DROPPED_SHARE = 0.2


def singletons(labels: ArrayLike, classes: int) -> np.ndarray:
    """Candidate sets that hold the true label alone. Calibrating on them gives the oracle."""
    return as_labels(labels, np.size(labels), classes)[:, None] == np.arange(classes)


def uniform_candidates(
    labels: ArrayLike, classes: int, epsilon: float, seed: int = 0
) -> np.ndarray:
    """A rows × K mask: the true label, and each other label with probability ε.

    A seed fixes one uniform number per cell, so the sets only grow as ε does.
    """
    truth = singletons(labels, classes)
    return truth | (stream(seed, "candidates").random(truth.shape) < check_epsilon(epsilon))


def instance_dependent_candidates(
    labels: ArrayLike, resemblance: ArrayLike, epsilon: float, seed: int = 0
) -> np.ndarray:
    """Like `uniform_candidates`, but labels that resemble the image are likelier to join.

    `resemblance` is rows × K, such as a model's probabilities. The false label a share x of the
    way down a row's ranking joins with probability (1 − x)^(1/ε − 1), which averages ε.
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
    """
    truth = singletons(labels, classes)
    candidates = uniform_candidates(labels, classes, epsilon, seed)
    rng = stream(seed, "dropped truths")
    candidates &= ~(truth & (rng.random((len(truth), 1)) < DROPPED_SHARE))
    false_labels = (truth.argmax(axis=1) + rng.integers(1, classes, len(truth))) % classes
    return candidates | (singletons(false_labels, classes) & ~candidates.any(1, keepdims=True))


def draw_candidates(
    kind: str,
    labels: np.ndarray,
    classes: int,
    epsilon: float,
    seed: int,
    resemblance: np.ndarray | None = None,
) -> np.ndarray:
    """A rows × K mask of one of `DRAWN_KINDS`. Only "instance" needs `resemblance`."""
    choose("kind of candidates", kind, dict.fromkeys(DRAWN_KINDS))
    if kind == "instance":
        return instance_dependent_candidates(labels, np.asarray(resemblance), epsilon, seed)
    if kind == "noisy":
        return noisy_candidates(labels, classes, epsilon, seed)
    return uniform_candidates(labels, classes, epsilon, seed)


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
