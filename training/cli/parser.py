"""`cpll-train`. Torch is imported only once a command runs, so that help works without it."""

import argparse
import importlib.util
from collections.abc import Callable, Sequence
from pathlib import Path

from cpll_core.cli.command_line import add_command, run_command
from cpll_core.data.candidates import BUILT_IN_KINDS, USUAL_KIND
from cpll_core.data.grid import BASELINE_TITLES, CEILING, METHOD_TITLES
from cpll_core.errors import InputError
from cpll_core.runs.profiles import KNOWN_PROFILES, USUAL_PROFILE
from training.cli import fit_flags

CANDIDATES_HELP = " ".join(
    [f"Default: {USUAL_KIND}."]
    + [f"{name}: {kind.description}" for name, kind in BUILT_IN_KINDS.items()]
)
METHOD_HELP = (
    f"default: {' '.join(METHOD_TITLES)}. Also {', '.join(BASELINE_TITLES)} and {CEILING} "
    "(together: baselines), all, or your own as file.py:Class or module:Class"
)
COMMANDS = "training.cli.commands"
TRAINING_PACKAGES = {
    "torch": "torch>=2.11",
    "torchvision": "torchvision>=0.26",
    "timm": "timm>=1.0",
    "filelock": "filelock>=3.12",
}


def _lazy_handler(name: str, module: str) -> Callable[[argparse.Namespace], int]:
    def handler(arguments: argparse.Namespace) -> int:
        missing = [each for each in TRAINING_PACKAGES if not importlib.util.find_spec(each)]
        if set(missing) - {"timm"}:  # timm is not needed once the features are cached
            wanted = " ".join(f'"{TRAINING_PACKAGES[each]}"' for each in missing)
            raise InputError(f"Training needs more packages. Run: pip install {wanted}")
        return getattr(importlib.import_module(module), name)(arguments)

    return handler


def _method_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument
    add("--method", nargs="+", default=[], help=METHOD_HELP)
    add(
        "--device",
        nargs="+",
        default=["auto"],
        help="auto, cpu, mps (Apple's GPU), cuda (every GPU), or cuda:0 cuda:1",
    )
    return parser


def _setting_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, parents=[_method_flags()])
    add = parser.add_argument
    add("--profile", type=str.lower, choices=list(KNOWN_PROFILES), help=f"default: {USUAL_PROFILE}")
    fit_flags.add_set_flag(
        parser,
        "any setting, such as relu=true. Several values, as in hidden=64,256, are all trained",
    )
    return parser


def _add_data_flags(add: Callable[..., object]) -> None:
    add("--dataset", help="cifar10, cifar100 or fashion-mnist; with --data, a name for your data")
    add(
        "--epsilon",
        type=float,
        help="the chance that a false label is a candidate; with --data, it draws the candidates",
    )
    add("--rho", type=float, help="largest class over smallest (default 1)")
    add(
        "--data",
        type=Path,
        metavar="FILE",
        help="a table, .npz or .mat file of features and candidates, or a table of pictures",
    )
    add("--train-share", type=float, metavar="SHARE", help="of the rows of --data (default 0.5)")
    add("--variables", nargs="+", metavar="PART=NAME", help="of a .mat file: data=X")
    add("--images", type=Path, metavar="FOLDER", help="default: the table's folder")
    add("--encoding", help="of a table that is not Unicode (default: cp1252)")


def _training_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, parents=[_setting_flags()])
    add = parser.add_argument
    add("--candidates", type=str.lower, choices=list(BUILT_IN_KINDS), help=CANDIDATES_HELP)
    add("--seeds", nargs="+", type=int, default=[0], help="train one run for each (default 0)")
    add(
        "--epochs",
        dest="set",
        action="append",
        type="epochs={}".format,
        metavar="N",
        help="short for --set epochs=N",
    )
    add("--name", help="for runs with these settings: tables then show PRODEN (NAME)")
    add("--subset", type=int, metavar="N", help="train on N images only, as a smoke test")
    add("--out", type=Path, metavar="FOLDER", help="default: CPLL_RUNS, or your per-user folder")
    add("--dry-run", action="store_true", help="list the runs, and train none")
    add("--workers", type=int, help="runs at once; default: one per GPU, or per core up to 4")
    add("--compile", action=argparse.BooleanOptionalAction, help="default: paper profile on CUDA")
    add("--checkpoint-seconds", type=float, default=60, metavar="S", help="default: 60")
    slurm = parser.add_argument_group("Slurm").add_argument
    slurm("--slurm", action="store_true", help="one array task per run; it waits")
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
        name: str, summary: str, parent: argparse.ArgumentParser, module: str = COMMANDS
    ) -> Callable[..., object]:
        handler = _lazy_handler(name, module)
        return add_command(commands, name, handler, summary, parents=[parent]).add_argument

    add = command(
        "run", "Train on one cell of a built-in data set, or on your own data.", _training_flags()
    )
    _add_data_flags(add)

    add = command(
        "grid", "Train a profile's missing runs. Filters narrow its grid.", _training_flags()
    )
    add("--dataset", nargs="+", default=[])
    add("--epsilon", nargs="+", type=float, default=[])
    add("--rho", nargs="+", type=float, default=[])

    summary = "Try every combination of the values in --set, on held-out training rows."
    add = command("tune", summary, _setting_flags(), "training.cli.tune")
    _add_data_flags(add)
    add("--seed", type=int, default=0, help="of the split and the candidates, as for run")
    add(
        "--by",
        type=str.lower,
        choices=["top-1", "covering-rate", "approximated-accuracy"],
        help="default: top-1, or with --data approximated-accuracy, which needs no true label",
    )

    add = command(
        "check", "Test whether this machine trains correctly, and how fast.", _method_flags()
    )
    add("--compile", action=argparse.BooleanOptionalAction, help="default: where it works")
    add("--report", type=Path, metavar="JSON", help="write the report here, and do not print it")
    fit_flags.add_commands(commands, _lazy_handler)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run `cpll-train`, and return its exit status."""
    return run_command(build_parser(), argv)
