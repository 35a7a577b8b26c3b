"""The commands over stored runs."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from tqdm import tqdm

from cpll_core.checks import UNKNOWN
from cpll_core.cli import compare
from cpll_core.cli.command_line import add_command, refuse_unused
from cpll_core.cli.procedure_flags import add_procedure, setup_from
from cpll_core.cli.selection import (
    add_selection,
    selected,
)
from cpll_core.comparison.paper_tables import Summary, table_of_cell, table_of_metric
from cpll_core.comparison.ranking import OFFSET_SIZE
from cpll_core.comparison.slices import cell_title
from cpll_core.comparison.stored_sizes import sizes_of, with_summaries
from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.reliability import PROBABILITY_METRICS
from cpll_core.data.candidates import KINDS
from cpll_core.errors import InputError
from cpll_core.files.export import FORMATS, to_latex
from cpll_core.runs.catalog import (
    ACROSS_SEEDS,
    SUMMARY,
    Catalog,
    RunEntry,
    by_profile,
    lacking_outputs,
    list_runs,
    load_whole,
    seed_groups,
    without_votes,
)
from cpll_core.runs.run import Run
from cpll_core.trials.captions import (
    FAIR_SIZE,
    CaptionFields,
    captioned,
    procedure_fields,
    run_fields,
)
from cpll_core.trials.evaluation import PAPER_SETUP, Setup
from cpll_core.trials.splits import FLIPS
from cpll_core.trials.summaries import (
    DRAWS,
    SPLITS,
    is_averaged_over_draws,
    over_splits,
    summarise,
    summary_text,
)

METRICS = (
    "accuracy",
    "coverage",
    "mean_size",
    "median_size",
    "matched_size",
    "fair_size",
    OFFSET_SIZE,
    "empty_rate",
    "singleton_rate",
    "label_accuracy",
    *PROBABILITY_METRICS,
    *GROUPS,
)
FIXED_METRICS = {"accuracy", "fair_size", OFFSET_SIZE}  # they do not depend on the score or rule
PROCEDURE_FLAGS = (
    "--score",
    "--rule",
    "--confidence",
    "--penalty",
    "--free-ranks",
    "--keep-top",
    "--class-conditional",
    "--temperature",
    "--offsets",
)


def add_commands(commands: Any) -> None:
    """Add this module's commands to argparse's subcommands."""
    runs = add_command(commands, "runs", _runs, "List the shipped runs and yours.")
    add_selection(runs, method_help="default: all")

    table = add_command(
        commands, "table", _table, "Print the accuracy, coverage and set size of runs."
    )
    add_selection(table)
    add_procedure(table, PAPER_SETUP)
    table.add_argument("--metric", nargs="+", choices=METRICS, default=[*METRICS[:3], "fair_size"])
    table.add_argument("--splits", type=int, default=SPLITS)
    table.add_argument("--flips", choices=list(FLIPS), help="default: the kind trained on")
    table.add_argument("--people", type=int, help="whose votes are the candidates (default: all)")
    table.add_argument(
        "--verified-rows", type=int, help="default: 100 if the rule needs labels, and else none"
    )
    table.add_argument(
        "--bare", action="store_true", help="with --format latex: one tabular, and no caption"
    )
    compare.add_commands(commands)


def _runs(arguments: Namespace) -> None:
    runs = selected(list_runs(), arguments, every_method=True)
    print(FORMATS[arguments.format](runs.drop(columns="path")), end="")


def _runs_with_outputs(arguments: Namespace) -> Catalog:
    """The chosen runs that have outputs. A warning says how to train the others."""
    runs = selected(with_summaries(list_runs()), arguments)
    if not arguments.candidates and not (arguments.flips and KINDS[arguments.flips].is_voted):
        runs = without_votes(runs)
        if runs.empty:
            raise InputError("These runs need people's votes. Add --candidates human.")
    whole = runs[runs["source"] != SUMMARY]
    if lacking := Catalog(runs).where(has_outputs=False):
        if whole.empty:
            raise InputError(lacking_outputs(lacking))
        warnings.warn(lacking_outputs(lacking), stacklevel=2)
    return Catalog(whole)


def _refuse_unused_flags(arguments: Namespace, setup: Setup, entries: Sequence[RunEntry]) -> None:
    refuse = partial(refuse_unused, arguments)
    if arguments.format != "latex":
        refuse(["--bare"], "it goes with --format latex")
    if not setup.rule_record.accepts_labels:
        refuse(["--verified-rows"], f"the rule {setup.rule} sees no verified label")
    if set(arguments.metric) <= FIXED_METRICS:
        refuse(PROCEDURE_FLAGS, f"no procedure changes {' or '.join(arguments.metric)}")
    if set(arguments.metric) == {"accuracy"}:
        refuse(["--alpha", "--flips", "--people", "--seed"], "accuracy is over all test rows")
    if all(entry.kind.comes_with_data for entry in entries):
        refuse(["--flips", "--splits"], "this data brings its own candidates and split")
    if not any(KINDS[arguments.flips or entry.candidates].is_voted for entry in entries):
        refuse(["--people"], "the candidates are people's votes only with --flips human")


def _measured(entry: RunEntry, run: Run, setup: Setup, arguments: Namespace) -> pd.DataFrame:
    table = over_splits(run, arguments.alpha, setup, arguments.splits)
    if OFFSET_SIZE in arguments.metric:
        table[OFFSET_SIZE] = sizes_of(
            entry, arguments.alpha, True, setup, arguments.splits
        ).by_split
    return table


def _scored_rows(run: Run, setup: Setup) -> tuple[int, int]:
    """How many labelled rows the accuracy is measured on, and how many the other metrics are."""
    return int((run.labels != UNKNOWN).sum()), setup.split(run).labelled_test_rows


def _rows_note(summaries: Iterable[Summary], metrics: Sequence[str]) -> str:
    """A sentence that says which rows were scored."""
    counts = zip(*(pair for summary in summaries for pair in summary["rows"]), strict=True)
    held_out, test = (" or ".join(f"{n:,}" for n in sorted(set(found))) for found in counts)
    if held_out == "0":
        return ""
    if "accuracy" not in metrics:
        return f"Each split is scored on {test} labelled test rows."
    accuracy = f"Accuracy is measured on all {held_out} labelled held-out rows"
    if len(metrics) == 1:
        return f"{accuracy}."
    return f"{accuracy}, and the other metrics on the {test} test rows among them."


def _table(arguments: Namespace) -> None:
    setup = setup_from(
        arguments, flips=arguments.flips, people=arguments.people, verified=arguments.verified_rows
    )
    setup = setup.with_usual_labels()
    catalog = _runs_with_outputs(arguments)
    _refuse_unused_flags(arguments, setup, catalog.entries)
    summaries = {}
    splits: set[int] = set()
    setting = procedure_fields(arguments.alpha, setup)
    for seeds in tqdm(list(seed_groups(catalog)), disable=None, leave=False):
        if loaded := load_whole(seeds):
            tables = [_measured(entry, run, setup, arguments) for entry, run in loaded.items()]
            summaries[tuple(loaded)] = summarise(tables, arguments.alpha) | {
                "by_seed": pd.DataFrame([one.mean() for one in tables], [e.seed for e in loaded]),
                "rows": {_scored_rows(run, setup) for run in loaded.values()},
            }
            splits.update(map(len, tables))  # a user's own data has one split
            if any(is_averaged_over_draws(run, setup) for run in loaded.values()):
                setting["draws"] = str(DRAWS)
    metrics = set(arguments.metric)
    if metrics <= FIXED_METRICS and metrics != {"accuracy"}:
        setting |= FAIR_SIZE
    setting["splits"] = ", ".join(map(str, sorted(splits)))
    if arguments.format == "latex" and not arguments.bare:
        print(_latex(summaries, arguments.metric, setting), end="")
        return
    rows = []
    for (first, *others), summary in summaries.items():
        row = {name: getattr(first, name) for name in ACROSS_SEEDS if name != "candidates"}
        row |= {"method": first.name, "seeds": 1 + len(others)}
        if arguments.format == "csv":
            row |= {column: summary[column] for column in _csv_columns(arguments.metric)}
            row["training_seeds"] = run_fields([first, *others])["training_seeds"]
        else:
            row |= {metric: summary_text(summary, metric) for metric in arguments.metric}
        rows.append(row | {"candidates": first.candidates})
    table = pd.DataFrame(rows)
    print(
        to_latex(table) if arguments.bare else captioned(table, setting, arguments.format), end=""
    )
    if summaries and arguments.format in ("text", "markdown"):
        print(_rows_note(summaries.values(), arguments.metric))


def _trained(entries: Sequence[RunEntry]) -> CaptionFields:
    return {name: run_fields(entries)[name] for name in ("profile", "training_seeds")}


def _latex(
    summaries: Mapping[tuple[RunEntry, ...], Summary], metrics: list[str], setting: CaptionFields
) -> str:
    """For each profile, a table per cell with all the metrics, or one metric's table of cells."""
    tables = []
    for profile, entries in by_profile(entry for seeds in summaries for entry in seeds).items():
        results: dict[str, dict[str, Summary]] = {}
        for (first, *_), summary in summaries.items():
            if first.profile == profile:
                found = results.setdefault(cell_title(first), {})
                found[first.title] = summary | {"is_rival": first.is_rival}
        if len(metrics) == 1:
            note = _rows_note(
                [one for found in results.values() for one in found.values()], metrics
            )
            tables.append(table_of_metric(results, metrics[0], _trained(entries) | setting, note))
            continue
        for cell, found in results.items():
            fields = _trained([entry for entry in entries if cell_title(entry) == cell]) | setting
            tables.append(
                table_of_cell(cell, found, metrics, fields, _rows_note(found.values(), metrics))
            )
    return "\n".join(tables)


def _csv_columns(metrics: list[str]) -> list[str]:
    """Each mean beside its spread, and then the two parts of each spread."""
    columns = [metric + suffix for metric in metrics for suffix in ("", "_sd")]
    return columns + [metric + suffix for metric in metrics for suffix in ("_split_sd", "_seed_sd")]
