"""A leaderboard by fair size, in which methods that differ only by noise are tied."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from cpll_core.comparison.fair_sizes import BySeed, Gap, gap_between, mean_fair_size
from cpll_core.runs.catalog import RunEntry
from cpll_core.runs.profiles import KNOWN_PROFILES
from cpll_core.trials.summaries import summarise

ORDER = ("fair_size", "matched_size", "mean_size")
OFFSET_SIZE = "offset_fair_size"  # the metric's name in tables


def _fair_ranks(sizes: Mapping[str, BySeed], seed_noise: float, name: str) -> pd.DataFrame:
    """Each method's range of ranks by paired intervals, and its gap to the smallest."""
    means = {method: mean_fair_size(seeds) for method, seeds in sizes.items()}
    known = [method for method in sizes if not np.isnan(means[method])]
    rows = {}
    for method in known:
        gaps = {other: gap_between(sizes[method], sizes[other], seed_noise) for other in known}
        gaps[method] = Gap(0, 0, 0, 0)
        outcomes = [gap.outcome for gap in gaps.values()]
        rank_range = (1 + outcomes.count("loss"), len(known) - outcomes.count("win"))
        gap = gaps[min(known, key=means.__getitem__)]
        rows[method] = (*rank_range, gap.mean, gap.low, gap.high)
    columns = [f"{name}_{part}" for part in ("rank", "rank_worst", "gap", "gap_low", "gap_high")]
    return pd.DataFrame(list(rows.values()), list(rows), columns, dtype=float)


def leaderboard(
    results: Mapping[str, Sequence[pd.DataFrame]],
    alpha: float,
    fair: Mapping[str, BySeed] | None = None,
    *,
    with_offsets: Mapping[str, BySeed] | None = None,
    seed_noise: float = 0,
    unranked: Collection[str] = (),
) -> pd.DataFrame:
    """One row per method, from its tables of `repeat`, one per training seed.

    Methods are ordered by fair size. With each method's `fair_sizes` in `fair`, they get ranks from
    paired intervals, which `seed_noise` widens. Tied methods share a range of ranks. The sizes in
    `with_offsets` add the columns `offset_rank` and `offset_gap`. The `unranked` methods come
    last, and change no rank.
    """
    summaries = {method: summarise(tables, alpha) for method, tables in results.items()}
    board = pd.DataFrame(list(summaries.values()), index=list(summaries))
    board["is_rival"] = ~board.index.isin(unranked)
    for name, sizes in (("fair", fair), ("offset", with_offsets)):
        if sizes:
            ranked = {method: seeds for method, seeds in sizes.items() if method not in unranked}
            board = board.join(_fair_ranks(ranked, seed_noise, name))
    board = board.sort_values([name for name in ORDER if name in board])
    return board.sort_values("is_rival", ascending=False, kind="stable")


def _how_to_join(entry: RunEntry, others: Sequence[RunEntry]) -> str:
    alone = (
        f"{entry.name} is the only method in the profile “{entry.profile}”, and only runs of one "
        "profile are ranked together."
    )
    if entry.profile in KNOWN_PROFILES:
        return f"{alone} To train the paper's five, run cpll-train with --profile {entry.profile}."
    nearby = [other.profile for other in others if other.dataset == entry.dataset]
    if not (known := next((name for name in nearby if name in KNOWN_PROFILES), None)):
        return f"{alone} Save other methods under the same profile."
    return (
        f"{alone} If it has the network of the “{known}” runs, join them with "
        f'save_run(..., profile="{known}"). Otherwise train its loss on that network: '
        f"cpll-train run --profile {known} --method my_file.py:Class"
    )


def lone_notes(entries: Sequence[RunEntry], everything: Sequence[RunEntry]) -> list[str]:
    """How each method that has no rival among `everything` in its profile can join a ranking."""
    methods: dict[tuple[str, str], set[str]] = {}
    for entry in everything:
        if entry.is_rival:
            methods.setdefault((entry.dataset, entry.profile), set()).add(entry.method)
    lone = [
        entry for entry in entries if methods.get((entry.dataset, entry.profile)) == {entry.method}
    ]
    return list(dict.fromkeys(_how_to_join(entry, everything) for entry in lone))
