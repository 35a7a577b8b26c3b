"""The one training loop."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from cpll_core.errors import InputError
from cpll_core.seeding import stream
from training.engine.checkpoints import Checkpointer, Progress
from training.engine.method import Batch, Method
from training.engine.source import Source
from training.recipe import Settings

MOMENTUM = 0.9
REPORT_SECONDS = 30
log = logging.getLogger(__name__)


class Diverged(InputError):
    """The loss is no longer a number."""


@dataclass(frozen=True)
class Trained:
    """The result of training: logits (test rows × K), each epoch's loss, and the time taken."""

    logits: np.ndarray  # of the source's test rows, after the last epoch
    losses: list[float]
    seconds: float
    method: Method | None = field(default=None, repr=False, compare=False)  # in its final state


class Learner:
    """A method, its optimiser and its views: everything that one step needs."""

    def __init__(self, method: Method, source: Source, compiled: bool = False) -> None:
        self.method = method
        self.source = source
        settings = method.settings
        parameters = [parameter for parameter in method.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.SGD(
            parameters,
            lr=settings.learning_rate,
            momentum=MOMENTUM,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        # Fused SGD makes its buffers in the first step only, and crashes on a parameter whose first
        # gradient comes later. A buffer of zeros gives the same first update.
        for parameter in parameters:
            self.optimiser.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        self._loss: Callable[[Tensor], Tensor] = self.loss
        if compiled:
            torch.compiler.reset()  # earlier runs would use up the limit on recompilations
            self._loss = torch.compile(self.loss, dynamic=False)

    def loss(self, index: Tensor) -> Tensor:
        """The loss on the training rows `index`, of shape (B,)."""
        weak = self.source.weak(index)
        strong = self.source.strong(index) if self.method.uses_strong_view else weak
        return self.method.loss(Batch(index, weak, strong))

    def step(self, index: Tensor) -> Tensor:
        """One update on the training rows `index`. Returns the loss, still on the device."""
        loss = self._loss(index)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.method.end_step()
        return loss.detach()

    def start_epoch(self, epoch: int) -> None:
        """Move the learning rate and the method's schedules to this epoch."""
        for group in self.optimiser.param_groups:
            group["lr"] = self.method.settings.rate_at(epoch)
        self.method.train().start_epoch(epoch)

    def run_epoch(self, epoch: int) -> float:
        """One pass over the training rows in full batches. Returns the mean loss."""
        method = self.method
        train = self.source.train
        self.start_epoch(epoch)
        size = min(method.settings.batch_size, len(train))
        order = torch.randperm(len(train), device=train.device)
        batches = order[: len(train) // size * size].view(-1, size)
        loss = torch.stack([self.step(index) for index in batches]).mean().item()
        if not np.isfinite(loss):
            raise Diverged(f"The loss is {loss} in epoch {epoch + 1}. Try a lower learning rate.")
        method.end_epoch(lambda: self.logits(train))
        return loss

    @torch.no_grad()
    def logits(self, rows: Tensor) -> Tensor:
        """The test output for a slice of the source's `train` or `test`: rows × K."""
        self.method.eval()
        return torch.cat([self.method(self.source.plain(part)) for part in rows.split(512)])


def _reseed(seed: int, moment: str) -> None:
    """Seeding each epoch afresh lets a resumed run repeat an unbroken one with no saved RNG."""
    torch.manual_seed(int(stream(seed, moment).integers(2**63)))


def _report(progress: Progress, epochs: int) -> None:
    done = len(progress.losses)
    minutes = (epochs - done) * progress.seconds / done / 60
    log.info("  epoch %d/%d, loss %.3f, %.0f min left", done, epochs, progress.losses[-1], minutes)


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
    stages = enumerate(method_type.stages(settings))
    schedule = [(stage, epoch) for stage, epochs in stages for epoch in range(epochs)]

    def start_stage(stage: int, previous: Method | None) -> Learner:
        _reseed(seed, f"stage {stage}")
        method = method_type(source.trunk(settings), mask, settings).to(device)
        if previous is not None:
            method.continue_from(previous)
        return Learner(method, source, compiled)

    if checkpointer and (checkpoint := checkpointer.load()):
        progress = checkpoint.progress
        learner = start_stage(0, None)
        for stage in range(1, progress.stage + 1):  # each stage may set up the next
            learner = start_stage(stage, learner.method)
        checkpoint.restore(learner.method, learner.optimiser)
        log.info("Resuming after epoch %d of %d", len(progress.losses), len(schedule))
    else:
        progress = Progress()
        learner = start_stage(0, None)

    reported = time.monotonic()
    for stage, epoch in schedule[len(progress.losses) :]:
        if stage != progress.stage:
            learner = start_stage(stage, learner.method)
        started = time.monotonic()
        _reseed(seed, f"stage {stage} epoch {epoch}")
        loss = learner.run_epoch(epoch)
        seconds = progress.seconds + time.monotonic() - started
        progress = Progress(stage, epoch + 1, seconds, [*progress.losses, loss])
        if checkpointer:
            checkpointer.save_if_due(progress, learner.method, learner.optimiser)
        if time.monotonic() - reported > REPORT_SECONDS:
            reported = time.monotonic()
            _report(progress, len(schedule))
    logits = learner.logits(source.test).cpu().numpy()
    return Trained(logits, progress.losses, progress.seconds, learner.method)
