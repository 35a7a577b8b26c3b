"""Options that several commands share."""

import re
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cpll_core.conformal.options import OPTION_NAMES
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORE_SETTINGS, SCORES, Score, score_kind
from cpll_core.conformal.temperature import check_temperature
from cpll_core.errors import InputError
from cpll_core.files.export import for_excel, to_csv
from cpll_core.files.storage import check_replaceable, write_result
from cpll_core.models.folder import open_folder
from cpll_core.readers import read_outputs
from cpll_core.readers.votes.options import REVOTES, VoteOptions
from cpll_core.runs.outputs import Outputs
from cpll_core.trials.evaluation import ORACLE, Setup

RULE_HELP = (
    "default: %(default)s. auto takes the best rule whose assumptions it can check, and cp-pll is "
    "the paper's"
)
SCORE_HELP = "default: %(default)s. aps is the paper's"
PER_CLASS_HELP = "one threshold per class, and 1 - alpha for each; needs verified labels"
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
    "--votes-id": ("id_column", _TITLE | {"help": "a title or position; none joins in order"}),
    "--votes-annotator": ("annotator_column", _TITLE | {"help": "none counts every row"}),
    "--votes-labels": ("label_columns", _TITLES | {"help": "one column, or one per annotator"}),
    "--votes-counts": ("count_columns", _TITLES | {"help": "one column per class"}),
    "--leave-out": ("leave_out", _TITLES | {"metavar": "VALUE", "help": "answers such as Skip"}),
    "--votes-first-id": (
        "first_id",
        {"type": int, "metavar": "N", "help": "the votes' number for the first row"},
    ),
    "--revotes": (
        "revotes",
        {"type": str.lower, "choices": list(REVOTES), "help": "of one person's votes on a row"},
    ),
    "--partial-votes": (
        "partial",
        {"action": "store_true", "help": "let the join leave many votes or rows over"},
    ),
}


class _Noted(Action):
    """Stores a value as argparse does, and notes under `given` that its flag was typed."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        setattr(namespace, self.dest, True if self.nargs == 0 else values)
        if self.option_strings:
            namespace.given = (*namespace.given, self.option_strings[0])


def refuse_unused(arguments: Namespace, flags: Iterable[str], reason: str) -> None:
    """Refuse those of the flags that were typed: they would have no effect, for this reason."""
    given = getattr(arguments, "given", ())  # only the parsers of `add_command` note them
    if unused := [flag for flag in dict.fromkeys(flags) if flag in given]:
        them = "it" if len(unused) == 1 else "them"
        raise InputError(f"{', '.join(unused)} would have no effect: {reason}. Leave {them} out.")


def add_command(
    commands: Any, name: str, handler: Callable[[Namespace], None], summary: str
) -> ArgumentParser:
    """Add a subcommand that calls `handler`."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler, given=())
    parser.register("action", None, _Noted)
    parser.register("action", "store_true", partial(_Noted, nargs=0, default=False))
    return parser


def add_procedure(parser: ArgumentParser, usual: Setup) -> None:
    """Add the flags that `setup_from` reads, and `--alpha`. `usual` has the score and the rule."""
    add = parser.add_argument
    add("--alpha", type=float, default=0.1, help="the error rate (default 0.1)")
    add("--score", type=str.lower, choices=list(SCORES), default=usual.score, help=SCORE_HELP)
    add("--rule", type=str.lower, choices=[*RULES, ORACLE], default=usual.rule, help=RULE_HELP)
    add("--confidence", type=float, help="with verified labels: reach 1 - alpha this surely")
    add("--penalty", type=float, help="λ of raps (default 0.01) and saps (0.2)")
    add("--free-ranks", type=int, default=1, help="k_reg of raps")
    add("--keep-top", action="store_true", help="put the likeliest label in every set")
    add("--class-conditional", action="store_true", help=PER_CLASS_HELP)
    add("--temperature", help="none (the default), fitted, or a number to divide the logits by")
    add("--offsets", action="store_true", help="for long tails: fit a number to add to each logit")
    add("--seed", type=int, default=0, help="fixes the split and every random draw")


def setup_from(arguments: Namespace, **more: Any) -> Setup:
    """The setup that the flags of `add_procedure` describe, with `more` of its fields."""
    score = Score(arguments.score, arguments.penalty, arguments.free_ranks)
    for setting in SCORE_SETTINGS:
        takers = [name for name in SCORES if setting in score_kind(name).reads]
        if score.name not in takers:
            flag = f"--{setting.replace('_', '-')}"
            refuse_unused(arguments, [flag], f"it is for --score {' or '.join(takers)}")
    options = {name: getattr(arguments, name) for name in OPTION_NAMES}
    options |= {"score": score, "temperature": check_temperature(arguments.temperature)}
    return Setup(**options, **more)


def add_file(parser: ArgumentParser) -> None:
    """Add a file of outputs, and the flags that `outputs_from` reads."""
    add = parser.add_argument
    add("file", type=Path, help="a table (CSV, xlsx, Parquet), an .npz or a model's folder")
    add("--label-base", type=int, choices=[0, 1], help="the number of the first class")
    add = parser.add_argument_group("taking the candidates from people's votes").add_argument
    add("--annotations", type=Path, metavar="FILE", help="a table or a JSON file of votes")
    add("--min-votes", type=int, default=1, help="the votes that make a label a candidate")
    for flag, (name, settings) in VOTE_FLAGS.items():
        add(flag, dest=f"votes_{name}", **settings)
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
    votes = {name: getattr(arguments, f"votes_{name}") for name, _ in VOTE_FLAGS.values()}
    return read_outputs(
        arguments.file,
        arguments.label_base,
        annotations=arguments.annotations,
        min_votes=arguments.min_votes,
        votes=VoteOptions(**votes),
        verified=verified,
        columns=_columns_from(arguments),
        encoding=arguments.encoding,
        logits=arguments.logits,
    )


def files_in_use(arguments: Namespace) -> list[Path | None]:
    """The files that `outputs_from` reads, or that belong to the folder that it reads."""
    own = open_folder(arguments.file).files if arguments.file.is_dir() else [arguments.file]
    return [*own, arguments.annotations]


def refuse_overwriting(targets: Sequence[Path | None], sources: Sequence[Path | None]) -> None:
    """Refuse to write over a file that is read, or to write two things to one file."""
    taken = {path.resolve() for path in sources if path}
    for target in filter(None, targets):
        if target.resolve() in taken:
            raise InputError(f"This command already uses {target}. Write to another name.")
        taken.add(target.resolve())


def check_csv_name(path: Path) -> None:
    """Refuse a name that promises another format."""
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".npz", ".gz"):
        raise InputError(f"The table is written as CSV, so name it {path.with_suffix('.csv')}.")


def _opening(table: pd.DataFrame) -> str:
    """How an earlier table of this kind starts: with the same header."""
    return re.escape(to_csv(table[:0]).rstrip("\n")) + r"\r?\n"


def check_table_path(table: pd.DataFrame, path: Path) -> None:
    """Refuse now what `write_table` would."""
    check_csv_name(path)
    check_replaceable(path, _opening(table))


def write_table(table: pd.DataFrame, path: Path | None, filled_with: Sequence[str] = ()) -> None:
    """Write CSV to a file, or else print it. Only a table with the same header is replaced.

    `filled_with` has the class names that people will type into it, if it is a sheet.
    """
    if path is None:
        print(to_csv(table), end="")
        return
    check_csv_name(path)
    text = to_csv(table)
    content = for_excel(text, filled_with) if filled_with else text.encode()
    write_result(path, content, _opening(table))
