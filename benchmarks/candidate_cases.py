"""The populations of promises.py, and the ways in which their rows get candidates.

A shipped run's rows are the population. A sample draws them with replacement and gives them fresh
candidates, so the true coverage of any threshold is known exactly.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from scipy.stats import rankdata

from cpll_core import (
    instance_dependent_candidates,
    load_run,
    noisy_candidates,
    singletons,
    uniform_candidates,
)
from cpll_core.data.human import load_votes
from cpll_core.data.resemblance import resemblance


class Population:
    """PRODEN's outputs on the test images, and the ε that it was trained at."""

    def __init__(self, dataset: str, epsilon: float, rho: int = 1) -> None:
        run = load_run(dataset, "proden", epsilon, rho)
        self.dataset = dataset
        self.epsilon = epsilon
        self.classes = run.classes
        self.class_names = run.class_names
        self.probs = run.probs
        self.labels = run.labels
        self.on_truth = self.probs[np.arange(len(self.labels)), self.labels]
        self.doubt = rankdata(-self.probs.max(axis=1)) / len(self.labels)  # from 0 to 1

    def covered(self, tail_mass: np.ndarray) -> np.ndarray:
        """Whether each row's `lac` set holds its label, under one threshold or one per class."""
        return self.on_truth >= np.broadcast_to(tail_mass, self.classes)[self.labels]

    def coverage_by_class(self, tail_mass: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels, self.covered(tail_mass)) / np.bincount(self.labels)

    @cached_property
    def least_likely(self) -> int:
        """The label with the lowest mean rank."""
        return int(rankdata(self.probs, axis=1).mean(axis=0).argmin())

    @cached_property
    def partners(self) -> np.ndarray:
        """For each class, the one that the model most confuses it with."""
        confusion = singletons(self.labels, self.classes).T @ self.probs
        np.fill_diagonal(confusion, 0)
        return confusion.argmax(axis=1)

    @cached_property
    def resemblance(self) -> np.ndarray:
        return resemblance(self.dataset, "test")

    @cached_property
    def voted(self) -> np.ndarray:
        """CIFAR-10H's candidates. The rows are CIFAR-10's, in any population."""
        return load_votes() > 0

    @cached_property
    def voted_counts(self) -> np.ndarray:
        """Each row gets the number of voted labels of the CIFAR-10 row that is as hard as it."""
        easiest_last = np.argsort(population(10).on_truth, kind="stable")
        places = rankdata(self.on_truth, "ordinal").astype(int) - 1
        return self.voted.sum(axis=1)[easiest_last][places]


@cache
def population(classes: int) -> Population:
    return Population("cifar10", 0.3) if classes == 10 else Population("cifar100", 0.05)


class Sample:
    """Some rows of a population. Each public method draws a rows × K mask of candidates."""

    def __init__(self, source: Population, size: int, rng: np.random.Generator) -> None:
        self.source = source
        self.rng = rng
        self.rows = rng.integers(len(source.labels), size=size)
        self.probs = source.probs[self.rows]
        self.labels = source.labels[self.rows]
        self.doubt = source.doubt[self.rows, None]
        self.truth = singletons(self.labels, source.classes)

    def _seed(self) -> int:
        return int(self.rng.integers(2**31))

    def _flipped(self, chance: np.ndarray) -> np.ndarray:
        return self.truth | (self.rng.random(self.truth.shape) < chance)

    def _uniform_around(self, labels: np.ndarray) -> np.ndarray:
        return uniform_candidates(labels, self.source.classes, self.source.epsilon, self._seed())

    def uniform(self) -> np.ndarray:
        return self._uniform_around(self.labels)

    def more_with_doubt(self) -> np.ndarray:
        """ε rises from 0.1 to 0.5 with the model's doubt."""
        return self._flipped(0.1 + 0.4 * self.doubt)

    def as_many_as_people(self) -> np.ndarray:
        """People's number of candidates, but uniform false ones."""
        keys = np.where(self.truth, -1, self.rng.random(self.truth.shape))
        counts = self.source.voted_counts[self.rows, None]
        return keys <= np.take_along_axis(np.sort(keys, axis=1), counts - 1, axis=1)

    def hardest_left_blank(self) -> np.ndarray:
        """The tenth with the most doubt has every label."""
        return self.uniform() | (self.doubt > 0.9)

    def instance_dependent(self) -> np.ndarray:
        alike = self.source.resemblance[self.rows]
        return instance_dependent_candidates(self.labels, alike, self.source.epsilon, self._seed())

    def peoples(self) -> np.ndarray:
        return self.source.voted[self.rows]

    def confused_classes(self) -> np.ndarray:
        """The true class's partner joins seven times in ten."""
        is_partner = singletons(self.source.partners[self.labels], self.source.classes)
        return self._flipped(np.where(is_partner, 0.7, self.source.epsilon))

    def popular_labels(self) -> np.ndarray:
        """The tenth of the labels that are most often a wrong top label join seven times in ten."""
        source = self.source
        top = source.probs.argmax(axis=1)
        mistakes = np.bincount(top[top != source.labels], minlength=source.classes)
        is_popular = rankdata(-mistakes, "ordinal") <= source.classes / 10
        return self._flipped(np.where(is_popular, 0.7, source.epsilon))

    def a_catch_all(self) -> np.ndarray:
        """The label that the model finds least likely on average is always a candidate."""
        return self.uniform() | (np.arange(self.source.classes) == self.source.least_likely)

    def truth_dropped(self) -> np.ndarray:
        return noisy_candidates(self.labels, self.source.classes, self.source.epsilon, self._seed())

    def truth_mistaken(self) -> np.ndarray:
        """In half the rows, the model's top label stands in for the true one."""
        is_mistaken = self.rng.random(len(self.rows)) < 0.5
        return self._uniform_around(np.where(is_mistaken, self.probs.argmax(axis=1), self.labels))


Case = Callable[[Sample], np.ndarray]
