"""The flags of `cpll-train fit`, `predict` and `example`. Reading them needs no torch."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cpll_core.cli.command_line import add_command
from cpll_core.cli.options import add_vote_flags
from training.cli.example_folder import write_example
from training.recipe import USUAL_BACKBONE, USUAL_METHOD

COMMANDS = "training.cli.fit_commands"


def add_set_flag(parser: ArgumentParser, help_text: str) -> None:
    """Add `--set`, which takes several NAME=VALUE pairs and may be repeated."""
    parser.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help=help_text
    )


def _add_reading_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--images", type=Path, metavar="FOLDER", help="the pictures' folder (default: the table's)")
    add("--variables", nargs="+", default=[], metavar="PART=NAME", help="in .npz or .mat: data=X")
    add("--encoding", help="the encoding of a table that is not Unicode (default: cp1252)")
    add("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N")


def _add_fit_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="pictures or features with candidates, or votes on pictures")
    add("--out", type=Path, required=True, metavar="FOLDER", help="where to keep the model")
    add("--method", default=USUAL_METHOD, help=f"a name or file.py:Class (default {USUAL_METHOD})")
    add(
        "--backbone",
        help=f"default: the folder's, or {USUAL_BACKBONE}. dinov2-s-112 and resnet18 are faster",
    )
    add("--corrections", type=Path, metavar="TABLE", help="true labels to train on, by id")
    add(
        "--labels-are-random",
        action="store_true",
        help="the data's true labels are of a random sample: calibrate on them, and do not train",
    )
    add_set_flag(parser, "change settings")
    add("--seed", type=int, default=0, help="fixes the folds and the training")
    _add_reading_flags(parser)
    add_vote_flags(parser)


def _add_predict_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="the folder that fit wrote")
    add("new", type=Path, nargs="+", help="folders, pictures or tables of them; or features")
    add("--alpha", type=float, default=0.1, help="the error rate (default 0.1)")
    add("--verified", type=Path, metavar="SHEET", help="a sheet to use beside the folder's own")
    add("--no-keep-top", action="store_true", help="do not force the best label into each set")
    add("--out", type=Path, metavar="CSV", help="where to write the sets (default: print them)")
    _add_reading_flags(parser)


def add_commands(commands: Any, lazy: Callable[[str, str], Callable[[Namespace], Any]]) -> None:
    """Add the three commands. `lazy(name, module)` is a handler that imports its module late."""
    summary = "Fit a model to your own ambiguously labelled pictures or features."
    _add_fit_flags(add_command(commands, "fit", lazy("fit", COMMANDS), summary))
    summary = "Give new pictures or rows their prediction sets, from a folder that fit wrote."
    _add_predict_flags(add_command(commands, "predict", lazy("predict", COMMANDS), summary))
    summary = "Make a folder of Fashion-MNIST pictures with candidates, to try fit on."
    add = add_command(commands, "example", write_example, summary).add_argument
    add("folder", type=Path, help="a new or empty folder")
    add("--pictures", type=int, default=600, help="how many to fit on (default 600)")
