"""Applying a different operation to each image of a batch, in the fastest way for the device."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from training.data.pixel_ops import per_image

Operation = Callable[[Tensor, Tensor], Tensor]  # takes B images, and a strength or a row for each


def on_whole_batch(
    operations: Sequence[Operation], images: Tensor, choice: Tensor, strength: Tensor
) -> Tensor:
    """Run every operation on every image, and keep the chosen results.

    No shape depends on the draws, so this compiles into one graph and never waits for a GPU.
    """
    result = images
    for number, operation in enumerate(operations):
        result = torch.where(per_image(choice == number), operation(images, strength), result)
    return result


def on_groups(
    operations: Sequence[Operation], images: Tensor, choice: Tensor, strength: Tensor
) -> Tensor:
    """Run each operation only on the images that drew it. This reads the draws on the host."""
    order = choice.argsort()
    sizes = choice.bincount(minlength=len(operations)).tolist()
    groups = images.index_select(0, order).split(sizes)
    strengths = strength[order].split(sizes)
    results = [
        operation(group, group_strength)
        for operation, group, group_strength in zip(operations, groups, strengths, strict=True)
    ]
    return torch.cat(results).index_select(0, order.argsort())


def apply_chosen(
    operations: Sequence[Operation], images: Tensor, choice: Tensor, strength: Tensor
) -> Tensor:
    """Image i becomes `operations[choice[i]]` of itself, at `strength[i]`."""
    if images.is_cpu and not torch.compiler.is_compiling():
        return on_groups(operations, images, choice, strength)
    return on_whole_batch(operations, images, choice, strength)
