"""CC (Feng et al., NeurIPS 2020): maximise the total probability of the candidates."""

from typing import ClassVar

import torch
from torch import Tensor

from training.engine.method import Batch, Method


class Cc(Method):
    """One head, one view, and no state."""

    title = "CC"
    uses_strong_view = False
    tuned_settings: ClassVar = {
        "few classes, ε from 0.8": {"learning_rate": 0.15},
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"learning_rate": 1.0},
        "many classes, long-tailed": {"learning_rate": 0.4},
    }

    def loss(self, batch: Batch) -> Tensor:
        """−log of the candidates' probability, as two log-sum-exps so that it cannot underflow."""
        logits = self(batch.weak)
        inside = logits.masked_fill(~self.candidates[batch.index], -torch.inf)
        return (logits.logsumexp(1) - inside.logsumexp(1)).mean()
