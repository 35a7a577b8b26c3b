"""`cpll verify`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cpll_core.checks import check_alpha
from cpll_core.cli.command_line import add_command, refuse_unused
from cpll_core.cli.options import add_file, files_in_use, outputs_from
from cpll_core.cli.writing import check_csv_name, refuse_overwriting
from cpll_core.conformal.sampling import USUAL_LABELS, labels_needed
from cpll_core.errors import InputError
from cpll_core.models.folder import ModelFolder, open_folder
from cpll_core.models.folder_sheet import extend_sheet, verify_order
from cpll_core.models.sheet import Sheet, read_sheet
from cpll_core.runs.outputs import CALIBRATION, TEST
from cpll_core.trials.splits import Split, default_epsilon, draw_split
from cpll_core.trials.verification import first_rows, rows_to_verify, sample_size_advice

OUT_HELP = "default: print, or extend a model folder's own sheet"


class Written(NamedTuple):
    """What the command reports about a sheet."""

    rows: int
    calibration_rows: int  # that the outputs have in all
    next_step: str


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
    add("--out", type=Path, metavar="CSV", help=OUT_HELP)


def _extend_folders_sheet(arguments: Namespace, folder: ModelFolder, wanted: int) -> Written:
    refuse_unused(arguments, ["--seed", "--verified"], "a folder has its own sheet and order")
    order = verify_order(folder, arguments.encoding)
    roles = np.asarray(outputs_from(arguments).roles)[order]
    calibration_rows = order[roles == CALIBRATION]
    rows = first_rows(calibration_rows, order[roles == TEST], wanted, arguments.test_rows)
    next_step = (
        f"Fill in {folder.sheet_path}, or click through it in `cpll-dashboard {arguments.file}`. "
        "Every command that is given the folder reads that sheet."
    )
    return Written(extend_sheet(folder, rows, arguments.encoding), len(calibration_rows), next_step)


def _came_from_verify(sheet: Sheet, split: Split) -> bool:
    """A sheet without fingerprints is known by its rows: the first ones in the random order."""
    if sheet.has_fingerprints:
        return True
    listed = set(sheet.rows)
    counts = [len(listed.intersection(rows)) for rows in (split.calibration_rows, split.test_rows)]
    first = {*split.calibration_rows[: counts[0]], *split.test_rows[: counts[1]]}
    return listed == first and 0 < len(listed) < len(sheet.ids)


def _write_sheet(arguments: Namespace, folder: ModelFolder | None, wanted: int) -> Written:
    out = arguments.out
    refuse_overwriting([out], files_in_use(arguments))
    if out:
        check_csv_name(out)
    is_in_place = bool(out and out.is_file() and out.stat().st_size)
    earlier = arguments.verified or (out if is_in_place else None)
    if is_in_place and not out.samefile(earlier):
        raise InputError(f"{out} exists, and is not the sheet to extend. Choose another name.")
    outputs = outputs_from(arguments)
    split = draw_split(outputs, arguments.seed, default_epsilon(outputs))
    table = read_sheet(earlier, arguments.encoding) if earlier else None
    sheet = Sheet(outputs, table, digests=folder.digests if folder else None)
    if is_in_place and not _came_from_verify(sheet, split):
        raise InputError(
            f"{out} exists, and is not a sheet that `cpll verify` wrote for these outputs, so it "
            f"stays as it is. Choose another name. If its rows are a random sample, add --verified "
            f"{out} to copy them into the new sheet."
        )
    edited = sheet.edited(rows_to_verify(split, wanted, arguments.test_rows))
    if out:
        edited.write(out)
    else:
        print(edited.text, end="")
    seed = f" --seed {arguments.seed}" if arguments.seed else ""
    flags = f"--verified {out or 'SHEET'}{seed}"
    next_step = f"Then add this to `cpll evaluate` or `cpll predict`: {flags}"
    return Written(edited.rows, len(split.calibration_rows), next_step)


def _verify(arguments: Namespace) -> None:
    alpha = check_alpha(arguments.alpha)
    wanted = arguments.rows
    if arguments.precision is not None:
        wanted = labels_needed(arguments.precision, alpha)
    folder = open_folder(arguments.file) if arguments.file.is_dir() else None
    if folder and (arguments.out or folder.sheet_path).resolve() == folder.sheet_path.resolve():
        written = _extend_folders_sheet(arguments, folder, wanted)
    else:
        written = _write_sheet(arguments, folder, wanted)
    lines = [
        f"The sheet has {written.rows:,} rows. Write each row's true label under 'label', from the "
        "top down and skipping none. It need not be one of the candidates, and “can't tell” and "
        "“none of these” are answers too.",
        *sample_size_advice(min(wanted, written.calibration_rows), alpha),
        written.next_step,
    ]
    if wanted > written.calibration_rows:
        lines.insert(0, f"Only {written.calibration_rows:,} rows calibrate, not {wanted:,}.")
    print(*lines, sep="\n", file=sys.stderr)
