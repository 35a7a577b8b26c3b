"""Reading .npz files that nobody vouches for: no pickle, and no allocation on a header's word."""

import math
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from tokenize import TokenError

import numpy as np

from cpll_core import limits
from cpll_core.errors import InputError

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, TokenError, OSError)


def read_npz(path: Path, keys: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """Return the file's arrays by lower-case name; only `keys`, if given."""
    limits.check_file_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_zip(archive)
            members = {m.filename.removesuffix(".npy").lower(): m for m in archive.infolist()}
            return {
                name: _read_member(archive, member, name)
                for name, member in members.items()
                if keys is None or name in keys
            }
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path.name} is truncated or is not an .npz file ({error}).") from error


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> np.ndarray:
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        if dtype.hasobject:
            raise InputError(
                f"'{name}' is a pickled array, which is never opened. Save it again with a plain "
                f"type, such as np.asarray({name}, dtype=str) or dtype=float."
            )
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise InputError(f"'{name}' is truncated: it holds less than its shape {shape} needs.")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
