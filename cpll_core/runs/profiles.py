"""Profiles: the kinds of network behind runs. Only runs of one profile are ranked together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cpll_core.data.grid import GRID, SMALL_GRID, Cell

FROZEN = {
    "milestones": (),
    "views": "shift",
    "components": 256,
    "hidden": 256,
    "dropout": 0.1,
    "queue": 1024,
    "key_momentum": 0.99,
}
SMALL = {
    "milestones": (),
    "views": "shift",
    "widths": (32, 64),
    "hidden": 128,
    "weight_decay": 5e-4,
    "queue": 512,
    "key_momentum": 0.99,
    "ramp_share": 1.0,
    "label_pace": 3.0,
}
# Users' own sets are small, so an epoch is only a few steps.
SMALL_DATA = {"epochs": 100, "batch_size": 64, "learning_rate": 0.01, "components": 0}
SMALL_PICTURE_SETS = {"epochs": 100, "batch_size": 64, "learning_rate": 0.02}
VECTORS = SMALL_DATA | {"weight_decay": 0.01, "hidden": 128}


@dataclass(frozen=True)
class Profile:
    """What a profile's networks take in, and how they are trained.

    `settings` replaces defaults of training's `Settings` for every method, and
    `small_data_settings` replaces more of them on a user's small set of pictures.
    """

    name: str
    description: str = ""
    network: str | None = None  # the key in `PIXEL_NETWORKS`, if it learns from pixels
    has_backbone: bool = False  # whether it learns from a pretrained network's cached features
    image_side: int | None = None  # the size of a user's pictures in pixels; None for vectors
    is_default: bool = False  # whether it is its kind of data's default, and left out of names
    is_published: bool = False  # whether it is the network of the paper's tables
    is_tuned: bool = False  # whether it has tuned settings for each group of cells
    is_light: bool = False  # whether its steps are too short to gain from threads or compiling
    grid: tuple[Cell, ...] = field(default=GRID, repr=False)  # what `cpll-train grid` trains
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    small_data_settings: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)

    @property
    def has_pixels(self) -> bool:
        """Whether its network learns from pixels, end to end."""
        return self.network is not None

    @property
    def takes_pictures(self) -> bool:
        """Whether it trains on pictures, and not on feature vectors."""
        return self.has_pixels or self.has_backbone


KNOWN_PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "frozen",
            "an MLP on frozen ImageNet ResNet-18 features, not the paper's network",
            has_backbone=True,
            image_side=128,
            is_default=True,
            is_tuned=True,
            is_light=True,
            settings=FROZEN,
            small_data_settings=SMALL_DATA,
        ),
        Profile(
            "small",
            "a small convolutional network trained from scratch on pixels, not the paper's network",
            network="convnet",
            image_side=32,
            is_tuned=True,
            is_light=True,
            grid=SMALL_GRID,
            settings=SMALL,
            small_data_settings=SMALL_PICTURE_SETS,
        ),
        Profile(
            "paper",
            "a CIFAR ResNet-18 trained from scratch",
            network="resnet",
            image_side=32,
            is_published=True,
        ),
        Profile(
            "vectors",
            "a small network on the data's own feature vectors",
            is_default=True,
            is_tuned=True,
            settings=FROZEN | VECTORS,
        ),
    )
}
USUAL_PROFILE = "frozen"
PROFILES = {name: profile.description for name, profile in KNOWN_PROFILES.items()}


def profile_named(name: str) -> Profile:
    """A known profile, or an empty record for a name that a user gave to their own runs."""
    return KNOWN_PROFILES.get(name) or Profile(name)
