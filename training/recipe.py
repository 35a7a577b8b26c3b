"""What the settings are, and the values that methods share. docs/training.md explains them."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from cpll_core.errors import InputError
from cpll_core.runs.profiles import Profile

Overrides = dict[str, Any]

# The defaults of `cpll-train fit`. They are here so that `--help` can show them without torch.
USUAL_METHOD = "proden"
USUAL_BACKBONE = "dinov2-s"

POSITIVE_SETTINGS = (
    "epochs",
    "batch_size",
    "learning_rate",
    "hidden",
    "queue",
    "blocks",
    "label_pace",
)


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
    # The MLP of the frozen and vectors profiles. `hidden` also shapes the small profile's network.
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
    # The networks on pixels. Only the ResNet has `blocks`.
    widths: tuple[int, ...] = added((64, 128, 256, 512))
    blocks: int = added(2)
    # The hidden layer of the vectors profile, which is linear without it
    relu: bool = added(False)
    # PiCO and CWE move a row's confidence once in an epoch. Each move counts as this many.
    label_pace: float = added(1.0)
    # Those of the method's `own_settings` that are not at their default, as (name, value)
    own: tuple[tuple[str, Any], ...] = added(())

    def __post_init__(self) -> None:
        for name in POSITIVE_SETTINGS:
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}.")
        for name in ("weight_decay", "components"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{name} must be 0 or more, not {getattr(self, name)}.")
        for name in ("key_momentum", "final_selection", "prior_share", "prior_rate"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is a share from 0 to 1, not {getattr(self, name)}.")
        if not self.widths or min(self.widths) < 1:
            raise InputError(f"widths lists each stage's channels, above 0, not {self.widths}.")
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


MANY_CLASSES = 50

# At large ε, a soft label gains little in an epoch, and dropout and decay take most of that back.
UNDAMPED: Overrides = {
    "batch_size": 1024,
    "learning_rate": 0.4,
    "weight_decay": 0.0,
    "dropout": 0.0,
}
LIGHTLY_DAMPED: Overrides = {"weight_decay": 1e-4, "dropout": 0.1}  # for methods with hard labels
DAMPED: Overrides = {"batch_size": 256, "weight_decay": 1e-3, "dropout": 0.1}  # as at small ε
# In a few epochs, a network that leaves out its hardest rows never learns them.
SELECT_ALL: Overrides = {"final_selection": 1.0}

# The groups of cells that share tuned settings, and where every method starts in each. At large
# ε, that is PRODEN's budget.
GROUPS: dict[str, Overrides] = {
    "few classes": {"epochs": 10, "learning_rate": 0.15},
    "Fashion-MNIST": {"epochs": 10, "learning_rate": 0.15},
    "few classes, ε from 0.7": UNDAMPED | {"epochs": 25},
    "few classes, ε from 0.8": UNDAMPED | {"epochs": 100},
    "few classes, long-tailed": {"epochs": 20, "learning_rate": 0.15},
    "many classes": {"epochs": 10, "learning_rate": 0.15},
    "many classes, ε from 0.5": UNDAMPED | {"epochs": 30},
    "many classes, long-tailed": {"epochs": 20, "learning_rate": 0.15},
    "vectors": {"learning_rate": 0.1},
    "pixels": {"epochs": 12, "learning_rate": 0.2},
    "pixels, ε from 0.7": {"epochs": 25, "learning_rate": 0.2},
    # Half the channels take half the time, and here the epochs matter more.
    "pixels, ε from 0.8": {
        "epochs": 90,
        "learning_rate": 0.2,
        "weight_decay": 1e-4,
        "widths": (16, 32),
    },
    "pixels, long-tailed": {"epochs": 25, "learning_rate": 0.2},
}
DATASET_GROUPS = {"fashion-mnist": "Fashion-MNIST"}


def tuning_group(
    profile: Profile, classes: int, rho: float, dataset: str | None, epsilon: float
) -> str:
    """Which of `GROUPS` a cell belongs to."""
    if not profile.takes_pictures:
        return "vectors"
    if profile.has_pixels:
        if rho > 1:
            return "pixels, long-tailed"
        if epsilon >= 0.7:
            return "pixels, ε from 0.8" if epsilon >= 0.8 else "pixels, ε from 0.7"
        return "pixels"
    is_many = classes >= MANY_CLASSES
    if rho > 1:
        return "many classes, long-tailed" if is_many else "few classes, long-tailed"
    if is_many:
        return "many classes, ε from 0.5" if epsilon >= 0.5 else "many classes"
    if epsilon >= 0.7:
        return "few classes, ε from 0.8" if epsilon >= 0.8 else "few classes, ε from 0.7"
    return DATASET_GROUPS.get(dataset or "", "few classes")
