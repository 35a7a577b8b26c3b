"""A leaderboard that does not reward undercoverage or read meaning into noise."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

UNDERCOVERAGE_LEVEL = 0.01


def summarise(per_seed: Sequence[pd.DataFrame], alpha: float) -> dict[str, float]:
    """Means and spreads of one method, from one table of `repeat` per training seed."""
    seed_means = pd.DataFrame([table.mean() for table in per_seed])
    split_spread = pd.DataFrame([table.std() for table in per_seed]).mean()
    means, splits = seed_means.mean(), len(per_seed[0])
    # The seeds share their splits, so more of them do not shrink the splits' noise.
    error = np.nan_to_num(split_spread["coverage"] / np.sqrt(splits))
    allowance = stdtrit(max(splits - 1, 1), 1 - UNDERCOVERAGE_LEVEL) * error
    return {
        **means.to_dict(),
        **split_spread.add_suffix("_sd").to_dict(),
        **seed_means.std().add_suffix("_seed_sd").to_dict(),
        "seeds": len(per_seed),
        "undercovers": bool(means["coverage"] + allowance < 1 - alpha),
    }


def _ranks(board: pd.DataFrame, metric: str) -> pd.Series:
    """1 + how many rivals are better by more than the larger spread; NaN for no value."""
    values = board[metric].to_numpy()
    spread = board[[f"{metric}_sd", f"{metric}_seed_sd"]].max(axis=1).fillna(0).to_numpy()
    beaten_by = values[:, None] - values > np.maximum.outer(spread, spread)
    return pd.Series(1.0 + beaten_by.sum(axis=1), board.index).where(board[metric].notna())


def leaderboard(results: Mapping[str, Sequence[pd.DataFrame]], alpha: float) -> pd.DataFrame:
    """One row per method. A method that undercovers has no `size_rank`; equal ranks are ties."""
    summaries = {method: summarise(tables, alpha) for method, tables in results.items()}
    board = pd.DataFrame(list(summaries.values()), index=list(summaries))
    board["size_rank"] = _ranks(board[~board["undercovers"]], "mean_size")
    board["matched_rank"] = _ranks(board, "matched_size")
    return board.sort_values(["matched_rank", "matched_size", "mean_size"])
