"""The flags that say how to read a file of outputs, and a file of votes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from cpll_core.cli.command_line import refuse_unused
from cpll_core.errors import InputError
from cpll_core.models.folder import open_folder
from cpll_core.models.reading import read_outputs
from cpll_core.readers.votes.options import REVOTES, VoteOptions
from cpll_core.runs.outputs import Outputs

COLUMN_FLAGS: dict[str, tuple[str, Any]] = {
    "--id-column": ("id", 1),
    "--label-column": ("label", 1),
    "--split-column": ("split", 1),
    "--candidates-column": ("candidates", "+"),
    "--class-columns": ("class", "+"),
    "--ignore-columns": ("ignore", "+"),
}
_TITLE = {"metavar": "TITLE"}
_TITLES = {"metavar": "TITLE", "nargs": "+", "default": ()}
# Each flag's field of `VoteOptions`, and its settings for argparse
VOTE_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "--votes-id": ("id_column", _TITLE | {"help": "the column of ids; none joins in order"}),
    "--votes-annotator": (
        "annotator_column",
        _TITLE | {"help": "the column of people; none counts every row"},
    ),
    "--votes-labels": (
        "label_columns",
        _TITLES | {"help": "the column of labels, or one per person"},
    ),
    "--votes-counts": ("count_columns", _TITLES | {"help": "a column of counts per class"}),
    "--leave-out": (
        "leave_out",
        _TITLES | {"metavar": "VALUE", "help": "answers that are no class, such as Skip"},
    ),
    "--votes-first-id": (
        "first_id",
        {"type": int, "metavar": "N", "help": "the votes' number for the first row"},
    ),
    "--revotes": (
        "revotes",
        {
            "type": str.lower,
            "choices": list(REVOTES),
            "help": "which of one person's different votes on a row count",
        },
    ),
    "--partial-votes": (
        "partial",
        {"action": "store_true", "help": "allow many votes without a row, or rows without a vote"},
    ),
}


def add_vote_flags(parser: ArgumentParser) -> None:
    """Add the files of votes, and the flags that `vote_options_from` reads."""
    add = parser.add_argument_group("taking the candidates from people's votes").add_argument
    add(
        "--annotations",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="tables of votes, or a labelling tool's exports; several are counted together",
    )
    add("--min-votes", type=int, default=1, help="the votes that make a label a candidate")
    for flag, (name, settings) in VOTE_FLAGS.items():
        add(flag, dest=f"votes_{name}", **settings)


def vote_options_from(arguments: Namespace) -> VoteOptions:
    """What the flags of `add_vote_flags` say about reading the votes."""
    return VoteOptions(
        **{name: getattr(arguments, f"votes_{name}") for name, _ in VOTE_FLAGS.values()}
    )


def add_file(parser: ArgumentParser) -> None:
    """Add a file of outputs, and the flags that `outputs_from` reads."""
    add = parser.add_argument
    add("file", type=Path, help="a table (CSV, xlsx, Parquet), an .npz or a model's folder")
    add("--label-base", type=int, choices=[0, 1], help="the number of the first class")
    add_vote_flags(parser)
    add = parser.add_argument_group("reading a table").add_argument
    for flag, (role, count) in COLUMN_FLAGS.items():
        add(flag, nargs=count, metavar="TITLE", dest=f"{role}_columns", default=[])
    add("--logits", action="store_true", help="the classes' columns hold logits")
    add("--encoding", help="of text that is not Unicode, such as cp1250 (default cp1252)")


def _columns_from(arguments: Namespace) -> dict[str, str]:
    columns: dict[str, str] = {}
    for role, _ in COLUMN_FLAGS.values():
        for title in getattr(arguments, f"{role}_columns"):
            if columns.setdefault(title, role) != role:
                raise InputError(f"The column '{title}' is given two roles.")
    return columns


def outputs_from(arguments: Namespace, verified: Path | None = None) -> Outputs:
    """Read the file of `add_file`, with the labels of the sheet `verified`."""
    if not arguments.annotations:
        refuse_unused(arguments, ["--min-votes", *VOTE_FLAGS], "there are no --annotations")
    return read_outputs(
        arguments.file,
        arguments.label_base,
        annotations=arguments.annotations,
        min_votes=arguments.min_votes,
        votes=vote_options_from(arguments),
        verified=verified,
        columns=_columns_from(arguments),
        encoding=arguments.encoding,
        logits=arguments.logits,
    )


def files_in_use(arguments: Namespace) -> list[Path | None]:
    """The files that `outputs_from` reads, or that belong to the folder that it reads."""
    own = open_folder(arguments.file).files if arguments.file.is_dir() else [arguments.file]
    return [*own, *arguments.annotations]
