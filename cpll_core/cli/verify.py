"""`cpll verify`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from cpll_core.checks import check_alpha
from cpll_core.cli.command_line import add_command, refuse_unused
from cpll_core.cli.options import add_file, files_in_use, outputs_from
from cpll_core.cli.writing import check_csv_name, refuse_overwriting, write_table
from cpll_core.conformal.sampling import USUAL_LABELS, labels_needed
from cpll_core.errors import InputError
from cpll_core.models.folder import open_folder
from cpll_core.runs.outputs import CALIBRATION, TEST
from cpll_core.trials.splits import default_epsilon, draw_split
from cpll_core.trials.verification import (
    first_rows,
    rows_to_verify,
    sample_size_advice,
)

OUT_HELP = "default: print, or extend a model folder's own sheet"


def add_commands(commands: Any) -> None:
    """Add `verify` to argparse's subcommands."""
    parser = add_command(commands, "verify", _verify, "Write a sheet of random rows to label.")
    add_file(parser)
    size = parser.add_mutually_exclusive_group().add_argument
    size("--rows", type=int, default=USUAL_LABELS, help="calibration rows in all (default 100)")
    size("--precision", type=float, help="as many rows as bring coverage within this, like 0.03")
    add = parser.add_argument
    add("--test-rows", type=int, default=0, help="also this many test rows, to measure coverage")
    add("--alpha", type=float, default=0.1, help="the error rate that you will ask for")
    add("--seed", type=int, default=0, help="fixes the rows; use the same one to calibrate")
    add("--verified", type=Path, metavar="SHEET", help="a sheet to extend; default: that of --out")
    add("--out", "--output", "-o", type=Path, metavar="CSV", help=OUT_HELP)


def _extend_folders_sheet(arguments: Namespace, wanted: int) -> tuple[int, int, str]:
    """The sheet's length, the rows that can calibrate, and the next step."""
    from cpll_core.models.folder_sheet import extend_sheet, verify_order

    refuse_unused(arguments, ["--seed", "--verified"], "a folder has its own sheet and order")
    folder = open_folder(arguments.file)
    order = verify_order(folder)
    roles = np.asarray(outputs_from(arguments).roles)[order]
    parts = (order[roles == CALIBRATION], order[roles == TEST])
    rows = first_rows(*parts, wanted, arguments.test_rows)
    next_step = (
        f"Fill in {folder.sheet_path}, or click through it in `cpll-dashboard {arguments.file}`. "
        "The commands read it by themselves."
    )
    return extend_sheet(folder, rows, arguments.encoding), len(parts[0]), next_step


def _write_sheet(arguments: Namespace, wanted: int) -> tuple[int, int, str]:
    """The sheet's length, the rows that can calibrate, and the next step."""
    # Imported here so that training nodes can do without the file libraries.
    from cpll_core.models.sheet import make_sheet, read_sheet
    from cpll_core.models.sheet_file import write_sheet

    out = arguments.out
    refuse_overwriting([out], files_in_use(arguments))
    earlier = arguments.verified
    if out and out.is_file() and out.stat().st_size:
        earlier = earlier or out
        if not out.samefile(earlier):
            raise InputError(f"{out} exists, and is not the sheet to extend. Choose another name.")
    outputs = outputs_from(arguments)
    split = draw_split(outputs, arguments.seed, default_epsilon(outputs))
    rows = rows_to_verify(split, wanted, arguments.test_rows)
    extended = read_sheet(earlier, arguments.encoding) if earlier else None
    sheet = make_sheet(outputs, rows, extended)
    if out:
        check_csv_name(out)
        write_sheet(out, sheet, extended, outputs.class_names)
    else:
        write_table(sheet, None)
    seed = f" --seed {arguments.seed}" if arguments.seed else ""
    flags = f"--verified {out or 'SHEET'}{seed}"
    next_step = f"Then add this to `cpll evaluate` or `cpll predict`: {flags}"
    return len(sheet), len(split.calibration_rows), next_step


def _is_for_folders_sheet(arguments: Namespace) -> bool:
    if not arguments.file.is_dir():
        return False
    own = open_folder(arguments.file).sheet_path
    return (arguments.out or own).resolve() == own.resolve()


def _verify(arguments: Namespace) -> None:
    alpha = check_alpha(arguments.alpha)
    wanted = arguments.rows
    if arguments.precision is not None:
        wanted = labels_needed(arguments.precision, alpha)
    write = _extend_folders_sheet if _is_for_folders_sheet(arguments) else _write_sheet
    length, available, next_step = write(arguments, wanted)
    lines = [
        f"The sheet has {length:,} rows. Write each row's true label under 'label', from the "
        "top down and skipping none. It need not be one of the candidates.",
        *sample_size_advice(min(wanted, available), alpha),
        next_step,
    ]
    if wanted > available:
        lines.insert(0, f"Only {available:,} rows calibrate, not {wanted:,}.")
    print(*lines, sep="\n", file=sys.stderr)
