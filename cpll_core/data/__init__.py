"""CIFAR-10, CIFAR-100 and Fashion-MNIST, without torch."""

from cpll_core.data.store import load_dataset

__all__ = ["load_dataset"]
