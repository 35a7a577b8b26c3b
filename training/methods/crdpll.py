"""CRDPLL (Wu et al., ICML 2022): rule the non-candidates out, and make two views agree."""

from typing import ClassVar

import torch
from torch import Tensor

from training.engine.method import Batch, Method
from training.engine.networks import Trunk
from training.methods.parts import among_candidates, divergence, outside_penalty
from training.recipe import Settings

TINY = 1e-7


class Crdpll(Method):
    """PLENCH's form, with two views. The consistency term ramps up over half of the epochs."""

    title = "CRDPLL"
    tuned_settings: ClassVar = {
        "few classes, ε from 0.8": {"learning_rate": 1.0},
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"learning_rate": 1.0},
        "many classes, long-tailed": {"learning_rate": 0.4},
    }

    consistency_weight: Tensor  # λ

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__(trunk, candidates, settings)
        self.register_buffer("consistency_weight", torch.zeros(()))

    def start_epoch(self, epoch: int) -> None:
        """Raise the consistency weight λ."""
        super().start_epoch(epoch)
        self.consistency_weight.fill_(min(2 * epoch / self.settings.epochs, 1))

    def loss(self, batch: Batch) -> Tensor:
        """A penalty on the weak view's non-candidates, plus both views' KL to the confidence."""
        confidence = self.confidence[batch.index]
        candidates = self.candidates[batch.index]
        weak, strong = self(torch.cat([batch.weak, batch.strong])).chunk(2)
        outside = outside_penalty(weak, candidates, TINY).sum(1)
        consistency = divergence(confidence, weak) + divergence(confidence, strong)
        # The views' geometric mean, normalised over the candidates, is this softmax of mean logits.
        self.confidence[batch.index] = among_candidates((weak + strong) / 2, candidates).softmax(1)
        return (outside + self.consistency_weight * consistency).mean()
