"""Parts of the grid, and the names of their cells."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, product

from cpll_core.data.candidates import KINDS
from cpll_core.data.grid import is_extreme
from cpll_core.data.registry import DATASETS, dataset_title
from cpll_core.runs.catalog import RunEntry, cell_order

EVERYTHING = "all"


@dataclass(frozen=True)
class Slice:
    """A part of the grid."""

    title: str
    holds: Callable[[RunEntry], bool]


def overlap(parts: Sequence[Slice]) -> Slice:
    """The cells that are in all the slices."""
    title = ": ".join(part.title for part in parts)
    return Slice(title, lambda entry: all(part.holds(entry) for part in parts))


def is_long_tailed(entry: RunEntry) -> bool:
    """Whether it was trained on a long tail, so that rankings also show it with class offsets."""
    return entry.rho > 1


def _is_own(entry: RunEntry) -> bool:
    return entry.dataset not in DATASETS


def _is_even(entry: RunEntry) -> bool:
    return entry.kind.is_uniform and not is_long_tailed(entry) and not _is_own(entry)


def _is_very_ambiguous(entry: RunEntry) -> bool:
    return is_extreme(entry.epsilon or 0, len(DATASETS[entry.dataset].class_names))


def is_hard(entry: RunEntry) -> bool:
    """Whether the cell has little data for some class, so that results vary more between seeds."""
    return _is_own(entry) or is_long_tailed(entry) or _is_very_ambiguous(entry)


def _dataset_slice(name: str) -> Slice:
    return Slice(dataset_title(name), lambda entry: entry.dataset == name)


def _kind_slice(name: str) -> Slice:
    return Slice(KINDS[name].title, lambda entry: entry.candidates == name)


CONDITIONS = {
    "moderate": Slice(
        "Even classes, moderate ε", lambda e: _is_even(e) and not _is_very_ambiguous(e)
    ),
    "extreme": Slice("Even classes, extreme ε", lambda e: _is_even(e) and _is_very_ambiguous(e)),
    "long-tailed": Slice("Long tails", is_long_tailed),
    "instance": _kind_slice("instance"),
}
DATA = {name: _dataset_slice(name) for name in DATASETS}
SINGLE_SLICES = {
    EVERYTHING: Slice("All cells", lambda entry: True),
    **CONDITIONS,
    **DATA,
    "own": Slice("Your own data", _is_own),
}
SLICES = SINGLE_SLICES | {
    f"{condition}-{data}": overlap([DATA[data], CONDITIONS[condition]])
    for data, condition in product(DATA, CONDITIONS)
}


def _row_title(entry: RunEntry, epsilons: Sequence[float | None]) -> str:
    parts = [dataset_title(entry.dataset)]
    if listed := [f"{epsilon:g}" for epsilon in epsilons if epsilon is not None]:
        parts.append(f"ε = {' / '.join(listed)}")
    if entry.rho > 1:
        parts.append(f"ρ = {entry.rho:g}")
    if not entry.kind.is_plain:
        parts.append(entry.kind.title.lower())
    return ", ".join(parts)


def cell_title(entry: RunEntry) -> str:
    """The entry's cell, such as "CIFAR-10, ε = 0.3, ρ = 50"."""
    return _row_title(entry, [entry.epsilon])


def cells_text(entries: Iterable[RunEntry]) -> str:
    """The entries' cells in few words, such as "CIFAR-10, ε = 0.1 / 0.3, ρ = 50; lost"."""
    rows = []
    for _, found in groupby(sorted(entries, key=cell_order), lambda e: cell_order(e)[:-1]):
        row = list(found)
        rows.append(_row_title(row[0], list(dict.fromkeys(entry.epsilon for entry in row))))
    return "; ".join(rows)
