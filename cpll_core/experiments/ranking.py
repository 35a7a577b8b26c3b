"""A leaderboard that does not reward undercoverage or read meaning into noise."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cpll_core.experiments.summaries import summarise


def _ranks(board: pd.DataFrame, metric: str, name: str) -> pd.DataFrame:
    """The best and the worst rank of each method, counting only gaps wider than the spreads."""
    board = board[board[metric].notna()]
    values = board[metric].to_numpy()
    spread = board[[f"{metric}_split_sd", f"{metric}_seed_sd"]].max(axis=1).fillna(0).to_numpy()
    beaten_by = values[:, None] - values > np.maximum.outer(spread, spread)
    ranks = {name: 1 + beaten_by.sum(axis=1), f"{name}_worst": len(board) - beaten_by.sum(axis=0)}
    return pd.DataFrame(ranks, board.index, dtype=float)


def leaderboard(results: Mapping[str, Sequence[pd.DataFrame]], alpha: float) -> pd.DataFrame:
    """One row per method, from its tables of `repeat`, one per training seed.

    Tied methods share a range of ranks. One that undercovers, or may, has no rank on size.
    """
    summaries = {method: summarise(tables, alpha) for method, tables in results.items()}
    board = pd.DataFrame(list(summaries.values()), index=list(summaries))
    covering = board[board["coverage"].notna() & ~board["undercovers"]]
    board = board.join(_ranks(covering, "mean_size", "size_rank"))
    board = board.join(_ranks(board, "matched_size", "matched_rank"))
    return board.sort_values(["matched_size", "mean_size"])
