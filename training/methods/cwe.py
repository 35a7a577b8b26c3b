"""CWE, or HTC (Jia et al., AAAI 2024): a head and a tail classifier, blended by a learned gate."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.engine.method import Batch, Method
from training.engine.networks import Trunk
from training.methods.parts import Mixup, Ramp, among_candidates, cross_entropy, mean_over, select
from training.recipe import SELECT_ALL, Settings

CONFIDENCE_RATE = 0.6
SCARCE_SHARE = 0.1  # of the commonest class's candidate count; every class of the grid has more


class Cwe(Method):
    """`head` favours frequent classes, and `tail` rare ones.

    Dividing by the prior would assign every row to a class that is hardly ever a candidate. So such
    a `scarce` class is a target only where it is a candidate, and the output boosts it less.
    """

    title = "CWE"
    reads = ("ramp_share", "final_selection", "label_pace")
    paper_settings: ClassVar = {"milestones": (0.875,)}
    tuned_settings: ClassVar = {
        "few classes, ε from 0.7": {"epochs": 15},
        "few classes, ε from 0.8": {"epochs": 45},
        "many classes": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"ramp_share": 1.0},
        "pixels": SELECT_ALL,
        "pixels, ε from 0.7": SELECT_ALL | {"epochs": 14},
        "pixels, ε from 0.8": SELECT_ALL | {"epochs": 45},
        "vectors": {"learning_rate": 0.03},  # its loss has more terms, and explodes at 0.1
    }

    prior: Tensor
    gate_weight: Tensor
    scarce: Tensor

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__(trunk, candidates, settings)
        self.tail = nn.Linear(trunk.width, self.classes)
        self.gate = nn.Linear(2 * self.classes, 2)
        self.ramp = Ramp(settings.share(settings.ramp_share), settings.final_selection)
        self.register_buffer("prior", self.confidence.mean(0))
        self.register_buffer("gate_weight", torch.zeros(()))
        counts = candidates.sum(0)
        self.register_buffer("scarce", counts < SCARCE_SHARE * counts.max(), persistent=False)

    def start_epoch(self, epoch: int) -> None:
        """Advance the ramp, and raise the weight of the gate's loss."""
        super().start_epoch(epoch)
        self.ramp.move_to(epoch)
        self.gate_weight.fill_(0.5 * epoch / self.settings.epochs)

    def end_epoch(self, training_logits: Callable[[], Tensor]) -> None:
        """Estimate the class prior from the confidence."""
        self.prior.copy_(self.confidence.mean(0))

    def tail_targets(self, head_logits: Tensor, candidates: Tensor | None = None) -> Tensor:
        """The head's B × K probabilities, divided by the squared prior to favour rare classes."""
        adjusted = head_logits.detach() - 2 * self.prior.clamp_min(1e-8).log()
        if candidates is not None:
            adjusted = adjusted.masked_fill(self.scarce & ~candidates, -torch.inf)
        return adjusted.softmax(1)

    def log_mix(self, head_logits: Tensor, tail_logits: Tensor) -> Tensor:
        """The log of the heads' blend m, computed in logs so that tiny probabilities survive."""
        prior = self.prior.maximum(self.scarce * SCARCE_SHARE * self.prior.max())
        head = (head_logits - torch.log(prior + 1e-5)).log_softmax(1)
        tail = tail_logits.log_softmax(1)
        gate = F.leaky_relu(self.gate(torch.cat([head, tail], dim=1).exp()))
        weights = F.normalize(gate.softmax(1)).log()
        return torch.logaddexp(weights[:, :1] + head, weights[:, 1:] + tail)

    def forward(self, views: Tensor) -> Tensor:
        """Logits of the normalised blend. The reference code's softmax(m) is almost flat."""
        features = self.trunk(views)
        return self.log_mix(self.head(features), self.tail(features))

    def gate_loss(self, head_logits: Tensor, tail_logits: Tensor, confidence: Tensor) -> Tensor:
        """The loss that trains the gate alone. All three arguments are B × K."""
        output = self.log_mix(head_logits.detach(), tail_logits.detach()).exp().softmax(1)
        return -(confidence * torch.log(output + 1e-8)).sum(1).mean()

    def _reliable_loss(
        self,
        layer: nn.Linear,
        logits: Tensor,
        targets: Tensor,
        shares: Tensor,
        weak: Tensor,
        strong_features: Tensor,
    ) -> Tensor:
        reliable = select(targets, logits, shares, self.ramp.ratio)
        mix = Mixup(reliable)
        mixed = cross_entropy(mix(targets), layer(self.trunk(mix(weak))))
        return mean_over(cross_entropy(targets, layer(strong_features)) + mixed, reliable)

    def loss(self, batch: Batch) -> Tensor:
        """Both heads' losses and the gate's. The tail head then updates the confidence."""
        confidence = self.confidence[batch.index]
        candidates = self.candidates[batch.index]
        features = self.trunk(batch.weak)
        head = self.head(features)
        tail = self.tail(features)
        loss = (cross_entropy(confidence, head) + cross_entropy(confidence, tail)).mean()
        loss = loss + self.gate_weight * self.gate_loss(head, tail, confidence)
        if not self.warming_up:
            views = (batch.weak, self.trunk(batch.strong))
            even = torch.full_like(self.prior, 1 / self.classes)
            head_loss = self._reliable_loss(self.head, head, confidence, self.prior, *views)
            targets = self.tail_targets(head, candidates)
            tail_loss = self._reliable_loss(self.tail, tail, targets, even, *views)
            loss = loss + self.ramp.eta * (head_loss + tail_loss)
        belief = among_candidates(tail, candidates).softmax(1)
        rate = 1 - (1 - CONFIDENCE_RATE) ** self.settings.label_pace
        self.confidence[batch.index] = torch.lerp(confidence, belief, rate)
        return loss
