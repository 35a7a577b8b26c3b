"""The flags that pick stored runs."""

from argparse import ArgumentParser, Namespace

import pandas as pd

from cpll_core.files.export import FORMATS
from cpll_core.runs.catalog import narrow, usual_runs
from cpll_core.runs.methods import named_methods

FILTERS = {
    "dataset": str,
    "method": str,
    "profile": str,
    "epsilon": float,
    "rho": float,
    "candidates": str,
}
METHOD_HELP = "names, or baselines (with the ceiling), or all. Default: the paper's five and yours"


def add_selection(parser: ArgumentParser, method_help: str = METHOD_HELP) -> None:
    """Add the flags that `selected` reads, and `--format`."""
    for name, kind in FILTERS.items():
        described = method_help if name == "method" else "default: all"
        parser.add_argument(f"--{name}", nargs="+", type=kind, help=described)
    parser.add_argument("--training-seed", nargs="+", type=int, help="default: all")
    parser.add_argument("--format", type=str.lower, choices=list(FORMATS), default="text")


def selected(runs: pd.DataFrame, arguments: Namespace, every_method: bool = False) -> pd.DataFrame:
    """The rows of `list_runs` that the flags pick."""
    filters = {name: getattr(arguments, name) for name in FILTERS if name != "method"}
    if not arguments.method and not every_method:
        runs = usual_runs(runs)
    runs = narrow(runs, **filters, seed=arguments.training_seed)
    if not arguments.method:
        return runs
    return narrow(runs, method=named_methods(arguments.method, runs["method"].unique()))
