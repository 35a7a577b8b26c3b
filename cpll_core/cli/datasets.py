"""`cpll data`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from cpll_core.cli.command_line import add_command
from cpll_core.data.human import HUMAN_LABELS, download_human, human_path, import_human
from cpll_core.data.registry import DATASETS
from cpll_core.data.store import dataset_path, download_dataset, import_dataset


def add_commands(commands: Any) -> None:
    """Add `data` to argparse's subcommands."""
    group = commands.add_parser("data", help="Download or import the built-in data sets.")
    data = group.add_subparsers(required=True, metavar="COMMAND")
    add_command(data, "list", _list, "Show which data sets are at hand.")
    download = add_command(data, "download", _download, "Download a data set from its authors.")
    local = add_command(data, "import", _import, "Take a data set from a file, with no network.")
    for parser in (download, local):
        parser.add_argument("name", type=str.lower, choices=[*DATASETS, *HUMAN_LABELS])
    local.add_argument(
        "file",
        type=Path,
        help="the official archive (or folder of them), an .npz, or the file of people's labels",
    )


def _list(arguments: Namespace) -> None:
    paths = {name: dataset_path(name) for name in DATASETS}
    paths |= {name: human_path(name) for name in HUMAN_LABELS}
    for name, path in paths.items():
        print(f"{name:14} {path if path.exists() else 'not downloaded'}")


def _download(arguments: Namespace) -> None:
    download = download_human if arguments.name in HUMAN_LABELS else download_dataset
    print(download(arguments.name))


def _import(arguments: Namespace) -> None:
    keep = import_human if arguments.name in HUMAN_LABELS else import_dataset
    print(keep(arguments.name, arguments.file))
