"""Where files live, and how to write one without ever exposing half of it."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import platformdirs

import precomputed
from cpll_core.errors import InputError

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


def _is_stream(path: Path) -> bool:
    """Whether this is a pipe or a device. /dev/stdout is one even while it leads to a file."""
    in_dev = path.parent in (Path("/dev"), Path("/dev/fd"))
    return path.exists() and (in_dev or not (path.is_file() or path.is_dir()))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Errors name the path that was asked for: a full disk's would name none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is whole and on disk.

    A link stays, and its target is replaced. A pipe or a device is written to as it is.
    """
    with _naming(path):
        if _is_stream(path):
            with path.open("ab") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Delete what a killed `atomic_write` of this path left behind."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Find out before long work, and not after it, that its result cannot be stored."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as file:
            file.write(b"\0")
    except OSError as error:
        raise InputError(f"Nothing can be written in {folder}: {error.strerror}.") from error
