"""`cpll narrow`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from cpll_core.cli.options import (
    add_command,
    add_file,
    outputs_from,
    refuse_overwriting,
    write_table,
)
from cpll_core.errors import InputError
from cpll_core.readers.description import describe, file_warnings
from cpll_core.readers.model_folder import is_model_folder, open_folder
from cpll_core.trials.narrowed import (
    narrow_outputs,
    narrowed_summary,
    narrowed_table,
    narrowed_warnings,
)


def add_commands(commands: Any) -> None:
    """Add `narrow` to argparse's subcommands."""
    summary = "Narrow each row's own candidates, and list the most doubtful rows first."
    parser = add_command(commands, "narrow", _narrow, summary)
    add_file(parser)
    add = parser.add_argument
    add("--alpha", type=float, default=0.1, help="the error rate (default 0.1)")
    add("--verified", type=Path, metavar="SHEET", help="a filled sheet from `cpll verify`")
    add("--out", "--output", "-o", type=Path, metavar="CSV", help="default: print")


def _refuse_losing_labels(out: Path | None, encoding: str | None) -> None:
    """The table is meant to be written in, so an earlier one can hold somebody's work."""
    # Imported here so that training nodes can do without the file libraries.
    from cpll_core.readers.corrections import read_corrections

    try:
        filled = read_corrections(out, encoding) if out and out.is_file() else {}
    except InputError:  # some other file, which --out replaces as in any command
        return
    if filled:
        raise InputError(f"{out} has {len(filled):,} labels filled in. Write to another name.")


def _narrow(arguments: Namespace) -> None:
    is_folder = is_model_folder(arguments.file)
    own_files = open_folder(arguments.file).files if is_folder else [arguments.file]
    refuse_overwriting([arguments.out], [*own_files, arguments.annotations, arguments.verified])
    _refuse_losing_labels(arguments.out, arguments.encoding)
    outputs = outputs_from(arguments, arguments.verified)
    narrowed = narrow_outputs(outputs, arguments.alpha)
    write_table(narrowed_table(outputs, narrowed), arguments.out)
    lines = [*describe(outputs), *narrowed_summary(outputs, narrowed)]
    if is_folder:
        lines.append(
            "Look at the first rows again, and write their labels under 'correction'. "
            f"`cpll-train fit ... --corrections {arguments.out or 'TABLE'}` trains on them."
        )
    warnings = [*file_warnings(outputs), *narrowed_warnings(outputs, narrowed)]
    print(*lines, *(f"warning: {message}" for message in warnings), sep="\n", file=sys.stderr)
