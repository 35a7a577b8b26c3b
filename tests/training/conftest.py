import numpy as np
import pytest
import scipy.io
import torch
from torch import nn

from cpll_core import uniform_candidates
from cpll_core.data.store import import_dataset
from training.data import features, problems


class TinyBackbone(nn.Module):
    """The real backbone's output shapes, without its download."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.third, self.fourth = nn.Conv2d(3, 256, 4, 16), nn.Conv2d(3, 512, 4, 32)

    def forward(self, images):
        return self.third(images).relu(), self.fourth(images).relu()


@pytest.fixture
def tiny_cifar(miniature, tmp_path, monkeypatch):
    """CIFAR-10 as 80 easy pictures, imported into this test's own data folder."""
    np.savez(tmp_path / "tiny.npz", **miniature("cifar10", train=8))
    import_dataset("cifar10", tmp_path / "tiny.npz")
    backbone = TinyBackbone()
    monkeypatch.setattr(features, "load_backbone", lambda device: backbone.to(device))
    problems._pools.cache_clear()
    problems._cached_views.cache_clear()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device(request.param)


@pytest.fixture
def gpus(monkeypatch):
    """Make torch report some GPUs. Nothing can run on them."""

    def pretend(count, capability=(9, 0)):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Card")

    return pretend


@pytest.fixture
def mat_file(tmp_path, rng):
    labels = np.arange(200) % 4
    data = np.eye(4)[labels] + rng.normal(0, 0.2, (200, 4))
    partial = uniform_candidates(labels, 4, 0.3).T * 1.0
    scipy.io.savemat(
        tmp_path / "My Set.mat",
        {"data": data, "partial_target": partial, "target": np.eye(4)[labels].T},
    )
    return tmp_path / "My Set.mat"
