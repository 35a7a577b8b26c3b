"""`cpll narrow`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from cpll_core.cli.command_line import add_command
from cpll_core.cli.options import add_file, files_in_use, outputs_from
from cpll_core.cli.writing import refuse_overwriting, write_table
from cpll_core.models.folder import is_model_folder
from cpll_core.readers.outputs.description import describe, file_warnings
from cpll_core.trials.narrowed import narrow_outputs, narrowed_summary, narrowed_table


def add_commands(commands: Any) -> None:
    """Add `narrow` to argparse's subcommands."""
    summary = "Narrow each row's own candidates, and list the most doubtful rows first."
    parser = add_command(commands, "narrow", _narrow, summary)
    add_file(parser)
    add = parser.add_argument
    add("--alpha", type=float, default=0.1, help="the error rate (default 0.1)")
    add("--verified", type=Path, metavar="SHEET", help="a filled sheet from `cpll verify`")
    add("--out", type=Path, metavar="CSV", help="default: print")


def _narrow(arguments: Namespace) -> None:
    refuse_overwriting([arguments.out], [*files_in_use(arguments), arguments.verified])
    outputs = outputs_from(arguments, arguments.verified)
    narrowed = narrow_outputs(outputs, arguments.alpha)
    write_table(narrowed_table(outputs, narrowed), arguments.out, outputs.class_names)
    lines = [*describe(outputs), *narrowed_summary(outputs, narrowed)]
    if is_model_folder(arguments.file):
        lines.append(
            "Look at the first rows again, and write their labels under 'correction'. "
            f"`cpll-train fit ... --corrections {arguments.out or 'TABLE'}` trains on them."
        )
    warnings = [f"warning: {message}" for message in file_warnings(outputs)]
    print(*lines, *warnings, sep="\n", file=sys.stderr)
