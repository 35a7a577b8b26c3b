"""Results as a paper prints them: methods by cells, mean ± sd, and the best in bold."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd

from cpll_core.comparison.overview import Overview
from cpll_core.comparison.ranking import OFFSET_SIZE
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
NEED_COVERAGE = ("mean_size", "median_size")


def best_methods(summaries: Mapping[Name, Summary], metric: str) -> list[Name]:
    """Those with the best mean as it is printed. Never the ceiling, or sets that undercover."""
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


def paper_tables(results: Results, metrics: Sequence[str], setting: CaptionFields) -> str:
    """LaTeX tables for each metric, each narrow enough for a page. They need booktabs."""
    methods = list(dict.fromkeys(method for found in results.values() for method in found))
    cells = list(results)
    tables = []
    for metric in metrics:
        for start in range(0, len(cells), CELLS_PER_TABLE):
            table = pd.DataFrame({"Method": methods})
            bold = []
            for cell in cells[start : start + CELLS_PER_TABLE]:
                texts = {name: summary_text(found, metric) for name, found in results[cell].items()}
                table[cell] = [texts.get(method) or "–" for method in methods]
                bold += [
                    (methods.index(name), cell) for name in best_methods(results[cell], metric)
                ]
            title = f"{metric.replace('_', ' ').capitalize()}, mean ± sd. {caption(setting)}"
            if bold:
                among = " among methods that cover" if metric in NEED_COVERAGE else ""
                title += f" Bold is the best mean{among}, which may be within noise of others."
            if not all(s.get("is_rival", True) for one in results.values() for s in one.values()):
                title += " The ceiling is trained on true labels, and does not compete."
            tables.append(to_latex(table, title, bold))
    return "\n".join(tables)


def overview_tables(overview: Overview, setting: CaptionFields) -> str:
    """The fair sizes behind an overview as LaTeX, and then those with offsets on long tails."""
    tables = paper_tables(overview.summaries, ["fair_size"], setting)
    if overview.with_offsets:
        tables += "\n" + paper_tables(overview.offset_summaries, [OFFSET_SIZE], setting)
    return tables
