"""A leaderboard that does not reward undercoverage or read meaning into noise."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cpll_core.comparison.fair_sizes import BySeed, Gap, gap_between, mean_fair_size
from cpll_core.trials.summaries import summarise

ORDER = ("fair_size", "matched_size", "mean_size")


def _rank_range(gaps: Sequence[Gap]) -> tuple[int, int]:
    """A method's best and worst rank, from its gap to every method, itself included."""
    outcomes = [gap.outcome for gap in gaps]
    return 1 + outcomes.count("loss"), len(outcomes) - outcomes.count("win")


def _ranks(board: pd.DataFrame, metric: str, name: str) -> pd.DataFrame:
    """Each method's range of ranks, where a gap is as unsure as the wider of the two spreads."""
    board = board[board[metric].notna()]
    spreads = board[[f"{metric}_split_sd", f"{metric}_seed_sd"]].max(axis=1).fillna(0)
    methods = list(zip(board[metric], spreads, strict=True))
    ranks = [
        _rank_range([Gap.around(size - other, max(spread, reach)) for other, reach in methods])
        for size, spread in methods
    ]
    return pd.DataFrame(ranks, board.index, [name, f"{name}_worst"], dtype=float)


def _fair_ranks(sizes: Mapping[str, BySeed]) -> pd.DataFrame:
    """Each method's range of ranks by paired intervals, and its gap to the smallest."""
    means = {method: mean_fair_size(seeds) for method, seeds in sizes.items()}
    known = [method for method in sizes if not np.isnan(means[method])]
    rows = {}
    for method in known:
        ranks = _rank_range([gap_between(sizes[method], sizes[other]) for other in known])
        gap = gap_between(sizes[method], sizes[min(known, key=means.__getitem__)])
        rows[method] = (*ranks, gap.mean, gap.low, gap.high)
    columns = ["fair_rank", "fair_rank_worst", "fair_gap", "fair_gap_low", "fair_gap_high"]
    return pd.DataFrame(list(rows.values()), list(rows), columns, dtype=float)


def leaderboard(
    results: Mapping[str, Sequence[pd.DataFrame]],
    alpha: float,
    fair: Mapping[str, BySeed] | None = None,
) -> pd.DataFrame:
    """One row per method, from its tables of `repeat`, one per training seed.

    The order is that of the fair size. With each method's `fair_sizes` in `fair`, its ranks come
    from paired intervals; other ranks count gaps wider than the spreads. Tied methods share a
    range of ranks. One that undercovers, or may, has no rank on `mean_size`.
    """
    summaries = {method: summarise(tables, alpha) for method, tables in results.items()}
    board = pd.DataFrame(list(summaries.values()), index=list(summaries))
    covering = board[board["coverage"].notna() & ~board["undercovers"]]
    board = board.join(_ranks(covering, "mean_size", "size_rank"))
    board = board.join(_ranks(board, "matched_size", "matched_rank"))
    if fair:
        board = board.join(_fair_ranks(fair))
    elif "fair_size" in board:
        board = board.join(_ranks(board, "fair_size", "fair_rank"))
    return board.sort_values([name for name in ORDER if name in board])
