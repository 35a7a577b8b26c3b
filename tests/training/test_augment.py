"""The batched operations against PIL, one image at a time."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from torchvision.transforms.v2 import functional as reference

from training.data import augment, pixel_ops, random_choice


def affine(*coefficients):
    return lambda image: image.transform(image.size, Image.Transform.AFFINE, coefficients)


STRENGTH = 0.8
FACTOR, SIGNED = 0.05 + 0.9 * STRENGTH, 2 * STRENGTH - 1
PIL_OPERATIONS = [
    lambda image: image,
    ImageOps.autocontrast,
    ImageOps.equalize,
    lambda image: ImageEnhance.Brightness(image).enhance(FACTOR),
    lambda image: ImageEnhance.Color(image).enhance(FACTOR),
    lambda image: ImageEnhance.Contrast(image).enhance(FACTOR),
    lambda image: ImageEnhance.Sharpness(image).enhance(FACTOR),
    lambda image: ImageOps.posterize(image, 7),
    lambda image: ImageOps.solarize(image, 256 * STRENGTH),
    lambda image: image.rotate(30 * SIGNED),
    affine(1, 0.3 * SIGNED, 0, 0, 1, 0),
    affine(1, 0, 0, 0.3 * SIGNED, 1, 0),
    affine(1, 0, 0.3 * 32 * SIGNED, 0, 1, 0),
    affine(1, 0, 0, 0, 1, 0.3 * 32 * SIGNED),
]


@pytest.fixture
def pixels(rng):
    torch.manual_seed(0)
    return torch.tensor(rng.integers(20, 230, (14, 32, 32, 3), dtype=np.uint8))


@pytest.mark.parametrize("way", [random_choice.on_groups, random_choice.on_whole_batch])
def test_each_image_gets_its_own_operation_as_pil_applies_it(pixels, way, monkeypatch):
    monkeypatch.setattr(augment, "apply_chosen", way)
    ours = augment.apply_operation(
        augment.to_float(pixels), torch.arange(14), torch.full((14,), STRENGTH)
    )
    for number, operation in enumerate(PIL_OPERATIONS):
        expected = np.asarray(operation(Image.fromarray(pixels[number].numpy())))
        wrong = np.abs(ours[number].permute(1, 2, 0).numpy() * 255 - expected) > 1.5
        assert wrong.mean() <= (0.035 if number >= 9 else 0), (
            number
        )  # a pixel edge can round either way


def test_hue_equals_torchvision(pixels):
    images, shifts = augment.to_float(pixels), torch.linspace(-0.1, 0.1, 14)
    expected = torch.stack(
        [reference.adjust_hue(i, float(s)) for i, s in zip(images, shifts, strict=True)]
    )
    torch.testing.assert_close(pixel_ops.hue(images, shifts), expected, atol=1e-4, rtol=0)


def test_weak_view_is_a_flip_and_a_padded_crop(pixels):
    image = augment.to_float(pixels[:1])
    padded = [torch.nn.functional.pad(side[0], (4, 4, 4, 4)) for side in (image, image.flip(3))]
    crops = {
        p[:, y : y + 32, x : x + 32].numpy().tobytes()
        for p in padded
        for y in range(9)
        for x in range(9)
    }
    drawn = {
        view.numpy().tobytes() for view in augment.flip_and_shift(image.expand(2000, -1, -1, -1))
    }
    assert drawn == crops


@pytest.mark.parametrize("view", [view for pair in augment.VIEW_FAMILIES.values() for view in pair])
def test_draws_are_independent_and_in_range(pixels, view):
    views = view(augment.to_float(pixels[:1].expand(32, -1, -1, -1)))
    assert views.shape == (32, 3, 32, 32)
    assert 0 <= views.min() <= views.max() <= 1 + 1e-6
    assert len(views.flatten(1).unique(dim=0)) >= 26


@pytest.mark.parametrize("view", [view for pair in augment.VIEW_FAMILIES.values() for view in pair])
@pytest.mark.parametrize("rows", [1, 14])  # with one row, most operations get no image
def test_a_cpu_draws_the_views_that_a_gpu_does(pixels, view, rows, monkeypatch):
    images = augment.to_float(pixels[:rows])
    torch.manual_seed(0)
    by_groups = view(images)
    monkeypatch.setattr(augment, "apply_chosen", random_choice.on_whole_batch)
    torch.manual_seed(0)
    torch.testing.assert_close(by_groups, view(images))


@pytest.mark.parametrize("view", [view for pair in augment.VIEW_FAMILIES.values() for view in pair])
def test_one_grey_channel_gives_the_views_of_three(pixels, view):
    views = []
    for channels in (1, 3):
        torch.manual_seed(0)
        images = augment.to_float(pixels[..., :1].expand(-1, -1, -1, channels))
        views.append(augment.normalise(view(images), (0.4, 0.5, 0.6), (1.0, 2.0, 3.0)))
    assert views[0].shape == (14, 3, 32, 32)
    assert ((views[0] - views[1]).abs() > 1e-5).float().mean() < 1e-3  # a level can round up


def test_a_crop_brings_in_no_black_edge():
    torch.testing.assert_close(
        augment.crop_and_flip(torch.ones(200, 1, 8, 8)), torch.ones(200, 1, 8, 8)
    )


def test_cutout_is_a_grey_square_of_at_most_half_the_side():
    covered = augment.cutout(torch.zeros(300, 3, 32, 32))[:, 0] == 125 / 255
    heights, widths = covered.any(2).sum(1), covered.any(1).sum(1)
    assert torch.equal(covered.sum((1, 2)), heights * widths)
    assert heights.max() == widths.max() == 16
