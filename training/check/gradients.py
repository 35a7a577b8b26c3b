"""Checking that a compiled step gives the same gradient as an eager one."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from training.engine.networks import MLP
from training.methods import Batch, Method
from training.recipe import Settings

ROWS = 1024
FEATURES = 32
CLASSES = 10
SETTINGS = Settings(epochs=16, batch_size=64, hidden=32, queue=256, mixup=True)


def _gradient(method: Method, loss: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
    torch.manual_seed(0)
    method.zero_grad()
    loss(batch).backward()
    method.end_step()
    return torch.cat([p.grad.flatten() for p in method.parameters() if p.grad is not None])


def gradient_error(method_type: type[Method], device: torch.device) -> float:
    """The relative gap between the two gradients: the larger of the warm-up's and a later epoch's.

    Both start from one state with full queues, on a small float32 network and fixed views, so
    that only the compiler can make them differ.
    """
    torch.manual_seed(0)
    weak, strong = torch.randn(2, ROWS, FEATURES, device=device)
    candidates = torch.rand(ROWS, CLASSES, device=device) < 0.4
    candidates[torch.arange(ROWS), torch.arange(ROWS) % CLASSES] = True
    method = method_type(MLP(FEATURES, SETTINGS.hidden, dropout=0), candidates, SETTINGS).to(device)
    indices = torch.randperm(ROWS, device=device).view(-1, SETTINGS.batch_size)
    *earlier, last = (Batch(index.clone(), weak[index], strong[index]) for index in indices)
    torch.compiler.reset()
    errors = []
    for epoch in (0, 1):
        method.start_epoch(epoch)
        for batch in earlier:
            _gradient(method, method.loss, batch)
        twin = copy.deepcopy(method)
        # With `fallback_random`, the compiled step draws the eager step's random numbers.
        compiled = torch.compile(twin.loss, dynamic=False, options={"fallback_random": True})
        expected = _gradient(method, method.loss, last)
        errors.append((_gradient(twin, compiled, last) - expected).norm() / expected.norm())
    return torch.stack(errors).max().item()
