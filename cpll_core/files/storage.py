"""Where files are stored, and how to write one safely.

A reader never sees a half-written file. No write destroys a file that another program wrote, or
work that cannot be made again.

- `write_result` is for a path that the user named. It replaces only a result of the same kind.
- `keep_copy` and `atomic_write(keep_other=True)` keep a copy of the file that is replaced.
- Plain `atomic_write` is for paths that only this package uses, and for edits that keep the
  rest of a file.
"""

import glob
import hashlib
import os
import re
import shutil
import stat
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import platformdirs

import precomputed
from cpll_core.errors import InputError

APP_NAME = "cpll"
OPENING_BYTES = 4096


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
    """Whether this is a pipe or a device. /dev/stdout counts even when redirected to a file."""
    in_dev = path.parent in (Path("/dev"), Path("/dev/fd"))
    return path.exists() and (in_dev or not (path.is_file() or path.is_dir()))


@contextmanager
def _path_in_errors(path: Path) -> Iterator[None]:
    """Put this path into any `OSError`. The error for a full disk would otherwise name no file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


def _refuse_read_only(path: Path) -> None:
    """Respect a read-only file, which a rename would replace without any error."""
    if path.is_file() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only, so it stays as it is. Choose another name.")


@contextmanager
def atomic_write(path: Path, keep_other: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is whole and on disk.

    A link stays, and its target is replaced. A pipe or a device is written to as it is.
    With `keep_other`, a file of other content is kept beside the new one, with a warning.
    """
    with _path_in_errors(path):
        if _is_stream(path):
            with path.open("ab") as file:
                yield file
            return
        _refuse_read_only(path)
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if keep_other and _holds_anything(target) and _digest(target) != _digest(partial):
                warnings.warn(f"The earlier {path} is kept as {keep_copy(path)}.", stacklevel=3)
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _holds_anything(path: Path) -> bool:
    return path.is_file() and not _is_stream(path) and path.stat().st_size > 0


def keep_copy(path: Path) -> Path:
    """Copy a file that is about to be replaced to `NAME.DIGEST.replaced`, and return that path."""
    kept = path.with_name(f"{path.name}.{_digest(path)[:12]}.replaced")
    if not kept.exists():
        with atomic_write(kept) as file, path.open("rb") as earlier:
            shutil.copyfileobj(earlier, file)
    return kept


def check_replaceable(path: Path, opening: str) -> None:
    """Refuse a path that holds anything but a result of one kind. Call this before long work.

    `opening` is a regular expression for how every file of that kind starts.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if _is_stream(path):
        return
    _refuse_read_only(path)
    if _holds_anything(path):
        with path.open("rb") as file:
            start = file.read(OPENING_BYTES).decode("utf-8-sig", "replace")
        if not re.match(opening, start, re.DOTALL):
            raise InputError(
                f"{path} exists, and is not an earlier result of this kind, so it stays as it is. "
                "Choose another name, or delete it first."
            )


def write_result(path: Path, content: bytes, opening: str) -> None:
    """Write a result at a path that the user named, if `check_replaceable` allows it."""
    check_replaceable(path, opening)
    with atomic_write(path) as file:
        file.write(content)


def remove_partials(path: Path) -> None:
    """Delete what a killed `atomic_write` of this path left behind."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Raise an error if no file can be written in this folder. Call this before long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as file:
            file.write(b"\0")
    except OSError as error:
        raise InputError(f"Nothing can be written in {folder}: {error.strerror}.") from error
