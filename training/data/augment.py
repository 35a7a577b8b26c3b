"""The weak and strong views, batched on the images' device, with independent draws per image.

torchvision's transforms draw once per call, so a whole batch would share one crop and one
operation. Here each image draws its own. Grey images keep their single channel until `cutout` or
`normalise` gives them three.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from training.data import pixel_ops as ops
from training.data.pixel_ops import per_image
from training.data.random_choice import Operation, apply_chosen

View = Callable[[Tensor], Tensor]

PADDING = 4
CUTOUT_COLOUR = (125 / 255, 123 / 255, 114 / 255)
RANDAUGMENT_OPERATIONS = 14  # 0 is the identity, 1–8 change colours, 9–13 move pixels
FIRST_MOVE = 9
CROP_ATTEMPTS = 10


def to_float(pixels: Tensor) -> Tensor:
    """uint8 B × H × W × (1 or 3) → float B × (1 or 3) × H × W in [0, 1]."""
    planes = pixels.permute(0, 3, 1, 2)
    return planes.to(torch.float32, memory_format=torch.contiguous_format).div_(255)


def normalise(images: Tensor, mean: tuple[float, ...], std: tuple[float, ...]) -> Tensor:
    """Standardise each channel of B × (1 or 3) × H × W images, giving B × 3 × H × W."""
    return (images - _per_channel(images, mean)).div_(_per_channel(images, std))


def _per_channel(images: Tensor, values: tuple[float, ...]) -> Tensor:
    """3 × 1 × 1 values, filled in on the device: a copy from the host would wait for a GPU."""
    return torch.stack([images.new_full((1, 1), value) for value in values])


def _uniform(images: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    return low + (high - low) * torch.rand(len(images), device=images.device)


def _mirror(images: Tensor) -> Tensor:
    return torch.where(_uniform(images) < 0.5, -1.0, 1.0)


def flip_and_shift(images: Tensor) -> Tensor:
    """A horizontal flip, then a random crop of the zero-padded image."""
    height, width = images.shape[2:]
    dx, dy = torch.randint(-PADDING, PADDING + 1, (2, len(images)), device=images.device)
    zero = images.new_zeros(len(images))
    affine = [_mirror(images), zero, 2 * dx / width, zero, zero + 1, 2 * dy / height]
    return ops.warp(images, affine, "nearest")


def crop_and_flip(images: Tensor) -> Tensor:
    """A random resized crop (area 0.2–1, aspect 3/4–4/3), then a horizontal flip."""
    area, aspect = torch.rand(2, len(images), CROP_ATTEMPTS, device=images.device)
    area = 0.2 + 0.8 * area
    aspect = torch.exp((2 * aspect - 1) * math.log(4 / 3))
    widths = (area * aspect).sqrt()
    heights = (area / aspect).sqrt()
    first_fit = ((widths <= 1) & (heights <= 1)).float().argmax(1, keepdim=True)
    width = widths.gather(1, first_fit)[:, 0].clamp_max(1)
    height = heights.gather(1, first_fit)[:, 0].clamp_max(1)
    x = _uniform(images, -1, 1) * (1 - width)
    y = _uniform(images, -1, 1) * (1 - height)
    zero = torch.zeros_like(x)
    affine = [width * _mirror(images), zero, x, zero, height, y]
    # No sample lies outside the image, so this equals "border", which older PyTorch lacks on Macs.
    return ops.warp(images, affine, "bilinear", "reflection")


def colour_jitter(images: Tensor) -> Tensor:
    """Brightness, contrast, saturation and hue, in an order drawn per image."""
    factors = [_uniform(images, 0.6, 1.4) for _ in range(3)] + [_uniform(images, -0.1, 0.1)]
    operations = (ops.brightness, ops.contrast, ops.saturation, ops.hue)
    order = torch.rand(4, len(images), device=images.device).argsort(0)
    for choice, factor in zip(order, torch.stack(factors).gather(0, order), strict=True):
        images = apply_chosen(operations, images, choice, factor)
    return images


def _factor(strength: Tensor) -> Tensor:
    return 0.05 + 0.9 * strength


def _move(images: Tensor, amounts: Tensor) -> Tensor:
    """B × 5 `amounts`, from −1 to 1, rotate, shear along x and y, and translate along x and y."""
    turn, shear_x, shear_y, move_x, move_y = amounts.unbind(1)
    cos = torch.cos(turn * math.pi / 6)
    sin = torch.sin(turn * math.pi / 6)
    # Shears pivot on the top-left corner, as PIL's do; a side is 2 units long.
    top = [cos, 0.3 * shear_x - sin, 0.3 * shear_x + 0.6 * move_x]
    bottom = [0.3 * shear_y + sin, cos, 0.3 * shear_y + 0.6 * move_y]
    return ops.warp(images, top + bottom, "nearest")


# Each takes B × 6 values: the strength, then the amounts of `_move`. The five moves share one
# operation, so that a GPU resamples the batch once and not five times.
OPERATIONS: tuple[Operation, ...] = (
    lambda images, drawn: images,
    lambda images, drawn: ops.autocontrast(images),
    lambda images, drawn: ops.equalise(images),
    lambda images, drawn: ops.brightness(images, _factor(drawn[:, 0])),
    lambda images, drawn: ops.saturation(images, _factor(drawn[:, 0])),
    lambda images, drawn: ops.contrast(images, _factor(drawn[:, 0])),
    lambda images, drawn: ops.sharpness(images, _factor(drawn[:, 0])),
    lambda images, drawn: ops.posterise(images, 4 + (4 * drawn[:, 0]).floor()),
    lambda images, drawn: ops.solarise(images, drawn[:, 0] * 256 / 255),
    lambda images, drawn: _move(images, drawn[:, 1:]),
)


def apply_operation(images: Tensor, choice: Tensor, strength: Tensor) -> Tensor:
    """Apply RandAugment operation `choice` at `strength` (0–1) to each image."""
    moves = torch.arange(FIRST_MOVE, RANDAUGMENT_OPERATIONS, device=images.device)
    amounts = (2 * strength[:, None] - 1) * (choice[:, None] == moves)
    drawn = torch.cat([strength[:, None], amounts], dim=1)
    return apply_chosen(OPERATIONS, images, choice.clamp_max(FIRST_MOVE), drawn)


def cutout(images: Tensor) -> Tensor:
    """Fill one random square of each B × (1 or 3) × H × W image, giving B × 3 × H × W."""
    height, width = images.shape[2:]
    side = _uniform(images, 0, width / 2)[:, None]

    def covered(length: int) -> Tensor:
        start = (_uniform(images, 0, length)[:, None] - side / 2).clamp_min(0).floor()
        position = torch.arange(length, device=images.device)
        return ((position >= start) & (position < start + side)).float()

    square = covered(height)[:, :, None] * covered(width)[:, None, :]
    return torch.lerp(images, _per_channel(images, CUTOUT_COLOUR), square[:, None])


def rand_augment(images: Tensor) -> Tensor:
    """Three random operations for each image, then `cutout`."""
    for _ in range(3):
        choice = torch.randint(RANDAUGMENT_OPERATIONS, (len(images),), device=images.device)
        images = apply_operation(images, choice, _uniform(images))
    return cutout(images)


def _shift_strong(images: Tensor) -> Tensor:
    return flip_and_shift(rand_augment(images))


def _crop_weak(images: Tensor) -> Tensor:
    images = crop_and_flip(images)
    images = torch.where(per_image(_uniform(images) < 0.8), colour_jitter(images), images)
    return torch.where(per_image(_uniform(images) < 0.2), ops.grey(images), images)


def _crop_strong(images: Tensor) -> Tensor:
    return rand_augment(crop_and_flip(images))


VIEW_FAMILIES: dict[str, tuple[View, View]] = {
    "shift": (flip_and_shift, _shift_strong),
    "crop": (_crop_weak, _crop_strong),
}
