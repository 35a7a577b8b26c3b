import numpy as np
import pytest
import torch

from cpll_core.files.storage import data_folder
from training.data import features
from training.data.backbones import BACKBONES


def test_extraction_shows_progress_without_a_terminal_once(tiny_cifar, capsys):
    images = np.zeros((3, 32, 32, 3), np.uint8)
    for _ in range(2):
        features.cached_features(images, "0123456789abcdef0123", "plain", torch.device("cpu"))
    assert capsys.readouterr().err.count("3/3") == 1
    assert (data_folder() / "features" / "0123456789abcdef-plain-v1.npy").exists()  # as released


def test_each_backbone_has_its_own_cache_and_signed_features_take_no_root():
    assert len({backbone.cache_name for backbone in BACKBONES.values()}) == len(BACKBONES)
    assert BACKBONES["dinov2-s"].prepare(torch.tensor([-4.0, 9])).tolist() == [-4, 9]
    assert BACKBONES["resnet18"].prepare(torch.tensor([4.0, 9])).tolist() == pytest.approx([2, 3])
