"""Trunks: each maps a batch of views to float32 features h, `width` wide."""

import torch
from torch import Tensor, nn
from torchvision.models import resnet18


class CifarResNet(nn.Module):
    """ResNet-18 with a 3 × 3 stem and no max-pool."""

    width = 512

    def __init__(self, bfloat16: bool = False) -> None:
        super().__init__()
        self.half_precision = bfloat16
        self.net = resnet18()
        self.net.conv1 = nn.Conv2d(3, 64, kernel_size=3, padding=1, bias=False)
        nn.init.kaiming_normal_(self.net.conv1.weight, mode="fan_out", nonlinearity="relu")
        self.net.maxpool = self.net.fc = nn.Identity()
        self.net.to(memory_format=torch.channels_last)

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
