"""The pages' tables, each as shown and with every digit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dashboard.compute import Curves
from dashboard.models import Model
from dashboard.state import ALPHAS
from dashboard.wording import fixed

Tables = tuple[pd.DataFrame, pd.DataFrame]


def _identity(model: Model) -> dict[str, Any]:
    names = ("dataset", "profile", "epochs", "rho", "epsilon")
    return {"method": model.title, **{name: getattr(model, name) for name in names}}


def with_spread(mean: float, spread: float, digits: int = 3) -> str:
    return fixed(mean, digits) + (f" ± {spread:.{digits}f}" if spread > 1e-12 else "")


def explore_table(results: Mapping[Model, Curves], alpha: float) -> Tables:
    step, columns = ALPHAS.index(alpha), ("alpha", "coverage", "verdict", "mean_size", "empty_rate")
    rows = [
        _identity(model) | {c: curves.table[c].iat[step] for c in columns}
        for model, curves in results.items()
    ]
    shown = [
        (
            r["method"],
            fixed(r["coverage"]),
            r["verdict"],
            fixed(r["mean_size"], 2),
            f"{r['empty_rate']:.1%}",
        )
        for r in rows
    ]
    return pd.DataFrame(
        shown, columns=["Method", "Coverage", "Band", "Set size", "Empty"]
    ), pd.DataFrame(rows)


def _rank_texts(board: pd.DataFrame, name: str, missing: str) -> list[str]:
    return [
        missing if np.isnan(best) else f"{best:.0f}" + f"–{worst:.0f} (tie)" * (worst > best)
        for best, worst in zip(board[name], board[f"{name}_worst"], strict=True)
    ]


def leaderboard_table(board: pd.DataFrame, models: list[Model]) -> Tables:
    """`board` comes from `cpll_core.ranking.leaderboard`, and `models` are in its order."""

    def column(metric: str, digits: int) -> list[str]:
        texts = []
        for _, row in board.iterrows():
            seeds = (
                f" (± {row[metric + '_seed_sd']:.{digits}f})"
                if row["seeds"] > 1 and not np.isnan(row[metric])
                else ""
            )
            texts.append(with_spread(row[metric], row[f"{metric}_sd"], digits) + seeds)
        return texts

    shown = pd.DataFrame(
        {
            "Method": [model.title for model in models],
            "Top-1": column("accuracy", 3),
            "Coverage": column("coverage", 3),
            "Set size": column("mean_size", 2),
            "Rank": _rank_texts(board, "size_rank", "▼ undercovers"),
            "Size at matched coverage": column("matched_size", 2),
            "Matched rank": _rank_texts(board, "matched_rank", "–"),
        }
    )
    return shown, pd.concat(
        [pd.DataFrame(map(_identity, models)), board.reset_index(drop=True)], axis=1
    )


def summary_table(summaries: Mapping[Model, pd.DataFrame]) -> Tables:
    """Each summary has a row per shown column, with its `mean`, `std` and `digits`."""
    shown = [
        {"Method": model.title}
        | {
            name: with_spread(row["mean"], row["std"], int(row["digits"]))
            for name, row in summary.iterrows()
        }
        for model, summary in summaries.items()
    ]
    exact = [
        _identity(model) | {"measure": name, "mean": row["mean"], "sd": row["std"]}
        for model, summary in summaries.items()
        for name, row in summary.iterrows()
    ]
    return pd.DataFrame(shown).fillna("–"), pd.DataFrame(exact)


def paper_table(
    measured: Mapping[Model, pd.Series], published: pd.DataFrame, size_name: str
) -> Tables:
    """Three rows per cell: the published size, ours, and our coverage."""
    known = published.set_index(["rho", "epsilon", "method"])["mean_set_size"].to_dict()
    cells: dict[tuple[float, float | None], list[dict[str, str]]] = {}
    exact = []
    for model, row in sorted(
        measured.items(), key=lambda item: (item[0].rho, item[0].epsilon or 0)
    ):
        size = known.get((model.rho, model.epsilon, model.method), np.nan)
        setting = f"ε = {model.epsilon:g}" + (f", ρ = {model.rho:g}" if model.rho > 1 else "")
        blank = [
            {"Setting": setting if i == 0 else "", "Measure": name}
            for i, name in enumerate(("published size", size_name, "our coverage"))
        ]
        values = (
            fixed(size, 2),
            fixed(row["mean_size"], 2),
            "▼ " * (row["verdict"] == "below") + fixed(row["coverage"]),
        )
        for line, value in zip(
            cells.setdefault((model.rho, model.epsilon), blank), values, strict=True
        ):
            line[model.title] = value
        exact.append(
            _identity(model)
            | {"published_size": size, size_name: row["mean_size"], "coverage": row["coverage"]}
        )
    return pd.DataFrame([line for lines in cells.values() for line in lines]).fillna(
        "–"
    ), pd.DataFrame(exact)


def rules_table(model: Model, coverage: pd.DataFrame, size: pd.DataFrame) -> Tables:
    """Both have a row per rule, with its `mean` and `std`."""
    shown = {
        "Rule": coverage.index,
        "Coverage": list(map(with_spread, coverage["mean"], coverage["std"])),
        "Set size": [
            with_spread(mean, spread, 2)
            for mean, spread in zip(size["mean"], size["std"], strict=True)
        ],
    }
    exact = {
        "rule": coverage.index,
        "coverage": coverage["mean"],
        "coverage_sd": coverage["std"],
        "mean_size": size["mean"],
        "mean_size_sd": size["std"],
    }
    return pd.DataFrame(shown), pd.DataFrame(_identity(model) | exact)
