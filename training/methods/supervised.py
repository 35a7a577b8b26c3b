"""The ceiling: the same network and loop, on true labels. It is not a PLL method."""

from typing import ClassVar

from torch import Tensor

from training.engine.method import Batch, Method
from training.methods.parts import cross_entropy


class Supervised(Method):
    """Its candidate sets hold the true label alone, so its confidence is that label."""

    title = "Supervised"
    uses_strong_view = False
    sees_labels = True
    # About as many passes through the trunk as the paper's five take on average
    tuned_settings: ClassVar = {"pixels": {"epochs": 30}, "pixels, long-tailed": {"epochs": 60}}

    def loss(self, batch: Batch) -> Tensor:
        """Plain cross-entropy."""
        return cross_entropy(self.confidence[batch.index], self(batch.weak)).mean()
