"""CIFAR-10, CIFAR-100 and Fashion-MNIST, without torch."""

from cpll_core.data.download import DownloadError
from cpll_core.data.registry import DATASETS, DatasetSpec, dataset_spec, dataset_title
from cpll_core.data.store import (
    Dataset,
    canonical_order,
    dataset_path,
    digest,
    download_dataset,
    import_dataset,
    load_dataset,
    load_pictures,
    official_order,
    pictures_path,
)

__all__ = [
    "DATASETS",
    "Dataset",
    "DatasetSpec",
    "DownloadError",
    "canonical_order",
    "dataset_path",
    "dataset_spec",
    "dataset_title",
    "digest",
    "download_dataset",
    "import_dataset",
    "load_dataset",
    "load_pictures",
    "official_order",
    "pictures_path",
]
