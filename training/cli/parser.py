"""`cpll-train`. Torch is imported only once a command runs, so that help works without it."""

import argparse
import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path

from cpll_core.cli.command_line import run_command
from cpll_core.data.candidates import BUILT_IN_KINDS, USUAL_KIND
from cpll_core.data.grid import BASELINE_TITLES, CEILING, METHOD_TITLES
from cpll_core.errors import InputError
from cpll_core.runs.profiles import PROFILES, USUAL_PROFILE
from training.cli import fit_flags as fit_cli

CANDIDATES_HELP = " ".join(
    [f"Default: {USUAL_KIND}."]
    + [f"{name}: {kind.description}" for name, kind in BUILT_IN_KINDS.items()]
)
METHOD_HELP = (
    f"default: {' '.join(METHOD_TITLES)}. Also {', '.join(BASELINE_TITLES)} and {CEILING} "
    "(together: baselines), all, or your own as file.py:Class or module:Class"
)
TRAINING_PACKAGES = {
    "torch": "torch>=2.11",
    "torchvision": "torchvision>=0.26",
    "timm": "timm>=1.0",
    "filelock": "filelock>=3.12",
}
RAMP_HELP = "the share of the epochs over which SoLar and CWE harden their labels"


def _command(name: str, module: str) -> Callable[[argparse.Namespace], int]:
    def handler(arguments: argparse.Namespace) -> int:
        missing = [each for each in TRAINING_PACKAGES if not importlib.util.find_spec(each)]
        if set(missing) - {"timm"}:  # a node with cached features does without timm
            wanted = " ".join(f'"{TRAINING_PACKAGES[each]}"' for each in missing)
            raise InputError(f"Training needs more packages. Run: pip install {wanted}")
        return getattr(importlib.import_module(module), name)(arguments)

    return handler


def _common() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument
    add("--method", "--methods", nargs="+", default=[], help=METHOD_HELP)
    add(
        "--device",
        nargs="+",
        default=["auto"],
        help="auto, cpu, mps (Apple's GPU), cuda (every GPU), or cuda:0 cuda:1",
    )
    return parser


def _settings() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, parents=[_common()])
    add = parser.add_argument
    add("--profile", type=str.lower, choices=list(PROFILES), help=f"default: {USUAL_PROFILE}")
    add(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="any setting, a method's own too: hidden=512 widths=8,16,32 beta=1",
    )
    return parser


def _add_data_flags(add: Callable[..., object]) -> None:
    add("--dataset", help="cifar10, cifar100 or fashion-mnist; with --data, a name for your data")
    add("--epsilon", type=float, help="the chance that a false label is a candidate")
    add("--rho", type=float, help="largest class over smallest (default 1)")
    add(
        "--data", type=Path, metavar="FILE", help="a .mat file, or a table of images and candidates"
    )
    add("--variables", nargs="+", metavar="PART=NAME", help="of a .mat file: data=X")
    add("--images", type=Path, metavar="FOLDER", help="default: the table's folder")
    add("--encoding", help="of a table that is not Unicode (default: cp1252)")


def _training() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, parents=[_settings()])
    add = parser.add_argument
    add("--candidates", type=str.lower, choices=list(BUILT_IN_KINDS), help=CANDIDATES_HELP)
    add("--seed", "--seeds", nargs="+", type=int, default=[0])
    add("--epochs", type=int)
    add("--learning-rate", type=float)
    add("--weight-decay", type=float)
    add("--ramp", type=float, dest="ramp_share", metavar="SHARE", help=RAMP_HELP)
    add("--batch-size", type=int)
    add("--dropout", type=float, help="of the MLP's input")
    add("--mixup", action="store_true", default=None, help="RECORDS' optional mixup")
    add("--subset", type=int, metavar="N", help="train on N images only, as a smoke test")
    add("--out", type=Path, metavar="FOLDER", help="default: CPLL_RUNS, or your per-user folder")
    add("--dry-run", action="store_true", help="list the runs, and train none")
    add("--workers", type=int, help="runs at once; default: one per GPU, or per core up to 4")
    add("--compile", action=argparse.BooleanOptionalAction, help="default: paper profile on CUDA")
    add("--checkpoint-seconds", type=float, default=60, metavar="S")
    slurm = parser.add_argument_group("Slurm").add_argument
    slurm("--slurm", action="store_true", default=None, help="one array task per run; it waits")
    slurm("--partition")
    slurm("--account")
    slurm("--minutes", type=int, help="time limit, after which a run is requeued (default 240)")
    slurm("--cpus", type=int, help="default: 4")
    slurm("--memory-gb", type=int, help="default: 16")
    return parser


def build_parser() -> argparse.ArgumentParser:
    """All commands and their flags."""
    parser = argparse.ArgumentParser(prog="cpll-train", description="Train PLL models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str,
        summary: str,
        parent: argparse.ArgumentParser,
        module: str = "training.cli.commands",
    ) -> Callable[..., object]:
        sub = commands.add_parser(name, help=summary, description=summary, parents=[parent])
        sub.set_defaults(handler=_command(name, module))
        return sub.add_argument

    add = command(
        "run", "Train on one cell of a built-in data set, or on your own data.", _training()
    )
    _add_data_flags(add)

    add = command("grid", "Train a profile's missing runs. Filters narrow its grid.", _training())
    add("--dataset", "--datasets", nargs="+", default=[])
    add("--epsilon", nargs="+", type=float, default=[])
    add("--rho", nargs="+", type=float, default=[])

    summary = "Try every mix of some settings on held-out training rows."
    add = command("tune", summary, _settings(), "training.cli.tune")
    _add_data_flags(add)
    add("--seed", type=int, default=0, help="of the split and the candidates, as for run")
    add(
        "--by",
        type=str.lower,
        choices=["top-1", "covering-rate", "approximated-accuracy"],
        help="default: top-1, or with --data approximated-accuracy, which needs no true label",
    )
    add("--learning-rate", nargs="+", type=float, help="with no list at all, three rates are tried")
    add("--epochs", nargs="+", type=int)
    add("--weight-decay", nargs="+", type=float)
    add("--batch-size", nargs="+", type=int)
    add("--dropout", nargs="+", type=float)
    add("--ramp", nargs="+", type=float, dest="ramp_share", metavar="SHARE", help=RAMP_HELP)

    add = command("check", "Test whether this machine trains rightly, and how fast.", _common())
    add("--compile", action=argparse.BooleanOptionalAction, help="default: where it works")
    add("--report", type=Path, metavar="JSON", help="write the report here, and do not print it")
    fit_cli.add_commands(commands, _command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run `cpll-train`, and return its exit status."""
    return run_command(build_parser(), argv)
