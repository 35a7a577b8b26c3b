"""Small pieces that several methods share. All keep static shapes: a subset is a mask."""

import torch
from torch import Tensor, nn


def among_candidates(logits: Tensor, candidates: Tensor) -> Tensor:
    """Logits with non-candidates at −∞, without gradient. A softmax then renormalises."""
    return logits.detach().masked_fill(~candidates, -torch.inf)


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """One value per row."""
    return -(targets * logits.log_softmax(1)).sum(1)


def outside_penalty(logits: Tensor, candidates: Tensor, tiny: float) -> Tensor:
    """−log(1 − p + `tiny`) for each non-candidate, and about 0 for each candidate: B × K."""
    return -torch.log(1 - logits.softmax(1) * ~candidates + tiny)


def divergence(targets: Tensor, logits: Tensor) -> Tensor:
    """KL(targets, softmax of the logits): one value per row."""
    return cross_entropy(targets, logits) + torch.xlogy(targets, targets).sum(1)


def mean_over(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of the masked values, and 0 if there are none."""
    return (values * mask).sum() / mask.sum().clamp_min(1)


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """B labels as a float B × K matrix."""
    # F.one_hot checks its range, which waits for the device.
    return (labels[:, None] == torch.arange(classes, device=labels.device)).float()


def select(targets: Tensor, logits: Tensor, shares: Tensor, ratio: Tensor) -> Tensor:
    """Per class, mark the max(1, ⌈ratio·B·share⌉) rows of smallest loss."""
    groups = targets.argmax(1)
    order = cross_entropy(targets, logits.detach()).argsort(stable=True)
    seen = one_hot(groups[order], targets.shape[1]).cumsum(0)
    place = seen.gather(1, groups[order, None])[:, 0]
    quota = (ratio * len(targets) * shares - 1e-4).ceil().clamp_min(1)  # 3.0000002 means 3
    return torch.zeros_like(groups, dtype=torch.bool).scatter(
        0, order, place <= quota[groups[order]]
    )


class Mixup:
    """One draw of mixup. Chosen rows are paired with chosen rows only."""

    def __init__(self, chosen: Tensor) -> None:
        # The median of seven uniform numbers is Beta(4, 4), and is drawn on the device.
        weight = torch.rand(7, device=chosen.device).sort().values[3]
        self.weight = torch.maximum(weight, 1 - weight)
        keys = torch.rand(2, len(chosen), device=chosen.device) + 2 * chosen
        rows, partners = keys.argsort(1).unbind()
        self.partner = torch.zeros_like(rows).scatter(0, rows, partners)

    def __call__(self, values: Tensor) -> Tensor:
        """Blend each of B rows with its partner."""
        return torch.lerp(values[self.partner], values, self.weight)


class Ramp(nn.Module):
    """η and the selection ratio of SoLar and CWE, as tensors so that no change recompiles."""

    eta: Tensor
    ratio: Tensor

    def __init__(self, epochs: int, final_ratio: float) -> None:
        super().__init__()
        self.epochs = epochs
        self.final_ratio = final_ratio
        self.register_buffer("eta", torch.zeros(()))
        self.register_buffer("ratio", torch.zeros(()))

    def move_to(self, epoch: int) -> None:
        """Set η and the ratio for this epoch."""
        progress = min(epoch / self.epochs, 1)
        self.eta.fill_(0.9 * progress)
        self.ratio.fill_(0.2 + (self.final_ratio - 0.2) * progress)


class Queue(nn.Module):
    """The last `size` rows pushed, in no particular order. Unfilled slots hold `blank`."""

    rows: Tensor
    pushed: Tensor

    def __init__(self, size: int, blank: Tensor) -> None:
        super().__init__()
        self.register_buffer("rows", blank.expand(size, *blank.shape).clone())
        self.register_buffer("pushed", torch.zeros((), dtype=torch.long))

    def is_full(self) -> Tensor:
        """Whether every slot has been filled, as a tensor."""
        return self.pushed >= len(self.rows)

    def push(self, rows: Tensor) -> None:
        """Put a batch in the place of the oldest rows."""
        rows = rows.detach()[-len(self.rows) :]
        slots = (self.pushed + torch.arange(len(rows), device=rows.device)) % len(self.rows)
        self.rows.index_copy_(0, slots, rows)
        self.pushed.add_(len(rows))
