"""The weak and strong views, batched on the images' device, with independent draws per image.

torchvision's transforms draw once per call, so a whole batch would share one crop and one
operation. Here every operation runs on the whole batch and each image keeps the one it drew.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from training import pixel_ops as ops
from training.pixel_ops import per_image

View = Callable[[Tensor], Tensor]

PADDING = 4
CUTOUT_COLOUR = (125 / 255, 123 / 255, 114 / 255)
RANDAUGMENT_OPERATIONS = 14  # 0 is the identity, 1–8 change colours, 9–13 move pixels
CROP_ATTEMPTS = 10


def to_float(pixels: Tensor) -> Tensor:
    """uint8 B × H × W × (1 or 3) → float B × 3 × H × W in [0, 1]."""
    return (pixels.permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 255).contiguous()


def normalise(images: Tensor, mean: tuple[float, ...], std: tuple[float, ...]) -> Tensor:
    """Standardise each channel of B × 3 × H × W images."""
    channels = [(images[:, c] - mean[c]) / std[c] for c in range(3)]
    return torch.stack(channels, dim=3).permute(0, 3, 1, 2)  # channels-last in memory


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
    return ops.warp(images, affine, "bilinear", "border")


def colour_jitter(images: Tensor) -> Tensor:
    """Brightness, contrast, saturation and hue, in an order drawn per image."""
    factors = [_uniform(images, 0.6, 1.4) for _ in range(3)] + [_uniform(images, -0.1, 0.1)]
    operations = (ops.brightness, ops.contrast, ops.saturation, ops.hue)
    order = torch.rand(4, len(images), device=images.device).argsort(0)
    for turn in order:
        for index, (operation, factor) in enumerate(zip(operations, factors, strict=True)):
            images = torch.where(per_image(turn == index), operation(images, factor), images)
    return images


def apply_operation(images: Tensor, choice: Tensor, strength: Tensor) -> Tensor:
    """Apply RandAugment operation `choice` at `strength` (0–1) to each image."""
    factor = 0.05 + 0.9 * strength
    recoloured = (
        ops.autocontrast(images),
        ops.equalise(images),
        ops.brightness(images, factor),
        ops.saturation(images, factor),
        ops.contrast(images, factor),
        ops.sharpness(images, factor),
        ops.posterise(images, 4 + (4 * strength).floor()),
        ops.solarise(images, strength * 256 / 255),
    )
    for index, result in enumerate(recoloured, start=1):
        images = torch.where(per_image(choice == index), result, images)
    turn, shear_x, shear_y, move_x, move_y = (
        (2 * strength - 1) * (choice == index) for index in range(9, RANDAUGMENT_OPERATIONS)
    )
    cos = torch.cos(turn * math.pi / 6)
    sin = torch.sin(turn * math.pi / 6)
    # Shears pivot on the top-left corner, as PIL's do; a side is 2 units long.
    top = [cos, 0.3 * shear_x - sin, 0.3 * shear_x + 0.6 * move_x]
    bottom = [0.3 * shear_y + sin, cos, 0.3 * shear_y + 0.6 * move_y]
    return ops.warp(images, top + bottom, "nearest")


def cutout(images: Tensor) -> Tensor:
    """Fill one random square of each B × 3 × H × W image."""
    height, width = images.shape[2:]
    side = _uniform(images, 0, width / 2)[:, None]

    def covered(length: int) -> Tensor:
        start = (_uniform(images, 0, length)[:, None] - side / 2).clamp_min(0).floor()
        position = torch.arange(length, device=images.device)
        return (position >= start) & (position < start + side)

    square = covered(height)[:, :, None] & covered(width)[:, None, :]
    channels = [torch.where(square, CUTOUT_COLOUR[c], images[:, c]) for c in range(3)]
    return torch.stack(channels, dim=1)


def rand_augment(images: Tensor) -> Tensor:
    """Three random operations for each B × 3 × H × W image, then `cutout`."""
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
