"""The frozen profile's cache: ImageNet ResNet-18 features of plain, weak and strong views."""

import functools
import sys
import zlib

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor, nn
from torch.nn import functional as F

from cpll_core.files.storage import atomic_write, data_folder
from training.data import augment
from training.data.backbones import BACKBONES
from training.engine.progress import progress

FROZEN = BACKBONES["resnet18"]  # the shipped runs' backbone
VIEW_FAMILY = "shift"


def input_side(images: np.ndarray) -> int:
    """Small images are enlarged, because the backbone shrinks its input by a factor of 32."""
    side = images.shape[1]
    return 64 if side < 32 else max(96, side)


@functools.cache
def load_backbone(device: torch.device) -> nn.Module:
    """The pretrained network, giving its last two stages."""
    return FROZEN.load(device)


def _embed(backbone: nn.Module, images: Tensor, side: int) -> Tensor:
    return FROZEN.embed(backbone, F.interpolate(images, size=side, mode="bicubic"))


def extract(images: np.ndarray, view: str, device: torch.device) -> np.ndarray:
    """The rows × 1536 features of the view "plain", "weak-N" or "strong-N", seeded by its name."""
    weak, strong = augment.VIEW_FAMILIES[VIEW_FAMILY]
    transforms: dict[str, augment.View] = {"plain": nn.Identity(), "weak": weak, "strong": strong}
    transform = transforms[view.split("-")[0]]
    side = input_side(images)
    chunk = 16 if device.type == "cpu" else 512  # small enough for a CPU's cache
    features = []
    title = f"Extracting {view} features, once per machine"
    with torch.no_grad(), progress(title, len(images), "images") as advance:
        backbone = load_backbone(device)
        torch.manual_seed(zlib.crc32(view.encode()))
        for start in range(0, len(images), 512):
            batch = transform(
                augment.to_float(torch.tensor(images[start : start + 512]).to(device))
            )
            features += [_embed(backbone, part, side).half().cpu() for part in batch.split(chunk)]
            advance(len(batch))
    return torch.cat(features).numpy()


def cached_features(
    images: np.ndarray, images_digest: str, view: str, device: torch.device
) -> np.ndarray:
    """`extract`, done once per machine: rows × 1536, mapped from disk."""
    path = data_folder() / "features" / f"{images_digest[:16]}-{view}-{FROZEN.cache_name}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"))  # parallel jobs wait for one extraction
        try:
            held = lock.acquire(blocking=False)
        except TimeoutError:
            print(f"Waiting for another process's {view} features", file=sys.stderr, flush=True)
            held = lock.acquire()
        with held:
            if not path.exists():
                features = extract(images, view, device)
                with atomic_write(path) as file:
                    np.save(file, features)
    return np.load(path, mmap_mode="r")
