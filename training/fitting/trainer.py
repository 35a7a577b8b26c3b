"""Training any method on rows of features, with our small network or the user's own."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from cpll_core.checks import check_seed
from cpll_core.errors import InputError
from cpll_core.seeding import stream
from training.data.scaling import Matrix, Scaling, ScalingRule
from training.data.sources import STRONG_SWAP_RATE, WEAK_NOISE
from training.engine.devices import activate, choose_device
from training.engine.loop import train
from training.engine.networks import MLP
from training.engine.source import Source
from training.jobs.lookup import NamedMethod
from training.jobs.overrides import refuse_unread_settings
from training.jobs.settings import settings_for
from training.methods import Method
from training.recipe import Overrides, Settings

PROFILE = "vectors"
CHUNK_ROWS = 512
MOST_DENSE_VALUES = 50_000_000  # a larger sparse matrix is made dense one batch at a time


def chunks(features: Matrix) -> Iterator[Matrix]:
    """The rows, a few at a time, so that sparse ones are never all dense at once."""
    for start in range(0, features.shape[0], CHUNK_ROWS):
        yield features[start : start + CHUNK_ROWS]


class OwnTrunk(nn.Sequential):
    """A copy of a user's module, which maps B × D features to B × `width` outputs."""

    def __init__(self, network: nn.Module, example: Tensor) -> None:
        super().__init__(copy.deepcopy(network).to(example.device))
        wanted = f"The network must map rows × {example.shape[1]} features to rows × any width"
        try:
            with torch.no_grad():
                shape = self.eval()(example).shape
        except (RuntimeError, AttributeError, NotImplementedError) as error:
            raise InputError(f"{wanted}, and it failed: {error}") from error
        if len(shape) != 2 or shape[0] != len(example):
            raise InputError(f"{wanted}, but {len(example)} rows gave the shape {tuple(shape)}.")
        self.width = shape[1]


class ScaledRows(Source):
    """Scaled features. `train` and `test` hold row numbers, and `plain` looks the rows up."""

    def __init__(self, features: Matrix, trainer: "Trainer") -> None:
        self.features = features
        self.network = trainer.network
        self.device = trainer.device
        self.scaling, spread = trainer.rule.fit(features)
        self.noise = self._tensor(WEAK_NOISE * spread)
        self.dense = None
        if isinstance(features, np.ndarray) or math.prod(features.shape) <= MOST_DENSE_VALUES:
            self.dense = torch.cat([self._tensor(self.scaling(part)) for part in chunks(features)])
        self.train = torch.arange(features.shape[0], device=self.device)
        self.test = self.train[:2]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self.device)

    def plain(self, rows: Tensor) -> Tensor:
        """B × D scaled features, for B row numbers."""
        if self.dense is not None:
            return self.dense[rows]
        return self._tensor(self.scaling(self.features[rows.cpu().numpy()]))

    def weak(self, index: Tensor) -> Tensor:
        """B × D, with Gaussian noise in proportion to each column's spread."""
        rows = self.plain(index)
        return rows.addcmul(self.noise, torch.randn_like(rows))

    def strong(self, index: Tensor) -> Tensor:
        """The weak view, with some values taken from other rows of the batch."""
        rows = self.weak(index)
        donors = torch.randint(len(rows), rows.shape, device=self.device)
        return torch.where(torch.rand_like(rows) < STRONG_SWAP_RATE, rows.gather(0, donors), rows)

    def trunk(self, settings: Settings) -> MLP | OwnTrunk:  # type: ignore[override]
        """A new network. Ours is linear by default, since a ReLU can memorise false candidates."""
        if self.network is not None:
            return OwnTrunk(self.network, self.plain(self.test))
        return MLP(self.features.shape[1], settings.hidden, settings.dropout, not settings.relu)


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """A method's module after training, and the scaling of its input."""

    scaling: Scaling
    method: Method

    @torch.no_grad()
    def logits(self, scaled: np.ndarray) -> np.ndarray:
        """Rows × K, for rows × D features that are scaled already."""
        rows = torch.tensor(scaled, dtype=torch.float32, device=self.method.candidates.device)
        return self.method.eval()(rows).cpu().double().numpy()

    def probs(self, features: Matrix) -> np.ndarray:
        """Rows × K, for rows × D features."""
        logits = [self.logits(self.scaling(part)) for part in chunks(features)]
        return softmax(np.concatenate(logits), axis=1)


@dataclass(frozen=True, eq=False)
class Trainer:
    """Everything that decides how a network trains, apart from its rows."""

    method: NamedMethod
    overrides: Overrides  # the settings that differ from the profile's
    seed: int
    device: torch.device
    network: nn.Module | None = None
    rule: ScalingRule = field(default_factory=ScalingRule)

    @classmethod
    def checked(
        cls,
        method: NamedMethod,
        overrides: Overrides | None,
        seed: int,
        device: str,
        network: nn.Module | None = None,
    ) -> "Trainer":
        """A trainer for a user's choices. A mistake in them is refused before any long work."""
        if method.method_type.sees_labels:
            raise InputError(f"{method.title} trains on true labels. Choose one for candidates.")
        trainer = cls(method, overrides or {}, check_seed(seed), choose_device(device), network)
        trainer.settings(classes=2)
        refuse_unread_settings(trainer.overrides, [method], PROFILE)
        activate(trainer.device)
        return trainer

    def settings(self, classes: int) -> Settings:
        """The method's settings for this many classes."""
        return settings_for(self.method.method_type, PROFILE, classes, overrides=self.overrides)

    def train(self, features: Matrix, candidates: np.ndarray, fold: int) -> TrainedNetwork:
        """Train on n × D features and their n × K candidates. Each fold has its own seed."""
        source = ScaledRows(features, self)
        settings = self.settings(candidates.shape[1])
        seed = int(stream(self.seed, f"fold {fold}").integers(2**31))
        method = train(self.method.method_type, source, candidates, settings, seed).method
        assert method is not None
        return TrainedNetwork(source.scaling, method)
