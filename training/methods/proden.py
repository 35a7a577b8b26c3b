"""PRODEN (Lv et al., ICML 2020): train on the model's own belief among the candidates."""

from typing import ClassVar

from torch import Tensor

from training.engine.method import Batch, Method
from training.methods.parts import among_candidates, cross_entropy


class Proden(Method):
    """One head, and one view."""

    title = "PRODEN"
    uses_strong_view = False
    tuned_settings: ClassVar = {
        "few classes, ε from 0.8": {"learning_rate": 1.0},
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"learning_rate": 1.0},
        "many classes, long-tailed": {"learning_rate": 0.4},
        "pixels": {"learning_rate": 0.5},
        "pixels, ε from 0.7": {"learning_rate": 0.5},
        "pixels, ε from 0.8": {"learning_rate": 0.5},
        "pixels, long-tailed": {"learning_rate": 0.5},
    }

    def loss(self, batch: Batch) -> Tensor:
        """Cross-entropy with the confidence, which then becomes the model's own belief."""
        logits = self(batch.weak)
        loss = cross_entropy(self.confidence[batch.index], logits).mean()
        belief = among_candidates(logits, self.candidates[batch.index]).softmax(1)
        self.confidence[batch.index] = belief
        return loss
