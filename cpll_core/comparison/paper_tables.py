"""Results as a paper prints them: methods by cells, mean ± sd, and the best in bold."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd

from cpll_core.comparison.overview import Overview
from cpll_core.comparison.paired_tests import T_TEST, paired_tests
from cpll_core.comparison.ranking import OFFSET_SIZE
from cpll_core.comparison.slices import cell_title, is_long_tailed
from cpll_core.files.export import to_latex
from cpll_core.trials.captions import CaptionFields, caption
from cpll_core.trials.summaries import shown_digits, summary_text

Name = TypeVar("Name")
Summary = dict[str, Any]
Results = Mapping[str, Mapping[str, Summary]]  # by cell's title, then by method's

CELLS_PER_TABLE = 3
SIZES = ("fair_size", OFFSET_SIZE, "matched_size", "mean_size", "median_size")
SMALLEST_IS_BEST = (*SIZES, "ece", "nll", "brier")
LARGEST_IS_BEST = ("accuracy", "label_accuracy")
TESTED_METRICS = ("accuracy", "fair_size")  # as in `cpll compare`
NEED_COVERAGE = ("mean_size", "median_size")


def best_methods(summaries: Mapping[Name, Summary], metric: str) -> list[Name]:
    """The methods with the best printed mean, other than the ceiling and sets that undercover."""
    if metric not in (*SMALLEST_IS_BEST, *LARGEST_IS_BEST):
        return []
    means = {}
    for method, summary in summaries.items():
        may_undercover = metric in NEED_COVERAGE and (
            summary["undercovers"] or pd.isna(summary["coverage"])
        )
        if summary.get("is_rival", True) and not may_undercover and not pd.isna(summary[metric]):
            means[method] = round(summary[metric], shown_digits(metric))
    best = (min if metric in SMALLEST_IS_BEST else max)(means.values(), default=None)
    return [method for method, mean in means.items() if mean == best]


def _caption(title: str, results: Results, metrics: Sequence[str], setting: CaptionFields) -> str:
    parts = [f"{title}, mean ± sd.", caption(setting)]
    if any(best_methods(found, metric) for found in results.values() for metric in metrics):
        parts.append("Bold is the best mean, which may be within noise of others.")
    if set(metrics) & set(NEED_COVERAGE):
        parts.append("The mean or median size of a method that undercovers is never bold.")
    if not all(one.get("is_rival", True) for found in results.values() for one in found.values()):
        parts.append("The ceiling is trained on true labels, and does not compete.")
    return " ".join(parts)


def _title(metric: str) -> str:
    return metric.replace("_", " ").capitalize()


def table_of_metric(results: Results, metric: str, setting: CaptionFields, note: str = "") -> str:
    """LaTeX tables of one metric, with a row per method and a column per cell."""
    methods = list(dict.fromkeys(method for found in results.values() for method in found))
    cells = list(results)
    title = f"{_caption(_title(metric), results, [metric], setting)} {note}".strip()
    tables = []
    for start in range(0, len(cells), CELLS_PER_TABLE):
        table = pd.DataFrame({"Method": methods})
        bold = []
        for cell in cells[start : start + CELLS_PER_TABLE]:
            texts = {name: summary_text(found, metric) for name, found in results[cell].items()}
            table[cell] = [texts.get(method) or "–" for method in methods]
            bold += [(methods.index(name), cell) for name in best_methods(results[cell], metric)]
        tables.append(to_latex(table, title, bold))
    return "\n".join(tables)


def _beaten_by_best(summaries: Mapping[str, Summary], metric: str) -> set[str] | None:
    """The methods that a bold one beats in `paired_tests`; None if nothing can be tested."""
    if metric not in TESTED_METRICS:
        return None
    rivals = {name: one["by_seed"][metric] for name, one in summaries.items() if one["is_rival"]}
    tests = paired_tests(pd.DataFrame(rivals), metric, on="")
    if tests.empty:
        return None
    return set(
        tests["worse"][tests["beats"] & tests["better"].isin(best_methods(summaries, metric))]
    )


def table_of_cell(
    cell: str,
    summaries: Mapping[str, Summary],
    metrics: Sequence[str],
    setting: CaptionFields,
    note: str,
) -> str:
    """One LaTeX table of a cell, with a row per method and a column per metric.

    Each summary also has "is_rival", and "by_seed": a table of its metrics by training seed.
    """
    methods = list(summaries)
    table = pd.DataFrame({"Method": methods, "Seeds": [one["seeds"] for one in summaries.values()]})
    bold = []
    tested = []
    for metric in metrics:
        beaten = _beaten_by_best(summaries, metric)
        if beaten is not None:
            tested.append(_title(metric).lower())
        table[_title(metric)] = [
            (summary_text(one, metric) or "–") + ("*" if name in (beaten or ()) else "")
            for name, one in summaries.items()
        ]
        bold += [(methods.index(name), _title(metric)) for name in best_methods(summaries, metric)]
    parts = [_caption(cell, {cell: summaries}, metrics, setting), note]
    if tested:
        parts.append(
            f"For {' and '.join(tested)}, * marks a method that the bold one beats in a {T_TEST} "
            "that both have, at 5% after Holm's correction for all pairs."
        )
    return to_latex(table, " ".join(filter(None, parts)), bold)


def overview_tables(overview: Overview, setting: CaptionFields) -> str:
    """The fair sizes behind an overview as LaTeX, and then those with offsets on long tails."""
    tables = table_of_metric(overview.summaries, "fair_size", setting)
    if overview.with_offsets:
        long_tailed = {cell_title(entry) for entry in overview.entries if is_long_tailed(entry)}
        cells = {
            cell: found
            for cell, found in overview.with_offsets.summaries.items()
            if cell in long_tailed
        }
        tables += "\n" + table_of_metric(cells, "fair_size", {"offsets": "on"} | setting)
    return tables
