"""`cpll verify`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from cpll_core.checks import check_alpha
from cpll_core.cli.options import (
    add_command,
    add_file,
    outputs_from,
    refuse_overwriting,
    write_table,
)
from cpll_core.conformal.sampling import labels_needed
from cpll_core.errors import InputError
from cpll_core.trials.splits import default_epsilon, draw_split
from cpll_core.trials.verification import USUAL_LABELS, rows_to_verify, sample_size_advice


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
    add("--out", "--output", "-o", type=Path, metavar="CSV", help="default: print")


def _verify(arguments: Namespace) -> None:
    # Imported here so that training nodes can do without the file libraries.
    from cpll_core.readers.sheet import make_sheet, read_sheet

    out = arguments.out
    refuse_overwriting([out], [arguments.file, arguments.annotations])
    earlier = arguments.verified
    if out and out.is_file():
        earlier = earlier or out
        if not out.samefile(earlier):
            raise InputError(f"{out} exists, and is not the sheet to extend. Choose another name.")
    alpha = check_alpha(arguments.alpha)
    wanted = arguments.rows
    if arguments.precision is not None:
        wanted = labels_needed(arguments.precision, alpha)
    outputs = outputs_from(arguments)
    split = draw_split(outputs, arguments.seed, default_epsilon(outputs))
    rows = rows_to_verify(split, wanted, arguments.test_rows)
    sheet = make_sheet(outputs, rows, read_sheet(earlier, arguments.encoding) if earlier else None)
    write_table(sheet, out)

    available = len(split.calibration_rows)
    seed = f" --seed {arguments.seed}" if arguments.seed else ""
    lines = [
        f"The sheet has {len(sheet):,} rows. Write each row's true label under 'label', from the "
        "top down and skipping none. It need not be one of the candidates.",
        *sample_size_advice(min(wanted, available), alpha),
        f"Then add this to `cpll evaluate` or `cpll predict`: --verified {out or 'SHEET'}{seed}",
    ]
    if wanted > available:
        lines.insert(0, f"Only {available:,} rows calibrate, not {wanted:,}.")
    print(*lines, sep="\n", file=sys.stderr)
