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
from cpll_core.comparison.paired_tests import (
    FEWEST_PAIRS,
    LEVEL,
    T_TEST,
    WILCOXON,
    holm,
    p_value,
    paired_tests,
    who_beats_whom,
)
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

CAVEAT = (
    "The p-values are optimistic, because cells and seeds share their data and the leader is "
    "chosen on the same cells. Wins and losses come from 95% intervals, with no correction for "
    "many comparisons. Where a cell has one training seed, they assume the variation between "
    "seeds that the shipped CIFAR-10 runs show. Other data can vary more, so train several seeds."
)
OFFSETS_MEANING = (
    "A model trained on a long tail favours its large classes, unless its method corrects for "
    "that. Class offsets make that correction afterwards, in the same way for every method and "
    "with no true label. If a method's lead vanishes with offsets, it came from that correction."
)
TYPICAL_SIZE = "The typical size is the geometric mean of the cells' fair sizes."
Sizes = Mapping[str, Mapping[str, BySeed]]  # by method's title, then by cell's
OUTCOMES = {"wins": "win", "ties": "tie", "losses": "loss"}


def cells_needed(tests: int) -> int:
    """The fewest cells n at which winning all, with p = 2 / 2ⁿ, passes Holm's correction."""
    return math.ceil(math.log2(2 * tests / LEVEL))


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def _means(sizes: Sizes, cells: list[str]) -> pd.DataFrame:
    means = {name: [mean_fair_size(sizes[name][cell]) for cell in cells] for name in sizes}
    return pd.DataFrame(means, cells)


def _by_run(entries: Sequence[RunEntry]) -> pd.DataFrame:
    rows = [(entry.title, cell_title(entry), entry.seed, entry.accuracy) for entry in entries]
    return pd.DataFrame(rows, columns=["method", "cell", "seed", "accuracy"])


def _typical(means: pd.DataFrame) -> pd.Series:
    """A geometric mean, so that the cells with 100 classes do not outweigh the others."""
    return np.exp(np.log(means).mean())


@dataclass(frozen=True, eq=False)
class Overview:
    """Some methods of one profile, on the cells that they all have."""

    sizes: Sizes
    cells: list[str]
    ceiling: Sizes = field(default_factory=dict)  # shown beside the methods, and never ranked
    seed_noise: Mapping[str, float] = field(default_factory=dict)  # by cell
    # The overview with class offsets in the long-tailed cells
    with_offsets: "Overview | None" = None
    entries: Sequence[RunEntry] = ()  # in each cell, on the training seeds that all methods have
    other_seeds: Sequence[RunEntry] = ()  # the runs left out for that reason
    alpha: float = OVERVIEW_ALPHA

    def __repr__(self) -> str:
        return f"<Overview of {', '.join(self.sizes)} on {_counted(len(self.cells), 'cell')}>"

    @property
    def profile(self) -> str:
        """The profile of its runs."""
        return self.entries[0].profile

    @cached_property
    def means(self) -> pd.DataFrame:
        """Fair sizes, with a row per cell and a column per method."""
        return _means(self.sizes, self.cells)

    @property
    def summaries(self) -> dict[str, dict[str, dict[str, Any]]]:
        """For each cell and method, the fair size and its spread, named as in `summarise`."""
        found: dict[str, dict[str, dict[str, Any]]] = {cell: {} for cell in self.cells}
        for cell, (method, by_cell) in product(self.cells, {**self.sizes, **self.ceiling}.items()):
            pooled = pd.Series(np.concatenate([seed.by_split for seed in by_cell[cell].values()]))
            found[cell][method] = {"fair_size": pooled.mean(), "fair_size_sd": pooled.std()}
            found[cell][method]["is_rival"] = method in self.sizes
        return found

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """Each method's mean rank over the cells, with the best first."""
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
        """The geometric mean of each method's fair sizes. The ceiling comes last."""
        return pd.concat([_typical(self.means), _typical(_means(self.ceiling, self.cells))])

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each method's mean rank, `outcomes` and typical size, also with offsets (`offset_…`)."""
        rows = [
            {"method": method, "mean_rank": rank}
            | {column: self.outcomes[method][outcome] for column, outcome in OUTCOMES.items()}
            | {"typical_size": self.typical_sizes[method]}
            for method, rank in self.mean_ranks.items()
        ]
        table = pd.DataFrame(rows)
        if ceiling := next(iter(self.ceiling), None):
            table["times_ceiling"] = table["typical_size"] / self.typical_sizes[ceiling]
        if self.with_offsets:
            corrected = self.with_offsets.table.set_index("method").add_prefix("offset_")
            table = table.join(corrected, on="method")
        return table

    @cached_property
    def accuracies(self) -> pd.DataFrame:
        """Top-1 accuracy as a mean over seeds, with a row per cell and a column per method."""
        return _by_run(self.entries).pivot_table("accuracy", "cell", "method", sort=False)

    @cached_property
    def full_table(self) -> pd.DataFrame:
        """`table` with the mean `accuracy` and a row for the ceiling. Every CSV file holds this."""
        counts = [name for name in self.table if name.removeprefix("offset_") in OUTCOMES]
        table = self.table.astype(dict.fromkeys(counts, "Int64")).set_index("method")
        table = table.reindex([*table.index, *self.ceiling])
        table["typical_size"] = self.typical_sizes
        if self.with_offsets:
            table["offset_typical_size"] = self.with_offsets.typical_sizes
        return table.assign(accuracy=self.accuracies.mean()).reset_index(names="method")

    @property
    def _cells_for_pairs(self) -> int:
        """The fewest cells at which a test of every two methods can reach 5%."""
        return cells_needed(math.comb(len(self.sizes), 2))

    @cached_property
    def pair_tests(self) -> pd.DataFrame:
        """The `paired_tests` of every two methods.

        With enough cells, they compare accuracy over the cells; `leader_p` compares the sizes.
        With fewer, they compare accuracy and fair size in each cell, over the training seeds.
        """
        if len(self.cells) >= self._cells_for_pairs:
            cells = _counted(len(self.cells), "cell")
            return paired_tests(self.accuracies[list(self.sizes)], "accuracy", cells, WILCOXON)
        rivals = [entry for entry in (*self.entries, *self.other_seeds) if entry.is_rival]
        runs = _by_run(rivals)
        runs["fair_size"] = [sizes_of(entry, self.alpha).by_split.mean() for entry in rivals]
        tests = []
        for metric, cell in product(("accuracy", "fair_size"), self.cells):
            by_seed = runs[runs["cell"] == cell].pivot_table(metric, "seed", "method", sort=False)
            tests.append(paired_tests(by_seed, metric, cell, T_TEST))
        return pd.concat([found for found in tests if len(found)] or tests[:1], ignore_index=True)

    @property
    def pair_answers(self) -> list[str]:
        """Which method beats which in `pair_tests`, or what the tests would need."""
        return who_beats_whom(self.pair_tests) or [
            f"To test which method beats which, train at least {FEWEST_PAIRS} seeds of each, or "
            f"compare them on {self._cells_for_pairs} cells."
        ]

    @cached_property
    def friedman_p(self) -> float | None:
        """Friedman's p for the methods being equal. The test needs at least three methods."""
        from scipy.stats import friedmanchisquare  # slow to import

        if len(self.sizes) < 3:
            return None
        if (self.means.nunique(axis=1) == 1).all():
            return 1.0
        return float(friedmanchisquare(*self.means.to_numpy().T).pvalue)

    @property
    def _may_differ(self) -> bool:
        return self.friedman_p is None or self.friedman_p <= LEVEL

    @cached_property
    def leader_p(self) -> dict[str, float]:
        """Each rival's corrected p against the leader, from Wilcoxon's test on the log sizes."""
        rivals = self.mean_ranks.index[1:]
        ratios = [np.log(self.means[self.leader] / self.means[rival]) for rival in rivals]
        return dict(zip(rivals, holm([p_value(r, WILCOXON) for r in ratios]).tolist(), strict=True))

    @property
    def can_decide(self) -> bool:
        """Whether there are enough cells for a test against the leader to reach 5%."""
        return len(self.cells) >= cells_needed(len(self.sizes) - 1)

    @property
    def close_rivals(self) -> list[str]:
        """The methods that the tests do not tell apart from the leader."""
        if not (self.can_decide and self._may_differ):
            return self.mean_ranks.index[1:].tolist()
        return [rival for rival, p in self.leader_p.items() if p > LEVEL]

    def _lead(self, ceiling_note: str = "") -> str:
        """Sentences on the leader: its rank, how clear its lead is, and its typical size."""
        best = self.mean_ranks.iloc[0]
        words = f"{self.leader} has the best mean rank, {best:.2f}"
        if level := [name for name, rank in self.mean_ranks.iloc[1:].items() if rank == best]:
            words += f", level with {', '.join(level)}"
        if not self.can_decide:
            results = self.outcomes[self.leader]
            counts = [_counted(results[one], one, many) for many, one in OUTCOMES.items()]
            words += (
                ". The cells are too few for a test across them to reach 5%: that takes "
                f"{cells_needed(len(self.sizes) - 1)}. Cell by cell, it has {counts[0]}, "
                f"{counts[1]} and {counts[2]}."
            )
        elif close := self.close_rivals:
            words += f". The tests cannot tell it apart from {', '.join(close)}."
        else:
            words += ". The tests tell it apart from every other method."
        if ceiling := next(iter(self.ceiling), None):
            size, smallest = self.typical_sizes[[self.leader, ceiling]]
            words += (
                f" Its typical size is {size:.2f}, which is {size / smallest:.2f} times the "
                f"{smallest:.2f} of training on the true labels{ceiling_note}."
            )
        return words

    @property
    def answer(self) -> str:
        """Who leads, and whether that lead is clear."""
        trained = " as trained" if self.with_offsets else ""
        return f"Over {_counted(len(self.cells), 'cell')}{trained}, {self._lead()}"

    @property
    def offsets_answer(self) -> str:
        """`answer` with class offsets, or "" if no cell is long-tailed."""
        if not self.with_offsets:
            return ""
        lead = self.with_offsets._lead(ceiling_note=", with offsets too")
        return f"With class offsets on the long tails, {lead}"

    @property
    def test_results(self) -> str:
        """The tests, in a sentence or two, or "" if the cells are too few for them."""
        if not self.can_decide:
            return ""
        friedman = "" if self.friedman_p is None else f"Friedman's p is {self.friedman_p:.2g}. "
        listed = ", ".join(f"{rival} {p:.2g}" for rival, p in self.leader_p.items())
        words = (
            f"{friedman}On fair size against {self.leader}, Wilcoxon's p with Holm's correction: "
            f"{listed}."
        )
        if self.with_offsets:
            return f"{words} With offsets: {self.with_offsets.test_results}"
        return words

    @property
    def cells_named(self) -> str:
        """A sentence that names its cells, and another if some training seeds are left out."""
        words = f"Cells: {cells_text(self.entries) or '; '.join(self.cells)}."
        if self.other_seeds:
            words += (
                " The ranks and means use only the training seeds that all methods have in a cell."
            )
        return words


def overview_setting(
    overview: Overview, entries: Sequence[RunEntry], alpha: float
) -> CaptionFields:
    """The fields of an overview's caption."""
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


def _on_shared_seeds(entries: Sequence[RunEntry]) -> list[RunEntry]:
    """In each cell, the runs on the seeds that every rival has, or all runs if there is none.

    A seed fixes the training candidates, so a mean over other seeds is another experiment.
    """
    seeds: dict[tuple[object, ...], dict[str, set[int]]] = {}
    for entry in entries:
        seeds.setdefault(cell_order(entry), {}).setdefault(entry.method, set()).add(entry.seed)
    rivals = {entry.method for entry in entries if entry.is_rival}
    kept = []
    for entry in entries:
        in_cell = seeds[cell_order(entry)]
        shared = in_cell[entry.method].intersection(*(in_cell[rival] for rival in rivals))
        if entry.seed in shared or not shared:
            kept.append(entry)
    return kept


def _overview(runs: Sequence[RunEntry], alpha: float, offsets: bool = False) -> Overview:
    """The overview of runs whose methods all have the same cells."""
    entries = _on_shared_seeds(runs)
    kept = set(entries)
    others = [run for run in runs if run not in kept]
    rivals = _sizes([entry for entry in entries if entry.is_rival], alpha, offsets)
    ceiling = _sizes([entry for entry in entries if not entry.is_rival], alpha, offsets)
    noise = {cell_title(entry): seed_noise(entry) for entry in sorted(entries, key=cell_order)}
    overview = Overview(rivals, list(noise), ceiling, noise, None, entries, others, alpha)
    if offsets or not any(map(is_long_tailed, entries)):
        return overview
    return replace(overview, with_offsets=_overview(runs, alpha, offsets=True))


def _of_one_profile(entries: Sequence[RunEntry], alpha: float) -> list[Overview]:
    cells_of: dict[str, set[tuple[object, ...]]] = {}
    for entry in entries:
        cells_of.setdefault(entry.method, set()).add(cell_order(entry))
    rivals = dict.fromkeys(entry.method for entry in entries if entry.is_rival)
    methods_in_cell = Counter(cell for method in rivals for cell in cells_of[method])
    shared = frozenset(cell for cell, count in methods_in_cell.items() if count > 1)
    found = []
    for cells in dict.fromkeys(shared & cells_of[method] for method in rivals):
        held = [e for e in entries if cell_order(e) in cells and cells <= cells_of[e.method]]
        if len({entry.method for entry in held if entry.is_rival}) > 1:
            found.append(_overview(held, alpha))
    return sorted(found, key=lambda overview: -len(overview.cells))


def overviews(entries: Sequence[RunEntry], alpha: float = OVERVIEW_ALPHA) -> list[Overview]:
    """For each profile, an overview for each set of cells that a method has, the largest first.

    Each holds every method that has those cells, so a user's method joins on its own cells.
    """
    labelled = [entry for entry in entries if not np.isnan(sizes_of(entry, alpha).by_split).any()]
    profiles = by_profile(labelled).values()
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
