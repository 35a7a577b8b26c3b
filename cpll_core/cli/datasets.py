"""`cpll data`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from cpll_core.cli.options import add_command
from cpll_core.data import DATASETS, dataset_path, download_dataset, import_dataset


def add_commands(commands: Any) -> None:
    """Add `data` to argparse's subcommands."""
    group = commands.add_parser("data", help="Download or import the built-in data sets.")
    data = group.add_subparsers(required=True, metavar="COMMAND")
    add_command(data, "list", _list, "Show which data sets are at hand.")
    download = add_command(data, "download", _download, "Download a data set from its authors.")
    local = add_command(data, "import", _import, "Take a data set from a file, with no network.")
    for parser in (download, local):
        parser.add_argument("name", type=str.lower, choices=list(DATASETS))
    local.add_argument(
        "file", type=Path, help="the official archive (or folder of them), or an .npz"
    )


def _list(arguments: Namespace) -> None:
    for name in DATASETS:
        print(
            f"{name:14} {dataset_path(name) if dataset_path(name).exists() else 'not downloaded'}"
        )


def _download(arguments: Namespace) -> None:
    print(download_dataset(arguments.name))


def _import(arguments: Namespace) -> None:
    print(import_dataset(arguments.name, arguments.file))
