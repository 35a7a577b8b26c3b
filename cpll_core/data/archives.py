"""Parsers for the authors' own files. Each returns arrays under the keys of our .npz layout."""

import gzip
import tarfile
import zlib
from pathlib import Path

import numpy as np

from cpll_core.errors import InputError
from cpll_core.files import limits

Arrays = dict[str, np.ndarray]

CIFAR_PIXELS = 3 * 32 * 32
FASHION_FILES = {
    "x_train": "train-images-idx3-ubyte.gz",
    "y_train": "train-labels-idx1-ubyte.gz",
    "x_test": "t10k-images-idx3-ubyte.gz",
    "y_test": "t10k-labels-idx1-ubyte.gz",
}
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


def read_cifar10(path: Path) -> Arrays:
    """Read cifar-10-binary.tar.gz. Images are rows × 32 × 32 × 3."""
    train = [f"data_batch_{number}.bin" for number in range(1, 6)]
    return _read_cifar(path, {"train": train, "test": ["test_batch.bin"]}, label_bytes=1)


def read_cifar100(path: Path) -> Arrays:
    """Read cifar-100-binary.tar.gz, with its fine labels. Images are rows × 32 × 32 × 3."""
    return _read_cifar(path, {"train": ["train.bin"], "test": ["test.bin"]}, label_bytes=2)


def _read_cifar(path: Path, splits: dict[str, list[str]], label_bytes: int) -> Arrays:
    contents = _read_tar(path, {name for names in splits.values() for name in names})
    arrays = {}
    for split, names in splits.items():
        raw = np.frombuffer(b"".join(contents[name] for name in names), np.uint8)
        if raw.size % (label_bytes + CIFAR_PIXELS):
            raise InputError(f"{path.name}: the {split} records are cut short.")
        records = raw.reshape(-1, label_bytes + CIFAR_PIXELS)
        arrays[f"x_{split}"] = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        arrays[f"y_{split}"] = records[:, label_bytes - 1]  # CIFAR-100's fine label comes second
    return arrays


def _read_tar(path: Path, wanted: set[str]) -> dict[str, bytes]:
    limits.check_file_size(path)
    contents = {}
    unpacked = 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                unpacked += member.size
                limits.check_unpacked_size(unpacked)
                name = Path(member.name).name
                if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                    contents[name] = file.read()
    except _DAMAGE as error:
        raise InputError(f"{path.name} is truncated or is not a tar archive.") from error
    if missing := sorted(wanted - contents.keys()):
        raise InputError(
            f"{path.name} has no {missing[0]}. Use this data set's binary archive; "
            "the Python version is pickled, and is never opened."
        )
    return contents


def read_fashion_mnist(path: Path) -> Arrays:
    """Read the four IDX files, given their folder or any one of them."""
    folder = path if path.is_dir() else path.parent
    return {key: _read_idx(folder / name) for key, name in FASHION_FILES.items()}


def _read_idx(path: Path) -> np.ndarray:
    if not path.is_file():
        raise InputError(f"{path} is missing. Put all four Fashion-MNIST files in one folder.")
    try:
        with gzip.open(path) as file:
            dimensions = file.read(4)[3]
            shape = np.frombuffer(file.read(4 * dimensions), ">u4").tolist()
            size = int(np.prod(shape, dtype=object))
            limits.check_unpacked_size(size)
            return np.frombuffer(file.read(size), np.uint8).reshape(shape)
    except (*_DAMAGE, ValueError, IndexError) as error:
        raise InputError(f"{path.name} is truncated or is not a gzipped IDX file.") from error
