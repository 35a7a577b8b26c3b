"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORES, Score
from cpll_core.experiments.evaluation import ORACLE, Setup


def add_command(
    commands: Any, name: str, handler: Callable[[Namespace], None], summary: str
) -> ArgumentParser:
    """Add a subcommand that calls `handler`."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    return parser


def add_procedure(parser: ArgumentParser) -> None:
    """Add the flags that `setup_from` reads, and `--alpha`."""
    add = parser.add_argument
    add("--alpha", type=float, default=0.1, help="the error rate (default 0.1)")
    add("--score", type=str.lower, choices=list(SCORES), default="aps")
    add("--rule", type=str.lower, choices=[*RULES, ORACLE], default="cp-pll")
    add("--penalty", type=float, help="λ of raps (default 0.01) and saps (0.2)")
    add("--free-ranks", type=int, default=1, help="k_reg of raps")
    add("--keep-top", action="store_true", help="put the likeliest label in every set")
    add("--class-conditional", action="store_true", help="one threshold per class")
    add("--seed", type=int, default=0, help="fixes the split and every random draw")


def setup_from(arguments: Namespace, **more: Any) -> Setup:
    """The setup that the flags of `add_procedure` describe, with `more` of its fields."""
    score = Score(arguments.score, arguments.penalty, arguments.free_ranks)
    return Setup(
        score,
        arguments.rule,
        arguments.keep_top,
        arguments.class_conditional,
        seed=arguments.seed,
        **more,
    )
