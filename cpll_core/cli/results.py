"""The commands over stored runs."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from cpll_core.checks import check_alpha
from cpll_core.cli.options import add_command, add_procedure, setup_from, write_table
from cpll_core.comparison.overview import (
    CAVEAT,
    SLICES,
    cell_title,
    comparable,
    overview_setting,
    overviews,
    ranks_by_slice,
)
from cpll_core.comparison.paper_tables import Summary, paper_tables
from cpll_core.comparison.stored_sizes import OVERVIEW_ALPHA, write_shipped_sizes
from cpll_core.comparison.validity import promise_summary, rule_summary, study_run
from cpll_core.conformal.metrics import GROUPS
from cpll_core.conformal.reliability import PROBABILITY_METRICS
from cpll_core.data.candidates import KINDS, USUAL_KIND
from cpll_core.errors import InputError
from cpll_core.files.export import FORMATS, to_csv, to_text
from cpll_core.runs.catalog import (
    ACROSS_SEEDS,
    Catalog,
    RunEntry,
    list_runs,
    load_whole,
    narrow,
    seed_groups,
    without_votes,
)
from cpll_core.trials.captions import (
    Setting,
    captioned,
    procedure_setting,
    runs_setting,
    with_setting,
)
from cpll_core.trials.packing import pack_run
from cpll_core.trials.splits import FLIPS
from cpll_core.trials.summaries import (
    SPLITS,
    over_splits,
    summarise,
    summary_text,
)
from cpll_core.trials.verification import USUAL_LABELS

METRICS = (
    "accuracy",
    "coverage",
    "mean_size",
    "median_size",
    "matched_size",
    "fair_size",
    "empty_rate",
    "singleton_rate",
    "label_accuracy",
    *PROBABILITY_METRICS,
    *GROUPS,
)
FILTERS = {
    "dataset": str,
    "method": str,
    "profile": str,
    "epsilon": float,
    "rho": float,
    "candidates": str,
}


def _add_slice(parser: ArgumentParser) -> None:
    for name, kind in FILTERS.items():
        parser.add_argument(f"--{name}", nargs="+", type=kind)
    parser.add_argument("--training-seed", nargs="+", type=int, help="default: all")
    parser.add_argument("--format", type=str.lower, choices=list(FORMATS), default="text")


def add_commands(commands: Any) -> None:
    """Add this module's commands to argparse's subcommands."""
    _add_slice(add_command(commands, "runs", _runs, "List the shipped runs and yours."))

    table = add_command(commands, "table", _table, "Measure any slice of the grid.")
    _add_slice(table)
    add_procedure(table)
    table.add_argument("--metric", nargs="+", choices=METRICS, default=[*METRICS[:3], "fair_size"])
    table.add_argument("--splits", type=int, default=SPLITS)
    table.add_argument("--flips", choices=list(FLIPS), help="default: the kind trained on")
    table.add_argument("--people", type=int, help="whose votes are the candidates (default: all)")
    table.add_argument(
        "--verified-rows", type=int, default=USUAL_LABELS, help="for verified and assisted (100)"
    )

    compare = add_command(commands, "compare", _compare, "Say which method is better, and where.")
    _add_slice(compare)
    compare.add_argument("--slice", type=str.lower, choices=list(SLICES), default="all")
    compare.add_argument("--alpha", type=float, default=OVERVIEW_ALPHA)
    add_command(commands, "summarise", _summarise, "Measure newly shipped runs for `compare`.")

    validity = add_command(
        commands, "validity", _validity, "Test the label-free rules on shipped runs."
    )
    _add_slice(validity)
    validity.add_argument("--alpha", type=float, default=0.1)
    validity.add_argument("--splits", type=int, default=50)
    validity.add_argument("--workers", type=int, default=2)
    validity.add_argument(
        "--details", type=Path, metavar="CSV", help="also write each run's figures"
    )

    pack = add_command(commands, "pack", _pack, "Copy a folder of runs in the compact encoding.")
    pack.add_argument("source", type=Path)
    pack.add_argument("target", type=Path)


def _slice(arguments: Namespace, source: str | None = None) -> pd.DataFrame:
    filters = {name: getattr(arguments, name) for name in FILTERS}
    return narrow(list_runs(), source=source, **filters, seed=arguments.training_seed)


def _runs(arguments: Namespace) -> None:
    print(FORMATS[arguments.format](_slice(arguments).drop(columns="path")), end="")


def _table(arguments: Namespace) -> None:
    setup = setup_from(
        arguments, flips=arguments.flips, people=arguments.people, verified=arguments.verified_rows
    )
    runs = _slice(arguments)
    if not arguments.candidates and not (arguments.flips and KINDS[arguments.flips].is_voted):
        runs = without_votes(runs)
    summaries = {}
    for seeds in tqdm(list(seed_groups(Catalog(runs))), disable=None, leave=False):
        if loaded := load_whole(seeds):
            tables = [
                over_splits(r, arguments.alpha, setup, arguments.splits) for r in loaded.values()
            ]
            summaries[tuple(loaded)] = summarise(tables, arguments.alpha)
    setting = procedure_setting(arguments.alpha, setup) | {"splits": str(arguments.splits)}
    if arguments.format == "latex":
        print(_latex(summaries, arguments.metric, setting), end="")
        return
    rows = []
    for (first, *others), summary in summaries.items():
        row = {name: getattr(first, name) for name in ACROSS_SEEDS if name != "candidates"}
        row |= {"method": first.name, "seeds": 1 + len(others)}
        if arguments.format == "csv":
            row |= {column: summary[column] for column in _csv_columns(arguments.metric)}
            row["training_seeds"] = runs_setting([first, *others])["training_seeds"]
        else:
            row |= {metric: summary_text(summary, metric) for metric in arguments.metric}
        rows.append(row | {"candidates": first.candidates})
    print(captioned(pd.DataFrame(rows), setting, arguments.format), end="")


def _latex(
    summaries: Mapping[tuple[RunEntry, ...], Summary], metrics: list[str], setting: Setting
) -> str:
    results: dict[str, dict[str, Summary]] = {}
    for seeds, summary in summaries.items():
        results.setdefault(cell_title(seeds[0]), {})[seeds[0].title] = summary
    runs = runs_setting([entry for seeds in summaries for entry in seeds])
    trained = {name: runs[name] for name in ("profile", "training_seeds") if name in runs}
    return paper_tables(results, metrics, trained | setting)


def _compare(arguments: Namespace) -> None:
    alpha = check_alpha(arguments.alpha)
    everything = comparable(Catalog(_slice(arguments)).entries)
    everything = [e for e in everything if e.source == "shipped" or load_whole([e])]
    entries = [entry for entry in everything if SLICES[arguments.slice].holds(entry)]
    settings = {one: overview_setting(one, entries, alpha) for one in overviews(entries, alpha)}
    if arguments.format == "csv":
        tables = [with_setting(overview.table, setting) for overview, setting in settings.items()]
        print(to_csv(pd.concat(tables)), end="")
        return
    for overview, setting in settings.items():
        if arguments.format == "latex":
            print(paper_tables(overview.summaries, ["fair_size"], setting))
        else:
            print(overview.answer, overview.test_results, "", sep="\n")
        print(captioned(overview.table.round(2), setting, arguments.format))
    if arguments.format != "latex":
        by_slice = ranks_by_slice(everything, alpha).round(2)
        print("Mean ranks by slice:", "", FORMATS[arguments.format](by_slice), CAVEAT, sep="\n")


def _summarise(arguments: Namespace) -> None:
    entries = comparable(Catalog(narrow(list_runs(), source="shipped")).entries)
    print(write_shipped_sizes(tqdm(entries, disable=None, leave=False)))


def _csv_columns(metrics: list[str]) -> list[str]:
    """Each mean beside its spread, and then the two parts of each spread."""
    columns = [metric + suffix for metric in metrics for suffix in ("", "_sd")]
    return columns + [metric + suffix for metric in metrics for suffix in ("_split_sd", "_seed_sd")]


def _validity(arguments: Namespace) -> None:
    alpha = check_alpha(arguments.alpha)
    paths = narrow(_slice(arguments, "shipped"), candidates=USUAL_KIND)["path"]
    if min(arguments.splits, arguments.workers) < 1:
        raise InputError("--splits and --workers must be at least 1.")
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        studies = pool.map(partial(study_run, alpha=alpha, splits=arguments.splits), paths)
        study = pd.concat(
            tqdm(studies, total=len(paths), disable=None, leave=False), ignore_index=True
        )
    if arguments.details:
        write_table(study, arguments.details)
    render = FORMATS[arguments.format]
    print(render(rule_summary(study, alpha)), render(promise_summary(study)), sep="\n", end="")


def _pack(arguments: Namespace) -> None:
    sources = sorted(arguments.source.rglob("[!.]*.npz"))
    if not sources or arguments.source.resolve() == arguments.target.resolve():
        raise InputError("Give a folder that holds runs, and another folder for the copies.")
    report = pd.DataFrame(
        pack_run(source, arguments.target) for source in tqdm(sources, disable=None)
    )
    print(to_text(report.nlargest(5, "size_shift")))
    print(
        f"{len(report)} runs, {report['bytes'].sum() / 1e6:.1f} MB. Top-1 changed in "
        f"{report['top1_changes'].sum()} rows, and mean set size by at most "
        f"{report['size_shift'].max():.2%}."
    )
