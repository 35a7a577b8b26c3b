"""One table of settings for every method and profile. docs/training.md explains the choices."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from cpll_core.checks import choose
from cpll_core.errors import InputError


@dataclass(frozen=True)
class Settings:
    """The defaults are the `paper` profile. Shares are fractions of `epochs`."""

    epochs: int = 800
    batch_size: int = 256
    learning_rate: float = 0.01
    weight_decay: float = 1e-3
    milestones: tuple[float, ...] = ()  # shares at which the rate drops tenfold; none means cosine
    views: str = "shift"
    # The MLP of the frozen profile
    components: int = 0
    hidden: int = 512
    dropout: float = 0.0
    # PiCO and SoLar
    queue: int = 8192
    key_momentum: float = 0.999
    # SoLar and CWE
    ramp_share: float = 0.0625
    final_selection: float = 0.6
    # SoLar's first stage, which only estimates the class prior
    prior_share: float = 0.1
    prior_rate: float = 0.1
    # RECORDS
    mixup: bool = False

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "hidden", "queue"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}.")

    def share(self, fraction: float) -> int:
        return max(1, round(fraction * self.epochs))

    def rate_at(self, epoch: int) -> float:
        if self.milestones:
            drops = sum(epoch > self.share(milestone) for milestone in self.milestones)
            return self.learning_rate * 0.1**drops
        floor = self.learning_rate / 1000
        return (
            floor + (self.learning_rate - floor) * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        )


Overrides = dict[str, Any]

PAPER: dict[str, Overrides] = {
    "pico": {"views": "crop"},
    "solar": {"milestones": (0.7, 0.8, 0.9), "queue": 16384, "ramp_share": 0.05},
    "records": {"views": "crop"},
    "cwe": {"milestones": (0.875,)},
}
SOLAR_MANY_CLASSES: Overrides = {"prior_share": 0.02, "prior_rate": 0.05, "final_selection": 0.5}
MANY_CLASSES = 50

FROZEN: Overrides = {
    "epochs": 10,
    "learning_rate": 0.15,
    "milestones": (),
    "views": "shift",
    "components": 256,
    "hidden": 256,
    "dropout": 0.1,
    "queue": 1024,
    "key_momentum": 0.99,
}
LONG_TAIL_EPOCHS = 20  # these sets have a quarter to a third of the images
# Chosen by `cpll-train tune`, by (many classes, long-tailed). Any other method gets FROZEN's.
TUNED_RATES: dict[tuple[bool, bool], dict[str, float]] = {
    (False, True): {"proden": 0.4, "pico": 0.4, "solar": 0.4, "records": 0.05, "cwe": 0.15},
    (True, True): {"proden": 0.4, "pico": 0.4, "solar": 0.15, "records": 0.15, "cwe": 0.15},
    (True, False): {"proden": 0.15, "pico": 0.4, "solar": 0.15, "records": 0.15, "cwe": 0.4},
}
# At the ten-class rate, this one's training loss explodes in the first epoch.
FROZEN_EXCEPTIONS: dict[tuple[str, str], Overrides] = {
    ("fashion-mnist", "records"): {"learning_rate": 0.05},
}
# Users' own sets are small, so an epoch is only a few steps.
SMALL_DATA: Overrides = {"epochs": 100, "batch_size": 64, "learning_rate": 0.01, "components": 0}
VECTORS: Overrides = {"learning_rate": 0.1, "weight_decay": 0.01, "hidden": 128}
VECTOR_RATES = {"records": 0.03, "cwe": 0.03}  # their losses have more terms, and explode at 0.1

PROFILES = {
    "frozen": "an MLP on frozen ImageNet ResNet-18 features",
    "paper": "a CIFAR ResNet-18 trained from scratch",
    "vectors": "a linear network on the data's own feature vectors",
}


def settings_for(
    method: str, profile: str, classes: int, rho: float = 1, overrides: Overrides | None = None
) -> Settings:
    choose("profile", profile, PROFILES)
    many = classes >= MANY_CLASSES
    values = PAPER.get(method, {}) | (SOLAR_MANY_CLASSES if method == "solar" and many else {})
    if profile == "frozen":
        values |= FROZEN
        if rate := TUNED_RATES.get((many, rho > 1), {}).get(method):
            values["learning_rate"] = rate
        if rho > 1:
            values["epochs"] = LONG_TAIL_EPOCHS
    if profile == "vectors":
        values |= FROZEN | SMALL_DATA | VECTORS
        values["learning_rate"] = VECTOR_RATES.get(method, values["learning_rate"])
    for name in overrides or {}:
        choose("setting", name, {field.name: field for field in fields(Settings)})
    return replace(Settings(**values), **(overrides or {}))
