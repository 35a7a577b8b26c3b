"""`cpll evaluate` and `cpll predict`."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cpll_core.cli.command_line import add_command, refuse_unused
from cpll_core.cli.options import COLUMN_FLAGS, add_file, files_in_use, outputs_from
from cpll_core.cli.procedure_flags import add_procedure, setup_from
from cpll_core.cli.writing import check_table_path, refuse_overwriting, write_table
from cpll_core.conformal.predictor import load_predictor
from cpll_core.conformal.reliability import PROBABILITY_METRICS
from cpll_core.readers.outputs.description import describe, file_warnings
from cpll_core.trials.evaluation import ORACLE, Setup, Trial
from cpll_core.trials.predictions import named_predictor, rounding_warning, sets_table
from cpll_core.trials.report import evaluation_report, trial_warnings, unknown_coverage
from cpll_core.trials.splits import DEFAULT_EPSILON, default_epsilon

WITH_A_PREDICTOR = ("--predictor", "--out", "--label-base", "--logits", "--encoding", *COLUMN_FLAGS)


def add_commands(commands: Any) -> None:
    """Add this module's commands to argparse's subcommands."""
    evaluate = add_command(
        commands, "evaluate", _evaluate, "Calibrate on a file, and measure the sets."
    )
    predict = add_command(commands, "predict", _predict, "Write each row's prediction set as CSV.")
    for parser in (evaluate, predict):
        add = parser.add_argument
        add_file(parser)
        add_procedure(parser, Setup())
        add("--epsilon", type=float, help=f"draws candidates if there are none ({DEFAULT_EPSILON})")
        add("--verified", type=Path, metavar="SHEET", help="a filled sheet from `cpll verify`")
        add("--save", type=Path, metavar="JSON", help="save the predictor")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    predict.add_argument(
        "--predictor", type=Path, metavar="JSON", help="use a saved predictor as it is"
    )
    predict.add_argument("--out", type=Path, metavar="CSV", help="default: print")


def _warn(messages: Sequence[str | None]) -> None:
    for message in filter(None, messages):
        print(f"warning: {message}", file=sys.stderr)


def _inputs(arguments: Namespace) -> list[Path | None]:
    return [*files_in_use(arguments), arguments.verified]


def _calibrated(arguments: Namespace) -> Trial:
    outputs = outputs_from(arguments, arguments.verified)
    epsilon = arguments.epsilon
    if outputs.candidates is not None:
        refuse_unused(arguments, ["--epsilon"], "the rows have their own candidates")
    if epsilon is None:
        epsilon = default_epsilon(outputs)
    return Trial(outputs, setup_from(arguments, epsilon=epsilon))


def _threshold(report: dict[str, Any]) -> str:
    if isinstance(report["threshold"], list):
        return "one per class (--json lists them)"
    if report["threshold"] is None:
        return "infinite: every label is kept"
    return f"{report['threshold']:.6g} (tail mass 1 - Q = {report['tail_mass']:.6g})"


def _evaluate(arguments: Namespace) -> None:
    refuse_overwriting([arguments.save], _inputs(arguments))
    trial = _calibrated(arguments)
    report = evaluation_report(trial, arguments.alpha)
    if arguments.save:
        named_predictor(trial, arguments.alpha).save(arguments.save)
    if arguments.json:
        _warn(report["warnings"])
        print(json.dumps(report, indent=1))
        return
    if lead := unknown_coverage(trial, arguments.alpha):
        print(lead, end="\n\n", flush=True)
    _warn([message for message in report["warnings"] if message != lead])
    lines = {
        "procedure": "{score}, {rule}, alpha {alpha:g}, seed {seed}".format(**report),
        "why": trial.calibration.choice(arguments.alpha).explanation,
        "rows": "{calibration_rows:,} to calibrate, {test_rows:,} to test".format(**report),
        "candidates": _candidates_line(trial),
        "threshold": _threshold(report),
    }
    if report["temperature"]:
        lines["temperature"] = f"{report['temperature']:.4g}"
    if expected := report["expected_coverage"]:
        lines["verified"] = (
            f"{report['verified_rows']:,} calibration rows: expect a true coverage of "
            f"{expected[0]:.3f} to {expected[1]:.3f} in about 95% of draws"
        )
    lines |= _measured_lines(report)
    lines["promise"] = report["promise"]
    shown = [f"{name:11} {text}" for name, text in lines.items() if text]
    print(*describe(trial.outputs), "", *shown, sep="\n")


def _candidates_line(trial: Trial) -> str:
    if trial.split.epsilon is None:
        return "from the file"
    drawn = f"drawn at epsilon {trial.split.epsilon:g}"
    return f"{drawn}, but they do not act on the sets" if trial.epsilon is None else drawn


def _interval_text(audit: dict[str, Any]) -> str:
    return "{estimate:.4f}, 95% interval {low:.4f} to {high:.4f}".format(**audit)


def _audit_line(report: dict[str, Any]) -> str:
    audit = report["audit"]
    if report["verified_audit"]:
        return f"{_interval_text(report['verified_audit'])}, with those labels, for any candidates"
    if not audit["uniform_flips_plausible"]:
        return "no estimate: uniform flips are NOT plausible"
    if audit["estimate"] is None:
        return "no estimate: every label is always a candidate"
    if not audit["can_be_known"]:
        return f"no estimate: in {audit['hidden']:.0%} of the rows every label is a candidate"
    return f"{_interval_text(audit)}, if the truth is always a candidate; flips look uniform"


def _measured_lines(report: dict[str, Any]) -> dict[str, str]:
    if report["audit"] is None:
        return {"coverage": "unknown: no test row has a label or candidates"}
    coverage = "unknown"
    if report["coverage"] is not None:
        labels = f"the true labels of {report['labelled_test_rows']:,} rows"
        audit = "the audit"
        if not report["verified_audit"]:
            audit += ", if the truth is always a candidate"
        source = labels if report["coverage_source"] == "labels" else audit
        coverage = f"{report['coverage']:.4f} (from {source})"
    lines = {"coverage": coverage}
    for metric in ("mean_size", "empty_rate", "fair_size", *PROBABILITY_METRICS):
        if metric in report:
            lines[metric] = f"{report[metric]:.4f}"
    return lines | {"audit": _audit_line(report)}


def _predict(arguments: Namespace) -> None:
    refuse_overwriting([arguments.save, arguments.out], [*_inputs(arguments), arguments.predictor])
    if arguments.predictor:
        calibrating = [flag for flag in arguments.typed_flags if flag not in WITH_A_PREDICTOR]
        refuse_unused(arguments, calibrating, "a saved predictor is calibrated already")
        predictor = load_predictor(arguments.predictor)
        outputs = outputs_from(arguments)
        table = sets_table(predictor, outputs)
        _warn([*file_warnings(outputs), rounding_warning(predictor, outputs)])
        source = "the saved"
    else:
        trial = _calibrated(arguments)
        outputs = trial.outputs
        if trial.epsilon is None:
            refuse_unused(arguments, ["--epsilon"], "the true labels calibrate, and no candidates")
        if not trial.setup.sees_labels(outputs) and trial.setup.rule != ORACLE:
            refuse_unused(arguments, ["--verified"], f"the rule {trial.setup.rule} sees no label")
        _warn(trial_warnings(trial, arguments.alpha))
        predictor = named_predictor(trial, arguments.alpha)
        table = sets_table(predictor, outputs, trial)
        source = "a new"
    print(*describe(outputs), sep="\n", file=sys.stderr)
    if not arguments.predictor and trial.epsilon is not None:
        drawn = f"It has no candidates, so they are drawn at epsilon {trial.epsilon:g}."
        print(drawn, file=sys.stderr)
    procedure = f"{predictor.score.name}, {predictor.rule}, alpha {predictor.alpha:g}"
    print(f"Using {source} predictor: {procedure}.", file=sys.stderr)
    if predictor.explanation:
        print(predictor.explanation, file=sys.stderr)
    if not arguments.predictor:
        print(f"Promise: {trial.calibration.promise_at(arguments.alpha)}", file=sys.stderr)
    if arguments.out:  # so that a refusal leaves neither file written
        check_table_path(table, arguments.out)
    if arguments.save:
        predictor.save(arguments.save)
    write_table(table, arguments.out)
