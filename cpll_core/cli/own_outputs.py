"""`cpll evaluate` and `cpll predict`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from cpll_core.cli.options import add_command, add_procedure, setup_from
from cpll_core.conformal.predictor import load_predictor
from cpll_core.errors import InputError
from cpll_core.experiments.evaluation import Trial
from cpll_core.experiments.predictions import named_predictor, sets_table
from cpll_core.experiments.report import evaluation_report, trial_warnings
from cpll_core.experiments.splits import DEFAULT_EPSILON, default_epsilon
from cpll_core.files.export import to_csv
from cpll_core.files.storage import atomic_write
from cpll_core.readers import read_outputs
from cpll_core.readers.description import describe


def add_commands(commands: Any) -> None:
    """Add this module's commands to argparse's subcommands."""
    evaluate = add_command(
        commands, "evaluate", _evaluate, "Calibrate on a file, and measure the sets."
    )
    predict = add_command(commands, "predict", _predict, "Write each row's prediction set as CSV.")
    for parser in (evaluate, predict):
        add = parser.add_argument
        add("file", type=Path, help="a table (CSV, TSV, xlsx, Parquet) or an .npz")
        add_procedure(parser)
        add("--epsilon", type=float, help=f"draws candidates if there are none ({DEFAULT_EPSILON})")
        add("--label-base", type=int, choices=[0, 1], help="the number of the first class")
        add("--save", type=Path, metavar="JSON", help="save the predictor")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    predict.add_argument(
        "--predictor", type=Path, metavar="JSON", help="use a saved predictor as it is"
    )
    predict.add_argument("--out", "--output", "-o", type=Path, metavar="CSV", help="default: print")


def _warn(messages: list[str]) -> None:
    for message in messages:
        print(f"warning: {message}", file=sys.stderr)


def _refuse_overwriting_input(arguments: Namespace) -> None:
    for target in (arguments.save, getattr(arguments, "out", None)):
        if target and target.resolve() == arguments.file.resolve():
            raise InputError(f"{target} is the input file. Choose another name to write to.")


def _calibrated(arguments: Namespace) -> Trial:
    outputs = read_outputs(arguments.file, arguments.label_base)
    epsilon = arguments.epsilon
    if outputs.candidates is not None and epsilon is not None:
        _warn(["--epsilon is unused, because the file has candidates."])
    if epsilon is None:
        epsilon = default_epsilon(outputs)
    trial = Trial(outputs, setup_from(arguments, epsilon=epsilon))
    if arguments.save:
        named_predictor(trial, arguments.alpha).save(arguments.save)
    return trial


def _threshold(report: dict[str, Any]) -> str:
    if isinstance(report["threshold"], list):
        return "one per class (--json lists them)"
    if report["threshold"] is None:
        return "infinite: every label is kept"
    return f"{report['threshold']:.6g} (tail mass 1 - Q = {report['tail_mass']:.6g})"


def _evaluate(arguments: Namespace) -> None:
    _refuse_overwriting_input(arguments)
    trial = _calibrated(arguments)
    report = evaluation_report(trial, arguments.alpha)
    _warn(report["warnings"])
    if arguments.json:
        print(json.dumps(report, indent=1))
        return
    drawn = (
        "from the file" if report["epsilon"] is None else f"drawn at epsilon {report['epsilon']:g}"
    )
    lines = {
        "procedure": "{score}, {rule}, alpha {alpha:g}, seed {seed}".format(**report),
        "rows": "{calibration_rows:,} to calibrate, {test_rows:,} to test".format(**report),
        "candidates": drawn,
        "threshold": _threshold(report),
        **_measured_lines(report),
    }
    print(*describe(trial.outputs), "", *(f"{k:11} {v}" for k, v in lines.items()), sep="\n")


def _measured_lines(report: dict[str, Any]) -> dict[str, str]:
    if (audit := report["audit"]) is None:
        return {"coverage": "unknown: no test row has a label or candidates"}
    source = "true labels" if report["coverage_source"] == "labels" else "the audit"
    flips = (
        "plausible" if audit["uniform_flips_plausible"] else "NOT plausible, so do not rely on it"
    )
    interval = "no estimate: every label is always a candidate"
    if audit["estimate"] is not None:
        interval = "{estimate:.4f}, 95% interval {low:.4f} to {high:.4f}".format(**audit)
    return {
        "coverage": "unknown"
        if report["coverage"] is None
        else f"{report['coverage']:.4f} (from {source})",
        "mean_size": f"{report['mean_size']:.4f}",
        "empty_rate": f"{report['empty_rate']:.4f}",
        "audit": f"{interval}; uniform flips are {flips}",
    }


def _predict(arguments: Namespace) -> None:
    _refuse_overwriting_input(arguments)
    if arguments.predictor:
        predictor = load_predictor(arguments.predictor)
        table = sets_table(predictor, read_outputs(arguments.file, arguments.label_base))
        print(
            f"Using the saved {predictor.score.name}, {predictor.rule}, alpha {predictor.alpha:g}.",
            file=sys.stderr,
        )
    else:
        trial = _calibrated(arguments)
        _warn(trial_warnings(trial, arguments.alpha))
        table = sets_table(named_predictor(trial, arguments.alpha), trial.outputs, trial)
    if arguments.out:
        with atomic_write(arguments.out) as file:
            file.write(to_csv(table).encode())
    else:
        print(to_csv(table), end="")
