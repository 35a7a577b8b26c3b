"""Reading .npz files from anywhere: nothing is unpickled, and sizes are checked before reading."""

import math
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from cpll_core.errors import InputError
from cpll_core.files import limits

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)


@contextmanager
def _members(path: Path) -> Iterator[Iterator[tuple[str, IO[bytes], int]]]:
    """Each array's name, open file and size in bytes."""
    limits.check_file_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_zip(archive)
            yield (
                (
                    member.filename.removesuffix(".npy"),
                    archive.open(member),
                    member.file_size,
                )
                for member in archive.infolist()
                if member.filename.endswith(".npy")
            )
    except InputError:
        raise
    except (*ZIP_DAMAGE, TokenError, SyntaxError) as error:
        raise InputError(f"{path.name} is truncated or is not an .npz file ({error}).") from error


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def array_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Each array's shape by lower-case name, from the headers alone."""
    with _members(path) as members:
        return {name.lower(): _header(file)[0] for name, file, _ in members}


def read_npz(
    path: Path, keys: Collection[str] | None = None, *, keep_case: bool = False
) -> dict[str, np.ndarray]:
    """Return the file's arrays by name, in lower case unless `keep_case`; only `keys`, if given."""
    arrays = {}
    with _members(path) as members:
        for name, file, size in members:
            key = name if keep_case else name.lower()
            if keys is None or key in keys:
                arrays[key] = _read(key, file, size)
    return arrays


def _read(name: str, file: IO[bytes], size: int) -> np.ndarray:
    shape, _, dtype = _header(file)
    if dtype.hasobject:
        raise InputError(
            f"'{name}' is a pickled array, which is never opened. Save it again with a plain "
            f"type, such as np.asarray({name}, dtype=str) or dtype=float."
        )
    if math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"'{name}' is truncated: it holds less than its shape {shape} needs.")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)
