"""The interface between the training data and the training loop."""

from abc import ABC, abstractmethod

from torch import Tensor

from training.engine.networks import MLP, Trunk
from training.recipe import Settings


class Source(ABC):
    """Training and test rows on the training device, and their augmented copies, or views."""

    train: Tensor
    test: Tensor

    @abstractmethod
    def weak(self, index: Tensor) -> Tensor:
        """A weak view of each training row in `index`, of shape (B,)."""

    @abstractmethod
    def strong(self, index: Tensor) -> Tensor:
        """A strong view of each training row in `index`, of shape (B,)."""

    def plain(self, rows: Tensor) -> Tensor:
        """The evaluation view of a slice of `train` or `test`."""
        return rows

    def trunk(self, settings: Settings) -> Trunk:
        """A new network that takes these views."""
        return MLP(self.train.shape[1], settings.hidden, settings.dropout)
