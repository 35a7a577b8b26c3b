"""The pages' tables, each as shown and with every digit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpll_core.comparison.paper_tables import Summary, best_methods
from cpll_core.conformal.metrics import GROUPS
from cpll_core.files.export import Marks
from cpll_core.runs.catalog import RunEntry
from cpll_core.trials.summaries import summary_text
from cpll_core.trials.verdict import VERDICTS
from dashboard.content.figures.style import Look, look_of
from dashboard.content.wording import fixed, with_spread
from dashboard.model.compute import Curves
from dashboard.model.entries import Entry, identity
from dashboard.model.state import ALPHAS


@dataclass(frozen=True)
class Table:
    """`shown` holds text for the page and by default for LaTeX, and `exact` numbers for CSV."""

    shown: pd.DataFrame
    exact: pd.DataFrame
    alarms: Marks = ()
    bold: Marks = ()
    looks: list[Look] | None = None  # one per row, where rows are methods
    latex: str = ""
    is_drawn: bool = True


def _text(summary: Summary | pd.Series, metric: str) -> str:
    return summary_text(summary, metric) or "–"


def explore_table(results: Mapping[Entry, Curves], alpha: float) -> Table:
    """Each entry's figures at one α."""
    step = ALPHAS.index(alpha)
    columns = ("alpha", "coverage", "verdict", "mean_size", "empty_rate", "coverage_sd")
    rows = [
        identity(entry) | {c: curves.table[c].iat[step] for c in columns}
        for entry, curves in results.items()
    ]
    shown = [
        (
            r["method"],
            with_spread(r["coverage"], r["coverage_sd"]),
            VERDICTS[r["verdict"]],
            fixed(r["mean_size"], 2),
            f"{r['empty_rate']:.1%}",
        )
        for r in rows
    ]
    titles = ["Method", "Coverage", "Verdict", "Set size", "Empty"]
    return Table(pd.DataFrame(shown, columns=titles), pd.DataFrame(rows))


def _rank_text(best: float, worst: float) -> str:
    if np.isnan(best):
        return "needs true labels"
    return f"{best:.0f} to {worst:.0f}" if worst > best else f"{best:.0f}"


def leaderboard_table(board: pd.DataFrame, entries: Sequence[Entry], score: str) -> Table:
    """`board` comes from the library's `leaderboard`, and `entries` are in its order."""
    shown = []
    alarms = []
    for position, (entry, (_, row)) in enumerate(zip(entries, board.iterrows(), strict=True)):
        if row["undercovers"]:
            alarms.append((position, "Verdict"))
        shown.append(
            {
                "Method": entry.title,
                "Rank": _rank_text(row["fair_rank"], row["fair_rank_worst"]),
                "Fair size": _text(row, "fair_size"),
                "Top-1": _text(row, "accuracy"),
                f"Size with {score}": _text(row, "mean_size"),
                "Coverage": _text(row, "coverage"),
                "Verdict": VERDICTS[row["verdict"]],
            }
        )
    exact = pd.DataFrame(map(identity, entries)).join(board.reset_index(drop=True))
    bold = [(row, "Fair size") for row in best_methods(exact.to_dict("index"), "fair_size")]
    return Table(pd.DataFrame(shown), exact, alarms, bold, [look_of(entry) for entry in entries])


def reliability_table(rows: Mapping[Entry, dict[str, float]]) -> Table:
    """Each row has a `temperature`, and each probability metric before and after it."""
    shown = [
        {"Method": entry.title, "Temperature": f"{row['temperature']:.2f}"}
        | {
            title: f"{row[metric]:.3f}, then {row[f'{metric}_after']:.3f}"
            for metric, title in {"ece": "ECE", "nll": "NLL", "brier": "Brier score"}.items()
        }
        for entry, row in rows.items()
    ]
    exact = [identity(entry) | row for entry, row in rows.items()]
    return Table(pd.DataFrame(shown), pd.DataFrame(exact), looks=list(map(look_of, rows)))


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
    return Table(pd.DataFrame(shown), pd.DataFrame(exact), looks=list(map(look_of, summaries)))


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
    columns = ("coverage", "coverage_sd", "mean_size", "mean_size_sd", "verdict")
    shown = [
        {
            "Rule": rule,
            "Coverage": _text(summary, "coverage"),
            "Verdict": VERDICTS[summary["verdict"]],
            "Set size": _text(summary, "mean_size"),
        }
        for rule, summary in summaries.items()
    ]
    exact = [
        identity(entry) | {"rule": rule} | {column: summary[column] for column in columns}
        for rule, summary in summaries.items()
    ]
    return Table(pd.DataFrame(shown), pd.DataFrame(exact))
