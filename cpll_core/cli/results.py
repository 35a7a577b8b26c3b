"""`cpll runs`, `table`, `validity` and `pack`: commands over stored runs."""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from cpll_core.checks import check_alpha
from cpll_core.cli.options import add_command, add_procedure, setup_from
from cpll_core.conformal.metrics import GROUPS
from cpll_core.data.grid import METHOD_TITLES, method_title
from cpll_core.errors import InputError
from cpll_core.experiments.evaluation import repeat
from cpll_core.experiments.packing import pack_run
from cpll_core.experiments.splits import FLIPS
from cpll_core.experiments.validity import promise_summary, rule_summary, study_run
from cpll_core.files.export import FORMATS, to_csv, to_text
from cpll_core.runs.catalog import list_runs, narrow, preferred
from cpll_core.runs.run_file import read_run

METRICS = (
    "accuracy",
    "coverage",
    "mean_size",
    "median_size",
    "matched_size",
    "empty_rate",
    "singleton_rate",
    "label_accuracy",
    *GROUPS,
)
FILTERS = {"dataset": str, "method": str, "profile": str, "epsilon": float, "rho": float}


def _add_slice(parser: ArgumentParser) -> None:
    for name, kind in FILTERS.items():
        parser.add_argument(f"--{name}", nargs="+", type=kind)
    parser.add_argument("--training-seed", nargs="+", type=int, help="default: all")
    parser.add_argument("--format", type=str.lower, choices=list(FORMATS), default="text")


def add_commands(commands: Any) -> None:
    _add_slice(add_command(commands, "runs", _runs, "List the shipped runs and yours."))

    table = add_command(commands, "table", _table, "Measure any slice of the grid.")
    _add_slice(table)
    add_procedure(table)
    table.add_argument("--metric", nargs="+", choices=METRICS, default=list(METRICS[:3]))
    table.add_argument("--splits", type=int, default=10)
    table.add_argument("--flips", choices=list(FLIPS), default="uniform")

    validity = add_command(commands, "validity", _validity, "Test every rule on every shipped run.")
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
    setup, rows = setup_from(arguments, flips=arguments.flips), []
    runs = preferred(_slice(arguments))
    runs = runs.assign(order=runs["method"].map({m: i for i, m in enumerate(METHOD_TITLES)}))
    keys = ["dataset", "profile", "rho", "epsilon", "method", "epochs"]
    groups = runs.sort_values([*keys[:4], "order"]).groupby(keys, dropna=False, sort=False)
    for identity, seeds in tqdm(groups, disable=None, leave=False):
        loaded = map(read_run, seeds["path"])
        measured = pd.concat(
            repeat(run, arguments.alpha, setup, arguments.splits).assign(accuracy=run.accuracy)
            for run in loaded
        )
        row = dict(zip(keys, identity, strict=True)) | {"seeds": len(seeds)}
        row["method"] = method_title(str(row["method"]))
        for metric in arguments.metric:
            mean, spread = measured[metric].mean(), measured[metric].std()
            digits = 2 if metric.endswith("size") else 3
            if arguments.format == "csv":
                row |= {metric: mean, f"{metric}_sd": round(spread, 12)}
            else:
                shown = f" ± {spread:.{digits}f}" if spread > 1e-12 else ""
                row[metric] = "" if pd.isna(mean) else f"{mean:.{digits}f}{shown}"
        rows.append(row)
    print(FORMATS[arguments.format](pd.DataFrame(rows)), end="")


def _validity(arguments: Namespace) -> None:
    alpha, paths = check_alpha(arguments.alpha), _slice(arguments, "shipped")["path"]
    if min(arguments.splits, arguments.workers) < 1:
        raise InputError("--splits and --workers must be at least 1.")
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        studies = pool.map(partial(study_run, alpha=alpha, splits=arguments.splits), paths)
        study = pd.concat(
            tqdm(studies, total=len(paths), disable=None, leave=False), ignore_index=True
        )
    if arguments.details:
        arguments.details.write_text(to_csv(study), encoding="utf-8")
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
