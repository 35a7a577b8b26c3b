"""The one training loop."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cpll_core.errors import InputError
from cpll_core.seeding import stream
from training.checkpoints import Checkpointer, Progress
from training.methods import Batch, Method
from training.settings import Settings
from training.sources import Source

MOMENTUM = 0.9
REPORT_SECONDS = 30
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    logits: np.ndarray  # of the source's test rows, after the last epoch
    losses: list[float]
    seconds: float


class Learner:
    """A method, its optimiser and its views: everything that one step needs."""

    def __init__(self, method: Method, source: Source, compiled: bool = False) -> None:
        self.method, self.source, settings = method, source, method.settings
        self.optimiser = torch.optim.SGD(
            [parameter for parameter in method.parameters() if parameter.requires_grad],
            lr=settings.learning_rate,
            momentum=MOMENTUM,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self._loss: Callable[[Tensor], Tensor] = self.loss
        if compiled:
            torch.compiler.reset()  # earlier runs would use up the limit on recompilations
            self._loss = torch.compile(self.loss, dynamic=False)

    def loss(self, index: Tensor) -> Tensor:
        weak = self.source.weak(index)
        strong = self.source.strong(index) if self.method.uses_strong_view else weak
        return self.method.loss(Batch(index, weak, strong))

    def step(self, index: Tensor) -> Tensor:
        loss = self._loss(index)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def run_epoch(self, epoch: int) -> float:
        method, train = self.method, self.source.train
        for group in self.optimiser.param_groups:
            group["lr"] = method.settings.rate_at(epoch)
        method.train().start_epoch(epoch)
        size = min(method.settings.batch_size, len(train))
        order = torch.randperm(len(train), device=train.device)
        batches = order[: len(train) // size * size].view(-1, size)
        loss = torch.stack([self.step(index) for index in batches]).mean().item()
        if not np.isfinite(loss):
            raise InputError(f"The loss is {loss} in epoch {epoch + 1}. Try a lower learning rate.")
        method.end_epoch(lambda: self.logits(train))
        return loss

    @torch.no_grad()
    def logits(self, rows: Tensor) -> Tensor:
        self.method.eval()
        return torch.cat([self.method(self.source.plain(part)) for part in rows.split(512)])


def _reseed(seed: int, moment: str) -> None:
    """Seeding each epoch afresh lets a resumed run repeat an unbroken one with no saved RNG."""
    torch.manual_seed(int(stream(seed, moment).integers(2**63)))


def train(
    method_type: type[Method],
    source: Source,
    candidates: np.ndarray,
    settings: Settings,
    seed: int = 0,
    *,
    checkpointer: Checkpointer | None = None,
    compiled: bool = False,
) -> Trained:
    """Train on the source's training rows and their n × K candidate mask."""
    device = source.train.device
    mask = torch.tensor(candidates, device=device)
    checkpoint = checkpointer.load() if checkpointer else None
    progress = checkpoint.progress if checkpoint else Progress()
    stages, previous = method_type.stages(settings), None
    reported = time.monotonic()
    for stage, epochs in enumerate(stages):
        _reseed(seed, f"stage {stage}")
        method = method_type(source.trunk(settings), mask, settings).to(device)
        if previous is not None:
            method.continue_from(previous)
        previous, learner = method, Learner(method, source, compiled)
        if stage < progress.stage:
            continue
        if checkpoint and stage == progress.stage:
            checkpoint.restore(method, learner.optimiser)
            log.info("Resuming after epoch %d of %d", len(progress.losses), sum(stages))
        for epoch in range(progress.epoch if stage == progress.stage else 0, epochs):
            started = time.monotonic()
            _reseed(seed, f"stage {stage} epoch {epoch}")
            losses = [*progress.losses, learner.run_epoch(epoch)]
            progress = Progress(
                stage, epoch + 1, progress.seconds + time.monotonic() - started, losses
            )
            if checkpointer:
                checkpointer.save_if_due(progress, method, learner.optimiser)
            if time.monotonic() - reported > REPORT_SECONDS:
                reported, left = time.monotonic(), sum(stages) - len(losses)
                minutes = left * progress.seconds / len(losses) / 60
                log.info(
                    "  epoch %d/%d, loss %.3f, %.0f min left",
                    len(losses),
                    sum(stages),
                    losses[-1],
                    minutes,
                )
    return Trained(learner.logits(source.test).cpu().numpy(), progress.losses, progress.seconds)
