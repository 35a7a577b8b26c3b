"""The interface between a PLL method and the training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar, Self

from torch import Tensor, nn

from training.engine.networks import Trunk
from training.recipe import Overrides, Settings


@dataclass(frozen=True)
class Batch:
    """B training rows: their positions, of shape (B,), and two views of each."""

    index: Tensor
    weak: Tensor
    strong: Tensor  # the weak view again, for a method that does not use it


class Method(nn.Module):
    """A trunk, a linear head, and one confidence vector per training row.

    Keep all state in buffers, so that checkpoints hold it. In `loss`, keep shapes fixed and read
    no tensor back to Python, so that the step compiles into one graph and never waits for a GPU.

    The class also declares the method's settings. A subclass inherits everything but the title.
    """

    title: ClassVar[str] = ""
    uses_strong_view: ClassVar[bool] = True
    sees_labels: ClassVar[bool] = False  # whether each row's one candidate is its true label

    own_settings: ClassVar[Overrides] = {}  # with their defaults; read them as `self.own.name`
    reads: ClassVar[tuple[str, ...]] = ()  # the fields of `Settings` that it reads itself
    paper_settings: ClassVar[Overrides] = {}  # its changes to `Settings`, in every profile
    many_class_settings: ClassVar[Overrides] = {}  # further changes, from `MANY_CLASSES` classes up
    tuned_settings: ClassVar[dict[str, Overrides]] = {}  # further changes, for each of `GROUPS`

    candidates: Tensor
    confidence: Tensor

    def __init__(self, trunk: Trunk, candidates: Tensor, settings: Settings) -> None:
        super().__init__()
        self.trunk = trunk
        self.settings = settings
        self.own = SimpleNamespace(**self.own_settings | dict(settings.own))
        self.rows, self.classes = candidates.shape
        self.head = nn.Linear(trunk.width, self.classes)
        self.register_buffer("candidates", candidates, persistent=False)
        self.register_buffer("confidence", candidates / candidates.sum(1, keepdim=True))
        self.warming_up = True

    @classmethod
    def check_own(cls, own: SimpleNamespace) -> None:
        """Raise an `InputError` for values of `own_settings` that make no sense."""

    @classmethod
    def stages(cls, settings: Settings) -> list[int]:
        """Epochs per stage. Each stage starts with a new network and optimiser."""
        return [settings.epochs]

    def continue_from(self, previous: Self) -> None:
        """Copy the state that must survive from the previous stage."""

    def start_epoch(self, epoch: int) -> None:
        """Advance the method's schedules to this epoch. Epoch 0 is the warm-up."""
        self.warming_up = epoch == 0

    def loss(self, batch: Batch) -> Tensor:
        """The loss of one step. Also updates the method's own state."""
        raise NotImplementedError

    def end_step(self) -> None:
        """Called after the backward pass. Change here any buffer that the gradient depends on.

        Copying the buffer in `loss` does not help, because the compiler may remove the copy.
        """

    def end_epoch(self, training_logits: Callable[[], Tensor]) -> None:
        """`training_logits()` evaluates the plain view of every training row."""

    def forward(self, views: Tensor) -> Tensor:
        """Logits whose softmax is the method's test output."""
        return self.head(self.trunk(views))
