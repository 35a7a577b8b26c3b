"""The trunks: networks without a last layer, which map a batch to `width` float32 features."""

import math
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock, conv1x1, conv3x3


def _stage(inputs: int, width: int, stride: int, blocks: int) -> nn.Sequential:
    shortcut = None
    if stride != 1:
        shortcut = nn.Sequential(conv1x1(inputs, width, stride), nn.BatchNorm2d(width))
    first = BasicBlock(inputs, width, stride, shortcut)
    return nn.Sequential(first, *(BasicBlock(width, width) for _ in range(blocks - 1)))


class PixelTrunk(nn.Module):
    """Convolutions on pixels, channels-last and, if `bfloat16`, in that precision."""

    def __init__(self, layers: nn.Sequential, width: int, bfloat16: bool) -> None:
        super().__init__()
        self.net = layers.to(memory_format=torch.channels_last)
        self.width = width
        self.half_precision = bfloat16

    def forward(self, images: Tensor) -> Tensor:
        """B × 3 × H × W images to B × `width` features."""
        if not self.half_precision:
            return self.net(images)
        # Only the trunk runs in bf16: targets and losses need float32.
        with torch.autocast(images.device.type, torch.bfloat16):
            return self.net(images).float()


class CifarResNet(PixelTrunk):
    """A ResNet with a 3 × 3 stem and no max-pool: ResNet-18 by default.

    It has a stage of `blocks` basic blocks for each of `widths`. Layers have torchvision's names.
    """

    def __init__(
        self, bfloat16: bool = False, widths: tuple[int, ...] = (64, 128, 256, 512), blocks: int = 2
    ) -> None:
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=conv3x3(3, widths[0]),
            bn1=nn.BatchNorm2d(widths[0]),
            relu=nn.ReLU(inplace=True),
            layer1=_stage(widths[0], widths[0], 1, blocks),
        )
        for number, (inputs, width) in enumerate(pairwise(widths), start=2):
            layers[f"layer{number}"] = _stage(inputs, width, 2, blocks)
        layers.update(avgpool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten())
        super().__init__(nn.Sequential(layers), widths[-1], bfloat16)
        for layer in self.net.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")


class FlattenPixels(nn.Module):
    """Flattens in channels-last order, so that neither the values nor their gradient is copied."""

    def forward(self, maps: Tensor) -> Tensor:
        """B × C × H × W to B × H·W·C."""
        return maps.permute(0, 2, 3, 1).flatten(1)


class SmallConvNet(PixelTrunk):
    """A convolution for each of `widths`, then a layer of `hidden` units, for images of one `side`.

    Two ideas come from airbench (Jordan 2024). The first layer takes whole patches, here 4 × 4 at
    a stride of 2. And each max-pool comes before its batch norm, which then has a quarter of the
    values to work on.
    """

    def __init__(self, bfloat16: bool, side: int, widths: tuple[int, ...], hidden: int) -> None:
        convolutions = [nn.Conv2d(3, widths[0], 4, stride=2, padding=1, bias=False)]
        convolutions += [conv3x3(inputs, width) for inputs, width in pairwise(widths)]
        side //= 2
        layers = nn.Sequential()
        for convolution in convolutions:
            pool = nn.MaxPool2d(2, ceil_mode=True)
            layers.extend([convolution, pool, nn.BatchNorm2d(convolution.out_channels), nn.ReLU()])
            side = math.ceil(side / 2)
        dense = nn.Linear(widths[-1] * side**2, hidden, bias=False)
        layers.extend([FlattenPixels(), dense, nn.BatchNorm1d(hidden), nn.ReLU()])
        super().__init__(layers, hidden, bfloat16)


class MLP(nn.Sequential):
    """One layer, from B × `inputs` to B × `width`."""

    def __init__(self, inputs: int, width: int, dropout: float, linear: bool = False) -> None:
        activation = nn.Identity() if linear else nn.ReLU()
        super().__init__(nn.Dropout(dropout), nn.Linear(inputs, width), activation)
        self.width = width


Trunk = PixelTrunk | MLP


@dataclass(frozen=True)
class PixelNetwork:
    """One kind of trunk for pixels. `build` takes `bfloat16`, the images' side, then `reads`."""

    build: Callable[..., PixelTrunk]
    reads: tuple[str, ...]  # the fields of `Settings` that shape it

    def shape(self, settings: object) -> tuple[object, ...]:
        """The values of `reads` in a job's settings."""
        return tuple(getattr(settings, name) for name in self.reads)


# By the name that a profile's `network` gives
PIXEL_NETWORKS = {
    "resnet": PixelNetwork(
        lambda bfloat16, side, widths, blocks: CifarResNet(bfloat16, widths, blocks),
        reads=("widths", "blocks"),
    ),
    "convnet": PixelNetwork(SmallConvNet, reads=("widths", "hidden")),
}
