"""A leaderboard that does not reward undercoverage or read meaning into noise."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cpll_core.conformal.band import NOISE_ALLOWANCE

UNDERCOVERAGE_LEVEL = 0.01


def summarise(per_seed: Sequence[pd.DataFrame], alpha: float) -> dict[str, float]:
    """Means and spreads of one method, from one table of `repeat` per training seed."""
    seed_means = pd.DataFrame([table.mean() for table in per_seed])
    split_spread = pd.DataFrame([table.std() for table in per_seed]).mean()
    means, splits = seed_means.mean(), len(per_seed[0])
    if splits == 1:  # the split came with the data, and each seed has its own
        allowance = NOISE_ALLOWANCE * means["coverage_noise"] / np.sqrt(len(per_seed))
    else:  # the seeds share their splits, so more of them do not shrink the noise
        error = split_spread["coverage"] / np.sqrt(splits)
        allowance = stdtrit(splits - 1, 1 - UNDERCOVERAGE_LEVEL) * error
    return {
        **means.to_dict(),
        **split_spread.add_suffix("_sd").to_dict(),
        **seed_means.std().add_suffix("_seed_sd").to_dict(),
        "seeds": len(per_seed),
        "undercovers": bool(means["coverage"] + allowance < 1 - alpha),
    }


def _ranks(board: pd.DataFrame, metric: str, name: str) -> pd.DataFrame:
    """The best and the worst rank of each method, counting only gaps wider than the spreads."""
    board = board[board[metric].notna()]
    values = board[metric].to_numpy()
    spread = board[[f"{metric}_sd", f"{metric}_seed_sd"]].max(axis=1).fillna(0).to_numpy()
    beaten_by = values[:, None] - values > np.maximum.outer(spread, spread)
    ranks = {name: 1 + beaten_by.sum(axis=1), f"{name}_worst": len(board) - beaten_by.sum(axis=0)}
    return pd.DataFrame(ranks, board.index, dtype=float)


def leaderboard(results: Mapping[str, Sequence[pd.DataFrame]], alpha: float) -> pd.DataFrame:
    """One row per method. Tied methods share a range of ranks; one that undercovers has none."""
    summaries = {method: summarise(tables, alpha) for method, tables in results.items()}
    board = pd.DataFrame(list(summaries.values()), index=list(summaries))
    board = board.join(_ranks(board[~board["undercovers"]], "mean_size", "size_rank"))
    board = board.join(_ranks(board, "matched_size", "matched_rank"))
    return board.sort_values(["matched_size", "mean_size"])
