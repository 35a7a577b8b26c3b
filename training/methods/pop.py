"""POP (Xu et al., ICML 2023): PRODEN, on candidate sets that lose their unlikely labels."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from cpll_core.errors import InputError
from training.engine.networks import Trunk
from training.methods.proden import Proden
from training.recipe import Settings

LAST_THRESHOLD = 0.4  # θ stops growing here
FEW_REMOVALS = 1e-4  # of all n × K labels; θ grows after an epoch that removes fewer


class Pop(Proden):
    """Once `warm_up`, a share of the epochs, has passed, each epoch's end purifies the sets.

    A candidate is removed permanently when its mean confidence over the last `window` epochs
    is under θ times its row's largest. θ starts at `threshold`, and grows by the share `growth`.
    """

    title = "POP"
    own_settings: ClassVar = {"window": 5, "warm_up": 0.5, "threshold": 1e-3, "growth": 1e-3}
    tuned_settings: ClassVar = {
        "few classes, ε from 0.7": {"learning_rate": 1.0},
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"learning_rate": 1.0},
        "many classes, long-tailed": {"learning_rate": 0.4},
    }

    history: Tensor
    threshold: Tensor  # θ

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__(trunk, candidates, settings)
        self.register_buffer("candidates", candidates.clone())  # now part of a checkpoint
        self.register_buffer("history", torch.zeros(self.own.window, *candidates.shape))
        self.register_buffer("threshold", torch.tensor(self.own.threshold))
        self.epoch = 0

    @classmethod
    def check_own(cls, own: SimpleNamespace) -> None:
        """With these in range, no set can empty."""
        if own.window < 1:
            raise InputError(f"window must be above 0, not {own.window}.")
        for name in ("warm_up", "threshold", "growth"):
            if not 0 <= getattr(own, name) <= 1:
                raise InputError(f"{name} is a share from 0 to 1, not {getattr(own, name)}.")

    def start_epoch(self, epoch: int) -> None:
        """Remember the epoch, which `end_epoch` needs."""
        super().start_epoch(epoch)
        self.epoch = epoch

    def end_epoch(self, training_logits: Callable[[], Tensor]) -> None:
        """Store the confidence, and remove the unlikely candidates."""
        self.history[self.epoch % self.own.window] = self.confidence
        if self.epoch < round(self.own.warm_up * self.settings.epochs):
            return
        # Only ratios within a row matter, so the window's sum serves as its mean.
        recent = self.history.sum(0) * self.candidates
        removed = self.candidates & (recent < self.threshold * recent.amax(1, keepdim=True))
        self.candidates &= ~removed
        self.confidence.copy_(F.normalize(recent * self.candidates, p=1))
        if self.threshold < LAST_THRESHOLD and removed.sum() < FEW_REMOVALS * removed.numel():
            self.threshold *= 1 + self.own.growth
