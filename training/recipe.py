"""The settings of a run, and the tuned values that all methods start from."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from cpll_core.errors import InputError
from cpll_core.runs.profiles import Profile

Overrides = dict[str, Any]

# The defaults of `cpll-train fit`. They are here so that `--help` can show them without torch.
USUAL_METHOD = "proden"
USUAL_BACKBONE = "dinov2-s"

POSITIVE = ("epochs", "batch_size", "learning_rate", "hidden", "queue", "blocks", "label_pace")
SHARES = ("key_momentum", "ramp_share", "final_selection", "prior_share", "prior_rate")


def added(default: Any) -> Any:
    """A field that was added after runs were stored. Its `default` must keep the old behaviour."""
    return field(default=default, metadata={"added": True})


def recorded(instance: Any) -> dict[str, Any]:
    """A dataclass's fields, without the `added` ones that are at their default.

    A run's record, and so its checkpoint's name, then stays the same when a field is added.
    """
    return {
        entry.name: getattr(instance, entry.name)
        for entry in fields(instance)
        if not (entry.metadata.get("added") and getattr(instance, entry.name) == entry.default)
    }


@dataclass(frozen=True)
class Settings:
    """The settings that `--set` changes. The defaults are those of the `paper` profile."""

    epochs: int = 800
    batch_size: int = 256
    learning_rate: float = 0.01
    weight_decay: float = 1e-3
    # The shares of the epochs at which the rate drops tenfold. With none, it follows a cosine.
    milestones: tuple[float, ...] = ()
    views: str = "shift"  # the augmentation: "shift" or "crop"
    # The MLP of the frozen and vectors profiles. `hidden` also shapes the small profile's network.
    components: int = 0  # principal components to keep; 0 keeps all features
    hidden: int = 512
    dropout: float = 0.0
    # PiCO and SoLar
    queue: int = 8192  # rows kept from earlier batches
    key_momentum: float = 0.999  # of PiCO's key network
    # SoLar and CWE
    ramp_share: float = 0.0625  # of the epochs, over which the labels become hard
    final_selection: float = 0.6  # the share of a batch that counts as reliable after the ramp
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
    # The method's `own_settings` that are not at their default, as (name, value)
    own: tuple[tuple[str, Any], ...] = added(())

    def __post_init__(self) -> None:
        for name in POSITIVE:
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}.")
        for name in ("weight_decay", "components"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{name} must be 0 or more, not {getattr(self, name)}.")
        for name in SHARES:
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is a share from 0 to 1, not {getattr(self, name)}.")
        if not self.widths or min(self.widths) < 1:
            raise InputError(f"widths lists each stage's channels, above 0, not {self.widths}.")
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout is a share from 0 to under 1, not {self.dropout}.")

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

# At large ε, the soft labels improve only a little in each epoch, and regularisation undoes that.
NO_REGULARISATION: Overrides = {
    "batch_size": 1024,
    "learning_rate": 0.4,
    "weight_decay": 0.0,
    "dropout": 0.0,
}
# For methods with hard labels
LIGHT_REGULARISATION: Overrides = {"weight_decay": 1e-4, "dropout": 0.1}
# As at small ε
USUAL_REGULARISATION: Overrides = {"batch_size": 256, "weight_decay": 1e-3, "dropout": 0.1}
# In a few epochs, a network that leaves out its hardest rows never learns them.
SELECT_ALL: Overrides = {"final_selection": 1.0}

# Each group of cells shares its tuned settings. A method's `tuned_settings` changes these values,
# which at large ε are PRODEN's. benchmarks/results/training.md says how they were chosen.
GROUPS: dict[str, Overrides] = {
    "few classes": {"epochs": 10, "learning_rate": 0.15},
    "Fashion-MNIST": {"epochs": 10, "learning_rate": 0.15},
    "few classes, ε from 0.7": NO_REGULARISATION | {"epochs": 25},
    "few classes, ε from 0.8": NO_REGULARISATION | {"epochs": 100},
    "few classes, long-tailed": {"epochs": 20, "learning_rate": 0.15},
    "many classes": {"epochs": 10, "learning_rate": 0.15},
    "many classes, ε from 0.5": NO_REGULARISATION | {"epochs": 30},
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
