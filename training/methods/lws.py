"""LWS (Wen et al., ICML 2021): weighted losses on the candidates and on the other labels."""

from types import SimpleNamespace
from typing import ClassVar

import torch
from torch import Tensor

from cpll_core.errors import InputError
from training.engine.method import Batch, Method
from training.engine.networks import Trunk
from training.methods.parts import among_candidates, outside_penalty
from training.recipe import Settings

TINY = 1e-8


class Lws(Method):
    """A row's `confidence` sums to 1 over its candidates, and to 1 over its other labels.

    `beta` weighs the other labels. The loss has its cross-entropy form, unless `sigmoid` is set.
    """

    title = "LWS"
    uses_strong_view = False
    own_settings: ClassVar = {"beta": 2.0, "sigmoid": False}
    tuned_settings: ClassVar = {
        "few classes, ε from 0.8": {"learning_rate": 0.15},
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"learning_rate": 1.0},
        "many classes, long-tailed": {"learning_rate": 0.4},
    }

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__(trunk, candidates, settings)
        self.confidence.fill_(1 / self.classes)

    @classmethod
    def check_own(cls, own: SimpleNamespace) -> None:
        """A negative β would reward the labels that are known to be false."""
        if own.beta < 0:
            raise InputError(f"beta must be 0 or more, not {own.beta}.")

    def loss(self, batch: Batch) -> Tensor:
        """Raise the candidates and lower the other labels, each weighted by its confidence."""
        logits = self(batch.weak)
        candidates = self.candidates[batch.index]
        if self.own.sigmoid:
            inside = torch.sigmoid(-logits)
            outside = torch.sigmoid(logits)
        else:
            inside = -logits.log_softmax(1)
            outside = outside_penalty(logits, candidates, TINY)
        terms = torch.where(candidates, inside, self.own.beta * outside)
        loss = (self.confidence[batch.index] * terms).sum(1).mean()
        # Chosen by mask and not added, since a full set makes the second softmax NaN.
        self.confidence[batch.index] = torch.where(
            candidates,
            among_candidates(logits, candidates).softmax(1),
            among_candidates(logits, ~candidates).softmax(1),
        )
        return loss
