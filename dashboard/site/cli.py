"""`cpll-dashboard export`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from cpll_core.cli.command_line import run_command
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORES
from cpll_core.data.human import VOTES, human_file
from cpll_core.data.registry import DATASETS
from cpll_core.data.store import pictures_path
from cpll_core.errors import InputError
from cpll_core.runs.catalog import Catalog, list_runs, narrow, usual_runs, without_votes
from dashboard.site.export import Contents, export_site
from dashboard.site.installing import FOLDER

FILTERS = {
    "dataset": str,
    "profile": str,
    "method": str,
    "rho": float,
    "epsilon": float,
    "candidates": str,
}
SHIPPED_PICTURES = "fashion-mnist"
MOST_WORKERS = 4  # each holds up to 1 GB


def _withheld(arguments: argparse.Namespace, datasets: Sequence[str]) -> frozenset[str]:
    """Votes and CIFAR's pictures are not ours to publish, so they go in only when asked for."""
    withheld = set()
    for name in DATASETS.keys() - {SHIPPED_PICTURES}:
        if not arguments.pictures:
            withheld.add(name)
        elif name in datasets and not pictures_path(name):
            raise InputError(f"--pictures needs them on this machine: cpll data download {name}")
    if arguments.votes:
        human_file(VOTES)
    else:
        withheld.add(VOTES)
    return frozenset(withheld)


def _export(arguments: argparse.Namespace) -> None:
    if arguments.workers < 1:
        raise InputError(f"--workers must be at least 1, not {arguments.workers}.")
    filters = {name: getattr(arguments, name) for name in FILTERS}
    runs = narrow(list_runs(), source=None if arguments.my_runs else "shipped", **filters)
    if not arguments.method:
        runs = usual_runs(runs)
    if not arguments.votes:
        runs = without_votes(runs)
        if runs.empty:
            raise InputError("Runs on people's labels need --votes.")
    catalog = Catalog(runs)
    scores, rules = (list(dict.fromkeys(chosen)) for chosen in (arguments.score, arguments.rule))
    contents = Contents(catalog, scores, rules, _withheld(arguments, catalog.datasets))
    target = arguments.folder.expanduser()
    export_site(contents, target, arguments.workers)
    size = sum(path.stat().st_size for path in (target / FOLDER).iterdir())
    print(f"Wrote {size / 1e6:.1f} MB. Open {target / 'index.html'}")


def main(argv: Sequence[str] | None = None) -> int:
    """Write the site, and return the exit status."""
    parser = argparse.ArgumentParser(
        "cpll-dashboard export", description="Write Explore, Learn and Compare as a static site."
    )
    add = parser.add_argument
    add("folder", type=Path)
    for name, kind in FILTERS.items():
        usual = "the paper's five, and yours" if name == "method" else "all"
        add(f"--{name}", nargs="+", type=kind, help=f"default: {usual}")
    add("--score", nargs="+", type=str.lower, choices=list(SCORES), default=["aps", "lac"])
    add("--rule", nargs="+", type=str.lower, choices=list(RULES), default=["cp-pll", "debiased"])
    add("--my-runs", action="store_true", help="add your own runs, with their rows' names")
    add("--pictures", action="store_true", help="add CIFAR's pictures")
    add("--votes", action="store_true", help="add CIFAR-10H's votes (CC BY-NC-SA 4.0)")
    add("--workers", type=int, default=min(os.cpu_count() or 1, MOST_WORKERS))
    parser.set_defaults(handler=_export)
    return run_command(parser, argv)
