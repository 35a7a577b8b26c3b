"""The pages' tables, each as shown and with every digit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpll_core.conformal.metrics import GROUPS
from cpll_core.experiments.summaries import summary_text
from cpll_core.runs.catalog import RunEntry
from dashboard.compute import Curves
from dashboard.entries import Entry, identity
from dashboard.markup import Alarms
from dashboard.state import ALPHAS
from dashboard.wording import fixed

Summary = dict[str, float]


@dataclass(frozen=True)
class Table:
    """`shown` holds text for the page and for LaTeX, and `exact` numbers for CSV."""

    shown: pd.DataFrame
    exact: pd.DataFrame
    alarms: Alarms = ()


def _text(summary: Summary | pd.Series, metric: str) -> str:
    return summary_text(summary, metric) or "–"


def explore_table(results: Mapping[Entry, Curves], alpha: float) -> Table:
    """Each entry's figures at one α."""
    step = ALPHAS.index(alpha)
    columns = ("alpha", "coverage", "verdict", "mean_size", "empty_rate")
    rows = [
        identity(entry) | {c: curves.table[c].iat[step] for c in columns}
        for entry, curves in results.items()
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
    titles = ["Method", "Coverage", "Band", "Set size", "Empty"]
    return Table(pd.DataFrame(shown, columns=titles), pd.DataFrame(rows))


def _rank_text(best: float, worst: float, missing: str) -> str:
    if np.isnan(best):
        return missing
    return f"{best:.0f}–{worst:.0f} (tie)" if worst > best else f"{best:.0f}"


def leaderboard_table(board: pd.DataFrame, entries: Sequence[Entry]) -> Table:
    """`board` comes from the library's `leaderboard`, and `entries` are in its order."""
    shown = [
        {
            "Method": entry.title,
            "Top-1": _text(row, "accuracy"),
            "Coverage": _text(row, "coverage"),
            "Set size": _text(row, "mean_size"),
            "Rank": _rank_text(
                row["size_rank"],
                row["size_rank_worst"],
                "▼ undercovers" if row["undercovers"] else "coverage unknown",
            ),
            "Size at matched coverage": _text(row, "matched_size"),
            "Matched rank": _rank_text(row["matched_rank"], row["matched_rank_worst"], "–"),
        }
        for entry, (_, row) in zip(entries, board.iterrows(), strict=True)
    ]
    exact = pd.DataFrame(map(identity, entries)).join(board.reset_index(drop=True))
    alarms = [(int(position), "Rank") for position in np.flatnonzero(board["undercovers"])]
    return Table(pd.DataFrame(shown), exact, alarms)


def groups_table(summaries: Mapping[Entry, Summary]) -> Table:
    """Coverage of the head, middle and tail classes."""
    shown = [
        {"Method": entry.title} | {group: _text(summary, group) for group in GROUPS}
        for entry, summary in summaries.items()
    ]
    exact = [
        identity(entry) | {"measure": group, "mean": summary[group], "sd": summary[f"{group}_sd"]}
        for entry, summary in summaries.items()
        for group in GROUPS
    ]
    return Table(pd.DataFrame(shown), pd.DataFrame(exact))


def paper_table(
    measured: Mapping[RunEntry, pd.Series], published: pd.DataFrame, size_name: str
) -> Table:
    """Three rows per cell: the published size, ours, and our coverage."""
    known = published.set_index(["rho", "epsilon", "method"])["mean_set_size"].to_dict()
    shown: list[dict[str, str]] = []
    exact = []
    alarms = []
    for rho, epsilon in sorted({(entry.rho, entry.epsilon) for entry in measured}):
        setting = f"ε = {epsilon:g}, ρ = {rho:g}" if rho > 1 else f"ε = {epsilon:g}"
        theirs = {"Setting": setting, "Measure": "published size"}
        ours = {"Setting": "", "Measure": size_name}
        coverage = {"Setting": "", "Measure": "our coverage"}
        shown += [theirs, ours, coverage]
        for entry, row in measured.items():
            if (entry.rho, entry.epsilon) != (rho, epsilon):
                continue
            size = known.get((rho, epsilon, entry.method), np.nan)
            theirs[entry.title] = fixed(size, 2)
            ours[entry.title] = fixed(row["mean_size"], 2)
            coverage[entry.title] = fixed(row["coverage"])
            if row["verdict"] == "below":
                coverage[entry.title] = f"▼ {fixed(row['coverage'])}"
                alarms.append((len(shown) - 1, entry.title))
            sizes = {"published_size": size, size_name: row["mean_size"]}
            exact.append(identity(entry) | sizes | {"coverage": row["coverage"]})
    return Table(pd.DataFrame(shown).fillna("–"), pd.DataFrame(exact), alarms)


def rules_table(entry: Entry, summaries: Mapping[str, Summary]) -> Table:
    """One entry under each rule."""
    columns = ("coverage", "coverage_sd", "mean_size", "mean_size_sd")
    shown = [
        {
            "Rule": rule,
            "Coverage": _text(summary, "coverage"),
            "Set size": _text(summary, "mean_size"),
        }
        for rule, summary in summaries.items()
    ]
    exact = [
        identity(entry) | {"rule": rule} | {column: summary[column] for column in columns}
        for rule, summary in summaries.items()
    ]
    return Table(pd.DataFrame(shown), pd.DataFrame(exact))
