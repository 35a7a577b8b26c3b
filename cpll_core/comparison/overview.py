"""Which method, when? Fair sizes compared over many cells of the grid."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd

from cpll_core.comparison.fair_sizes import BySeed, gap_between, mean_fair_size
from cpll_core.comparison.stored_sizes import OVERVIEW_ALPHA, sizes_of
from cpll_core.conformal.temperature import FITTED
from cpll_core.data import DATASETS, dataset_title
from cpll_core.data.candidates import KINDS
from cpll_core.data.grid import is_extreme
from cpll_core.errors import InputError
from cpll_core.runs.catalog import RunEntry, cell_order
from cpll_core.trials.captions import Setting, runs_setting

LEVEL = 0.05
CAVEAT = (
    "Cells share their images, so the p-values are optimistic. Where a cell has one training "
    "seed, its wins and losses leave out the luck of training."
)
Sizes = Mapping[str, Mapping[str, BySeed]]  # by method's title, then by cell's


@dataclass(frozen=True)
class Slice:
    """A part of the grid."""

    title: str
    holds: Callable[[RunEntry], bool]


def _is_even(entry: RunEntry) -> bool:
    return entry.kind.is_uniform and entry.rho == 1


def _is_very_ambiguous(entry: RunEntry) -> bool:
    return is_extreme(entry.epsilon or 0, len(DATASETS[entry.dataset].class_names))


def _dataset_slice(name: str) -> Slice:
    return Slice(dataset_title(name), lambda entry: entry.dataset == name)


def _kind_slice(name: str) -> Slice:
    return Slice(KINDS[name].title, lambda entry: entry.candidates == name)


SLICES = {
    "all": Slice("All cells", lambda entry: True),
    "moderate": Slice(
        "Even classes, moderate ε", lambda e: _is_even(e) and not _is_very_ambiguous(e)
    ),
    "extreme": Slice("Even classes, extreme ε", lambda e: _is_even(e) and _is_very_ambiguous(e)),
    "long-tailed": Slice("Long tails", lambda entry: entry.rho > 1),
    "instance": _kind_slice("instance"),
    **{name: _dataset_slice(name) for name in DATASETS},
}


def cell_title(entry: RunEntry) -> str:
    """The entry's cell, such as "CIFAR-10, ε = 0.3, ρ = 50"."""
    parts = [dataset_title(entry.dataset)]
    if entry.epsilon is not None:
        parts.append(f"ε = {entry.epsilon:g}")
    if entry.rho > 1:
        parts.append(f"ρ = {entry.rho:g}")
    if not entry.kind.is_plain:
        parts.append(entry.kind.title.lower())
    return ", ".join(parts)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's correction, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


@dataclass(frozen=True, eq=False)
class Overview:
    """Some methods on the cells that they all have."""

    sizes: Sizes
    cells: list[str]

    @cached_property
    def means(self) -> pd.DataFrame:
        """Fair sizes, with a row per cell and a column per method."""
        means = {
            method: [mean_fair_size(by_cell[cell]) for cell in self.cells]
            for method, by_cell in self.sizes.items()
        }
        return pd.DataFrame(means, self.cells)

    @property
    def summaries(self) -> dict[str, dict[str, dict[str, float]]]:
        """By cell and method, the fair size and its spread, under the names of `summarise`."""
        found: dict[str, dict[str, dict[str, float]]] = {cell: {} for cell in self.cells}
        for cell, (method, by_cell) in product(self.cells, self.sizes.items()):
            pooled = pd.Series(np.concatenate([seed.by_split for seed in by_cell[cell].values()]))
            found[cell][method] = {"fair_size": pooled.mean(), "fair_size_sd": pooled.std()}
        return found

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """By method, the best first."""
        return self.means.rank(axis=1).mean().sort_values(kind="stable")

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each method's mean rank, and its wins, ties and losses over all rivals and cells."""
        rows = []
        for method, rank in self.mean_ranks.items():
            outcomes = [
                gap_between(self.sizes[method][cell], rival[cell]).outcome
                for name, rival in self.sizes.items()
                if name != method
                for cell in self.cells
            ]
            counts = {"wins": "win", "ties": "tie", "losses": "loss"}
            tally = {column: outcomes.count(outcome) for column, outcome in counts.items()}
            rows.append({"method": method, "mean_rank": rank} | tally)
        return pd.DataFrame(rows)

    @cached_property
    def friedman_p(self) -> float | None:
        """Whether the methods differ at all. The test needs three of them."""
        from scipy.stats import friedmanchisquare  # slow to import

        if len(self.sizes) < 3:
            return None
        if (self.means.nunique(axis=1) == 1).all():
            return 1.0
        return float(friedmanchisquare(*self.means.to_numpy().T).pvalue)

    @cached_property
    def pair_p(self) -> dict[frozenset[str], float]:
        """Wilcoxon's test on the logs of each pair's sizes, with Holm's correction."""
        from scipy.stats import wilcoxon

        pairs = list(combinations(self.sizes, 2))
        ratios = [np.log(self.means[first] / self.means[second]) for first, second in pairs]
        p_values = [wilcoxon(ratio).pvalue if ratio.any() else 1.0 for ratio in ratios]
        return dict(zip(map(frozenset, pairs), holm(p_values).tolist(), strict=True))

    @cached_property
    def groups(self) -> list[list[str]]:
        """The longest runs of methods, in order of rank, that the tests cannot tell apart."""
        ranked = self.mean_ranks.index.tolist()
        if self.friedman_p is not None and self.friedman_p > LEVEL:
            return [ranked]
        groups: list[list[str]] = []
        for start in range(len(ranked)):
            group = [ranked[start]]
            for method in ranked[start + 1 :]:
                if any(self.pair_p[frozenset((method, other))] <= LEVEL for other in group):
                    break
                group.append(method)
            if not groups or group[-1] != groups[-1][-1]:
                groups.append(group)
        return groups

    @property
    def answer(self) -> str:
        """Who leads, and whether that lead is clear."""
        leader, *rivals = self.mean_ranks.index
        cells = "1 cell" if len(self.cells) == 1 else f"{len(self.cells)} cells"
        lead = f"Over {cells}, {leader} has the best mean rank, {self.mean_ranks.iloc[0]:.2f}."
        differ = self.friedman_p is None or self.friedman_p <= LEVEL
        close = [
            rival
            for rival in rivals
            if not differ or self.pair_p[frozenset((leader, rival))] > LEVEL
        ]
        if not close:
            return f"{lead} The tests tell it apart from every other method."
        return f"{lead} The tests cannot tell it apart from {', '.join(close)}."

    @property
    def test_results(self) -> str:
        """The tests, in a sentence or two."""
        friedman = "" if self.friedman_p is None else f"Friedman's p is {self.friedman_p:.2g}. "
        tied = [f"({', '.join(group)})" for group in self.groups if len(group) > 1]
        found = (
            f"find no difference within {' or '.join(tied)}"
            if tied
            else "tell all neighbours apart"
        )
        return f"{friedman}At 5%, with Wilcoxon's test and Holm's correction, we {found}."


def overview_setting(overview: Overview, entries: Sequence[RunEntry], alpha: float) -> Setting:
    """What an overview of these entries holds."""
    held = [e for e in entries if e.title in overview.sizes and cell_title(e) in overview.cells]
    procedure = {"alpha": f"{alpha:g}", "score": "lac", "temperature": FITTED}
    procedure |= {"rule": "matched coverage", "split_seed": "0", "cells": str(len(overview.cells))}
    return runs_setting(held) | procedure


def comparable(entries: Sequence[RunEntry]) -> list[RunEntry]:
    """The runs on built-in data sets that can be measured without a download."""
    return [entry for entry in entries if entry.dataset in DATASETS and not entry.kind.is_voted]


def overviews(entries: Sequence[RunEntry], alpha: float = OVERVIEW_ALPHA) -> list[Overview]:
    """An overview for each set of cells that a method has, the largest first.

    Each holds every method that has those cells, so a user's method joins on its own cells.
    """
    sizes: dict[str, dict[str, dict]] = {}
    for entry in entries:
        by_cell = sizes.setdefault(entry.title, {})
        by_cell.setdefault(cell_title(entry), {})[entry.seed] = sizes_of(entry, alpha)
    cells = list(dict.fromkeys(map(cell_title, sorted(entries, key=cell_order))))
    found = []
    for own in dict.fromkeys(frozenset(by_cell) for by_cell in sizes.values()):
        methods = {method: by_cell for method, by_cell in sizes.items() if own <= by_cell.keys()}
        if len(methods) > 1:
            found.append(Overview(methods, [cell for cell in cells if cell in own]))
    if not found:
        raise InputError("No two methods share their cells here, so there is nothing to compare.")
    return sorted(found, key=lambda overview: -len(overview.cells))


def ranks_by_slice(entries: Sequence[RunEntry], alpha: float = OVERVIEW_ALPHA) -> pd.DataFrame:
    """A row per slice that has cells: their number, and each method's mean rank."""
    rows = []
    for part in SLICES.values():
        with suppress(InputError):
            widest = overviews([entry for entry in entries if part.holds(entry)], alpha)[0]
            ranks = widest.mean_ranks[list(widest.sizes)].to_dict()
            rows.append({"slice": part.title, "cells": len(widest.cells)} | ranks)
    return pd.DataFrame(rows)
