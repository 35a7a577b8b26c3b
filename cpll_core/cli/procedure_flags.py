"""The flags that choose a score, a rule and the other calibration options."""

from argparse import ArgumentParser, Namespace
from typing import Any

from cpll_core.cli.command_line import refuse_unused
from cpll_core.conformal.options import OPTION_NAMES
from cpll_core.conformal.rules import RULES
from cpll_core.conformal.scores import SCORE_SETTINGS, SCORES, Score, score_kind
from cpll_core.conformal.temperature import check_temperature
from cpll_core.trials.evaluation import ORACLE, Setup

RULE_HELP = (
    "default: %(default)s. auto takes the best rule whose assumptions it can check, and cp-pll is "
    "the paper's"
)
SCORE_HELP = "default: %(default)s. aps is the paper's"
PER_CLASS_HELP = "one threshold per class, and 1 - alpha for each; needs verified labels"


def add_procedure(parser: ArgumentParser, usual: Setup) -> None:
    """Add `--alpha` and the flags of `setup_from`. `usual` gives the default score and rule."""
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
