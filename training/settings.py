"""One table of settings for every method and profile. docs/training.md explains the choices."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from cpll_core.checks import choose
from cpll_core.errors import InputError
from cpll_core.runs.profiles import PROFILES


def added(default: Any) -> Any:
    """A field that earlier releases lacked. `default` must do what they did."""
    return field(default=default, metadata={"added": True})


def recorded(instance: Any) -> dict[str, Any]:
    """A dataclass's fields, less the `added` ones at their default.

    A run's record, and so its checkpoint's name, then stays the same when a field is added.
    """
    return {
        entry.name: getattr(instance, entry.name)
        for entry in fields(instance)
        if not (entry.metadata.get("added") and getattr(instance, entry.name) == entry.default)
    }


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
    # The ResNet of the paper profile
    widths: tuple[int, ...] = added((64, 128, 256, 512))
    blocks: int = added(2)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "hidden", "queue", "blocks"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}.")
        if not 0 <= self.weight_decay < math.inf:
            raise InputError(f"weight_decay must be 0 or more, not {self.weight_decay}.")
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout is a share from 0 to under 1, not {self.dropout}.")
        if not 0 <= self.ramp_share <= 1:
            raise InputError(f"The ramp is a share of the epochs, 0 to 1, not {self.ramp_share}.")

    def share(self, fraction: float) -> int:
        """A fraction of the schedule in whole epochs, at least one."""
        return max(1, round(fraction * self.epochs))

    def rate_at(self, epoch: int) -> float:
        """The learning rate of one epoch."""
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
    "milestones": (),
    "views": "shift",
    "components": 256,
    "hidden": 256,
    "dropout": 0.1,
    "queue": 1024,
    "key_momentum": 0.99,
}
# Users' own sets are small, so an epoch is only a few steps.
SMALL_DATA: Overrides = {"epochs": 100, "batch_size": 64, "learning_rate": 0.01, "components": 0}
VECTORS: Overrides = SMALL_DATA | {"weight_decay": 0.01, "hidden": 128}

# At large ε, a soft label gains little in an epoch, and dropout and decay take most of that back.
UNDAMPED: Overrides = {
    "batch_size": 1024,
    "learning_rate": 0.4,
    "weight_decay": 0.0,
    "dropout": 0.0,
}
LIGHTLY_DAMPED: Overrides = {"weight_decay": 1e-4, "dropout": 0.1}  # for methods with hard labels

# What `cpll-train tune` chose for each group of cells: for all methods, then for single ones.
TUNED: dict[str, dict[str, Overrides]] = {
    "few classes": {"all": {"epochs": 10, "learning_rate": 0.15}},
    "Fashion-MNIST": {
        "all": {"epochs": 10, "learning_rate": 0.15},
        "records": {"learning_rate": 0.05},  # at 0.15, its loss explodes in the first epoch
    },
    "few classes, ε from 0.7": {
        "all": {"epochs": 10, "learning_rate": 0.15},
        "proden": UNDAMPED | {"epochs": 25},
        "pico": LIGHTLY_DAMPED | {"epochs": 15},
        "records": UNDAMPED | {"epochs": 25, "learning_rate": 0.05},
        "cwe": UNDAMPED | {"epochs": 15},
    },
    "few classes, ε from 0.8": {
        "all": UNDAMPED,
        "proden": {"epochs": 100, "learning_rate": 1.0},
        "pico": {"epochs": 20} | LIGHTLY_DAMPED | {"learning_rate": 0.15, "batch_size": 256},
        "solar": {"epochs": 30, "ramp_share": 1.0} | LIGHTLY_DAMPED,
        # A wider network memorises the candidates before it has learnt the classes.
        "records": {"epochs": 220, "learning_rate": 0.7, "hidden": 160},
        "cwe": {"epochs": 45},
    },
    "few classes, long-tailed": {
        "all": {"epochs": 20, "learning_rate": 0.15},
        "proden": {"learning_rate": 0.4},
        "pico": {"learning_rate": 0.4},
        "solar": {"learning_rate": 0.4},
        "records": {"learning_rate": 0.05},
    },
    "many classes": {
        "all": {"epochs": 10, "learning_rate": 0.15},
        "pico": {"learning_rate": 0.4},
        "cwe": {"learning_rate": 0.4},
    },
    "many classes, ε from 0.5": {
        "all": {"epochs": 10, "learning_rate": 0.4},
        "proden": UNDAMPED | {"epochs": 30, "learning_rate": 1.0},
        "solar": UNDAMPED | {"epochs": 30, "learning_rate": 1.0, "ramp_share": 1.0},
        "records": UNDAMPED | {"epochs": 50, "learning_rate": 0.35},
        "cwe": UNDAMPED | {"epochs": 30, "ramp_share": 1.0},
    },
    "many classes, long-tailed": {
        "all": {"epochs": 20, "learning_rate": 0.15},
        "proden": {"learning_rate": 0.4},
        "pico": {"learning_rate": 0.4},
    },
    "vectors": {
        "all": {"learning_rate": 0.1},
        # These losses have more terms, and explode at 0.1.
        "records": {"learning_rate": 0.03},
        "cwe": {"learning_rate": 0.03},
    },
}


def _tuning_group(
    profile: str, classes: int, rho: float, dataset: str | None, epsilon: float
) -> str:
    if profile == "vectors":
        return "vectors"
    is_many = classes >= MANY_CLASSES
    if rho > 1:
        return "many classes, long-tailed" if is_many else "few classes, long-tailed"
    if is_many:
        return "many classes, ε from 0.5" if epsilon >= 0.5 else "many classes"
    if epsilon >= 0.7:
        return "few classes, ε from 0.8" if epsilon >= 0.8 else "few classes, ε from 0.7"
    return "Fashion-MNIST" if dataset == "fashion-mnist" else "few classes"


def settings_for(
    method: str,
    profile: str,
    classes: int,
    rho: float = 1,
    overrides: Overrides | None = None,
    *,
    dataset: str | None = None,
    epsilon: float | None = None,
) -> Settings:
    """A method's settings in one profile and cell, with any `overrides` on top."""
    choose("profile", profile, PROFILES)
    values = dict(PAPER.get(method, {}))
    if method == "solar" and classes >= MANY_CLASSES:
        values |= SOLAR_MANY_CLASSES
    if profile != "paper":
        values |= FROZEN
        if profile == "vectors":
            values |= VECTORS
        tuned = TUNED[_tuning_group(profile, classes, rho, dataset, epsilon or 0)]
        values |= tuned["all"] | tuned.get(method, {})
    for name in overrides or {}:
        choose("setting", name, {entry.name: entry for entry in fields(Settings)})
    return replace(Settings(**values), **(overrides or {}))
