"""Each method's images per second, beside two baselines: python benchmarks/training_speed.py

bare: forward and backward passes over as many views, with no augmentation, loss or optimiser.
usual, for the paper profile: the same method fed by a torchvision DataLoader
with PIL augmentation, in float32.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, repeat

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms as T

from cpll_core.runs.profiles import profile_named
from training.check.speed import our_step, rates
from training.data.problems import Problem, cell_problem, source_for
from training.engine.devices import activate, choose_device, describe, should_compile
from training.engine.loop import Learner
from training.engine.networks import CifarResNet
from training.jobs.settings import settings_for
from training.methods import METHODS, Batch, Method

# Passes through the trunk in one step, with and without a gradient. The other methods make one.
TRUNK_PASSES = {"PiCO": (1, 1), "SoLar": (3, 0), "RECORDS": (2, 0), "CWE": (4, 0), "CRDPLL": (2, 0)}


class PilViews(Dataset):
    def __init__(self, problem: Problem, method: Method) -> None:
        self.images = problem.train.values
        self.two_views = method.uses_strong_view
        finish = [T.ToTensor(), T.Normalize(problem.mean, problem.std)]
        move = [T.RandomHorizontalFlip(), T.RandomCrop(32, padding=4)]
        colour = []
        if method.settings.views == "crop":
            move = [T.RandomResizedCrop(32, (0.2, 1)), T.RandomHorizontalFlip()]
            colour = [
                T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
                T.RandomGrayscale(0.2),
            ]
        self.weak = T.Compose([*move, *colour, *finish])
        self.strong = T.Compose([*move, T.RandAugment(3), *finish, T.RandomErasing(1)])

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> tuple[int, torch.Tensor, torch.Tensor]:
        image = Image.fromarray(self.images[row])
        weak = self.weak(image)
        return row, weak, self.strong(image) if self.two_views else weak


def bare_step(learner: Learner, index: torch.Tensor, compiled: bool) -> Callable[[], None]:
    trunk = learner.source.trunk(learner.method.settings).to(index.device)
    if compiled:
        trunk.compile()
    views = learner.source.weak(index)
    with_gradient, without = TRUNK_PASSES.get(learner.method.title, (1, 0))

    def step() -> None:
        trunk.zero_grad()
        torch.stack([trunk(views).mean() for _ in range(with_gradient)]).sum().backward()
        with torch.no_grad():
            for _ in range(without):
                trunk(views)

    return step


def usual_step(problem: Problem, like: Method, device: torch.device) -> Callable[[], None]:
    trunk = CifarResNet().to(memory_format=torch.contiguous_format)
    method = type(like)(trunk, like.candidates, like.settings).to(device)
    method.start_epoch(1)
    optimiser = torch.optim.SGD(method.parameters(), 0.01, 0.9, weight_decay=1e-3)
    loader = DataLoader(
        PilViews(problem, method),
        method.settings.batch_size,
        shuffle=True,
        drop_last=True,
        num_workers=min(4, os.cpu_count() or 1) if device.type == "cuda" else 0,
        pin_memory=device.type == "cuda",
    )
    batches: Iterator[list[torch.Tensor]] = chain.from_iterable(repeat(loader))

    def step() -> None:
        optimiser.zero_grad()
        method.loss(
            Batch(*(part.to(device, non_blocking=True) for part in next(batches)))
        ).backward()
        optimiser.step()
        method.end_step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--profile", nargs="+", default=["paper", "small", "frozen"])
    parser.add_argument("--dataset", default="cifar10", help="the usual step needs 32 px")
    parser.add_argument("--method", nargs="+", default=list(METHODS))
    parser.add_argument("--paper-batch", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    activate(device := choose_device(arguments.device))
    problem = cell_problem(arguments.dataset, 0.5, 1, 0)
    print(describe(device), "torch", torch.__version__)
    for profile in arguments.profile:
        paper = profile_named(profile).is_published
        for name in arguments.method:
            settings = settings_for(
                name, profile, 10, 1, {"batch_size": arguments.paper_batch} if paper else {}
            )
            source = source_for(problem, profile, settings, device)
            compiled = should_compile(None, profile, device)
            method = METHODS[name](
                source.trunk(settings), torch.tensor(problem.candidates), settings
            ).to(device)
            method.start_epoch(1)
            learner = Learner(method, source, compiled)
            index = torch.tensor(
                np.random.default_rng(0).permutation(method.rows)[: settings.batch_size],
                device=device,
            )
            steps: dict[str, Callable[[], object]] = {
                "ours": partial(our_step, learner),
                "bare": bare_step(learner, index, compiled),
            }
            if paper:
                steps["usual"] = usual_step(problem, method, device)
            found = rates(steps, settings.batch_size, arguments.rounds, device)
            figures = "  ".join(f"{who} {rate:8.1f}" for who, rate in found.items())
            print(
                f"{profile:7}{name:8}{figures}  ours/bare {found['ours'] / found['bare']:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
