"""Trunks: each maps a batch of views to float32 features h, `width` wide."""

from collections import OrderedDict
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


class CifarResNet(nn.Module):
    """A ResNet with a 3 × 3 stem and no max-pool: ResNet-18 by default.

    It has a stage of `blocks` basic blocks for each of `widths`. Layers have torchvision's names.
    """

    def __init__(
        self, bfloat16: bool = False, widths: tuple[int, ...] = (64, 128, 256, 512), blocks: int = 2
    ) -> None:
        super().__init__()
        self.half_precision = bfloat16
        self.width = widths[-1]
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=conv3x3(3, widths[0]),
            bn1=nn.BatchNorm2d(widths[0]),
            relu=nn.ReLU(inplace=True),
            layer1=_stage(widths[0], widths[0], 1, blocks),
        )
        for number, (inputs, width) in enumerate(pairwise(widths), start=2):
            layers[f"layer{number}"] = _stage(inputs, width, 2, blocks)
        layers.update(avgpool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten())
        self.net = nn.Sequential(layers).to(memory_format=torch.channels_last)
        for layer in self.net.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, images: Tensor) -> Tensor:
        """B × 3 × H × W images to B × `width` features."""
        if not self.half_precision:
            return self.net(images)
        # Only the trunk runs in bf16: targets and losses need float32.
        with torch.autocast(images.device.type, torch.bfloat16):
            return self.net(images).float()


class MLP(nn.Sequential):
    """One layer, from B × `inputs` to B × `width`."""

    def __init__(self, inputs: int, width: int, dropout: float, linear: bool = False) -> None:
        activation = nn.Identity() if linear else nn.ReLU()
        super().__init__(nn.Dropout(dropout), nn.Linear(inputs, width), activation)
        self.width = width


Trunk = CifarResNet | MLP
