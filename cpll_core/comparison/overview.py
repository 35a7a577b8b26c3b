"""Which method, when? Fair sizes compared over many cells, one profile at a time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from cpll_core.comparison.fair_sizes import BySeed, FairSizes, gap_between, mean_fair_size
from cpll_core.comparison.ranking import OFFSET_SIZE
from cpll_core.comparison.slices import (
    SINGLE_SLICES,
    cell_title,
    cells_text,
    is_long_tailed,
)
from cpll_core.comparison.stored_sizes import OVERVIEW_ALPHA, seed_noise, sizes_of
from cpll_core.errors import InputError
from cpll_core.runs.catalog import RunEntry, by_profile, cell_order
from cpll_core.trials.captions import FAIR_SIZE, CaptionFields, run_fields

LEVEL = 0.05
CAVEAT = (
    "Cells share their images, and the leader is picked by the same cells, so the p-values are "
    "optimistic. Where a cell has one training seed, its wins and losses allow for the luck of "
    "training that the shipped CIFAR-10 runs with three seeds show. Other data can be "
    "noisier, so train several seeds."
)
OFFSETS_MEANING = (
    "A model trained on a long tail favours its large classes, unless its method corrects for "
    "that. Class offsets make that correction afterwards, for every method alike and with no true "
    "label. A lead that vanishes with them came from the correction, and not from what was learnt."
)
TYPICAL_SIZE = "The typical size is the geometric mean of the cells' fair sizes."
Sizes = Mapping[str, Mapping[str, BySeed]]  # by method's title, then by cell's
OUTCOMES = {"wins": "win", "ties": "tie", "losses": "loss"}


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's correction, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def cells_needed(rivals: int) -> int:
    """The fewest cells n at which winning all, with p = 2 / 2ⁿ, passes Holm's correction."""
    return math.ceil(math.log2(2 * rivals / LEVEL))


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def _means(sizes: Sizes, cells: list[str]) -> pd.DataFrame:
    means = {name: [mean_fair_size(sizes[name][cell]) for cell in cells] for name in sizes}
    return pd.DataFrame(means, cells)


def _typical(means: pd.DataFrame) -> pd.Series:
    """The geometric mean, so that the cells with 100 classes do not outweigh the others."""
    return np.exp(np.log(means).mean())


@dataclass(frozen=True, eq=False)
class Overview:
    """Some methods of one profile, on the cells that they all have."""

    sizes: Sizes
    cells: list[str]
    ceiling: Sizes = field(default_factory=dict)  # shown beside them, and never ranked
    seed_noise: Mapping[str, float] = field(default_factory=dict)  # by cell
    with_offsets: "Overview | None" = None  # the same, with class offsets in the long-tailed cells
    entries: Sequence[RunEntry] = ()

    def __repr__(self) -> str:
        return f"<Overview of {', '.join(self.sizes)} on {_counted(len(self.cells), 'cell')}>"

    @property
    def profile(self) -> str:
        """That of its entries."""
        return self.entries[0].profile

    @cached_property
    def means(self) -> pd.DataFrame:
        """Fair sizes, with a row per cell and a column per method."""
        return _means(self.sizes, self.cells)

    @property
    def summaries(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By cell and method, the fair size and its spread, under the names of `summarise`."""
        found: dict[str, dict[str, dict[str, Any]]] = {cell: {} for cell in self.cells}
        for cell, (method, by_cell) in product(self.cells, {**self.sizes, **self.ceiling}.items()):
            pooled = pd.Series(np.concatenate([seed.by_split for seed in by_cell[cell].values()]))
            found[cell][method] = {"fair_size": pooled.mean(), "fair_size_sd": pooled.std()}
            found[cell][method]["is_rival"] = method in self.sizes
        return found

    @property
    def offset_summaries(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The same for the long-tailed cells, with the metric `OFFSET_SIZE`."""
        summaries = self.with_offsets.summaries if self.with_offsets else {}
        long_tailed = {cell_title(entry) for entry in self.entries if is_long_tailed(entry)}
        return {
            cell: {
                method: {name.replace("fair_size", OFFSET_SIZE): one[name] for name in one}
                for method, one in by_method.items()
            }
            for cell, by_method in summaries.items()
            if cell in long_tailed
        }

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """By method, the best first."""
        return self.means.rank(axis=1).mean().sort_values(kind="stable")

    @property
    def leader(self) -> str:
        """The method with the best mean rank."""
        return self.mean_ranks.index[0]

    @cached_property
    def outcomes(self) -> dict[str, Counter[str]]:
        """Each method's wins, ties and losses, over all rivals and cells."""
        found = {method: Counter[str]() for method in self.sizes}
        opposite = {"win": "loss", "tie": "tie", "loss": "win"}
        for (first, second), cell in product(combinations(self.sizes, 2), self.cells):
            pair = (self.sizes[first][cell], self.sizes[second][cell])
            outcome = gap_between(*pair, self.seed_noise.get(cell, 0)).outcome
            found[first][outcome] += 1
            found[second][opposite[outcome]] += 1
        return found

    @cached_property
    def typical_sizes(self) -> pd.Series:
        """By method, the geometric mean of its fair sizes. The ceiling comes last."""
        return pd.concat([_typical(self.means), _typical(_means(self.ceiling, self.cells))])

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each rival's mean rank, `outcomes` and typical size. `offset_…` are with offsets."""
        rows = [
            {"method": method, "mean_rank": rank}
            | {column: self.outcomes[method][outcome] for column, outcome in OUTCOMES.items()}
            | {"typical_size": self.typical_sizes[method]}
            for method, rank in self.mean_ranks.items()
        ]
        table = pd.DataFrame(rows)
        for ceiling in self.ceiling:
            table["times_ceiling"] = table["typical_size"] / self.typical_sizes[ceiling]
        if self.with_offsets:
            corrected = self.with_offsets.table.set_index("method").add_prefix("offset_")
            table = table.join(corrected, on="method")
        return table

    @cached_property
    def friedman_p(self) -> float | None:
        """Whether the methods differ at all. The test needs three of them."""
        from scipy.stats import friedmanchisquare  # slow to import

        if len(self.sizes) < 3:
            return None
        if (self.means.nunique(axis=1) == 1).all():
            return 1.0
        return float(friedmanchisquare(*self.means.to_numpy().T).pvalue)

    @property
    def _may_differ(self) -> bool:
        return self.friedman_p is None or self.friedman_p <= LEVEL

    def _tested(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Wilcoxon's test on the logs of each pair's sizes, with Holm's correction."""
        from scipy.stats import wilcoxon

        ratios = [np.log(self.means[first] / self.means[second]) for first, second in pairs]
        return holm([wilcoxon(ratio).pvalue if ratio.any() else 1.0 for ratio in ratios]).tolist()

    @cached_property
    def leader_p(self) -> dict[str, float]:
        """By rival, in order of rank, the corrected p-value of its test against the leader."""
        rivals = self.mean_ranks.index[1:]
        return dict(zip(rivals, self._tested([(self.leader, r) for r in rivals]), strict=True))

    @property
    def can_decide(self) -> bool:
        """Whether there are enough cells for a test against the leader to reach 5%."""
        return len(self.cells) >= cells_needed(len(self.sizes) - 1)

    @property
    def close_rivals(self) -> list[str]:
        """Those that the tests do not tell apart from the leader."""
        if not (self.can_decide and self._may_differ):
            return self.mean_ranks.index[1:].tolist()
        return [rival for rival, p_value in self.leader_p.items() if p_value > LEVEL]

    @property
    def _lead(self) -> str:
        """From the leader's name on: its rank, how clear its lead is, and the ceiling."""
        best = self.mean_ranks.iloc[0]
        words = f"{self.leader} has the best mean rank, {best:.2f}"
        if level := [name for name, rank in self.mean_ranks.iloc[1:].items() if rank == best]:
            words += f", level with {', '.join(level)}"
        if not self.can_decide:
            tally = self.outcomes[self.leader]
            counts = [_counted(tally[one], one, many) for many, one in OUTCOMES.items()]
            words += (
                ". The cells are too few for a test across them to reach 5%: that takes "
                f"{cells_needed(len(self.sizes) - 1)}. Cell by cell, it has {counts[0]}, "
                f"{counts[1]} and {counts[2]}."
            )
        elif close := self.close_rivals:
            words += f". The tests cannot tell it apart from {', '.join(close)}."
        else:
            words += ". The tests tell it apart from every other method."
        for ceiling in self.ceiling:
            ratio = self.typical_sizes[self.leader] / self.typical_sizes[ceiling]
            words += f" Its sets are {ratio:.2f} times those of training on the true labels."
        return words

    @property
    def answer(self) -> str:
        """Who leads, and whether that lead is clear."""
        trained = " as trained" if self.with_offsets else ""
        return f"Over {_counted(len(self.cells), 'cell')}{trained}, {self._lead}"

    @property
    def offsets_answer(self) -> str:
        """The same with class offsets, or "" if no cell is long-tailed."""
        if not self.with_offsets:
            return ""
        return f"With class offsets on the long tails, {self.with_offsets._lead}"

    @property
    def test_results(self) -> str:
        """The tests, in a sentence or two, or "" if the cells are too few for them."""
        if not self.can_decide:
            return ""
        friedman = "" if self.friedman_p is None else f"Friedman's p is {self.friedman_p:.2g}. "
        listed = ", ".join(f"{rival} {p_value:.2g}" for rival, p_value in self.leader_p.items())
        words = f"{friedman}Against {self.leader}, Wilcoxon's p with Holm's correction: {listed}."
        if self.with_offsets:
            return f"{words} With offsets: {self.with_offsets.test_results}"
        return words

    @property
    def cells_named(self) -> str:
        """A sentence that names its cells."""
        return f"Cells: {cells_text(self.entries) or '; '.join(self.cells)}."


def overview_setting(
    overview: Overview, entries: Sequence[RunEntry], alpha: float
) -> CaptionFields:
    """What an overview of these entries holds."""
    procedure = {"alpha": f"{alpha:g}"} | FAIR_SIZE
    procedure |= {"split_seed": "0", "cells": str(len(overview.cells))}
    return run_fields(overview.entries or entries) | procedure


def comparable(entries: Sequence[RunEntry]) -> list[RunEntry]:
    """The runs that can be measured without a download."""
    return [entry for entry in entries if not entry.kind.is_voted]


def _sizes(entries: Sequence[RunEntry], alpha: float, offsets: bool) -> Sizes:
    sizes: dict[str, dict[str, dict[int, FairSizes]]] = {}
    for entry in entries:
        seeds = sizes.setdefault(entry.title, {}).setdefault(cell_title(entry), {})
        seeds[entry.seed] = sizes_of(entry, alpha, offsets and is_long_tailed(entry))
    return sizes


def _overview(entries: Sequence[RunEntry], alpha: float, offsets: bool = False) -> Overview:
    """Of entries whose methods all have the same cells."""
    rivals = _sizes([entry for entry in entries if entry.is_rival], alpha, offsets)
    ceiling = _sizes([entry for entry in entries if not entry.is_rival], alpha, offsets)
    noise = {cell_title(entry): seed_noise(entry) for entry in sorted(entries, key=cell_order)}
    overview = Overview(rivals, list(noise), ceiling, noise, entries=entries)
    if offsets or not any(map(is_long_tailed, entries)):
        return overview
    return replace(overview, with_offsets=_overview(entries, alpha, offsets=True))


def _alike_in_epochs(entries: Sequence[RunEntry]) -> list[RunEntry]:
    """Of a method's seeds in a cell, those trained as long as its first, as on a leaderboard."""
    epochs: dict[object, int] = {}
    for entry in sorted(entries, key=lambda entry: entry.seed):
        epochs.setdefault((entry.method, cell_order(entry)), entry.epochs)
    return [entry for entry in entries if entry.epochs == epochs[entry.method, cell_order(entry)]]


def _of_one_profile(entries: Sequence[RunEntry], alpha: float) -> list[Overview]:
    cells_of: dict[str, set[tuple[object, ...]]] = {}
    for entry in entries:
        cells_of.setdefault(entry.method, set()).add(cell_order(entry))
    rivals = dict.fromkeys(entry.method for entry in entries if entry.is_rival)
    contestants = Counter(cell for method in rivals for cell in cells_of[method])
    contested = frozenset(cell for cell, count in contestants.items() if count > 1)
    found = []
    for cells in dict.fromkeys(contested & cells_of[method] for method in rivals):
        held = [e for e in entries if cell_order(e) in cells and cells <= cells_of[e.method]]
        if len({entry.method for entry in held if entry.is_rival}) > 1:
            found.append(_overview(held, alpha))
    return sorted(found, key=lambda overview: -len(overview.cells))


def overviews(entries: Sequence[RunEntry], alpha: float = OVERVIEW_ALPHA) -> list[Overview]:
    """For each profile, an overview for each set of cells that a method has, the largest first.

    Each holds every method that has those cells, so a user's method joins on its own cells.
    """
    labelled = [entry for entry in entries if not np.isnan(sizes_of(entry, alpha).by_split).any()]
    profiles = by_profile(_alike_in_epochs(labelled)).values()
    found = [overview for held in profiles for overview in _of_one_profile(held, alpha)]
    if found:
        return found
    if not entries:
        raise InputError("No run is in this slice. Choose another.")
    if len(labelled) < len(entries):
        raise InputError(
            "Ranking needs true labels on the test rows, and these runs have none. Add labels for "
            "some rows, or let `cpll-train tune` judge the methods by their candidates."
        )
    raise InputError("No two methods of one profile share a cell here, so nothing can be ranked.")


def ranks_by_slice(entries: Sequence[RunEntry], alpha: float = OVERVIEW_ALPHA) -> pd.DataFrame:
    """A row per slice that has cells: their number, and each method's mean rank.

    A slice with long tails has a second row, with offsets. Only the first profile is ranked.
    """
    held = next(iter(by_profile(entries).values()), [])
    rows = []
    for part in SINGLE_SLICES.values():
        with suppress(InputError):
            widest = overviews([entry for entry in held if part.holds(entry)], alpha)[0]
            shown = {part.title: widest}
            if widest.with_offsets:
                shown[f"{part.title}, with offsets"] = widest.with_offsets
            for title, overview in shown.items():
                ranks = overview.mean_ranks[list(overview.sizes)].to_dict()
                rows.append({"slice": title, "cells": len(overview.cells)} | ranks)
    return pd.DataFrame(rows)
