"""SoLar (Wang et al., NeurIPS 2022): pseudo-labels whose class totals match an estimated prior."""

from collections.abc import Callable
from typing import ClassVar, Self

import torch
from torch import Tensor

from training.engine.devices import has_float64
from training.engine.method import Batch, Method
from training.engine.networks import Trunk
from training.methods.parts import (
    Mixup,
    Queue,
    Ramp,
    among_candidates,
    cross_entropy,
    mean_over,
    one_hot,
    select,
)
from training.recipe import LIGHT_REGULARISATION, SELECT_ALL, USUAL_REGULARISATION, Settings

ITERATIONS = 50
CONFIDENT = 0.99
REFERENCE_EPOCHS = 1000
FINAL_PRIOR_RATE = 0.01
# At large ε, the first epochs' predictions give a skewed prior, which Sinkhorn would then enforce.
UNIFORM_PRIOR = SELECT_ALL | {"prior_rate": 0.0, "prior_share": 0.0}


def sinkhorn(beliefs: Tensor, prior: Tensor) -> Tensor:
    """Scale the cubed beliefs so that rows sum to 1 and column means approach the prior.

    Rows and columns of zeros take no part. The usual factor 1/rows cancels, and is left out.
    The cubes need float64, so the CPU does the work for a device that lacks it.
    """
    device = beliefs.device if has_float64(beliefs.device) else torch.device("cpu")
    kernel = beliefs.to(device).double() ** 3
    prior = prior.to(device).double().clamp_min(1e-8)
    u = torch.ones_like(kernel[:, 0])
    for _ in range(ITERATIONS):
        v = (prior / (u @ kernel)).nan_to_num(posinf=0.0)
        u = (kernel @ v).reciprocal().nan_to_num(posinf=0.0)
    return (u[:, None] * kernel * v).to(beliefs.dtype).to(beliefs.device)


def shortened_rate(rate: float, reference_epochs: float, epochs: int) -> float:
    """The rate that moves the prior as far in `epochs` as `rate` does in the reference's stage."""
    return 1 - (1 - rate) ** (reference_epochs / epochs)


class Solar(Method):
    """One head, trained on pseudo-labels from optimal transport."""

    title = "SoLar"
    reads = ("queue", "ramp_share", "final_selection", "prior_share", "prior_rate")
    paper_settings: ClassVar = {"milestones": (0.7, 0.8, 0.9), "queue": 16384, "ramp_share": 0.05}
    many_class_settings: ClassVar = {
        "prior_share": 0.02,
        "prior_rate": 0.05,
        "final_selection": 0.5,
    }
    tuned_settings: ClassVar = {
        "few classes, ε from 0.7": USUAL_REGULARISATION | {"epochs": 10, "learning_rate": 0.15},
        "few classes, ε from 0.8": LIGHT_REGULARISATION | {"epochs": 30, "ramp_share": 1.0},
        "few classes, long-tailed": {"learning_rate": 0.4},
        "many classes, ε from 0.5": {"learning_rate": 1.0, "ramp_share": 1.0},
        "pixels": SELECT_ALL,
        "pixels, ε from 0.7": UNIFORM_PRIOR | {"epochs": 10},
        "pixels, ε from 0.8": UNIFORM_PRIOR | {"epochs": 18},
    }

    prior: Tensor

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__(trunk, candidates, settings)
        self.ramp = Ramp(settings.share(settings.ramp_share), settings.final_selection)
        precision = torch.float64 if has_float64(candidates.device) else torch.float32
        self.queue = Queue(
            min(settings.queue, self.rows), torch.zeros(self.classes, dtype=precision)
        )
        self.register_buffer("prior", torch.full((self.classes,), 1 / self.classes))
        self.prior_rate = shortened_rate(
            settings.prior_rate, settings.prior_share * REFERENCE_EPOCHS, self.stages(settings)[0]
        )

    @classmethod
    def stages(cls, settings: Settings) -> list[int]:
        """A short stage that only estimates the prior, then the real one."""
        return [settings.share(settings.prior_share), settings.epochs]

    def continue_from(self, previous: Self) -> None:
        """Keep the prior, and let it move more slowly."""
        self.prior.copy_(previous.prior)
        rate = min(FINAL_PRIOR_RATE, self.settings.prior_rate)
        self.prior_rate = shortened_rate(rate, REFERENCE_EPOCHS, self.settings.epochs)

    def start_epoch(self, epoch: int) -> None:
        """Advance the ramp."""
        super().start_epoch(epoch)
        self.ramp.move_to(epoch)

    def pseudo_labels(self, beliefs: Tensor, fallback: Tensor) -> Tensor:
        """`sinkhorn` on the queue and B × K `beliefs`. An unsolved row gets its `fallback`."""
        stacked = torch.cat([self.queue.rows * self.queue.is_full(), beliefs])
        refined = sinkhorn(stacked, self.prior)[-len(beliefs) :].float()
        solved = (refined.sum(1, keepdim=True) - 1).abs() < 1e-3
        return torch.where(solved, refined, fallback)

    def loss(self, batch: Batch) -> Tensor:
        """Pseudo-labels train the reliable rows, and the confidence trains the others."""
        logits = self(batch.weak)
        candidates = self.candidates[batch.index]
        beliefs = logits.detach().to(self.queue.rows.dtype).softmax(1) * candidates
        normalised = among_candidates(logits, candidates).softmax(1)
        plain = cross_entropy(self.confidence[batch.index], logits)
        if self.warming_up:
            loss = plain.mean()
        else:
            targets = self.pseudo_labels(beliefs, normalised)
            reliable = select(targets, logits, self.prior, self.ramp.ratio)
            reliable = reliable | ((targets * beliefs).sum(1) > CONFIDENT)
            mix = Mixup(reliable)
            hard = (
                cross_entropy(targets, logits)
                + cross_entropy(targets, self(batch.strong))
                + cross_entropy(mix(targets), self(mix(batch.weak)))
            )
            loss = torch.lerp(mean_over(plain, ~reliable), mean_over(hard, reliable), self.ramp.eta)
        self.queue.push(beliefs)
        self.confidence[batch.index] = normalised
        return loss

    def end_epoch(self, training_logits: Callable[[], Tensor]) -> None:
        """Move the prior towards the classes that the model now picks."""
        labels = among_candidates(training_logits(), self.candidates).argmax(1)
        self.prior.lerp_(one_hot(labels, self.classes).sum(0) / self.rows, self.prior_rate)
