"""The command `cpll-train`."""

from training.cli.parser import main

__all__ = ["main"]
