"""Pretrained networks that turn pictures into features. `BACKBONES` lists them by name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpll_core.errors import InputError
from cpll_core.files.storage import data_folder
from training.data import augment
from training.engine.devices import autocast

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Backbone:
    """A pretrained network, how its input is prepared, and the name of its cached features."""

    title: str
    weights: str  # timm's name for them
    build: Callable[[str], nn.Module]  # from `weights`, in evaluation mode
    side: int  # a user's pictures are scaled to about side × side pixels in area
    cache_name: str  # part of each cache file's name: change it whenever the features change
    pool: Callable[..., Tensor] = Tensor.float  # from the network's output to B × features
    is_signed: bool = True  # whether its features can be negative
    stride: int = 1  # each side of its input must be a multiple of this

    def load(self, device: torch.device) -> nn.Module:
        """The network. Its weights are downloaded on first use."""
        try:
            network = self.build(self.weights)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"Could not get the weights of timm/{self.weights} from huggingface.co. On an "
                f"offline machine, copy {data_folder() / 'features'} or the Hugging Face cache "
                "from an online one."
            ) from error
        try:
            return network.to(device)
        except RuntimeError as error:
            if "out of memory" not in str(error):  # not every backend raises OutOfMemoryError
                raise
            raise InputError(
                f"{device} ran out of memory while loading {self.title}. Close other programs "
                "that use it, or choose another with --device."
            ) from error

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height to scale a whole picture to, keeping its shape.

        Squeezing or padding it into a square costs as much time, and loses more accuracy.
        """
        cells = self.side // self.stride
        stretch = math.sqrt(max(width, height) / min(width, height))
        short = max(1, round(cells / stretch))
        long = round(cells**2 / short)
        across, down = (long, short) if width > height else (short, long)
        return across * self.stride, down * self.stride

    def embed(self, network: nn.Module, images: Tensor) -> Tensor:
        """B × 3 × H × W images with values from 0 to 1, as B × features."""
        with autocast(images.device):
            output = network(augment.normalise(images, IMAGENET_MEAN, IMAGENET_STD))
        return self.pool(output)

    def prepare(self, features: Tensor) -> Tensor:
        """Features as a head takes them. Square roots shrink a ReLU's few large outputs."""
        return features.float() if self.is_signed else features.float().sqrt()


def _last_two_stages(weights: str) -> nn.Module:
    import timm  # slow to import, and not needed once the features are cached
    from torch.fx.experimental.optimization import fuse

    network = timm.create_model(weights, pretrained=True, features_only=True, out_indices=(3, 4))
    return fuse(network.eval()).to(memory_format=torch.channels_last)


def _pooled_stages(stages: tuple[Tensor, Tensor]) -> Tensor:
    third, fourth = stages
    # With the third stage's quadrants, 96 px is as accurate as 128 px, at half the cost.
    quadrants = F.adaptive_avg_pool2d(third.float(), 2).flatten(1)
    return torch.cat([fourth.float().mean((2, 3)), quadrants], dim=1)


def _class_token(weights: str, side: int) -> nn.Module:
    import timm

    return timm.create_model(
        weights, pretrained=True, img_size=side, dynamic_img_size=True, num_classes=0
    ).eval()


def dinov2_small(side: int) -> Backbone:
    """The class token of DINOv2-S (Oquab et al. 2023), at a multiple of 14 px."""
    return Backbone(
        title=f"DINOv2-S at {side} px",
        weights="vit_small_patch14_dinov2.lvd142m",
        build=partial(_class_token, side=side),
        side=side,
        cache_name=f"dinov2-s-{side}-v1",
        stride=14,
    )


BACKBONES = {
    "dinov2-s": dinov2_small(224),
    "dinov2-s-112": dinov2_small(112),
    "resnet18": Backbone(
        title="ResNet-18",
        weights="resnet18.a1_in1k",
        build=_last_two_stages,
        side=128,
        cache_name="v1",
        pool=_pooled_stages,
        is_signed=False,
        stride=32,
    ),
}
