"""What the commands share: one clear line for bad input, and plain warnings."""

import argparse
import io
import logging
import sys
import warnings
from collections.abc import Sequence

from cpll_core.errors import InputError

INTERRUPTED = 130


def start_logging() -> None:
    """Show training's progress, and only the warnings of other packages."""
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("training").setLevel(logging.INFO)


def version_line() -> str:
    """What `--version` prints."""
    return f"CP-PLL Explorer {sys.modules['cpll_core'].__version__}"


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parse, call the chosen `handler`, and return the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it cannot write α
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    parser.add_argument("--version", action="version", version=version_line())
    arguments = parser.parse_args(argv)
    start_logging()
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(
            f"warning: {message}", file=sys.stderr
        )
        try:
            return arguments.handler(arguments) or 0
        except BrokenPipeError:
            return 0
        except (InputError, OSError) as error:
            print(f"error: {' '.join(str(error).split())}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return INTERRUPTED
