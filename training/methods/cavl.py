"""CAVL (Zhang et al., ICLR 2022): train on the candidate with the largest class activation."""

from typing import ClassVar

from torch import Tensor

from training.engine.method import Batch, Method
from training.methods.parts import among_candidates, cross_entropy, one_hot


class Cavl(Method):
    """One head, one view, and labels that are hard from a row's first visit."""

    title = "CAVL"
    uses_strong_view = False
    tuned_settings: ClassVar = {
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"learning_rate": 1.0},
        "many classes, long-tailed": {"learning_rate": 0.4},
    }

    def loss(self, batch: Batch) -> Tensor:
        """Cross-entropy with the chosen label. The candidate of largest f·|1 − f| is next."""
        logits = self(batch.weak)
        loss = cross_entropy(self.confidence[batch.index], logits).mean()
        # The reference multiplies by the mask, so a non-candidate wins if all values are below 0.
        values = among_candidates(logits * (1 - logits).abs(), self.candidates[batch.index])
        self.confidence[batch.index] = one_hot(values.argmax(1), self.classes)
        return loss
