"""The fair sizes behind the overview: shipped for the shipped runs, and measured for others."""

from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from cpll_core.comparison.fair_sizes import FairSizes, fair_sizes
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import atomic_write, shipped_folder
from cpll_core.runs.catalog import RunEntry
from cpll_core.trials.evaluation import Setup

OVERVIEW_ALPHA = 0.1
FILE = "fair_sizes.npz"


def size_key(entry: RunEntry) -> str:
    """Names a shipped run. Its length is there so that a retrained run is measured afresh."""
    path = Path(entry.path)
    return f"{entry.dataset}/{path.name} {path.stat().st_size}"


@cache
def shipped_sizes() -> dict[str, FairSizes]:
    """What `write_shipped_sizes` stored, by `size_key`."""
    if not (shipped_folder() / FILE).exists():
        return {}
    arrays = read_npz(shipped_folder() / FILE)
    rows = zip(arrays["keys"].tolist(), arrays["by_split"], arrays["by_resample"], strict=True)
    return {key: FairSizes(by_split, by_resample) for key, by_split, by_resample in rows}


@lru_cache(maxsize=2048)
def measured_sizes(entry: RunEntry, alpha: float = OVERVIEW_ALPHA) -> FairSizes:
    """A run's fair sizes on its own kind of candidates."""
    return fair_sizes(entry.load(), alpha, Setup())


def sizes_of(entry: RunEntry, alpha: float = OVERVIEW_ALPHA) -> FairSizes:
    """The same, looked up where they are shipped."""
    if entry.source == "shipped" and alpha == OVERVIEW_ALPHA:
        return shipped_sizes().get(size_key(entry)) or measured_sizes(entry, alpha)
    return measured_sizes(entry, alpha)


def write_shipped_sizes(entries: Iterable[RunEntry]) -> Path:
    """Store the sizes of these shipped runs. Only new ones are measured."""
    sizes = {size_key(entry): sizes_of(entry) for entry in entries}
    with atomic_write(shipped_folder() / FILE) as file:
        np.savez_compressed(
            file,
            allow_pickle=False,
            keys=np.array(list(sizes)),
            by_split=np.stack([found.by_split for found in sizes.values()]),
            by_resample=np.stack([found.by_resample for found in sizes.values()], dtype=np.float32),
        )
    return shipped_folder() / FILE
