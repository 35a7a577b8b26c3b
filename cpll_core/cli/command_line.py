"""What all commands share: subcommands, one-line errors, and refusing flags with no effect."""

import argparse
import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cpll_core.errors import InputError

INTERRUPTED = 130


def start_logging() -> None:
    """Show training's progress, and only the warnings of other packages."""
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("training").setLevel(logging.INFO)


def version_line() -> str:
    """What `--version` prints."""
    return f"CP-PLL Explorer {sys.modules['cpll_core'].__version__}"


def add_command(
    commands: Any,
    name: str,
    handler: Callable[[argparse.Namespace], Any],
    summary: str,
    **more: Any,
) -> argparse.ArgumentParser:
    """Add a subcommand that calls `handler`. `more` goes to argparse's `add_parser`."""
    # Abbreviations are off because `refuse_unused` looks for each flag under its full name.
    parser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False, **more
    )
    parser.set_defaults(handler=handler)
    return parser


def refuse_unused(arguments: argparse.Namespace, flags: Iterable[str], reason: str) -> None:
    """Raise an error if the user typed any of these flags, which have no effect for `reason`."""
    if unused := [flag for flag in dict.fromkeys(flags) if flag in arguments.typed_flags]:
        them = "it" if len(unused) == 1 else "them"
        raise InputError(f"{', '.join(unused)} would have no effect: {reason}. Leave {them} out.")


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parse, call the chosen `handler`, and return the exit status."""
    for stream in (sys.stdout, sys.stderr):
        # On Windows, redirected output uses a code page that has no α.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    parser.add_argument("--version", action="version", version=version_line())
    words = sys.argv[1:] if argv is None else argv
    arguments = parser.parse_args(words)
    arguments.typed_flags = [word.partition("=")[0] for word in words if word.startswith("--")]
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
