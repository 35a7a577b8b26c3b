"""RECORDS (Hong et al., ICLR 2023) on CORR (Wu et al., ICML 2022): undo the running class bias."""

from typing import ClassVar

import torch
from torch import Tensor

from training.engine.method import Batch, Method
from training.engine.networks import Trunk
from training.methods.parts import Mixup, among_candidates, divergence, outside_penalty
from training.recipe import Settings

FEATURE_MOMENTUM = 0.9
TINY = 1e-9


def consistency_loss(logits: Tensor, confidence: Tensor, candidates: Tensor) -> Tensor:
    """KL to the confidence, plus a penalty on non-candidates. `logits` is views × B × K."""
    views = len(logits)
    logits = logits.flatten(0, 1)
    confidence = confidence.repeat(views, 1)
    candidates = candidates.repeat(views, 1)
    outside = outside_penalty(logits, candidates, TINY).sum(1)
    return views * (divergence(confidence, logits) + outside).mean()


class Records(Method):
    """One head, whose output for the running mean feature is taken as its bias."""

    title = "RECORDS"
    reads = ("mixup",)
    paper_settings: ClassVar = {"views": "crop"}
    tuned_settings: ClassVar = {
        "Fashion-MNIST": {"learning_rate": 0.05},  # at 0.15, its loss explodes in the first epoch
        "few classes, ε from 0.7": {"learning_rate": 0.05},
        # A wider network memorises the candidates before it has learnt the classes.
        "few classes, ε from 0.8": {"epochs": 220, "learning_rate": 0.7, "hidden": 160},
        "few classes, long-tailed": {"learning_rate": 0.05},
        "many classes, ε from 0.5": {"epochs": 50, "learning_rate": 0.35},
        "vectors": {"learning_rate": 0.03},  # its loss has more terms, and explodes at 0.1
        "pixels, ε from 0.7": {"epochs": 14},
        "pixels, ε from 0.8": {"epochs": 60},
    }

    mean_feature: Tensor  # F

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__(trunk, candidates, settings)
        self.register_buffer("mean_feature", torch.zeros(trunk.width))

    def log_bias(self) -> Tensor:
        """The log of the head's softmax for the mean feature: shape (K,)."""
        return torch.log(self.head(self.mean_feature).softmax(0) + TINY)

    def forward(self, views: Tensor) -> Tensor:
        """The head's logits less its bias: B × K."""
        return super().forward(views) - self.log_bias()

    def loss(self, batch: Batch) -> Tensor:
        """`consistency_loss` on both views, whose unbiased belief becomes the confidence."""
        confidence = self.confidence[batch.index]
        candidates = self.candidates[batch.index]
        views = [batch.weak, batch.strong]
        mixing = self.settings.mixup and not self.warming_up
        if mixing:
            mix = Mixup(torch.ones_like(batch.index, dtype=torch.bool))
            views += [mix(batch.weak), mix(batch.strong)]
        features = self.trunk(torch.cat(views)).unflatten(0, (len(views), -1))
        logits = self.head(features)
        loss = consistency_loss(logits[:2], confidence, candidates)
        if mixing:
            either = candidates | candidates[mix.partner]
            loss = loss + consistency_loss(logits[2:], mix(confidence), either)
        with torch.no_grad():
            self.mean_feature.lerp_(features[:2].mean((0, 1)), 1 - FEATURE_MOMENTUM)
            if not self.warming_up:
                adjusted = logits[:2].mean(0) - self.log_bias()
                self.confidence[batch.index] = among_candidates(adjusted, candidates).softmax(1)
        return loss
