"""What a run trains on and is evaluated on, and the source of views for it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch

from cpll_core.checks import UNKNOWN, choose
from cpll_core.data import load_dataset
from cpll_core.data.candidates import KINDS, USUAL_KIND, draw_candidates, singletons
from cpll_core.data.grid import draw_cell
from cpll_core.data.registry import dataset_spec
from cpll_core.data.resemblance import resemblance
from cpll_core.data.store import Dataset, digest
from cpll_core.errors import InputError
from cpll_core.runs.profiles import profile_named
from cpll_core.seeding import stream
from training.data import features
from training.data.backbones import IMAGENET_MEAN, IMAGENET_STD
from training.data.human import human_candidates
from training.data.sources import CachedViews, Images, Vectors, scaled_views
from training.engine.method import Method
from training.engine.source import Source
from training.recipe import Settings

HELD_OUT_SHARE = 0.1
CACHED_VIEWS = ("plain", "weak-0", "strong-0")


@dataclass(frozen=True, eq=False)
class Pool:
    """Images or feature vectors. Features are cached per pool, and runs pick rows from it."""

    values: np.ndarray

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the values."""
        return digest(self.values)

    def features(self, view: str, device: torch.device) -> np.ndarray:
        """One view's cached features of every image: rows × 1536."""
        return features.cached_features(self.values, self.digest, view, device)


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a pool. They compare by content, so that they can be the key of a cache."""

    pool: Pool
    index: np.ndarray

    @property
    def values(self) -> np.ndarray:
        """The rows' images or vectors."""
        return self.pool.values[self.index]

    def __hash__(self) -> int:
        return hash((self.pool.digest, self.index.tobytes()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) and hash(self) == hash(other)


@dataclass(frozen=True, eq=False)
class Problem:
    """Training rows with their n × K candidates, and the rows that the run stores outputs for."""

    train: Rows
    candidates: np.ndarray
    train_counts: np.ndarray
    test: Rows
    test_labels: np.ndarray
    class_names: tuple[str, ...]
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    test_candidates: np.ndarray | None = None
    test_roles: np.ndarray | None = None
    test_ids: list[str] | None = None
    train_labels: np.ndarray | None = None  # only the ceiling trains on these

    def candidates_for(self, method_type: type[Method]) -> np.ndarray:
        """The n × K mask that a method trains on: the candidates or, for the ceiling, the truth."""
        if not method_type.sees_labels:
            return self.candidates
        if self.train_labels is None or (self.train_labels == UNKNOWN).any():
            raise InputError("The ceiling trains on true labels, and some training rows lack one.")
        return singletons(self.train_labels, len(self.class_names))


@lru_cache(maxsize=1)
def _pools(dataset: str) -> tuple[Dataset, Pool, Pool]:
    data = load_dataset(dataset)
    return data, Pool(data.x_train), Pool(data.x_test)


def _per_class(labels: np.ndarray, count: int, purpose: str) -> np.ndarray:
    """The same `count` random rows of every class, whatever the run's seed."""
    rng = stream(0, purpose)
    rows = [rng.permutation(np.flatnonzero(labels == k))[:count] for k in np.unique(labels)]
    return np.sort(np.concatenate(rows))


def cell_problem(
    dataset: str,
    epsilon: float | None,
    rho: float,
    seed: int,
    *,
    subset: int | None = None,
    hold_out: bool = False,
    candidates: str = USUAL_KIND,
) -> Problem:
    """One cell of a built-in data set, with `candidates` of one of `KINDS`.

    `subset` trains on about that many images. `hold_out` is for tuning: it evaluates on a tenth of
    the training set, which gets uniform candidates and is not trained on. It uses no test image.
    """
    spec = dataset_spec(dataset)
    data, train_pool, test_pool = _pools(dataset)
    classes = len(spec.class_names)
    usable = np.arange(len(data.y_train))
    test = Rows(test_pool, np.arange(len(data.y_test)))
    test_labels = data.y_test
    if hold_out:
        held = _per_class(data.y_train, round(HELD_OUT_SHARE * len(usable) / classes), "hold-out")
        test = Rows(train_pool, held)
        test_labels = data.y_train[held]
        usable = np.setdiff1d(usable, held)
    if subset is not None:
        if subset < classes:
            raise InputError(
                f"A subset needs an image per class: at least {classes}, not {subset}."
            )
        usable = usable[_per_class(data.y_train[usable], subset // classes, "subset")]
    kind = choose("kind of candidates", candidates, KINDS)
    drawn = USUAL_KIND if kind.is_voted else kind.name  # people's labels replace the draw below
    scores = resemblance(spec.name, "train")[usable] if kind.needs_resemblance else None
    flips = (classes, epsilon or 0)
    cell = draw_cell(data.y_train[usable], *flips, rho, seed, drawn, scores)
    train = Rows(train_pool, usable[cell.indices])
    mask = human_candidates()[train.index] if kind.is_voted else cell.candidates
    if subset is not None:  # a pool of its own, so that no other image's features are extracted
        train = Rows(Pool(data.x_train[usable]), cell.indices)
    held_mask = draw_candidates(USUAL_KIND, test_labels, *flips, seed) if hold_out else None
    return Problem(
        train=train,
        candidates=mask,
        train_counts=np.bincount(cell.labels, minlength=classes),
        test=test,
        test_labels=test_labels,
        class_names=spec.class_names,
        mean=spec.mean,
        std=spec.std,
        test_candidates=held_mask,
        train_labels=cell.labels,
    )


def cache_features(dataset: str, device: torch.device) -> None:
    """Extract every view of a built-in data set that is not cached yet."""
    _, train_pool, test_pool = _pools(dataset)
    test_pool.features("plain", device)
    for view in CACHED_VIEWS:
        train_pool.features(view, device)


@lru_cache(maxsize=1)  # consecutive jobs usually train on the same rows
def _cached_views(train: Rows, test: Rows, components: int, device: torch.device) -> CachedViews:
    views = {view: train.pool.features(view, device) for view in CACHED_VIEWS}
    test_features = test.pool.features("plain", device)[test.index]
    return scaled_views(views, train.index, test_features, components, device)


def source_for(problem: Problem, profile: str, settings: Settings, device: torch.device) -> Source:
    """Put the problem's rows on the device, in the form that the profile trains on."""
    record = profile_named(profile)
    if record.has_backbone:
        return _cached_views(problem.train, problem.test, settings.components, device)
    train, test = (
        torch.tensor(rows.values, device=device) for rows in (problem.train, problem.test)
    )
    if record.network:
        return Images(train, test, problem.mean, problem.std, settings.views, record.network)
    return Vectors(train.float(), test.float())
