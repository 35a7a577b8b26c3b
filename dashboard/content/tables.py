"""The pages' tables, each as shown and with every digit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpll_core.comparison.paper_tables import Summary, best_methods
from cpll_core.comparison.ranking import OFFSET_SIZE
from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.rules import RULES
from cpll_core.data.grid import METHOD_TITLES
from cpll_core.files.export import Marks
from cpll_core.runs.catalog import RunEntry, by_profile
from cpll_core.trials.summaries import shown_digits, summary_text
from cpll_core.trials.verdict import VERDICTS
from dashboard.content.figures.style import Look, look_of
from dashboard.content.wording import fixed, headline
from dashboard.model.compute import Curves
from dashboard.model.entries import Entry, epochs_text, identity
from dashboard.model.state import ALPHAS

FAIR_SIZE_NOTE = (
    "The fair size is that of lac sets at the fitted temperature and a coverage of exactly 1 − α. "
    "The setting's score and rule act on the last three columns only."
)
PAPER_MARKS = "▼ is below the claimed band. A dash is a value that we do not have."


@dataclass(frozen=True)
class Table:
    """`shown` holds text for the page and by default for LaTeX, and `exact` numbers for CSV."""

    shown: pd.DataFrame
    exact: pd.DataFrame
    alarms: Marks = ()  # the cells that are shown in red
    bold: Marks = ()
    looks: list[Look] | None = None  # one per row, where rows are methods
    is_drawn: bool = True  # False if it is only for download
    note: str = ""  # for the LaTeX caption, whose reader has not seen the page


def _text(summary: Summary | pd.Series, metric: str) -> str:
    return summary_text(summary, metric) or "–"


def explore_table(results: Mapping[Entry, Curves], alpha: float) -> Table:
    """Explore's table at one α."""
    step = ALPHAS.index(alpha)
    drawn = headline(results)
    shown = [
        [row["name"], *(cell if isinstance(cell, str) else cell[step] for cell in row["cells"])]
        for row in drawn["rows"]
    ]
    columns = ("alpha", "coverage", "verdict", "mean_size", "empty_rate", "coverage_sd")
    exact = []
    for entry, curves in results.items():
        row = identity(entry) | {column: curves.table[column].iat[step] for column in columns}
        tail_mass = curves.table["tail_mass"].iat[step]
        row["oracle_size"] = None if curves.oracle is None else curves.oracle["mean_size"].iat[step]
        row["threshold"] = None if np.ndim(tail_mass) else 1 - tail_mass
        exact.append(row | {"accuracy": entry.accuracy})
    titles = [title for title, _ in drawn["columns"]]
    return Table(pd.DataFrame(shown, columns=titles), pd.DataFrame(exact))


def grid_table(cells: pd.DataFrame) -> Table:
    """The two heat maps' numbers, from a row of `cells` for each ρ and ε."""
    shown = []
    for metric, title in {"mean_size": "Set size", "coverage": "Coverage"}.items():
        for rho, values in cells.pivot(index="rho", columns="epsilon", values=metric).iterrows():
            texts = {
                f"ε = {e:g}": fixed(value, shown_digits(metric)) for e, value in values.items()
            }
            shown.append({"Measure": title, "ρ": f"{rho:g}"} | texts)
    exact = cells[["rho", "epsilon", "alpha", "coverage", "verdict", "mean_size"]]
    exact = exact.sort_values(["rho", "epsilon"])
    note = "One split per cell. A dash is a cell that was not trained."
    return Table(pd.DataFrame(shown), exact, is_drawn=False, note=note)


def _rank_text(row: pd.Series, name: str, rivals: int) -> str:
    best = row[f"{name}_rank"]
    worst = row[f"{name}_rank_worst"]
    if not row["is_rival"]:
        return "ceiling"
    if np.isnan(best):
        return "needs true labels"
    if rivals == 1:
        return "no rival"
    return f"{best:.0f} to {worst:.0f}" if worst > best else f"{best:.0f}"


def _procedure_cells(summary: Summary | pd.Series, score: str) -> dict[str, str]:
    return {
        "Top-1": _text(summary, "accuracy"),
        f"Size with {score}": _text(summary, "mean_size"),
        "Coverage": _text(summary, "coverage"),
        "Verdict": VERDICTS[summary["verdict"]],
    }


def _alarms(exact: pd.DataFrame) -> Marks:
    return [(int(row), "Verdict") for row in np.flatnonzero(exact["undercovers"])]


def leaderboard_table(board: pd.DataFrame, entries: Sequence[Entry], score: str) -> Table:
    """`board` comes from the library's `leaderboard`, and `entries` are in its order."""
    rankings = [("fair", "Rank", "fair_size", "Fair size")]
    if OFFSET_SIZE in board:
        rankings.append(("offset", "Rank with offsets", OFFSET_SIZE, "Fair size with offsets"))
    rivals = board["is_rival"].sum()
    shown = []
    for entry, (_, row) in zip(entries, board.iterrows(), strict=True):
        cells = {"Method": entry.title}
        for name, rank_title, metric, size_title in rankings:
            cells |= {rank_title: _rank_text(row, name, rivals), size_title: _text(row, metric)}
        shown.append(cells | _procedure_cells(row, score))
    exact = pd.DataFrame(map(identity, entries)).join(board.reset_index(drop=True))
    bold = [
        (row, title)
        for *_, metric, title in rankings
        for row in best_methods(exact.to_dict("index"), metric)
        if rivals > 1
    ]
    looks = list(map(look_of, entries))
    return Table(pd.DataFrame(shown), exact, _alarms(exact), bold, looks, note=FAIR_SIZE_NOTE)


def profiles_table(summaries: Mapping[RunEntry, Summary], score: str) -> Table:
    """One method's runs in several profiles, with no rank and no bold."""
    shown = []
    for entry, summary in summaries.items():
        cells = {"Profile": entry.profile, "Trained for": training_text([entry])}
        cells["Fair size"] = _text(summary, "fair_size")
        if OFFSET_SIZE in summary:
            cells["Fair size with offsets"] = _text(summary, OFFSET_SIZE)
        shown.append(cells | _procedure_cells(summary, score))
    exact = pd.DataFrame(
        identity(entry) | {"device": entry.device} | summary for entry, summary in summaries.items()
    )
    looks = list(map(look_of, summaries))
    return Table(pd.DataFrame(shown), exact, _alarms(exact), looks=looks, note=FAIR_SIZE_NOTE)


def training_text(runs: Sequence[RunEntry]) -> str:
    """How long some runs were trained, and on what, such as "10 to 20 epochs on cpu"."""
    devices = sorted({run.device or "a device not given" for run in runs})
    return f"{epochs_text(runs)} on {' and '.join(devices)}"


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
    note = "Each measure is given before, and then after, the temperature and any offsets."
    looks = list(map(look_of, rows))
    return Table(pd.DataFrame(shown), pd.DataFrame(exact), looks=looks, note=note)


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
    note = "Coverage of the thirds of the classes, from the most training images to the fewest."
    looks = list(map(look_of, summaries))
    return Table(pd.DataFrame(shown), pd.DataFrame(exact), looks=looks, note=note)


def paper_table(
    measured: Mapping[RunEntry, pd.Series], published: pd.DataFrame, size_name: str
) -> Table:
    """For each cell, the published sizes, and then each profile's sizes and coverage."""
    known = published.set_index(["rho", "epsilon", "method"])["mean_set_size"].to_dict()
    names = METHOD_TITLES | {entry.method: entry.name for entry in measured}
    shown: list[dict[str, str]] = []
    exact = []
    alarms = []
    for rho, epsilon in sorted({(entry.rho, entry.epsilon) for entry in measured}):
        cell = f"ε = {epsilon:g}, ρ = {rho:g}" if rho > 1 else f"ε = {epsilon:g}"
        theirs = {method: known.get((rho, epsilon, method), np.nan) for method in names}
        shown.append(
            {"Setting": cell, "Measure": "published size", "Our models": ""}
            | {names[method]: fixed(size, 2) for method, size in theirs.items()}
        )
        in_cell = [entry for entry in measured if (entry.rho, entry.epsilon) == (rho, epsilon)]
        for profile, entries in by_profile(in_cell).items():
            models = f"{profile}, {training_text(entries)}"
            ours = {"Setting": "", "Measure": size_name, "Our models": models}
            coverage = {"Setting": "", "Measure": "our coverage", "Our models": ""}
            shown += [ours, coverage]
            for entry in entries:
                row = measured[entry]
                name = names[entry.method]
                ours[name] = fixed(row["mean_size"], 2)
                coverage[name] = fixed(row["coverage"])
                if row["verdict"] == "below":
                    coverage[name] = f"▼ {coverage[name]}"
                    alarms.append((len(shown) - 1, name))
                sizes = {"published_size": theirs[entry.method], size_name: row["mean_size"]}
                more = {"coverage": row["coverage"], "device": entry.device}
                exact.append(identity(entry) | sizes | more)
    columns = ["Setting", "Measure", *names.values(), "Our models"]
    frame = pd.DataFrame(shown, columns=columns).fillna("–")
    return Table(frame, pd.DataFrame(exact), alarms, note=PAPER_MARKS)


def _promise(rule: str) -> str:
    """Whether a rule sets out to cover the true label, and on what terms."""
    record = RULES.get(rule)
    if record is None:  # the oracle
        return "with every true label"
    if not record.promises_truth:
        return "no"
    if record.is_automatic:
        return "as the rule that it takes"
    if record.uses_labels:
        return "with verified labels"
    return "on uniform flips" if record.assumes_uniform_flips else "if the truth is a candidate"


def rules_table(entry: Entry, summaries: Mapping[str, Summary]) -> Table:
    """One entry under each rule."""
    columns = ("coverage", "coverage_sd", "mean_size", "mean_size_sd", "verdict")
    shown = [
        {
            "Rule": rule,
            "Coverage": _text(summary, "coverage"),
            "Verdict": VERDICTS[summary["verdict"]],
            "Set size": _text(summary, "mean_size"),
            "Promises 1 − α": _promise(rule),
        }
        for rule, summary in summaries.items()
    ]
    exact = [
        identity(entry) | {"rule": rule} | {column: summary[column] for column in columns}
        for rule, summary in summaries.items()
    ]
    return Table(pd.DataFrame(shown), pd.DataFrame(exact))
