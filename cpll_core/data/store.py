"""The per-user copy of each data set: import, download and load, in canonical order."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cpll_core.data.archives import Arrays
from cpll_core.data.download import Progress, downloaded
from cpll_core.data.registry import DatasetSpec, dataset_spec
from cpll_core.errors import InputError
from cpll_core.files.npz import read_npz
from cpll_core.files.storage import atomic_write, data_folder, shipped_folder

SPLITS = ("train", "test")
KEYS = ("x_train", "y_train", "x_test", "y_test")


@dataclass(frozen=True)
class Dataset:
    """Images are uint8, rows × height × width × channels, in canonical order."""

    name: str
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    class_names: tuple[str, ...]


def canonical_order(images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Row indices sorted by label, then by raw bytes, so every lossless copy lines up."""
    flat = np.ascontiguousarray(images).reshape(len(images), -1)
    by_bytes = np.argsort(flat.view(f"V{flat.shape[1]}")[:, 0], kind="stable")
    return by_bytes[np.argsort(np.asarray(labels)[by_bytes], kind="stable")]


def digest(array: np.ndarray) -> str:
    """The SHA-256 of an array's bytes."""
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def dataset_path(name: str) -> Path:
    """Where the user's copy of a data set is kept."""
    return data_folder() / f"{name}.npz"


def import_dataset(name: str, source: Path | str) -> Path:
    """Check the authors' archive or an .npz against the official pixels, and keep a copy."""
    spec = dataset_spec(name)
    source = Path(source).expanduser()
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    arrays = read_npz(source, KEYS) if source.suffix.lower() == ".npz" else spec.read(source)
    if missing := [key for key in KEYS if key not in arrays]:
        raise InputError(f"{source.name} lacks {', '.join(missing)}. It needs {', '.join(KEYS)}.")
    ordered: Arrays = {}
    for split in SPLITS:
        images = arrays[f"x_{split}"]
        labels = arrays[f"y_{split}"].reshape(-1)
        order = official_order(spec, split, images, labels)
        ordered[f"x_{split}"] = _channels_last(images)[order]
        ordered[f"y_{split}"] = labels[order].astype(np.int64)
    with atomic_write(dataset_path(spec.name), keep_other=True) as file:
        np.savez(file, allow_pickle=False, **ordered)
    return dataset_path(spec.name)


def _channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    return (
        images.transpose(0, 2, 3, 1) if images.ndim == 4 and images.shape[1] in (1, 3) else images
    )


def official_order(
    spec: DatasetSpec, split: str, images: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Check that these are a split's official images and labels. Return their canonical order."""
    images = _channels_last(images)
    labels = labels.reshape(-1)
    if (
        images.dtype != np.uint8
        or images.ndim != 4
        or len(images) != len(labels)
        or not images.size
    ):
        raise InputError(
            f"The {split} images must be uint8, rows × height × width × channels, with a label "
            f"each. They are {images.dtype} with shape {images.shape}, with {len(labels)} labels."
        )
    order = canonical_order(images, labels)
    classes = len(spec.class_names)
    balanced = np.array_equal(labels[order], np.repeat(np.arange(classes), len(labels) // classes))
    if not balanced or digest(images[order]) != spec.digests[split]:
        raise InputError(
            f"These are not the official {spec.title} {split} images and labels, so they would "
            "not line up with the stored runs. Use a whole, lossless copy of that data set."
        )
    return order


def download_dataset(name: str, progress: Progress | None = None) -> Path:
    """Fetch a data set from its authors, with checksums and a progress bar."""
    spec = dataset_spec(name)
    checksums = {file: f"md5:{md5}" for file, md5 in spec.files.items()}
    with downloaded(spec.name, spec.title, spec.url, checksums, progress) as paths:
        return import_dataset(spec.name, paths[0])


def load_dataset(name: str) -> Dataset:
    """Load a data set, downloading it on first use."""
    spec = dataset_spec(name)
    if not dataset_path(spec.name).exists():
        download_dataset(spec.name)
    arrays = _read_cached(dataset_path(spec.name), spec.name, KEYS)
    return Dataset(name=spec.name, class_names=spec.class_names, **arrays)


def pictures_path(name: str) -> Path | None:
    """The file with a data set's test pictures, if they are at hand."""
    places = (shipped_folder() / "pictures" / f"{name}.npz", dataset_path(name))
    return next((path for path in places if path.is_file()), None)


def load_pictures(name: str) -> np.ndarray | None:
    """The test pictures in canonical order, or None. Never downloads."""
    path = pictures_path(name)
    return None if path is None else _read_cached(path, name, ("x_test",))["x_test"]


def _read_cached(path: Path, name: str, keys: tuple[str, ...]) -> Arrays:
    try:
        arrays = read_npz(path, keys)
        return {key: arrays[key] for key in keys}
    except (InputError, KeyError) as error:
        raise InputError(
            f"{path} is damaged. Replace it with: cpll data download {name}"
        ) from error
