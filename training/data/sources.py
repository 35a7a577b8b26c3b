"""The sources of training batches: pictures, cached features, and feature vectors."""

import numpy as np
import torch
from torch import Tensor

from training.data import augment
from training.data.features import FROZEN
from training.engine.devices import has_bfloat16
from training.engine.networks import MLP, PIXEL_NETWORKS, Trunk
from training.engine.source import Source
from training.recipe import Settings

SCALER_ROWS = 10_000
WEAK_NOISE = 0.1
STRONG_SWAP_RATE = 0.2


class Images(Source):
    """uint8 images, augmented afresh at every step. `network` is one of `PIXEL_NETWORKS`."""

    def __init__(
        self,
        train: Tensor,
        test: Tensor,
        mean: tuple[float, ...],
        std: tuple[float, ...],
        views: str,
        network: str = "resnet",
    ) -> None:
        self.train = train
        self.test = test
        self.mean = mean
        self.std = std
        self.network = PIXEL_NETWORKS[network]
        self._weak, self._strong = augment.VIEW_FAMILIES[views]

    def weak(self, index: Tensor) -> Tensor:
        """B × 3 × H × W."""
        return self._view(self._weak, index)

    def strong(self, index: Tensor) -> Tensor:
        """B × 3 × H × W."""
        return self._view(self._strong, index)

    def _view(self, view: augment.View, index: Tensor) -> Tensor:
        images = augment.to_float(self.train.index_select(0, index))
        return augment.normalise(view(images), self.mean, self.std)

    def plain(self, rows: Tensor) -> Tensor:
        """uint8 rows as normalised B × 3 × H × W images."""
        return augment.normalise(augment.to_float(rows), self.mean, self.std)

    def trunk(self, settings: Settings) -> Trunk:
        """A new convolutional network."""
        shape = self.network.shape(settings)
        return self.network.build(has_bfloat16(self.train.device), self.train.shape[1], *shape)


class CachedViews(Source):
    """Features of a fixed pool of views. The pools are views × rows × features."""

    def __init__(self, train: Tensor, test: Tensor, weak: Tensor, strong: Tensor) -> None:
        self.train = train
        self.test = test
        self._weak = weak
        self._strong = strong

    @staticmethod
    def _draw(pool: Tensor, index: Tensor) -> Tensor:
        view = torch.randint(len(pool), index.shape, device=index.device)
        return pool.flatten(0, 1).index_select(0, view * pool.shape[1] + index)

    def weak(self, index: Tensor) -> Tensor:
        """B × features, each from a random weak view."""
        return self._draw(self._weak, index)

    def strong(self, index: Tensor) -> Tensor:
        """B × features, each from a random strong view."""
        return self._draw(self._strong, index)


class Vectors(Source):
    """Standardised feature vectors. Noise and swapped values stand in for augmentation."""

    def __init__(self, train: Tensor, test: Tensor) -> None:
        scaler = Scaler(train, components=0)
        self.train = scaler(train)
        self.test = scaler(test)

    def weak(self, index: Tensor) -> Tensor:
        """B × features, with Gaussian noise."""
        rows = self.train[index]
        return rows + WEAK_NOISE * torch.randn_like(rows)

    def strong(self, index: Tensor) -> Tensor:
        """The weak view, with some values taken from other rows."""
        rows = self.weak(index)
        donors = torch.randint(len(self.train), rows.shape, device=rows.device)
        swapped = torch.rand_like(rows) < STRONG_SWAP_RATE
        return torch.where(swapped, self.train.gather(0, donors), rows)

    def trunk(self, settings: Settings) -> Trunk:
        """A new network. It is linear by default, since a ReLU can memorise false candidates."""
        return MLP(self.train.shape[1], settings.hidden, settings.dropout, not settings.relu)


class Scaler:
    """Standardises features and keeps their leading principal components (0 keeps all)."""

    def __init__(self, train: Tensor, components: int) -> None:
        self.mean = train.mean(0)
        deviation = train.std(0)
        self.scale = torch.where(deviation > 1e-6 * self.mean.abs(), 1 / deviation, 0)
        self.projection: Tensor | None = None
        if 0 < components < train.shape[1]:
            standard = (train - self.mean) * self.scale
            covariance = standard.T @ standard / len(train)
            # On Apple's GPUs, only the newest PyTorch has eigh.
            variances, axes = torch.linalg.eigh(covariance.cpu())
            variances = variances[-components:].to(train.device)
            axes = axes[:, -components:].to(train.device)
            signs = axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
            # Half-way to whitening: weak directions learn sooner, and noise stays below signal.
            gain = (variances.clamp_min(0) + 1e-3) ** -0.25
            gain = gain * (variances > 1e-3)  # with few rows, the last axes are arbitrary
            self.projection = axes * signs * gain / (variances * gain**2).mean().sqrt()

    def __call__(self, rows: Tensor) -> Tensor:
        """Scale rows × features into rows × components."""
        standard = (rows - self.mean) * self.scale
        return standard if self.projection is None else standard @ self.projection


def scaled_views(
    train_views: dict[str, np.ndarray],
    train_rows: np.ndarray,
    test_features: np.ndarray,
    components: int,
    device: torch.device,
) -> CachedViews:
    """Take the square root of cached features, and scale them by the plain training rows."""

    def roots(features: np.ndarray, rows: np.ndarray) -> Tensor:
        return FROZEN.prepare(torch.from_numpy(features[rows]).to(device))

    sample = train_rows[:: -(-len(train_rows) // SCALER_ROWS)]
    scaler = Scaler(roots(train_views["plain"], sample), components)

    def scaled(features: np.ndarray, rows: np.ndarray) -> Tensor:
        chunks = np.array_split(rows, len(rows) // 2048 + 1)
        return torch.cat([scaler(roots(features, chunk)) for chunk in chunks])

    views = {name: scaled(features, train_rows) for name, features in train_views.items()}
    # The plain view is one possible draw of the weak augmentation, so it joins that pool.
    weak = torch.stack([view for name, view in views.items() if not name.startswith("strong")])
    strong = torch.stack([view for name, view in views.items() if name.startswith("strong")])
    test = scaled(test_features, np.arange(len(test_features)))
    return CachedViews(views["plain"], test, weak, strong)
