"""The models on offer: stored runs, and a visitor's own upload."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from cpll_core.data import DATASETS, dataset_title
from cpll_core.data.grid import METHOD_TITLES, method_title
from cpll_core.runs.catalog import preferred, scan_runs
from cpll_core.runs.outputs import Outputs
from cpll_core.runs.run_file import read_run

P = ParamSpec("P")
T = TypeVar("T")

UPLOAD = "~upload"  # no run can have this name
RESCAN_SECONDS = 3
PROFILE_NOTES = {
    "frozen": "an MLP on frozen ImageNet ResNet-18 features, not the paper's network",
    "paper": "a ResNet-18 trained from scratch",
    "vectors": "a linear network on the data's feature vectors",
}


@dataclass(frozen=True)
class Model:
    dataset: str
    profile: str
    method: str
    epsilon: float | None
    rho: float
    seed: int
    epochs: int
    source: str
    accuracy: float | None
    path: str
    version: object  # changes when the file does
    upload: Outputs | None = field(default=None, compare=False, repr=False)
    private: dict[object, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def key(self) -> str:
        """Its name in the URL."""
        return (
            self.method
            if self.profile in ("frozen", "vectors", "upload")
            else f"{self.method}@{self.profile}"
        )

    @property
    def title(self) -> str:
        if self.upload is not None:
            return self.path
        return method_title(self.method) + ("" if self.key == self.method else f" ({self.profile})")


def uploaded_model(name: str, outputs: Outputs, version: str) -> Model:
    accuracy = None if np.isnan(outputs.accuracy) else outputs.accuracy
    return Model(UPLOAD, "upload", "yours", None, 1, 0, 0, "user", accuracy, name, version, outputs)


_LOCKS = [threading.RLock() for _ in range(64)]


def per_model(
    entries: int,
) -> Callable[[Callable[Concatenate[Model, P], T]], Callable[Concatenate[Model, P], T]]:
    """Cache a function of a model for all visitors, who then wait for one computation.

    An upload's results stay with the upload, so that they are private and end with it.
    """

    def decorate(
        function: Callable[Concatenate[Model, P], T],
    ) -> Callable[Concatenate[Model, P], T]:
        shared: Any = lru_cache(entries)(function)

        @wraps(function)
        def cached(model: Model, /, *args: P.args, **kwargs: P.kwargs) -> T:
            if model.upload is not None:
                own = model.private.setdefault(function, lru_cache(max(1, entries // 16))(function))
                return own(model, *args, **kwargs)
            with _LOCKS[hash(model.path) % len(_LOCKS)]:
                return shared(model, *args, **kwargs)

        return cached

    return decorate


@per_model(30)
def outputs_of(model: Model) -> Outputs:
    return model.upload or read_run(model.path)


def _position(name: str, known: Iterable[str]) -> tuple[int, str]:
    names = list(known)
    return (names.index(name) if name in names else len(names)), name


@dataclass(frozen=True)
class Shelf:
    """All models, in the order that pages list them."""

    models: tuple[Model, ...]
    damaged: tuple[str, ...] = ()

    def where(self, **wanted: object) -> list[Model]:
        return [m for m in self.models if all(getattr(m, k) == v for k, v in wanted.items())]

    def values(self, name: str, **wanted: object) -> list[Any]:
        return sorted({getattr(m, name) for m in self.where(**wanted)}, key=lambda v: v or 0)

    @cached_property
    def datasets(self) -> list[str]:
        return sorted({m.dataset for m in self.models}, key=lambda name: _position(name, DATASETS))

    def title(self, dataset: str) -> str:
        return (
            f"Your upload: {self.where(dataset=UPLOAD)[0].title}"
            if dataset == UPLOAD
            else dataset_title(dataset)
        )


@lru_cache(maxsize=1)
def _scan(moment: int) -> Shelf:
    catalog, models = scan_runs(), []
    for row in preferred(catalog.runs).to_dict("records"):
        row |= {name: None for name in ("epsilon", "accuracy") if np.isnan(row[name])}
        try:
            models.append(Model(**row, version=Path(row["path"]).stat().st_mtime_ns))
        except FileNotFoundError:  # deleted since the scan
            continue
    models.sort(
        key=lambda m: (
            m.profile != "frozen",
            m.profile,
            _position(m.method, METHOD_TITLES),
            m.epsilon or 0,
        )
    )
    return Shelf(tuple(models), catalog.damaged)


_SCAN_LOCK = threading.Lock()


def stored_models() -> Shelf:
    with _SCAN_LOCK:
        return _scan(int(time.monotonic() / RESCAN_SECONDS))


def provenance(models: Iterable[Model]) -> str:
    """The profile and epochs behind a page's numbers."""
    epochs: dict[str, set[int]] = {}
    for model in models:
        epochs.setdefault(model.profile, set()).add(model.epochs)
    parts = []
    for profile, counts in epochs.items():
        note = f" ({PROFILE_NOTES[profile]})" if profile in PROFILE_NOTES else ""
        length = " or ".join(str(count) for count in sorted(counts) if count)
        stored = (
            f"Profile “{profile}”{note}, {length + ' epochs' if length else 'epochs not given'}."
        )
        parts.append("Your uploaded outputs." if profile == "upload" else stored)
    return " ".join(parts)
