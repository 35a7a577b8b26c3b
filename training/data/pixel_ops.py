"""Image operations on whole batches, with one strength per image.

Images are float, B × (1 or 3) × H × W, in [0, 1]. Strengths have shape (B,). Nothing here reads a
value back to the host, and no shape depends on the data.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def per_image(values: Tensor) -> Tensor:
    """(B,) values, shaped to broadcast over the images."""
    return values[:, None, None, None]


def grey(images: Tensor) -> Tensor:
    """Luma, B × 1 × H × W."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.unbind(1)
    return (0.299 * red + 0.587 * green + 0.114 * blue)[:, None]


def _blend(images: Tensor, other: Tensor, factor: Tensor) -> Tensor:
    return (other + per_image(factor) * (images - other)).clamp(0, 1)


def brightness(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with black."""
    return (images * per_image(factor)).clamp(0, 1)


def saturation(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with the grey image."""
    return _blend(images, grey(images), factor)


def contrast(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with the mean grey."""
    return _blend(images, grey(images).mean((2, 3), keepdim=True), factor)


def sharpness(images: Tensor, factor: Tensor) -> Tensor:
    """Blend with PIL's 3 × 3 smoothing, which leaves the border as it is."""
    rows = images[:, :, :-2] + images[:, :, 1:-1] + images[:, :, 2:]
    box = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    change = (box - 9 * images[:, :, 1:-1, 1:-1]) / 13
    return _blend(images, images + F.pad(change, (1, 1, 1, 1)), factor)


def hue(images: Tensor, shift: Tensor) -> Tensor:
    """Turn the HSV hue by `shift` of a full circle."""
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    value = images.amax(1, keepdim=True)
    chroma = value - images.amin(1, keepdim=True)
    divisor = chroma.clamp_min(1e-8)
    green_or_blue = torch.where(
        value == green, (blue - red) / divisor + 2, (red - green) / divisor + 4
    )
    sector = torch.where(value == red, (green - blue) / divisor, green_or_blue)
    sector = sector + 6 * per_image(shift)
    phase = torch.cat([sector + 5, sector + 3, sector + 1], dim=1) % 6
    return value - chroma * torch.minimum(phase, 4 - phase).clamp(0, 1)


def autocontrast(images: Tensor) -> Tensor:
    """Stretch each channel to the whole range."""
    low = images.amin((2, 3), keepdim=True)
    span = images.amax((2, 3), keepdim=True) - low
    return torch.where(span > 0, (images - low) / span.clamp_min(1e-8), images)


def equalise(images: Tensor) -> Tensor:
    """Flatten each channel's histogram, with PIL's rounding."""
    levels = (images * 255).round().long().flatten(2)
    counts = images.new_zeros(*levels.shape[:2], 256)
    counts = counts.scatter_add(2, levels, torch.ones_like(levels, dtype=images.dtype))
    brightest = counts.gather(2, levels.amax(2, keepdim=True))
    step = ((levels.shape[2] - brightest) / 255).floor()
    below = counts.cumsum(2) - counts
    table = ((below + (step / 2).floor()) / step.clamp_min(1)).floor().clamp(0, 255)
    equalised = table.gather(2, levels).reshape(images.shape) / 255
    return torch.where(step[..., None] > 0, equalised, images)


def posterise(images: Tensor, bits: Tensor) -> Tensor:
    """Keep the highest `bits` bits."""
    step = per_image(2 ** (8 - bits))
    return ((images * 255).round() / step).floor() * step / 255


def solarise(images: Tensor, threshold: Tensor) -> Tensor:
    """Invert the values at or above the threshold."""
    return torch.where(images >= per_image(threshold), 1 - images, images)


def warp(images: Tensor, affine: list[Tensor], mode: str, padding: str = "zeros") -> Tensor:
    """Sample each image at (a·x + b·y + c, d·x + e·y + f), with x and y from −1 to 1."""
    per_x, per_y, offset = torch.stack(affine, dim=1).view(-1, 1, 2, 3).unbind(3)
    height, width = images.shape[2:]
    x = ((2 * torch.arange(width, device=images.device) + 1) / width - 1)[:, None]
    y = ((2 * torch.arange(height, device=images.device) + 1) / height - 1)[:, None]
    # Each row's W × 2 coordinates are flattened, since a CPU is slow over a last axis of 2.
    middle_row = (per_x * x + offset).flatten(1)[:, None]
    per_row = per_y.repeat(1, 1, width)
    grid = torch.addcmul(middle_row, per_row, y).unflatten(2, (width, 2))
    return F.grid_sample(images, grid, mode, padding, align_corners=False)
