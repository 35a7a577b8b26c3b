"""A leaderboard that does not reward undercoverage or read meaning into noise."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cpll_core.experiments.fair_size import BySeed, gap_between, mean_fair_size
from cpll_core.experiments.summaries import summarise

ORDER = ("fair_size", "matched_size", "mean_size")


def _ranks(board: pd.DataFrame, metric: str, name: str) -> pd.DataFrame:
    """The best and the worst rank of each method, counting only gaps wider than the spreads."""
    board = board[board[metric].notna()]
    values = board[metric].to_numpy()
    spread = board[[f"{metric}_split_sd", f"{metric}_seed_sd"]].max(axis=1).fillna(0).to_numpy()
    beaten_by = values[:, None] - values > np.maximum.outer(spread, spread)
    ranks = {name: 1 + beaten_by.sum(axis=1), f"{name}_worst": len(board) - beaten_by.sum(axis=0)}
    return pd.DataFrame(ranks, board.index, dtype=float)


def _fair_ranks(sizes: Mapping[str, BySeed]) -> pd.DataFrame:
    """Each method's range of ranks by paired intervals, and its gap to the smallest."""
    means = {method: mean_fair_size(seeds) for method, seeds in sizes.items()}
    known = [method for method in sizes if not np.isnan(means[method])]
    rows = {}
    for method in known:
        outcomes = [gap_between(sizes[method], sizes[other]).outcome for other in known]
        gap = gap_between(sizes[method], sizes[min(known, key=means.__getitem__)])
        ranks = (1 + outcomes.count("loss"), len(known) - outcomes.count("win"))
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
