"""The frozen profile's cache: ImageNet ResNet-18 features of plain, weak and strong views."""

import functools
import zlib

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from cpll_core.errors import InputError
from cpll_core.files.storage import atomic_write, data_folder
from training import augment
from training.devices import autocast

BACKBONE = "resnet18.a1_in1k"
VIEW_FAMILY = "shift"
RECIPE = "v1"  # part of each file's name: change it whenever the features change
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def input_side(images: np.ndarray) -> int:
    """Small images are enlarged, since the backbone shrinks its input 32 times."""
    side = images.shape[1]
    return 64 if side < 32 else max(96, side)


@functools.cache
def load_backbone(device: torch.device) -> nn.Module:
    """The pretrained network, giving its last two stages."""
    import timm  # not needed once the features are cached
    from torch.fx.experimental.optimization import fuse

    try:
        backbone = timm.create_model(
            BACKBONE, pretrained=True, features_only=True, out_indices=(3, 4)
        )
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Could not get the weights of timm/{BACKBONE} from huggingface.co. On an offline "
            f"machine, copy {data_folder() / 'features'} or the Hugging Face cache from "
            "an online one."
        ) from error
    return fuse(backbone.eval()).to(device).to(memory_format=torch.channels_last)


def _embed(backbone: nn.Module, images: Tensor, side: int) -> Tensor:
    enlarged = F.interpolate(images, size=side, mode="bicubic")
    with autocast(images.device):
        third, fourth = backbone(augment.normalise(enlarged, IMAGENET_MEAN, IMAGENET_STD))
    # Quadrants of the third stage let 96 px match 128 px, at half the cost.
    quadrants = F.adaptive_avg_pool2d(third.float(), 2).flatten(1)
    return torch.cat([fourth.float().mean((2, 3)), quadrants], dim=1)


def extract(images: np.ndarray, view: str, device: torch.device) -> np.ndarray:
    """Features, rows × 1536, of the view "plain", "weak-N" or "strong-N". Its name seeds it."""
    weak, strong = augment.VIEW_FAMILIES[VIEW_FAMILY]
    transforms: dict[str, augment.View] = {"plain": nn.Identity(), "weak": weak, "strong": strong}
    transform = transforms[view.split("-")[0]]
    backbone = load_backbone(device)
    side = input_side(images)
    chunk = 16 if device.type == "cpu" else 512  # small enough for a CPU's cache
    features = []
    with torch.no_grad():
        torch.manual_seed(zlib.crc32(view.encode()))
        for start in tqdm(range(0, len(images), 512), f"{view} features", disable=None):
            batch = transform(
                augment.to_float(torch.tensor(images[start : start + 512]).to(device))
            )
            features += [_embed(backbone, part, side).half().cpu() for part in batch.split(chunk)]
    return torch.cat(features).numpy()


def cached_features(
    images: np.ndarray, images_digest: str, view: str, device: torch.device
) -> np.ndarray:
    """`extract`, done once per machine: rows × 1536, mapped from disk."""
    path = data_folder() / "features" / f"{images_digest[:16]}-{view}-{RECIPE}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # parallel jobs wait for one extraction
            if not path.exists():
                features = extract(images, view, device)
                with atomic_write(path) as file:
                    np.save(file, features)
    return np.load(path, mmap_mode="r")
