"""Short trainings on the shipped pictures, to check that a method learns and can resume."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from cpll_core.conformal.metrics import top1
from cpll_core.data.candidates import singletons, uniform_candidates
from cpll_core.data.registry import dataset_spec
from cpll_core.data.store import load_pictures
from cpll_core.errors import InputError
from cpll_core.seeding import stream
from training.data.sources import Images
from training.engine.checkpoints import Checkpointer, Progress
from training.engine.loop import Learner
from training.methods import Method
from training.recipe import Settings

DATASET = "fashion-mnist"
CLASSES = 10
EPSILON = 0.1
HELD_OUT = 1000
PADDING = 2  # to CIFAR's 32 × 32, so that speeds carry over


@dataclass(frozen=True)
class Pictures:
    """Some of the shipped pictures to train on, and others to measure with."""

    train: torch.Tensor
    candidates: torch.Tensor
    held_out: torch.Tensor
    held_out_labels: np.ndarray
    truth: torch.Tensor  # the training labels, as the ceiling's candidates

    @classmethod
    def load(cls, rows: int, device: torch.device) -> "Pictures":
        """Take `rows` pictures to train on, and put them on the device."""
        if (pictures := load_pictures(DATASET)) is None:
            raise InputError("The shipped pictures are missing. Reinstall the package.")
        margin = (PADDING, PADDING)
        padded = torch.tensor(np.pad(pictures, ((0, 0), margin, margin, (0, 0))), device=device)
        labels = np.repeat(np.arange(CLASSES), len(pictures) // CLASSES)  # canonical order
        held, rest = np.split(stream(0, "check").permutation(len(pictures)), [HELD_OUT])
        candidates = uniform_candidates(labels[rest[:rows]], CLASSES, EPSILON)
        mask = torch.tensor(candidates, device=device)
        truth = torch.tensor(singletons(labels[rest[:rows]], CLASSES), device=device)
        return cls(padded[rest[:rows]], mask, padded[held], labels[held], truth)

    def learner(self, method_type: type[Method], settings: Settings, compiled: bool) -> Learner:
        """A new learner on these pictures. It skips the warm-up, which would be compiled apart."""
        spec = dataset_spec(DATASET)
        source = Images(self.train, self.held_out, spec.mean, spec.std, settings.views)
        torch.manual_seed(0)
        mask = self.truth if method_type.sees_labels else self.candidates
        method = method_type(source.trunk(settings), mask, settings)
        method.to(self.train.device).start_epoch(1)
        return Learner(method, source, compiled)

    def accuracy(self, learner: Learner) -> float:
        """Top-1 on the held-out pictures."""
        return top1(learner.logits(self.held_out).cpu().numpy(), self.held_out_labels)


def resume_error(trained: Learner, pictures: Pictures) -> float:
    """The relative difference between a step after resuming and the same step without a break."""
    unbroken = Learner(trained.method, trained.source)
    unbroken.optimiser = trained.optimiser
    resumed = pictures.learner(type(trained.method), trained.method.settings, compiled=False)
    with TemporaryDirectory() as folder:
        checkpointer = Checkpointer(Path(folder) / "checkpoint", interval=0)
        checkpointer.save_if_due(Progress(), unbroken.method, unbroken.optimiser)
        if (checkpoint := checkpointer.load()) is None:
            return np.inf
    checkpoint.restore(resumed.method, resumed.optimiser)
    start = _weights(unbroken)
    ends = []
    for learner in (unbroken, resumed):
        learner.start_epoch(1)
        torch.manual_seed(0)
        learner.step(torch.arange(learner.method.settings.batch_size, device=start.device))
        ends.append(_weights(learner))
    return float((ends[1] - ends[0]).norm() / (ends[0] - start).norm())


def _weights(learner: Learner) -> torch.Tensor:
    return torch.cat([weights.detach().flatten() for weights in learner.method.parameters()])
