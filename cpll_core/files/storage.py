"""Where files live, and how to write one without ever exposing half of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

import precomputed

APP_NAME = "cpll"


def data_folder() -> Path:
    """Data sets and cached features: everything here can be fetched or computed again."""
    return _folder("CPLL_DATA", platformdirs.user_cache_path(APP_NAME))


def user_runs_folder() -> Path:
    """The user's runs and checkpoints."""
    return _folder("CPLL_RUNS", platformdirs.user_data_path(APP_NAME) / "runs")


def shipped_folder() -> Path:
    """The runs, pictures and published sizes that come with the package."""
    return Path(precomputed.__file__).parent


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
