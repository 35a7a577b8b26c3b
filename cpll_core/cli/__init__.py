"""`cpll`: data sets, tables of results, and calibration of your own outputs."""

import argparse
from collections.abc import Sequence

from cpll_core.cli import datasets, narrow, own_outputs, results, verify
from cpll_core.cli.command_line import run_command


def main(argv: Sequence[str] | None = None) -> int:
    """Run `cpll`, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="cpll", description="Prediction sets from candidate labels."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (own_outputs, verify, narrow, results, datasets):
        module.add_commands(commands)
    return run_command(parser, argv)
