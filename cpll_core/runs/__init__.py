"""A model's outputs, the run file that stores them, and the catalogue of those files."""

from cpll_core.runs.run import Meta, Run, check_name, run_path
from cpll_core.runs.run_file import read_logits, read_meta, read_run, write_run

__all__ = [
    "Meta",
    "Run",
    "check_name",
    "read_logits",
    "read_meta",
    "read_run",
    "run_path",
    "write_run",
]
